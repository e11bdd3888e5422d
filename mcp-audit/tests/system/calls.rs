//! Driving tools, and attributing what they do.
