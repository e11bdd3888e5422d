//! The commands that need no root.

mod compare;
mod earned;
mod inputs;
mod publish;
mod rejudge;
mod show;
#[path = "../system/support.rs"]
mod support;
mod terminal;
#[cfg(target_os = "linux")]
mod wrap;
