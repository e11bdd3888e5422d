//! All that reads a server's bytes: the gateway, the MCP client and the installers.
//!
//! It runs in a process with no privileges, and asks root for the few things that need them.

pub mod driver;
mod world;

#[cfg(target_os = "linux")]
pub mod gateway;
#[cfg(target_os = "linux")]
pub mod install;
#[cfg(target_os = "linux")]
pub mod jobs;
#[cfg(target_os = "linux")]
mod watch;

#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use self::watch::fuzz_calls;
