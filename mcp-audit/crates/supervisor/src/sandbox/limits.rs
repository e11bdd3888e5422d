//! What a sandbox may use. `docs/limits.md` states the same figures.

/// Memory, which includes what is written to the sandbox's folders.
pub const MEMORY: u64 = 3 << 30;
/// The home, workspace, temporary folder and changes to the package, together.
pub const DISK: u64 = 2 << 30;
pub const FILES: u64 = 500_000;
/// Processes and threads.
pub const TASKS: u64 = 512;
/// For each process.
pub const DESCRIPTORS: u64 = 8192;
pub const SHARED_MEMORY: u64 = 64 << 20;
/// A program's share of busy processors while it starts, against a running one's. Servers set timeouts and
/// then load their code, so one that loads slowly gives up on requests that it would have made.
pub const START_WEIGHT: u32 = 8;
/// The longest that it keeps that share.
pub const HEAD_START: std::time::Duration = std::time::Duration::from_secs(10);
