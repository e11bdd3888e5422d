//! Runs that share folders, are split, or are resumed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::sandbox::{Idling, eventually};
use crate::support::{Package, QUICKLY, command, run, succeed};

/// Two of these fall into the first of three shards, and one into each of the others.
const IDS: [&str; 4] = ["a", "b", "d", "h"];

pub(crate) fn audit(folder: &Path, packages: &[Package]) -> Command {
    let mut command = command(folder);
    command.arg("audit").args(QUICKLY).args(packages.iter().map(Package::path));
    command
}

/// The bytes of each local server's manifest, by its path.
pub(crate) fn manifests(folder: &Path) -> BTreeMap<PathBuf, String> {
    let files = walkdir::WalkDir::new(folder.join("manifests/local")).into_iter().flatten();
    let files = files.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "json"));
    files
        .map(|entry| {
            (entry.path().strip_prefix(folder).unwrap().into(), fs::read_to_string(entry.path()).unwrap())
        })
        .collect()
}

#[test]
fn three_shards_one_killed_and_resumed_equal_a_single_run() {
    let package = Package::new("shared", "sandbox/named.js");
    let entry = |id| format!("[[server]]\ntarget = \".\"\nid = \"{id}\"\nargs = [\"{id}\"]\n");
    let list: String = IDS.map(entry).concat();
    let package = package.write("mcp-audit.toml", &list);
    let audit = |out: &TempDir| {
        let mut command = audit(Path::new(package.path()), &[]);
        command.arg("--out").arg(out.path().join("manifests"));
        command
    };
    let [whole, merged, first, second, third] = [(); 5].map(|()| TempDir::new().unwrap());
    succeed(&mut audit(&whole));
    succeed(audit(&second).arg("--shard=2/3"));
    succeed(audit(&third).arg("--shard=3/3"));

    let mut killed = audit(&first).args(["--shard=1/3", "--jobs=1"]).stdout(Stdio::null()).spawn().unwrap();
    eventually("a finished audit", || {
        let mut files = walkdir::WalkDir::new(first.path()).into_iter().flatten();
        files.find(|file| file.path().extension().is_some_and(|extension| extension == "stamp"))
    });
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_eq!(manifests(first.path()).len(), 1);
    let resumed = run(audit(&first).args(["--shard=1/3", "--resume"]));
    assert_eq!((resumed.code, resumed.stderr.matches(": running").count()), (0, 1), "{resumed:?}");

    let shards = [first, second, third];
    assert_eq!(shards.each_ref().map(|shard| manifests(shard.path()).len()), [2, 1, 1]);
    succeed(
        Command::new("cp")
            .arg("-R")
            .args(shards.iter().map(|shard| shard.path().join(".")))
            .arg(merged.path()),
    );
    assert_eq!(manifests(merged.path()), manifests(whole.path()));
}

#[test]
fn two_runs_of_one_server_share_a_cache_and_an_output_folder() {
    let (packages, folder) = ([Package::new("contested", "sandbox/named.js")], TempDir::new().unwrap());
    let start = |()| {
        let mut command = audit(folder.path(), &packages);
        command.arg("--json").env("MCP_AUDIT_CACHE", "cache").stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    };
    let [one, other] = [(); 2].map(start).map(|run| run.wait_with_output().unwrap());
    assert!(one.status.success() && other.status.success(), "{one:?} {other:?}");
    let said = String::from_utf8([one.stderr, other.stderr].concat()).unwrap();
    assert_eq!((said.matches(": fetching").count(), &one.stdout), (1, &other.stdout));
    let stored = manifests(folder.path()).into_values().map(|text| serde_json::from_str(&text).unwrap());
    assert_eq!(
        stored.collect::<Vec<serde_json::Value>>(),
        [serde_json::from_slice::<serde_json::Value>(&one.stdout).unwrap()]
    );
}

#[test]
fn pruning_spares_only_what_is_in_use_or_recent() {
    let folder = TempDir::new().unwrap();
    let cache =
        |args: &[&str]| succeed(command(folder.path()).arg("cache").args(args).env("MCP_AUDIT_CACHE", "."));
    let package = Package::new("call", "sandbox/pausing.js");
    let mut audit = Idling::start(&package, &[], |command| _ = command.env("MCP_AUDIT_CACHE", folder.path()));
    assert_eq!(cache(&["prune"]), "Freed 0 B.");
    audit.child.kill().and_then(|()| audit.child.wait()).unwrap();

    cache(&["prune", "--keep-days=1"]);
    assert!(cache(&["list"]).contains("local:call@1.0.0\n1 package in"));
    let pruned = run(command(folder.path()).args(["cache", "prune"]).env("MCP_AUDIT_CACHE", "."));
    assert!(pruned.stderr.starts_with("pruning local:call@1.0.0\n"), "{pruned:?}");
    assert!(cache(&[]).starts_with("0 packages in 0 B"));
}
