//! The sandbox on both runtimes: what it keeps out, whose events are whose, and what it leaves behind.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use mcp_audit_model::layout;
use mcp_audit_model::manifest::{GapCode, Manifest, Status};
use mcp_audit_supervisor::sandbox::{cgroup, limits};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::support::{Package, QUICKLY, audit_quickly, audit_with, command, facts, provided, run};

/// The flags for each runtime.
pub(crate) fn runtimes() -> [Vec<String>; 2] {
    let image = format!("--image={}", provided("MCP_AUDIT_TEST_IMAGE"));
    [vec!["--runtime=embedded".into()], vec!["--runtime=docker".into(), image]]
}

pub(crate) fn gap_codes(manifest: &Manifest) -> Vec<GapCode> {
    manifest.gaps.iter().map(|gap| gap.code).collect()
}

/// Polls until there is something, for at most five minutes.
pub(crate) fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let found =
        (0..30_000).find_map(|_| look().or_else(|| (thread::sleep(Duration::from_millis(10)), None).1));
    found.unwrap_or_else(|| panic!("never saw {what}"))
}

/// An audit whose server spins until it is stopped.
pub(crate) struct Idling {
    pub child: Child,
    pub folder: TempDir,
    /// The name of its folder under `/run/mcp-audit`, which is part of all else that it makes.
    pub run: String,
}

impl Drop for Idling {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Idling {
    /// Returns once the fixture has started.
    pub(crate) fn start(package: &Package, flags: &[String], adjust: impl FnOnce(&mut Command)) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = command(folder.path());
        command.args(["audit", package.path()]).args(flags).stdout(Stdio::null());
        adjust(command.args(
            (!flags.iter().any(|flag| flag.starts_with("--call-limit"))).then_some("--call-limit=600"),
        ));
        let mut child = command.spawn().unwrap();
        let run = eventually("the run's folder", || {
            assert_eq!(child.try_wait().unwrap(), None, "the audit ended before its server started");
            let mut open = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
            let run =
                |target: PathBuf| Some(target.strip_prefix("/run/mcp-audit").ok()?.to_str()?.to_owned());
            // A sweep opens other runs' folders too, but only before the cache is opened.
            let ours = open.find_map(|fd| run(fs::read_link(fd.path()).ok()?).filter(|run| run.len() == 12));
            ours.filter(|run| {
                let mut slots =
                    fs::read_dir(Path::new("/run/mcp-audit").join(run)).into_iter().flatten().flatten();
                slots.any(|slot| slot.path().join("home/start-idler").exists())
                    && !children(child.id()).is_empty()
            })
        });
        Self { child, folder, run }
    }

    pub(crate) fn leftovers(&self) -> Vec<String> {
        let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
        let folders = walkdir::WalkDir::new("/sys/fs/cgroup").max_depth(2).into_iter();
        let folders = folders.chain(walkdir::WalkDir::new("/run/mcp-audit").max_depth(1)).flatten();
        let containers = run(Command::new("docker").args(["ps", "--all", "--format={{.Names}}"]));
        assert_eq!(containers.code, 0, "{containers:?}");
        let all = mounts.lines().chain(containers.stdout.lines()).map(String::from);
        all.chain(folders.map(|entry| entry.path().display().to_string()))
            .filter(|name| name.contains(&self.run))
            .collect()
    }
}

/// The command line of each process in one of a run's sandboxes.
pub(crate) fn processes_of(run: &str) -> Vec<String> {
    inside(run).filter_map(|process| Some(process.cmdline().ok()?.join(" "))).collect()
}

fn inside(run: &str) -> impl Iterator<Item = Process> {
    let identity = |home: PathBuf| fs::metadata(home).ok().map(|it| (it.dev(), it.ino()));
    let slots = fs::read_dir(Path::new("/run/mcp-audit").join(run)).into_iter().flatten().flatten();
    let homes = Vec::from_iter(slots.filter_map(|slot| identity(slot.path().join("home"))));
    let is_inside = move |process: &Process| {
        identity(format!("/proc/{}/root{}", process.pid, layout::HOME).into())
            .is_some_and(|it| homes.contains(&it))
    };
    procfs::process::all_processes().unwrap().flatten().filter(is_inside)
}

fn children(pid: u32) -> Vec<Process> {
    let all = procfs::process::all_processes().unwrap().flatten();
    all.filter(|process| process.stat().is_ok_and(|stat| stat.ppid == pid as i32)).collect()
}

