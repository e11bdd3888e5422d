//! From evidence to a manifest: canaries, facts and findings.
//!
//! Each step is a pure function of data. It needs no root and no kernel, and is tested by value.

#![forbid(unsafe_code)]

mod bodies;
pub mod canary;
pub mod conclude;
#[cfg(test)]
mod example;
pub mod findings;
pub mod observe;
pub mod stored;
mod tables;
