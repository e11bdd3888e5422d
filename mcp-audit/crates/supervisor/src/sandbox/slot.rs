//! A sandbox's place in a run, by which what it leaves is found again.

use std::path::PathBuf;

/// The name and folder of one sandbox.
pub struct Slot {
    /// Also the name of its cgroup or container.
    pub name: String,
    pub run: String,
    pub folder: PathBuf,
}
