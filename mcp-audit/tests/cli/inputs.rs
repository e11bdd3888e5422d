//! Lists and client configurations.
