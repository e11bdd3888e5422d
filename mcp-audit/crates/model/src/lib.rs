//! The vocabulary of mcp-audit: manifests, the evidence record, and what a worker may ask of root.
//!
//! Every other crate depends on this one, and it depends on none of them.

pub mod acceptance;
pub mod choices;
pub mod clock;
pub mod credential_names;
pub mod digest;
pub mod disk;
pub mod ending;
pub mod evidence;
pub mod layout;
pub mod manifest;
pub mod parallel;
pub mod program;
pub mod protocol;
pub mod reach;
pub mod service;
pub mod settings;
pub mod sync;
pub mod text;
pub mod watch;

#[cfg(target_os = "linux")]
pub mod channel;
#[cfg(target_os = "linux")]
pub mod sockets;
