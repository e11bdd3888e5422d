//! `run`: holds a server to its manifest, with no root.
//!
//! The server lives in a [`jail`] that has no way out. This process stands at its doors: it passes MCP messages,
//! and makes each connection that the manifest permits, with the secrets that the server never gets.

#![cfg(target_os = "linux")]

mod calls;
mod definitions;
mod folders;
#[doc(hidden)]
pub mod fuzz;
mod grants;
mod guard;
mod install;
pub mod jail;
mod log;
mod messages;
mod network;
mod options;
mod places;
mod programs;
mod resident;
mod secrets;
mod session;
mod stdio;
mod strict;

pub use self::install::Order;
pub use self::options::{Allowed, AllowedHost, AllowedRequest, AllowedSecret, NotHandedOver, Options};
pub use self::session::{check, prepare, run};
