//! From facts to findings, and so from evidence to a manifest.
//!
//! The worker is handed [`stored::finish`] when it starts, and does not depend on this crate. So a changed rule
//! rebuilds only this and the command line.

#![forbid(unsafe_code)]

mod bodies;
pub mod conclude;
pub mod judge;
pub mod stored;
#[cfg(test)]
mod tests;
