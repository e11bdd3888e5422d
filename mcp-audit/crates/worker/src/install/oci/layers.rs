//! Unpacks an image's layers, one over another. Every path is resolved inside the folder, whatever links lie on its way.

use std::fs::{File, Permissions};
use std::io::{self, BufReader, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use pathrs::flags::OpenFlags;
use pathrs::{InodeType, Root};
use tar::{Archive, Entry, EntryType};

/// For all the layers together, unpacked.
pub(super) const SIZE_LIMIT: u64 = 2 << 30;
const FILE_LIMIT: u64 = 500_000;
/// Begins the name of a file that removes another from the layers below.
const WHITEOUT: &str = ".wh.";
/// Removes all that the layers below have in its folder.
const OPAQUE: &str = ".wh..wh..opq";

pub struct Layers {
    root: Root,
    bytes: u64,
    files: u64,
}

impl Layers {
    pub fn new(folder: OwnedFd) -> Self {
        Self { root: Root::from_fd(folder), bytes: 0, files: 0 }
    }

    /// A file with no name, on the folder's disk.
    pub(super) fn spare_file(&self) -> Result<File> {
        let flags = OFlag::O_TMPFILE | OFlag::O_RDWR | OFlag::O_CLOEXEC;
        Ok(openat(&self.root, ".", flags, Mode::S_IRWXU).context("cannot write to the cache")?.into())
    }

    /// Devices and pipes are left out, and so are owners and special modes.
    pub fn apply(&mut self, layer: &File, media_type: &str) -> Result<()> {
        // What a layer removes is only ever another's, wherever in it that is said.
        if self.files > 0 {
            open(layer, media_type)?
                .entries()?
                .try_for_each(|entry| self.remove(&relative(&entry?.path()?)?))?;
        }
        for entry in open(layer, media_type)?.entries()? {
            let mut entry = entry?;
            (self.bytes, self.files) = (self.bytes.saturating_add(entry.size()), self.files + 1);
            let is_within = self.bytes <= SIZE_LIMIT && self.files <= FILE_LIMIT;
            ensure!(is_within, "the image unpacks to over {} GiB or {FILE_LIMIT} files", SIZE_LIMIT >> 30);
            let path = relative(&entry.path()?)?;
            if path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with(WHITEOUT)) {
                self.add(&path, &mut entry)?;
            }
        }
        Ok(())
    }

    fn remove(&self, path: &Path) -> Result<()> {
        let (folder, name) =
            (path.parent().unwrap_or(path), path.file_name().unwrap_or_default().to_string_lossy());
        let gone = match name.strip_prefix(WHITEOUT) {
            _ if name == OPAQUE => folder.into(),
            Some(hidden) => relative(&folder.join(hidden))?,
            None => return Ok(()),
        };
        // It need not be there.
        let _ = self.root.remove_all(gone);
        Ok(())
    }

    fn add(&self, path: &Path, entry: &mut Entry<impl Read>) -> Result<()> {
        let (open_to_all, kind) = (Permissions::from_mode(0o755), entry.header().entry_type());
        if let Some(parent) = path.parent().filter(|parent| parent.file_name().is_some()) {
            self.root.mkdir_all(parent, &open_to_all)?;
        }
        // Usually nothing is in the way, and a folder stays for a folder.
        let _ = if kind.is_dir() { self.root.remove_file(path) } else { self.root.remove_all(path) };
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match kind {
            EntryType::Directory => drop(self.root.mkdir_all(path, &open_to_all)?),
            EntryType::Symlink => self.root.create(path, &InodeType::Symlink(target))?,
            EntryType::Link => self.root.create(path, &InodeType::Hardlink(relative(&target)?))?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mode = if entry.header().mode()? & 0o111 == 0 { 0o644 } else { 0o755 };
                let flags = OpenFlags::O_WRONLY | OpenFlags::O_EXCL;
                let mut file = self.root.create_file(path, flags, &Permissions::from_mode(mode))?;
                io::copy(entry, &mut file)?;
                // Python checks compiled files against their sources' times.
                let time = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(entry.header().mtime()?));
                file.set_modified(time.unwrap_or(SystemTime::UNIX_EPOCH))?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn open<'a>(mut layer: &'a File, media_type: &str) -> Result<Archive<impl Read + 'a>> {
    layer.rewind()?;
    let layer = BufReader::new(layer);
    let bytes: Box<dyn Read> = match media_type {
        _ if media_type.ends_with("gzip") => Box::new(flate2::bufread::MultiGzDecoder::new(layer)),
        _ if media_type.ends_with("zstd") => Box::new(ruzstd::decoding::StreamingDecoder::new(layer)?),
        _ => Box::new(layer),
    };
    // Headers take room too.
    Ok(Archive::new(bytes.take(2 * SIZE_LIMIT)))
}

