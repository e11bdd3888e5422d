//! Has the kernel hand over each file that is written through a container's mounts, with fanotify.
//!
//! A file comes as a descriptor, so it can be read whatever has become of its name: moved with its folder,
//! linked elsewhere, deleted, or never given one.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use libc::fanotify_event_metadata as Event;
use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use nix::unistd::Pid;
use procfs::process::Process;

/// What is written to these is a setting or a message, and no file keeps it.
const WITHOUT_FILES: [&str; 7] = ["proc", "sysfs", "cgroup", "cgroup2", "devpts", "devtmpfs", "mqueue"];

pub(super) struct WriteWatch {
    queue: File,
    /// The container's root folder, as we see it.
    root: PathBuf,
}

pub(super) struct Write {
    pub file: File,
    /// Whether a writer has let go of it.
    pub is_closed: bool,
}

impl WriteWatch {
    /// Watches the writable mounts of the process's mount namespace, before any of the server's code runs.
    pub(super) fn start(init: Pid) -> Result<Self> {
        let flags = libc::FAN_CLASS_NOTIF | libc::FAN_CLOEXEC | libc::FAN_NONBLOCK;
        // A pipe, or a file under a lease, must not hold us up.
        let opening = libc::O_RDONLY | libc::O_NONBLOCK | libc::O_CLOEXEC;
        // SAFETY: the call takes no pointers.
        let queue = Errno::result(unsafe { libc::fanotify_init(flags, opening as u32) })
            .context("fanotify cannot be used; the kernel needs CONFIG_FANOTIFY")?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        let queue = unsafe { File::from_raw_fd(queue) };
        let watch = Self { queue, root: format!("/proc/{init}/root").into() };
        let process = Process::new(init.as_raw())?;
        let is_root = process.status()?.euid == 0;
        for mount in process.mountinfo()? {
            let has_files = !WITHOUT_FILES.contains(&mount.fs_type.as_str());
            // Only root can make a file in /dev, and everyone writes to its devices.
            let is_writable =
                mount.mount_options.contains_key("rw") && (is_root || mount.mount_point != Path::new("/dev"));
            let path = watch.root.join(mount.mount_point.strip_prefix("/")?);
            // What is neither is a device that hides a file of the kernel's.
            if has_files && is_writable && (path.is_dir() || path.is_file()) {
                watch.mark(path).with_context(|| format!("cannot watch {}", mount.mount_point.display()))?;
            }
        }
        Ok(watch)
    }

    fn mark(&self, mount: PathBuf) -> Result<()> {
        let path = CString::new(mount.into_os_string().into_vec())?;
        let (flags, events) =
            (libc::FAN_MARK_ADD | libc::FAN_MARK_MOUNT, libc::FAN_MODIFY | libc::FAN_CLOSE_WRITE);
        // SAFETY: the path is a C string that outlives the call.
        Errno::result(unsafe {
            libc::fanotify_mark(self.queue.as_raw_fd(), flags, events, libc::AT_FDCWD, path.as_ptr())
        })?;
        Ok(())
    }

    /// How many writes wait now. Taking only these, we are not kept reading by a server that keeps writing.
    pub(super) fn waiting(&self) -> io::Result<usize> {
        let mut bytes: libc::c_int = 0;
        // SAFETY: FIONREAD writes one int.
        Errno::result(unsafe { libc::ioctl(self.queue.as_raw_fd(), libc::FIONREAD, &mut bytes) })?;
        Ok(bytes as usize / size_of::<Event>())
    }

    /// Takes a write that waits. None stands for some that the kernel could not queue or open.
    pub(super) fn next(&self) -> Option<Write> {
        // One at a time, because a longer read passes over a file that cannot be opened without a word.
        let mut bytes = [0; size_of::<Event>()];
        (&self.queue).read_exact(&mut bytes).ok()?;
        // SAFETY: the bytes are as long as an event, which holds only integers.
        let event = unsafe { bytes.as_ptr().cast::<Event>().read_unaligned() };
        // SAFETY: the kernel has opened the descriptor for us alone.
        let file = (event.fd >= 0).then(|| unsafe { File::from_raw_fd(event.fd) })?;
        Some(Write { file, is_closed: event.mask & libc::FAN_CLOSE_WRITE != 0 })
    }

    /// Opens a regular file by its path in the container, following no link.
    pub(super) fn open(&self, path: &str) -> Option<File> {
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_SYMLINKS);
        let found = File::from(openat2(File::open(&self.root).ok()?, path, how).ok()?);
        found.metadata().ok().filter(|metadata| metadata.is_file())?;
        let mut options = File::options();
        options
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(format!("/proc/self/fd/{}", found.as_raw_fd()))
            .ok()
    }
}
