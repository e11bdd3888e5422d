//! What published servers are known to do.
