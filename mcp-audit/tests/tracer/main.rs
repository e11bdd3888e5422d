//! The tracer against the real kernel.
