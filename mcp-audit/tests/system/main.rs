//! The whole product against the real kernel, runtimes and published servers. `cargo xtask test` runs it.

mod approvals;
mod calls;
mod configs;
mod deploy;
mod evasion;
mod faults;
mod findings;
mod flaws;
mod gateway;
mod hostile;
mod images;
mod outcomes;
mod published;
mod python;
mod registry;
mod rug_pulls;
mod runs;
mod sandbox;
mod site;
mod support;
mod tracing;
mod watch;
mod world;
