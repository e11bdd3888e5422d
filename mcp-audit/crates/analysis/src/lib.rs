//! From evidence to facts: canaries, and what a server was seen to do.
//!
//! Each step is a pure function of data. It needs no root and no kernel, and is tested by value.

#![forbid(unsafe_code)]

pub mod canary;
#[cfg(any(test, feature = "examples"))]
pub mod example;
pub mod observe;
pub mod tables;
