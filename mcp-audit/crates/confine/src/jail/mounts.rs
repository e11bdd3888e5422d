//! A jail's file system.
//!
//! The host's parts are taken in hand first, and placed only once the host's root is gone. So a link that a server
//! left in its home leads nowhere outside the jail.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use mcp_audit_model::layout::{CERTIFICATES, TMP};
use mcp_audit_model::protocol::Personal;
use mcp_audit_supervisor::sandbox::etc_files;
use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::fstat;
use nix::unistd::{chdir, pivot_root};

use super::plan::{Mount, Plan};

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const STREAMS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];
/// What covers a file. `/dev/null` would take a write and lose it.
const EMPTY: &str = "/etc/.empty";
/// Of `/tmp`, and of `/dev/shm`.
const MEMORY_OPTIONS: &str = "mode=1777,size=2g";
const PLAIN: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);

pub(super) fn make(plan: &Plan, [uid, gid]: [u32; 2]) -> Result<()> {
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)?;
    let devices = DEVICES.map(|path| Mount::host(path, path, true));
    let all = || devices.iter().chain(&plan.mounts);
    let taken = all().map(take).collect::<Result<Vec<_>>>()?;

    new("tmpfs", TMP, PLAIN, "mode=755")?;
    chdir(TMP)?;
    fs::create_dir("proc")?;
    // Read-only, since for a user who is root outside, the kernel's settings would be writable.
    new("proc", "proc", PLAIN | MsFlags::MS_NOEXEC | MsFlags::MS_RDONLY, "")
        .context("it refuses a /proc of the jail's own; in a container, stop masking /proc")?;
    pivot_root(".", ".").context("it refuses a new root")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    chdir("/")?;

    for folder in [TMP, "/dev/shm"] {
        fs::create_dir_all(folder)?;
        new("tmpfs", folder, PLAIN, MEMORY_OPTIONS)?;
    }
    for (path, text) in etc_files(uid, gid, &Personal::default()) {
        make_parent(path.as_ref()).and_then(|()| fs::write(path, text))?;
    }
    for (path, target) in plan.links.iter().map(|(path, target)| (&**path, &**target)).chain(STREAMS) {
        make_parent(path.as_ref()).and_then(|()| symlink(target, path))?;
    }
    make_parent(CERTIFICATES.as_ref()).and_then(|()| File::create(CERTIFICATES))?;
    File::create(EMPTY)?;
    all().zip(taken).try_for_each(|(mount, tree)| place(mount, tree))?;
    Ok(plan.folders.iter().try_for_each(fs::create_dir_all)?)
}

/// Writes the trust store, and makes the root read-only.
pub(super) fn seal(certificates: &str) -> Result<()> {
    fs::write(CERTIFICATES, certificates)?;
    let flags = PLAIN | MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
    Ok(mount(None::<&str>, "/", None::<&str>, flags, None::<&str>)?)
}

fn take(mount: &Mount) -> Result<Option<OwnedFd>> {
    let (from, tree) = match mount {
        Mount::Host { from, writable, .. } => (from, copy(from, (!writable).then_some(false))),
        Mount::Layered { from, upper, work, .. } => {
            (from, layer(from, upper, work).and_then(|()| copy(from, None)))
        }
        Mount::Again { .. } | Mount::Blank(_) => return Ok(None),
    };
    tree.map(Some).with_context(|| format!("cannot mount {}", from.display()))
}

/// Descriptors name the folders, since a path may hold a comma or a colon.
fn layer(lower: &Path, upper: &Path, work: &Path) -> io::Result<()> {
    let folders = [File::open(lower)?, File::open(upper)?, File::open(work)?];
    let [under, over, work] = folders.each_ref().map(|it| format!("/proc/self/fd/{}", it.as_raw_fd()));
    let options = format!("lowerdir={under},upperdir={over},workdir={work},userxattr,index=off");
    new("overlay", lower, PLAIN, &options)
}

fn place(mount: &Mount, taken: Option<OwnedFd>) -> Result<()> {
    let (at, placed) = match mount {
        Mount::Host { at, .. } | Mount::Layered { at, .. } => {
            (at, attach(taken.context("it was taken in hand")?, at))
        }
        Mount::Again { from, .. } | Mount::Blank(from) if !from.exists() => return Ok(()),
        Mount::Again { from, at, writable } => (at, copy(from, *writable).and_then(|tree| attach(tree, at))),
        Mount::Blank(at) if at.is_dir() => (at, new("tmpfs", at, PLAIN | MsFlags::MS_RDONLY, "mode=755")),
        Mount::Blank(at) => (at, copy(EMPTY.as_ref(), Some(false)).and_then(|file| attach(file, at))),
    };
    placed.with_context(|| format!("cannot mount {}", at.display()))
}

fn new(kind: &str, at: impl AsRef<Path>, flags: MsFlags, options: &str) -> io::Result<()> {
    Ok(mount(Some(kind), at.as_ref(), Some(kind), flags, Some(options))?)
}

/// The mounts at and below a path, attached nowhere.
fn copy(path: &Path, writable: Option<bool>) -> io::Result<OwnedFd> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE as u32;
    // SAFETY: the path is a C string that outlives the call.
    let tree =
        Errno::result(unsafe { libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags) })?;
    // SAFETY: the kernel has just made this descriptor for us.
    let tree = unsafe { OwnedFd::from_raw_fd(tree as i32) };
    let read_only = |when| if writable == Some(when) { libc::MOUNT_ATTR_RDONLY } else { 0 };
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_NOSUID | read_only(false),
        attr_clr: read_only(true),
        propagation: 0,
        userns_fd: 0,
    };
    let (flags, size) = (libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, size_of_val(&change));
    // SAFETY: both pointers outlive the call, and the size is the struct's.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), flags, &raw const change, size)
    })?;
    Ok(tree)
}

fn attach(tree: OwnedFd, at: &Path) -> io::Result<()> {
    if !at.exists() {
        make_parent(at)?;
        match fstat(&tree)?.st_mode & libc::S_IFMT {
            libc::S_IFDIR => fs::create_dir_all(at)?,
            _ => drop(File::create(at)?),
        }
    }
    let at = CString::new(at.as_os_str().as_bytes())?;
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_SYMLINKS;
    // SAFETY: both paths are C strings that outlive the call.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            tree.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_FDCWD,
            at.as_ptr(),
            flags,
        )
    })?;
    Ok(())
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
