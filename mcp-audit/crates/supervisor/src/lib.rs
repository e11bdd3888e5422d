//! All that needs root: the tracer, sandboxes and the cache.
//!
//! It depends on neither the worker nor the analysis, so it cannot call what parses a server's bytes.

#![cfg(target_os = "linux")]

pub mod audit;
pub mod cache;
pub mod host;
pub mod image;
pub mod network;
mod own_program;
pub mod sandbox;
pub mod services;
pub mod tracer;
pub mod watch;
mod worker;

pub use own_program::own_program;
