//! The gateway, with real clients in a real network namespace.

pub(crate) mod bench;
mod fetching;
mod floods;
mod live;
mod reading;
