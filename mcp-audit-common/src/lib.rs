//! What the probes and their loader both need to know, defined once.
//!
//! Every struct here is `repr(C)`, holds only integers and has no padding, so it can cross as bytes.
#![no_std]

mod config;
mod guard;
mod record;

pub use config::*;
pub use guard::*;
pub use record::*;
