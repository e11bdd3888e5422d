//! Audits from a client's configuration.
