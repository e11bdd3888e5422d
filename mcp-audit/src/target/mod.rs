//! What the user asks to have audited.

mod spec;

pub use spec::*;
