//! A sandbox's writable folders, on one size-limited tmpfs.
//!
//! The server controls everything in them, so root never follows a link there, and opens only regular files.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Component, Path, PathBuf};

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use mcp_audit_model::evidence::FileId;
use mcp_audit_model::layout::{self, Content, Furnishing};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, mkdirat};
use nix::sys::statvfs::statvfs;
use nix::unistd::{Gid, Uid, fchown, fchownat, symlinkat};

use super::{Bind, limits};

/// Each folder that can be furnished, and its name in the scratch folder. The server can write to all but the first.
const AREAS: [(&str, &str); 5] = [
    (layout::LOCAL, "local"),
    (layout::HOME, "home"),
    (layout::WORKSPACE, "workspace"),
    (layout::TMP, "tmp"),
    (layout::APP, "app"),
];

const MOUNT_FLAGS: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);

/// How old a furnished file looks. On a person's machine not everything is a second old.
const AGE: Duration = Duration::from_hours(9 * 24);

/// The user that a sandbox's processes run as.
#[derive(Debug, Clone, Copy)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
}

impl Owner {
    /// In the range that systemd keeps free of real users.
    pub const SANDBOX: Self = Self { uid: 61000, gid: 61000 };
}

/// What `/app` is.
#[derive(Debug, Clone, Copy)]
pub enum App<'a> {
    /// An empty folder to fetch into.
    Empty,
    /// A throwaway copy-on-write view of an installed tree.
    Over(&'a Path),
    /// Whatever the image has there.
    FromImage,
}

pub struct Scratch {
    pub folder: PathBuf,
    pub owner: Owner,
    areas: &'static [(&'static str, &'static str)],
    /// The tree that `/app` is a view of.
    installed: Option<File>,
}

