//! The least privilege that observed behaviour needs.
