//! The vocabulary of `watch`: what the kernel reports and enforces, and what is said of it.

mod notice;
mod overview;
mod permits;
mod pod;
mod signal;

pub use self::notice::{AlertKind, Happening, Notice};
pub use self::overview::{ContainerState, Counts, Overview};
pub use self::permits::{Enforcement, Permits};
pub use self::pod::Pod;
pub use self::signal::{Signal, StreamPiece};