impl Scratch {
    pub fn mount(folder: &Path, app: App<'_>) -> Result<Self> {
        fs::create_dir(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let areas = if matches!(app, App::FromImage) { &AREAS[..4] } else { &AREAS };
        let mut scratch = Self { folder: folder.into(), owner: Owner::SANDBOX, areas, installed: None };
        let options = format!("size={},nr_inodes={},mode=755", limits::DISK, limits::FILES);
        mount(Some("tmpfs"), folder, Some("tmpfs"), MOUNT_FLAGS, Some(options.as_str()))
            .context("cannot mount a tmpfs; inside a container, mcp-audit needs --privileged")?;
        for name in ["local", "home", "workspace", "tmp", "app", "upper", "overlay"] {
            scratch.make_folder(name)?;
        }
        if let App::Over(tree) = app {
            scratch.installed = Some(scratch.overlay(tree, "app")?);
        }
        fs::set_permissions(folder.join("tmp"), Permissions::from_mode(0o1777))?;
        scratch.give_to(Owner::SANDBOX)?;
        Ok(scratch)
    }

    /// Mounts a copy-on-write view of `tree` at the folder `name`, and returns the tree. A scratch folder has room for one.
    fn overlay(&self, tree: &Path, name: &str) -> Result<File> {
        // Overlay options are split at commas and colons, which a descriptor's name is free of.
        let tree = File::open(tree).with_context(|| format!("cannot open {}", tree.display()))?;
        // A server can read the options, so they must not name our folder either.
        let base = File::open(&self.folder)?;
        let (lower, base) = (tree.as_raw_fd(), format!("/proc/self/fd/{}", base.as_raw_fd()));
        let options = format!("lowerdir=/proc/self/fd/{lower},upperdir={base}/upper,workdir={base}/overlay");
        mount(Some("overlay"), &self.folder.join(name), Some("overlay"), MOUNT_FLAGS, Some(options.as_str()))
            .context("cannot mount an overlay over the package; run `modprobe overlay`")?;
        Ok(tree)
    }

    /// Mounts a copy of an image's files as `rootfs`. Each of the mount `points`, a folder if it says so, is made with no
    /// link on the way to it, whatever the image has there.
    pub(super) fn mount_root<'a>(
        &self,
        tree: &Path,
        points: impl Iterator<Item = (&'a str, bool)>,
    ) -> Result<()> {
        let root = self.make_folder("rootfs")?;
        self.overlay(tree, "rootfs")?;
        for (point, is_folder) in points {
            let content = if is_folder {
                Content::Folder
            } else {
                Content::File { data: Default::default(), mode: 0o644 }
            };
            self.place(File::open(&root)?.into(), Path::new(&point[1..]), &content)?;
        }
        Ok(())
    }

    /// Makes a folder that the sandbox's user can enter, whatever our umask.
    pub fn make_folder(&self, relative: impl AsRef<Path>) -> io::Result<PathBuf> {
        let mut path = self.folder.clone();
        for part in relative.as_ref() {
            path.push(part);
            if !path.exists() {
                fs::create_dir(&path)?;
                fs::set_permissions(&path, Permissions::from_mode(0o755))?;
            }
        }
        Ok(path)
    }

    /// Where to keep a file of ours that the sandbox is shown as `inside`.
    pub(super) fn place_for(&self, inside: &str) -> io::Result<PathBuf> {
        let relative = Path::new(&inside[1..]);
        self.make_folder(relative.parent().unwrap_or(relative))?;
        Ok(self.folder.join(relative))
    }

    /// Hands the still empty folders to the user that the container turned out to run as.
    pub fn give_to(&mut self, owner: Owner) -> io::Result<()> {
        self.owner = owner;
        self.areas
            .iter()
            .try_for_each(|(_, name)| chown(self.folder.join(name), Some(owner.uid), Some(owner.gid)))
    }

    pub fn binds(&self) -> impl Iterator<Item = Bind> {
        self.areas.iter().map(|(inside, name)| Bind {
            writable: *inside != layout::LOCAL,
            ..Bind::read_only(self.folder.join(name), inside)
        })
    }

    pub fn app(&self) -> PathBuf {
        self.folder.join("app")
    }

    pub fn is_full(&self) -> bool {
        self.fullness() == Some(true)
    }

    /// Whether it is full. None if that cannot be read.
    pub(super) fn fullness(&self) -> Option<bool> {
        statvfs(&self.folder).ok().map(|usage| usage.blocks_available() == 0 || usage.files_available() == 0)
    }

    /// The writable folder that holds a sandbox path, and the rest of the path.
    fn locate<'a>(&self, path: &'a str) -> io::Result<(OwnedFd, &'a Path)> {
        let inside =
            |(area, name): &(&str, &'static str)| Some((*name, Path::new(path).strip_prefix(area).ok()?));
        match self.areas.iter().find_map(inside) {
            Some((name, rest)) if rest.components().all(|part| matches!(part, Component::Normal(_))) => {
                Ok((File::open(self.folder.join(name))?.into(), rest))
            }
            _ => Err(io::Error::other("it is outside the sandbox's home, workspace and temporary folder")),
        }
    }

    /// Opens a regular file by its path in the sandbox.
    pub fn open(&self, path: &str) -> Option<File> {
        let (area, rest) = self.locate(path).ok()?;
        open_beneath(&area, rest)
    }

    /// Places one thing, replacing whatever is in its way. A file's identity is returned.
    pub fn furnish(&self, furnishing: &Furnishing) -> io::Result<Option<FileId>> {
        let (area, rest) = self.locate(&furnishing.path)?;
        self.place(area, rest, &furnishing.content)
    }

    fn place(&self, area: OwnedFd, rest: &Path, content: &Content) -> io::Result<Option<FileId>> {
        let descend =
            |path: &Path| path.iter().try_fold(area, |parent, name| self.enter(&parent, name.as_ref()));
        let (Some(parent), Some(name), false) =
            (rest.parent(), rest.file_name(), *content == Content::Folder)
        else {
            return descend(rest).map(|_| None);
        };
        let (parent, name) = (descend(parent)?, Path::new(name));
        let (uid, gid) = self.ids();
        clear(&parent, name);
        match content {
            Content::File { data, mode } => {
                let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
                let mut file = File::from(openat(&parent, name, flags, Mode::empty())?);
                file.write_all(data)?;
                file.set_modified(SystemTime::now() - AGE)?;
                fchown(&file, uid, gid)?;
                file.set_permissions(Permissions::from_mode(mode & 0o777))?;
                let metadata = file.metadata()?;
                return Ok(Some(FileId { device: metadata.dev(), inode: metadata.ino() }));
            }
            Content::Symlink { target } => {
                symlinkat(target.as_str(), &parent, name)?;
                fchownat(&parent, name, uid, gid, AtFlags::AT_SYMLINK_NOFOLLOW)?;
            }
            Content::Folder => {}
        }
        Ok(None)
    }

    /// Removes whatever is at a path in the sandbox, unless that is part of the installed tree.
    pub(crate) fn discard(&self, path: &str) {
        let beneath = |folder: &dyn AsFd, path: &Path| {
            let resolve = ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_SYMLINKS;
            let how =
                OpenHow::new().flags(OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC).resolve(resolve);
            openat2(folder, &Path::new(".").join(path), how).ok()
        };
        let Ok((area, rest)) = self.locate(path) else { return };
        let installed = self.installed.as_ref().filter(|_| Path::new(path).starts_with(layout::APP));
        if installed.is_none_or(|installed| beneath(installed, rest).is_none())
            && let Some((parent, name)) = rest.parent().zip(rest.file_name())
            && let Some(parent) = beneath(&area, &parent.join("."))
        {
            clear(&parent, name.as_ref());
        }
    }

    /// Opens a child folder, making it first if it is missing or something else.
    fn enter(&self, parent: &OwnedFd, name: &Path) -> io::Result<OwnedFd> {
        let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        if let Ok(folder) = openat(parent, name, flags, Mode::empty()) {
            return Ok(folder);
        }
        clear(parent, name);
        mkdirat(parent, name, Mode::from_bits_truncate(0o755))?;
        let folder = openat(parent, name, flags, Mode::empty())?;
        let (uid, gid) = self.ids();
        fchown(&folder, uid, gid)?;
        Ok(folder)
    }

    fn ids(&self) -> (Option<Uid>, Option<Gid>) {
        (Some(Uid::from_raw(self.owner.uid)), Some(Gid::from_raw(self.owner.gid)))
    }
}

/// Opens a regular file inside a folder of a stranger's, through no link.
pub(crate) fn open_beneath(folder: &impl AsFd, path: &Path) -> Option<File> {
    let how = OpenHow::new()
        .flags(OFlag::O_RDONLY | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_SYMLINKS);
    let file = File::from(openat2(folder, path, how).ok()?);
    file.metadata().ok()?.is_file().then_some(file)
}

/// Removes one entry of an open folder. If that fails, so does the creation that follows, with the cause.
fn clear(parent: &OwnedFd, name: &Path) {
    let path = Path::new(&format!("/proc/self/fd/{}", parent.as_raw_fd())).join(name);
    let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
}

/// Unmounts a scratch folder, with all that is mounted under it, and removes it.
pub(super) fn remove(folder: &Path) -> Result<()> {
    match umount2(folder, MntFlags::MNT_DETACH) {
        Ok(()) | Err(Errno::EINVAL) => Ok(fs::remove_dir(folder)?),
        Err(Errno::ENOENT) => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot unmount {}", folder.display())),
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = remove(&self.folder) {
            log::warn!("{error:#}");
        }
    }
}
