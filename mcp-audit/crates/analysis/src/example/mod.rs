//! Records written by hand, for tests and for the examples in the rule tables.

mod run;
mod steps;

pub use self::run::{MILLISECOND, PACKAGE, Run, SERVER};
pub use self::steps::play;
