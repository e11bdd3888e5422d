//! mcp-audit shows what an MCP server really does.
//!
//! Data flows one way, and each step is a module:
//!
//! ```text
//! target ─► install ─► sandbox ◄─► driver ─┐
//!                        ├─► tracer ───────┼─► evidence ─► observe ─► findings ─► manifest ─► diff, policy, report
//!                        └─► gateway ──────┘
//! ```
//!
//! From [`evidence`] on, everything is a pure function of data, and builds on any platform.
//! The command line, its exit codes and its JSON are the stable interface; this library is not.

pub mod canary;
pub mod choices;
pub mod cli;
pub mod conclude;
pub mod diff;
pub mod digest;
pub mod disk;
pub mod driver;
pub mod ending;
pub mod evidence;
pub mod findings;
pub mod layout;
pub mod manifest;
pub mod observe;
pub mod policy;
pub mod render;
pub mod report;
pub mod target;
pub mod text;

#[cfg(target_os = "linux")]
pub mod audit;
#[cfg(target_os = "linux")]
mod channel;
#[cfg(all(target_os = "linux", any(test, fuzzing)))]
pub mod fuzz;
#[cfg(target_os = "linux")]
pub mod gateway;
#[cfg(target_os = "linux")]
pub mod host;
#[cfg(target_os = "linux")]
pub mod install;
#[cfg(target_os = "linux")]
mod invoker;
#[cfg(target_os = "linux")]
pub mod sandbox;
#[cfg(target_os = "linux")]
pub mod tracer;
#[cfg(target_os = "linux")]
pub mod watch;
