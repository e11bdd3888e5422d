//! The sizes of the tracer's buffers.

/// How much memory tracing may use.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The size of the ring that all servers share, rounded up to a power of two.
    pub ring_bytes: u32,
    /// How many bytes of file events one server may have waiting for a drain. Other events may take a
    /// quarter more, so that a flood of opens does not hide an exec or a connect.
    pub inbox_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { ring_bytes: 16 << 20, inbox_bytes: 32 << 20 }
    }
}
