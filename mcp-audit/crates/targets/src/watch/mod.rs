//! What `watch` is given: containers, approvals, and the messages in which root passes them to its worker.

mod allow;
mod baselines;
mod container;
mod filter;
pub mod messages;

pub use self::allow::{AllowEntry, AllowList};
pub use self::baselines::Baselines;
pub use self::container::{Container, MANIFEST_LABEL, short_image};
pub use self::filter::ContainerFilter;
pub use crate::permits::{Glob, HostRule, Hosts, InvalidHost, is_local};
