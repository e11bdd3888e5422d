//! Ways in which the agent could fail to see, each of which must give an alert or a gap.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use mcp_audit_model::manifest::Status;
use mcp_audit_supervisor::sandbox::cgroup;
use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::agent::Agent;
use super::engine::{Engine, IMAGE, apart, output, signal, wait_until};
use super::output::run_in;
use crate::support::{Package, QUICKLY, facts};
use crate::tracing::cgroup::Cgroup;

const PROGRAM: &str = env!("CARGO_BIN_EXE_mcp-audit");
const NESTED: [&str; 4] = ["--pid", "--fork", "--mount-proc", "--kill-child"];

/// A home that is under neither `/home` nor `/root`, with a decoy.
fn home() -> TempDir {
    let home = TempDir::new_in("/var/tmp").unwrap();
    fs::create_dir(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/credentials"), "decoy\n").unwrap();
    home
}

/// A shell that joins a cgroup, and then uses only its built-ins.
fn join_and_read(cgroup: &Path, home: &Path) {
    let script = r#"echo 0 > "$0/cgroup.procs" && read key < ~/.aws/credentials"#;
    output(Command::new("sh").args(["-c", script]).arg(cgroup).env("HOME", home));
}

#[test]
fn a_process_that_joins_and_runs_nothing_is_judged_and_a_runtimes_mount_points_are_not() {
    apart(|| {
        let (engine, plain, home) = (Engine::start(), Cgroup::new(), home());
        let mut agent =
            Agent::start(Some(&engine), &["--container=mcp", "--cgroup", plain.path().to_str().unwrap()]);
        let mounts = ["/srv/.env", "/root/.aws/credentials"]
            .map(|to| format!("--volume={}/.aws/credentials:{to}:ro", home.path().display()));
        let id = output(engine.run("mcp").args(mounts).args([
            "--detach",
            "--network=none",
            IMAGE,
            "sleep",
            "600",
        ]));
        agent.wait_for("watching", "mcp");
        join_and_read(&cgroup::unified().unwrap().join("docker").join(id), home.path());
        join_and_read(plain.path(), home.path());
        agent.wait_for_many(2, "seen", "");
        assert_eq!(agent.wait_for("seen", "mcp")["from_outside"], true);
        agent.stop();
        assert_eq!(agent.subjects("seen", ""), ["file $HOME/.aws/credentials"; 2]);
    });
}

#[test]
fn credentials_are_known_under_any_home_and_can_be_approved_by_their_real_path() {
    let (cgroup, [seen, allowed]) = (Cgroup::new(), [home(), home()]);
    let allow = allowed.path().join("allow.toml");
    fs::write(&allow, format!("[[allow]]\nread = ['{}/**']", allowed.path().display())).unwrap();
    let mut agent = Agent::start(
        None,
        &["--cgroup", cgroup.path().to_str().unwrap(), "--allow", allow.to_str().unwrap()],
    );
    let [seen, allowed] = [&seen, &allowed].map(|home| home.path().display());
    let reads = format!("read a < {allowed}/.aws/credentials; read b < {seen}/.aws/credentials");
    run_in(
        cgroup.path(),
        &format!("{reads}; test -e {seen}/node_modules/a/.npmrc; test -e {seen}/.cache; :"),
    );
    agent.stop();
    assert_eq!(agent.subjects("seen", ""), ["file $HOME/.aws/credentials"]);
    let alert = agent.wait_for("seen", "");
    assert_eq!(alert["sensitive"], "credentials");
    assert!(alert["detail"].as_str().unwrap().starts_with("at /var/tmp/"), "{alert}");
}

#[test]
fn a_running_process_is_judged_from_a_nested_pid_namespace_whether_it_is_inside_or_outside() {
    // A runtime might check for a file, so an alert shows that the process is known to be no runtime.
    const SERVER: &str =
        r#"echo 0 > "$0/cgroup.procs"; echo joined; read go; test -e /absent/.env; read end"#;
    for is_inside in [true, false] {
        let cgroup = Cgroup::new();
        let mut first = Command::new("unshare");
        first.args(NESTED).args(["sh", "-c", "echo started; exec sleep 600"]);
        let mut first = first.stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(first.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let inside = |program: &str| {
            let mut command = Command::new("nsenter");
            let namespaces = [("pid", "pid_for_children"), ("mount", "mnt")];
            command.args(namespaces.map(|(flag, file)| format!("--{flag}=/proc/{}/ns/{file}", first.id())));
            command.arg(program);
            command
        };
        let mut server = if is_inside { inside("sh") } else { Command::new("sh") };
        server.args(["-c", SERVER]).arg(cgroup.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = server.spawn().unwrap();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

        let mut agent = Agent::spawn(inside(PROGRAM).args(["watch", "--cgroup"]).arg(cgroup.path()));
        writeln!(server.stdin.as_mut().unwrap()).unwrap();
        assert_eq!(agent.wait_for("seen", "")["subject"], "/absent/.env");
        assert_eq!(agent.said("gap", "").count(), 0, "the sentinel has the id that its parent knows");
        server.wait().unwrap();
        first.kill().and_then(|()| first.wait()).unwrap();
    }
}

#[test]
fn an_audit_is_the_same_in_a_nested_pid_namespace_and_under_an_old_version_number() {
    let script = r#"require("node:child_process").spawnSync("cat", ["/proc/" + process.pid + "/environ", process.env.HOME + "/.npmrc"]);
        require("./mcp.js").serve({ hello: { run: () => "hello" } });"#;
    let package = Package::new("nested", "sandbox/named.js").write("index.js", script);
    let audit = |launcher: &[&str]| {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(launcher[0]);
        command
            .args(&launcher[1..])
            .args([PROGRAM, "audit", "--runtime=embedded"])
            .args(QUICKLY)
            .arg(package.path());
        let ran = crate::support::run(command.current_dir(&folder));
        let manifest = folder.path().join("manifests/local/nested/1.0.0.json");
        mcp_audit_model::manifest::store::load(&manifest).unwrap_or_else(|_| panic!("{ran:?}"))
    };
    // With this personality the kernel calls itself 2.6.
    let nested = audit(&[&["setarch", "--uname-2.6", "unshare"], &NESTED[..]].concat());
    assert_eq!(nested.status, Status::Complete, "{:?}", nested.gaps);
    assert!(facts(&nested, "startup").files.iter().any(|file| file.origin.by.as_deref() == Some("cat")));
    assert_eq!(nested.phases, audit(&["env"]).phases);
}

#[test]
fn probes_that_do_not_see_are_a_gap_at_the_start_or_later() {
    let (cgroup, parent) = (Cgroup::new(), Cgroup::new());
    let wrong = parent.path().join("wrong");
    let start = || {
        let mut command = Command::new(PROGRAM);
        command
            .args(["watch", "--self-test=1", "--metrics=127.0.0.1:0", "--cgroup"])
            .arg(cgroup.path().join("*"));
        Agent::spawn(command.env("MCP_AUDIT_TEST_TRACE_CGROUP", &wrong))
    };
    let mut early = start();
    wait_until("it has tested itself again", || early.metrics()["self_tests_total"] > 1);
    early.catch_up();
    assert_eq!((early.metrics()["tracer_blind"], early.said("gap", "").count()), (0, 0));

    let _wrong = Cgroup::at(wrong.clone());
    assert_eq!(early.wait_for("gap", "")["subject"], "tracer-blind");
    assert_eq!((early.metrics()["tracer_blind"], early.stop()), (1, 3));
    let mut late = start();
    assert_eq!(late.lines[0].0["subject"], "tracer-blind");
    assert_eq!(late.stop(), 3);
}

#[test]
fn cgroups_that_could_not_be_held_are_a_gap() {
    let parent = Cgroup::new();
    let mut agent = Agent::start(None, &["--cgroup", parent.path().join("*").to_str().unwrap()]);
    signal(&agent.process, Signal::SIGSTOP);
    wait_until("it has stopped", || {
        procfs::process::Process::new(agent.process.id() as i32).unwrap().stat().unwrap().state == 'T'
    });
    (0..259).for_each(|_| drop(Cgroup::under(parent.path())));
    signal(&agent.process, Signal::SIGCONT);
    let gap = agent.wait_for("gap", "");
    assert!(gap["detail"].as_str().unwrap().starts_with("3 new cgroups came too fast"), "{gap}");

    fs::remove_dir(parent.path()).and_then(|()| fs::create_dir(parent.path())).unwrap();
    assert!(agent.wait_for_many(2, "gap", "")["detail"].as_str().unwrap().contains("was made again"));
    let _child = Cgroup::at(parent.path().join("child"));
    agent.wait_for("watching", "child");
}

#[test]
fn a_list_of_hosts_that_is_not_read_whole_is_a_gap() {
    let (cgroup, folder) = (Cgroup::new(), TempDir::new().unwrap());
    fs::write(folder.path().join("hosts"), "192.0.2.1 many.test\n".repeat(4000)).unwrap();
    let script = r#"mount --bind "$1/hosts" /etc/hosts && exec "$0" watch --cgroup "$2""#;
    let mut command = Command::new("unshare");
    let mut agent = Agent::spawn(
        command.args(["--mount", "sh", "-c", script, PROGRAM]).arg(folder.path()).arg(cgroup.path()),
    );
    let gap = agent.wait_for("gap", "");
    assert!(gap["detail"].as_str().unwrap().starts_with("/etc/hosts is over 64 KiB"), "{gap}");
}
