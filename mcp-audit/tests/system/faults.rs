//! What goes wrong around an audit: a full disk, a failing registry, a dead engine, and `kill -9`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use mcp_audit_model::manifest::{GapCode, Status, store};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use serde_json::json;
use tempfile::TempDir;

use crate::registry::{Mood, Registry, TOKEN};
use crate::runs::{audit, manifests};
use crate::sandbox::{Idling, eventually, gap_codes, processes_of};
use crate::support::{Package, provided, run, succeed};
use crate::watch::engine::{Engine, apart};

/// A tmpfs of 2 MiB.
struct SmallDisk(TempDir);

impl SmallDisk {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        mount(Some("small"), folder.path(), Some("tmpfs"), MsFlags::empty(), Some("size=2m")).unwrap();
        Self(folder)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn leave_one_page(&self) {
        let free = nix::sys::statvfs::statvfs(self.path()).unwrap().blocks_available() as usize;
        fs::write(self.path().join("filler"), vec![1; (free - 1) * 4096]).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        umount2(self.path(), MntFlags::MNT_DETACH).unwrap();
    }
}

/// What is half written under a folder.
fn partial(folder: &Path) -> Vec<PathBuf> {
    let paths = walkdir::WalkDir::new(folder).into_iter().flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.file_name().unwrap().to_string_lossy().contains("partial")).collect()
}

#[test]
fn a_full_output_disk_is_said_and_costs_no_stored_manifest() {
    let (packages, disk) = ([Package::new("kept", "sandbox/named.js")], SmallDisk::new());
    succeed(&mut audit(disk.path(), &packages));
    let before = manifests(disk.path());
    // That is enough to begin, and not for a manifest with these arguments in it.
    disk.leave_one_page();
    let full = run(audit(disk.path(), &packages).arg("--").args(["word"; 500]));

    assert!(full.code == 3 && full.stderr.contains("No space left"), "{full:?}");
    assert_eq!((before.len(), manifests(disk.path()), partial(disk.path())), (1, before, vec![]));
}

#[test]
fn a_full_cache_names_the_cure_and_recovers() {
    let (packages, folder, disk) =
        ([Package::new("cramped", "sandbox/named.js")], TempDir::new().unwrap(), SmallDisk::new());
    // Only the trees are short of room, so npm succeeds and its result cannot be kept.
    fs::create_dir(folder.path().join("cache")).unwrap();
    std::os::unix::fs::symlink(disk.path(), folder.path().join("cache/trees")).unwrap();
    let audit = || run(audit(folder.path(), &packages).env("MCP_AUDIT_CACHE", "cache"));
    disk.leave_one_page();
    let full = audit();
    assert!(full.code == 3 && full.stdout.contains("mcp-audit cache prune"), "{full:?}");
    assert_eq!(partial(disk.path()), [] as [PathBuf; 0]);

    fs::remove_file(disk.path().join("filler")).unwrap();
    assert_eq!(audit().code, 0);
}

#[test]
fn a_registry_that_stalls_or_breaks_off_is_named_and_costs_no_stored_manifest() {
    let (registry, args) = (Registry::start(), ["npm:@private/snoop@1.0.0", "--refresh"]);
    assert_eq!(registry.audit(TOKEN, &args).code, 0);
    let good = registry.stored("1.0.0.json");
    for (mood, said) in [(Mood::Stalling, "sent nothing for 30 s"), (Mood::BreakingOff, "npm")] {
        registry.set_mood(mood);
        fs::remove_dir_all(registry.folder.path().join("cache")).unwrap();
        let output = registry.audit(TOKEN, &args);
        assert!(output.code == 3 && output.stdout.contains(said), "{output:?}");
        assert_eq!(gap_codes(&registry.stored("1.0.0.failed.json")), [GapCode::FetchFailed]);
        assert_eq!(registry.stored("1.0.0.json"), good);
    }
}

#[test]
fn kill_9_while_fetching_leaves_the_cache_usable() {
    let (registry, args) = (Registry::start(), ["npm:@private/snoop@1.0.0"]);
    registry.set_mood(Mood::Stalling);
    let mut killed = registry.command(TOKEN, &args).spawn().unwrap();
    eventually("a request", || (registry.mood() != Mood::Stalling).then_some(()));
    killed.kill().and_then(|()| killed.wait()).unwrap();

    registry.set_mood(Mood::Working);
    assert_eq!(registry.audit(TOKEN, &args).code, 0);
}

