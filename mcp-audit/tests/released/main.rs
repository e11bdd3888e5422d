//! What release 0.1.0 wrote still opens, and a program written against its library still compiles.

mod exports;
mod files;
mod program;
#[path = "../system/support.rs"]
mod support;
