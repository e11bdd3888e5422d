//! The tracer against a real kernel. These tests need root, and nothing else of the machine, so the same
//! binary runs in the virtual machine of `cargo xtask test --vm`.
//!
//! Each test forks a conformance program into a root and a network of its own, and asserts every event
//! that it causes.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[macro_use]
mod calls;
mod cgroup;
mod scene;

mod accounting;
mod files;
mod holding;
mod network;
mod privileges;
mod programs;