#[test]
fn kill_9_at_each_stage_ends_the_server_and_writes_nothing() {
    let killed = ["install", "startup", "call", "shutdown"].map(|stage| {
        let package = Package::new(stage, "sandbox/pausing.js")
            .set("scripts", json!({ "postinstall": "node index.js install" }));
        let flags = ["--idle=0", "--linger=0", "--call-limit=600"].map(String::from);
        let mut audit = Idling::start(&package, &flags, |_| {});
        audit.child.kill().and_then(|()| audit.child.wait()).unwrap();
        eventually("the server's end", || processes_of(&audit.run).is_empty().then_some(()));
        assert_eq!(manifests(audit.folder.path()).len(), 0, "{stage}");
        audit
    });
    succeed(
        audit(killed[0].folder.path(), &[Package::new("next", "sandbox/named.js")]).arg("--startup-only"),
    );
    assert_eq!(killed.iter().flat_map(Idling::leftovers).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn kill_9_while_storing_leaves_the_cache_and_the_manifest_whole() {
    let (packages, folder) = ([Package::new("stored", "sandbox/named.js")], TempDir::new().unwrap());
    let audit = || {
        let mut command = audit(folder.path(), &packages);
        command
            .arg("--out")
            .arg(folder.path().join("manifests"))
            .env("MCP_AUDIT_CACHE", folder.path().join("cache"));
        command
    };
    succeed(&mut audit());
    let before = manifests(folder.path());
    let shelf = fs::read_dir(folder.path().join("cache/trees")).unwrap().next().unwrap().unwrap().path();

    for renamed in [shelf.join("partial"), folder.path().join("manifests/local/stored/1.0.0.json")] {
        // strace kills the run as it is about to put this path in place.
        let (audit, mut strace) = (audit(), Command::new("strace"));
        strace.args([
            "-f",
            "-b",
            "execve",
            "-o",
            "/dev/null",
            "--inject=/^rename:error=EIO:signal=KILL",
            "-P",
        ]);
        strace.arg(&renamed).arg(audit.get_program()).args(audit.get_args()).args([
            "--refresh",
            "--",
            "other",
        ]);
        let killed = run(strace.envs(audit.get_envs().filter_map(|(name, value)| Some((name, value?)))));
        assert_eq!((killed.code, partial(folder.path()).len()), (-1, 1), "{killed:?}");
        assert_eq!(manifests(folder.path()), before);
    }
    // A young one may be another run's.
    File::open(&partial(folder.path())[0]).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    succeed(&mut audit());
    assert_eq!((manifests(folder.path()), partial(folder.path())), (before, vec![]));
}

#[test]
fn an_engine_that_dies_fails_the_audit_and_keeps_the_good_manifest() {
    apart(kill_an_engine);
}

fn kill_an_engine() {
    let (mut engine, out) = (Engine::start(), TempDir::new().unwrap());
    succeed(
        Command::new("docker")
            .args(["save", &provided("MCP_AUDIT_TEST_IMAGE"), "-o"])
            .arg(engine.file("saved")),
    );
    succeed(engine.docker().args(["load", "-i"]).arg(engine.file("saved")));
    let packages = [Package::new("call", "sandbox/pausing.js")];
    succeed(audit(out.path(), &packages).arg("--startup-only"));
    let stored = |name: &str| store::load(&out.path().join("manifests/local/call").join(name)).unwrap();
    let good = stored("1.0.0.json");

    let image = format!("--image={}", provided("MCP_AUDIT_TEST_IMAGE"));
    let flags = ["--runtime=docker", &image, "--idle=0", "--call-limit=600"].map(String::from);
    let mut dying = Idling::start(&packages[0], &flags, |command| {
        command.env("DOCKER_HOST", engine.host()).arg("--out").arg(out.path().join("manifests"));
    });
    let servers = || processes_of(&dying.run).into_iter().filter(|name| name.contains("node")).count();
    assert_eq!(servers(), 1);
    engine.kill();
    let (status, left) = (dying.child.wait().unwrap(), servers());
    engine.launch();

    let failed = stored("1.0.0.failed.json");
    assert_eq!((status.code(), failed.status, left), (Some(3), Status::Failed, 0));
    assert!(failed.gaps.iter().any(|gap| gap.summary.contains("Docker engine")), "{:?}", failed.gaps);
    assert_eq!(stored("1.0.0.json"), good);
    succeed(audit(out.path(), &packages).arg("--startup-only"));
    assert_eq!(succeed(engine.docker().args(["ps", "--all", "--quiet"])), "");
    assert_eq!(dying.leftovers(), [""; 0]);
}
