//! The gateway, with real clients in a real network namespace.
