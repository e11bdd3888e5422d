//! The commands that need no root.

mod compare;
mod earned;
mod inputs;
mod publish;
mod rejudge;
mod rules;
mod show;
#[path = "../system/support.rs"]
mod support;
mod terminal;
#[cfg(target_os = "linux")]
mod wrap;
