//! What to audit: targets, lists, clients' configurations, and the registries that they come from.
//!
//! All that is read here is the user's own. Nothing in this crate reads a server's bytes.

#![forbid(unsafe_code)]

pub mod permits;
pub mod target;
pub mod watch;

#[cfg(target_os = "linux")]
pub mod invoker;
#[cfg(target_os = "linux")]
pub mod job;
#[cfg(target_os = "linux")]
pub mod local;
#[cfg(target_os = "linux")]
pub mod logins;
#[cfg(target_os = "linux")]
pub mod package;
#[cfg(target_os = "linux")]
pub mod repository;
#[cfg(target_os = "linux")]
pub mod sources;
