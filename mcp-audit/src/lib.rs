//! The command line of mcp-audit, which shows what an MCP server really does.
//!
//! The work is done by the crates under `crates/`, which `docs/architecture.md` describes.

pub mod cli;
mod compat;
#[cfg(all(target_os = "linux", any(test, fuzzing)))]
pub mod fuzz;

pub use self::compat::*;
