//! Runs that share folders, are split, are resumed, or meet a full disk.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::mount::{MsFlags, mount, umount};
use tempfile::TempDir;

use crate::sandbox::eventually;
use crate::support::{BRIEFLY, Package, command, run};

fn audit(folder: &Path, packages: &[Package]) -> Command {
    let mut command = command(folder);
    command.arg("audit").args(BRIEFLY).args(packages.iter().map(Package::path));
    command
}

fn manifests(folder: &Path) -> BTreeMap<PathBuf, String> {
    let files = walkdir::WalkDir::new(folder.join("manifests/local")).into_iter().flatten();
    let files = files.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "json"));
    files
        .map(|entry| {
            (entry.path().strip_prefix(folder).unwrap().into(), fs::read_to_string(entry.path()).unwrap())
        })
        .collect()
}

#[test]
fn shards_that_share_their_folders_equal_one_run_even_after_a_kill() {
    let packages = ["one", "two", "three", "four"].map(|name| Package::new(name, "sandbox/named.js"));
    let (whole, split) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    assert_eq!(run(&mut audit(whole.path(), &packages)).code, 0);
    assert_eq!(manifests(whole.path()).len(), 4);

    let mut killed = audit(split.path(), &packages).arg("--jobs=1").stdout(Stdio::null()).spawn().unwrap();
    eventually("the first manifest's stamp", || {
        split.path().join("manifests/.evidence/local/one/1.0.0.stamp").exists().then_some(())
    });
    killed.kill().and_then(|()| killed.wait()).unwrap();
    let start = |part| {
        audit(split.path(), &packages)
            .args(["--resume", part])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let outputs = ["--shard=1/3", "--shard=2/3", "--shard=3/3"]
        .map(start)
        .map(|shard| shard.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
    let said: String = outputs.iter().map(|output| String::from_utf8_lossy(&output.stderr)).collect();
    assert!(!said.contains(&format!("{}: running", packages[0].path())), "{said}");
    assert_eq!(manifests(split.path()), manifests(whole.path()));
}

#[test]
fn a_full_disk_is_said_and_costs_no_stored_manifest() {
    let packages = [Package::new("kept", "sandbox/named.js")];
    let disk = TempDir::new().unwrap();
    mount(Some("full"), disk.path(), Some("tmpfs"), MsFlags::empty(), Some("size=2m")).unwrap();
    let first = run(&mut audit(disk.path(), &packages));
    let before = manifests(disk.path());
    // One page is left: enough to begin, and not for a manifest with this argument in it.
    let free = nix::sys::statvfs::statvfs(disk.path()).unwrap().blocks_available() as usize;
    fs::write(disk.path().join("filler"), vec![1; (free - 1) * 4096]).unwrap();
    let second = run(audit(disk.path(), &packages).arg("--").args(["word"; 500]));
    let after = manifests(disk.path());
    umount(disk.path()).unwrap();

    assert_eq!((first.code, second.code), (0, 3), "{second:?}");
    assert!(second.stderr.contains("No space left"), "{second:?}");
    assert_eq!((before.len(), &after), (1, &before));
}
