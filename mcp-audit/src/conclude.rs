//! From an audit's record to its manifest.
