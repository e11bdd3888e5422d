//! The tracer against a real kernel. These tests need root, and nothing else of the machine, so the same
//! binary runs in the virtual machine of `cargo xtask test --vm`.
//!
//! Each test forks a conformance program into a root and a network of its own, and asserts every event
//! that it causes.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

#[macro_use]
mod calls;
mod cgroup;
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod processor;
mod scene;

mod accounting;
mod files;
#[cfg_attr(target_arch = "aarch64", path = "foreign_aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "foreign_x86_64.rs")]
mod foreign;
mod holding;
mod network;
mod privileges;
mod programs;
