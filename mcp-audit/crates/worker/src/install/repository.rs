//! Unpacks the tree of a repository's commit.

use std::fs::{File, Permissions};
use std::io::{self, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use pathrs::Root;
use pathrs::flags::OpenFlags;

const FILE_LIMIT: usize = 200_000;

/// Only regular files, and only inside `folder`.
pub(crate) fn unpack(tree: File, folder: OwnedFd) -> Result<()> {
    let root = Root::from_fd(folder);
    for (number, member) in tar::Archive::new(BufReader::new(tree)).entries()?.enumerate() {
        ensure!(number < FILE_LIMIT, "the repository holds over {FILE_LIMIT} files");
        let mut member = member?;
        if member.header().entry_type().is_file() {
            write(&root, &mut member).context("the repository holds a file that cannot be unpacked")?;
        }
    }
    Ok(())
}

fn write(root: &Root, member: &mut tar::Entry<impl io::Read>) -> Result<()> {
    let path = member.path()?.into_owned();
    if let Some(parent) = path.parent().filter(|parent| parent.file_name().is_some()) {
        root.mkdir_all(parent, &Permissions::from_mode(0o755))?;
    }
    let mode = Permissions::from_mode(if member.header().mode()? & 0o100 == 0 { 0o644 } else { 0o755 });
    io::copy(member, &mut root.create_file(path, OpenFlags::O_WRONLY | OpenFlags::O_EXCL, &mode)?)?;
    Ok(())
}
