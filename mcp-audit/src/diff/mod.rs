//! What one manifest has that another does not.
