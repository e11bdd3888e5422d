//! The whole product against the real kernel, runtimes and published servers. `cargo xtask test` runs it.

mod calls;
mod configs;
mod findings;
mod gateway;
mod published;
mod rug_pulls;
mod site;
mod support;
mod tracing;