fn relative(path: &Path) -> Result<PathBuf> {
    ensure!(path.components().all(|part| part != Component::ParentDir), "a path in it climbs out with `..`");
    Ok(path.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each member is a path, its kind, and its target or its text.
    fn apply(layers: &mut Layers, members: &[(&str, EntryType, &str)]) -> Result<()> {
        let mut tar = tar::Builder::new(tempfile::tempfile().unwrap());
        for (path, kind, text) in members {
            let (mut header, data) =
                (tar::Header::new_old(), if kind.is_file() { text.as_bytes() } else { b"" });
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_link_name_literal(if kind.is_file() { "" } else { text }).unwrap();
            header.set_entry_type(*kind);
            header.set_size(data.len() as u64);
            header.set_mode(0o6777);
            header.set_mtime(1);
            header.set_cksum();
            tar.append(&header, data).unwrap();
        }
        layers.apply(&tar.into_inner().unwrap(), "tar")
    }

    #[test]
    fn layers_stack_and_nothing_lands_outside() {
        use EntryType::{Fifo, Link, Regular, Symlink};
        let folder = tempfile::tempdir().unwrap();
        let [root, outside] = ["root", "outside"].map(|name| folder.path().join(name));
        [&root, &outside].into_iter().for_each(|path| fs::create_dir(path).unwrap());
        fs::write(outside.join("kept"), "kept").unwrap();
        let (mut layers, far) = (Layers::new(File::open(&root).unwrap().into()), outside.to_str().unwrap());
        let first = [
            ("a/old", Regular, ""),
            ("b/old", Regular, ""),
            ("usr/lib/x", Regular, ""),
            ("lib", Symlink, "/usr/lib"),
        ];
        apply(&mut layers, &first).unwrap();
        apply(&mut layers, &[("far", Symlink, far), ("up", Symlink, "../outside"), ("pipe", Fifo, "")])
            .unwrap();
        let second = [
            ("a/new", Regular, ""),
            ("a/.wh..wh..opq", Regular, ""),
            ("b/.wh.old", Regular, ""),
            ("/lib/y", Regular, "y"),
        ];
        apply(&mut layers, &second).unwrap();
        let is_there = ["a/new", "a/old", "b/old", "usr/lib/y", "pipe"].map(|path| root.join(path).exists());
        assert_eq!(is_there, [true, false, false, true, false]);
        assert_eq!(fs::metadata(root.join("usr/lib/y")).unwrap().permissions().mode() & 0o7022, 0);

        for hostile in [
            ("../outside/new", Regular, ""),
            ("far/new", Regular, ""),
            ("up/kept", Regular, "lost"),
            ("far/.wh.kept", Regular, ""),
            ("up/.wh..wh..opq", Regular, ""),
            (".wh...", Regular, ""),
            ("copy", Link, "far/kept"),
        ] {
            let _ = apply(&mut layers, &[hostile]);
        }
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
        assert_eq!(
            (fs::read(outside.join("kept")).unwrap(), root.join("copy").exists()),
            (b"kept".to_vec(), false)
        );
    }
}
