//! Manifests as text for a terminal. Whatever a server chose is made printable on its way in.

mod acceptance;
mod code;
pub mod coverage;
mod detail;
pub mod facts;
pub(crate) mod flaw;
pub(crate) mod hosts;
pub mod overview;
pub(crate) mod powers;
pub(crate) mod probing;
pub(crate) mod shortfalls;
pub mod style;
mod summary;
#[cfg(test)]
mod tests;

pub use code::code_run;
pub use detail::{detail, findings_of};
pub use powers::together;
pub use summary::{summary, table};
