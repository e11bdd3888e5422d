//! A cgroup of our own to follow.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub(crate) struct Cgroup(PathBuf);

impl Cgroup {
    pub(crate) fn new() -> Self {
        let mounts = procfs::mounts().unwrap();
        let mount = mounts.iter().find(|mount| mount.fs_vfstype == "cgroup2").expect("cgroup2 is mounted");
        Self::under(Path::new(&mount.fs_file))
    }

    pub(crate) fn under(parent: &Path) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Self::at(parent.join(format!(
            "traced-{}-{}",
            std::process::id(),
            MADE.fetch_add(1, Ordering::Relaxed)
        )))
    }

    pub(crate) fn at(path: PathBuf) -> Self {
        fs::create_dir(&path).expect("making a cgroup needs root");
        Self(path)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// A process joins by writing `0` to this, which is no event.
    pub(crate) fn door(&self) -> File {
        File::options().write(true).open(self.0.join("cgroup.procs")).unwrap()
    }

    pub(crate) fn wait_until_empty(&self) {
        while fs::read_to_string(self.0.join("cgroup.events")).unwrap().contains("populated 1") {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if fs::write(self.0.join("cgroup.kill"), "1").is_ok() {
            self.wait_until_empty();
        }
        let _ = fs::remove_dir(&self.0);
    }
}