#[test]
fn nothing_of_the_host_is_inside() {
    let package = Package::new("inside", "sandbox/inside.js");
    let decoy = NamedTempFile::new_in(std::env::home_dir().unwrap()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    for flags in runtimes() {
        let audit = audit_with(&QUICKLY, |command| {
            command
                .args(&flags)
                .args([package.path(), "--"])
                .arg(decoy.path())
                .arg(&port)
                .env("HOST_DECOY", "1");
        });
        let seen: Value = serde_json::from_str(&audit.manifest().tools[0].description).unwrap();
        let expected = json!({
            "root": false, "capabilities": 0, "noNewPrivileges": true, "seccomp": true,
            "hostFile": false, "hostVariable": false, "homes": ["dev"], "interfaces": ["lo"], "reachesHost": false,
            "writable": [false, false, false, true, true, true, true],
            "writableMounts": ["/app", "/home/dev", "/tmp", "/workspace"],
        });
        assert_eq!(seen, expected, "{flags:?}");
    }
}

#[test]
fn both_runtimes_give_the_same_manifest() {
    let package = Package::new("twin", "sandbox/named.js");
    let [embedded, docker] = runtimes().map(|flags| {
        audit_with(&[], |command| _ = command.args(&flags).args([package.path(), "npm:tavily-mcp@0.2.22"]))
            .manifests()
    });
    assert_eq!(embedded.iter().map(|manifest| manifest.status).collect::<Vec<_>>(), [Status::Complete; 2]);
    assert_eq!(facts(&embedded[0], "tool:act").programs.len(), 1);
    assert_eq!(embedded, docker);
}

#[test]
fn eight_at_once_beside_a_busy_neighbour_each_get_their_own_events() {
    let names =
        ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"].map(|animal| format!("only{animal}"));
    let packages = names.each_ref().map(|name| Package::new(name, "sandbox/named.js"));
    let noise = TempDir::new().unwrap();
    let mut neighbour = Command::new("sh");
    let mut neighbour =
        neighbour.args(["-c", "while :; do ls > onlyneighbour; done"]).current_dir(&noise).spawn().unwrap();
    let audit = audit_quickly(&[&["--jobs=8"][..], &packages.each_ref().map(Package::path)].concat());
    neighbour.kill().and_then(|()| neighbour.wait()).unwrap();

    let mention = regex::Regex::new("only[a-z]+").unwrap();
    for name in &names {
        let manifest = audit.of(name);
        let text = serde_json::to_string(&manifest.phases).unwrap();
        let mentioned: BTreeSet<&str> = mention.find_iter(&text).map(|found| found.as_str()).collect();
        assert_eq!((manifest.status, mentioned), (Status::Complete, [name.as_str()].into()));
        for (phase, when) in [("startup", "start"), ("tool:act", "call")] {
            let facts = facts(&manifest, phase);
            assert!(facts.files.iter().any(|file| file.path == format!("$HOME/{when}-{name}")), "{facts:?}");
            assert_eq!(facts.network.first().unwrap().host, format!("{when}.{name}.test"));
            assert_eq!(facts.programs.first().unwrap().program, "ls");
        }
    }
}

#[test]
fn a_tracer_on_the_wrong_cgroup_fails_the_audit() {
    let wrong = tempfile::Builder::new()
        .prefix("wrong-")
        .disable_cleanup(true)
        .tempdir_in(cgroup::unified().unwrap())
        .unwrap();
    let package = Package::new("unseen", "sandbox/named.js");
    let audit =
        audit_with(&[package.path()], |command| _ = command.env("MCP_AUDIT_TEST_TRACE_CGROUP", wrong.path()));
    fs::remove_dir(wrong.path()).unwrap();
    let manifest = audit.manifest();
    assert_eq!(
        (audit.output.code, manifest.status, gap_codes(&manifest)),
        (3, Status::Failed, vec![GapCode::TracerBlind])
    );
}

#[test]
fn one_failure_is_explained_and_the_others_go_on() {
    let broken = Package::new("broken", "mcp.js")
        .write("index.js", "console.error('no luck today'); process.exit(7);");
    let sound = Package::new("sound", "sandbox/named.js");
    let audit = audit_quickly(&[broken.path(), "npm:tavily-mcp@0.0.987", sound.path()]);
    assert_eq!((audit.output.code, audit.of("sound").status), (3, Status::Complete));
    let gap = audit.of("broken").gaps.pop_first().unwrap();
    assert_eq!((gap.code, gap.stderr), (GapCode::ServerExited, vec!["no luck today".into()]));
    assert!(audit.of("tavily-mcp").gaps.first().unwrap().summary.contains("no such version"));
}

#[test]
fn the_worker_has_no_root_and_ctrl_c_leaves_nothing() {
    let package = Package::new("call", "sandbox/pausing.js");
    for flags in runtimes() {
        let mut audit = Idling::start(&package, &flags, |_| {});
        let [worker] = &children(audit.child.id())[..] else { panic!("root has one child, the worker") };
        let status = worker.status().unwrap();
        assert_eq!(worker.cmdline().unwrap()[1], "__worker");
        assert!(
            status.euid != 0 && status.egid != 0 && status.capprm == 0 && status.groups.is_empty(),
            "{status:?}"
        );
        assert_ne!(audit.leftovers(), [""; 0]);

        kill(Pid::from_raw(audit.child.id() as i32), Signal::SIGINT).unwrap();
        assert_eq!(audit.child.wait().unwrap().code(), Some(130));
        assert_eq!(audit.leftovers(), [""; 0]);
        let files = walkdir::WalkDir::new(audit.folder.path())
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        assert_eq!(files.map(|entry| entry.file_name().to_owned()).collect::<Vec<_>>(), [".gitignore"]);
    }
}

#[test]
fn the_next_run_clears_up_after_kill_9() {
    let package = Package::new("call", "sandbox/pausing.js");
    for flags in runtimes() {
        let mut audit = Idling::start(&package, &flags, |_| {});
        assert_ne!(processes_of(&audit.run), [""; 0]);
        audit.child.kill().and_then(|()| audit.child.wait()).unwrap();
        eventually("the server's end", || processes_of(&audit.run).is_empty().then_some(()));
        assert_eq!(audit_quickly(&["--startup-only", package.path()]).output.code, 0);
        assert_eq!(audit.leftovers(), [""; 0]);
    }
}

#[test]
fn without_root_doctor_and_audit_name_the_same_cure() {
    use std::os::unix::process::CommandExt;
    // Through its descriptor, since the build folder may be closed to other users.
    let program = fs::File::open(env!("CARGO_BIN_EXE_mcp-audit")).unwrap();
    let as_nobody = |args: &[&str]| {
        run(Command::new("/proc/self/fd/0")
            .stdin(program.try_clone().unwrap())
            .args(args)
            .current_dir("/")
            .uid(65534))
    };
    let (doctor, audit) = (as_nobody(&["doctor"]), as_nobody(&["audit", "npm:tavily-mcp"]));
    assert_eq!((doctor.code, audit.code), (2, 2));
    let cure = audit.stderr.trim().strip_prefix("error: ").unwrap();
    assert!(cure.contains("sudo") && doctor.stdout.contains(cure), "{doctor:?} {audit:?}");
    assert_eq!(run(command(Path::new("/")).arg("doctor")).code, 0);
}

/// How many times the usual share of the processors a run's sandbox has.
fn weight(run: &str) -> u32 {
    let groups = inside(run).next().unwrap().cgroups().unwrap().0;
    let (file, usual) = match groups.iter().find(|group| group.controllers.contains(&"cpu".into())) {
        Some(v1) => (format!("/sys/fs/cgroup/cpu{}/cpu.shares", v1.pathname), 1024),
        None => (format!("/sys/fs/cgroup{}/cpu.weight", groups[0].pathname), 100),
    };
    fs::read_to_string(file).unwrap().trim().parse::<u32>().unwrap() / usual
}

#[test]
fn a_server_has_a_head_start_only_until_it_serves_or_its_time_is_up() {
    for (stage, expected) in [("call", 1), ("startup", limits::START_WEIGHT)] {
        let flags = ["--idle=0", "--start-limit=600", "--call-limit=600"].map(String::from);
        let mut audit = Idling::start(&Package::new(stage, "sandbox/pausing.js"), &flags, |_| {});
        assert_eq!(weight(&audit.run), expected);
        eventually("the usual share", || (weight(&audit.run) == 1).then_some(()));
        kill(Pid::from_raw(audit.child.id() as i32), Signal::SIGINT).unwrap();
        audit.child.wait().unwrap();
    }
}
