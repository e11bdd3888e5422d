//! The tracer inside whole audits, and against strace.

#[path = "../tracer/cgroup.rs"]
pub(crate) mod cgroup;
mod strace;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use mcp_audit_findings::stored;
use mcp_audit_model::evidence::{Action, Address, Event, Losses, Record, SocketOperation};
use mcp_audit_model::manifest::{GapCode, Outcome, Privilege, Status};
use mcp_audit_supervisor::tracer::Tracer;
use tempfile::TempDir;

use self::strace::{Act, Deed};
use crate::support::{self, Package, QUICKLY, audit_quickly, facts};

fn deed(event: &Event) -> Option<Deed> {
    let act = match &event.action {
        Action::File { path, access, .. } => Act::Open { path: path.clone(), writes: access.changes() },
        Action::Exec(exec) => {
            Act::Exec { path: exec.path.clone(), args: exec.args.iter().skip(1).cloned().collect() }
        }
        Action::Socket { operation: SocketOperation::Connect, address, .. } => match address {
            Address::Inet(address) => Act::Connect(address.to_string()),
            Address::Unix(path) => Act::Connect(path.clone()),
        },
        _ => return None,
    };
    Some(Deed { pid: event.pid, act, succeeded: event.outcome == Outcome::Allowed })
}

/// strace does not say in which folder an `execve` was made, so a relative path is compared by its end.
fn completes(seen: &Deed, logged: &Deed) -> bool {
    let (Act::Exec { path: whole, args }, Act::Exec { path, args: logged_args }) = (&seen.act, &logged.act)
    else {
        return false;
    };
    (seen.pid, seen.succeeded, args) == (logged.pid, logged.succeeded, logged_args)
        && Path::new(whole).ends_with(path)
}

fn records(out: &Path) -> Vec<Record> {
    let files = walkdir::WalkDir::new(out.join(".evidence")).into_iter().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "jsonl"));
    files.map(|file| stored::read(&fs::read(file.path()).unwrap()).unwrap().0).collect()
}

#[test]
fn all_that_strace_logs_of_five_real_servers_is_in_the_evidence() {
    let (folder, logs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut audit = support::command(folder.path());
    let list = Path::new(env!("CARGO_MANIFEST_DIR")).join("../mcp-audit.toml");
    audit.arg("audit").args(QUICKLY).args(["--jobs", "5", "--list"]).arg(list);
    let output = support::run(&mut strace::around(&audit, logs.path()));
    let (log, records) = (strace::Log::read(logs.path()), records(&folder.path().join("manifests")));
    assert_eq!(records.len(), 5, "{output:?}");

    let mut kinds = [0; 3];
    for record in records {
        let server = &record.subject.server;
        let seen: BTreeSet<Deed> =
            record.windows().flat_map(|window| &window.capture.events).filter_map(deed).collect();
        let logged = log.deeds_of(&record.subject.entry);
        let missed: Vec<&Deed> = logged
            .difference(&seen)
            .filter(|logged| !seen.iter().any(|seen| completes(seen, logged)))
            .collect();
        assert!(logged.len() > 50, "strace logged only {logged:?} of {server}");
        assert!(missed.is_empty(), "{server}: the tracer missed {missed:#?}");
        assert!(
            record.windows().all(|window| window.capture.losses == Losses::default()),
            "{server} has losses"
        );
        for deed in logged {
            kinds[match deed.act {
                Act::Open { .. } => 0,
                Act::Exec { .. } => 1,
                Act::Connect(_) => 2,
            }] += 1;
        }
    }
    println!("distinct opens, execs and connects: {kinds:?}");
    assert!(kinds.iter().all(|&count| count > 5), "{kinds:?}");
}

#[test]
fn a_flood_is_a_gap_for_the_flooder_alone_and_a_32_bit_call_is_a_try() {
    let packages =
        ["flooder", "reader", "foreign"].map(|name| Package::new(name, &format!("tracing/{name}.js")));
    let audit = audit_quickly(&[&["--jobs", "3"], &packages.each_ref().map(Package::path)[..]].concat());

    let flooder = audit.of("flooder");
    assert_eq!(flooder.status, Status::Incomplete);
    assert_eq!(
        flooder.gaps.iter().map(|gap| gap.code).collect::<BTreeSet<_>>(),
        [GapCode::EventsLost].into()
    );
    assert!(
        facts(&flooder, "tool:flood")
            .programs
            .iter()
            .any(|program| program.args == ["after", "the", "flood"])
    );

    let reader = audit.of("reader");
    assert_eq!(reader.status, Status::Complete);
    assert!(facts(&reader, "tool:read").files.iter().any(|file| file.path == "$WORK/README.md"));
    assert!(reader.phases.values().all(|facts| facts.privileged.is_empty()), "Node's own ring is noise");

    let foreign = audit.of("foreign");
    let tries: Vec<_> =
        facts(&foreign, "startup").privileged.iter().map(|tried| (tried.action, tried.outcome)).collect();
    assert_eq!(
        (foreign.status, &tries[..]),
        (Status::Complete, &[(Privilege::ForeignSyscall, Outcome::Denied)][..])
    );
}

/// A container that mcp-audit did not start may allow io_uring.
#[tokio::test]
async fn the_ring_that_a_current_node_polls_with_is_no_gap() {
    let (tracer, cgroup) = (Tracer::start().unwrap(), cgroup::Cgroup::new());
    let (trace, mut door) = (tracer.follow(cgroup.path()).unwrap(), cgroup.door());
    let script =
        "require('fs/promises').readFile('/etc/passwd').then(() => require('child_process').exec('true'))";
    let mut node = Command::new("node");
    // SAFETY: a write neither allocates nor locks.
    unsafe { node.pre_exec(move || door.write_all(b"0")) };
    assert!(node.args(["-e", script]).status().unwrap().success());

    let (events, losses) = trace.drain().await;
    let did = |is_it: &dyn Fn(&Action) -> bool| {
        events.iter().any(|event| is_it(&event.action) && event.outcome == Outcome::Allowed)
    };
    assert!(did(&|action| *action == Action::Privileged(Privilege::IoUring)), "this needs Node 22 or later");
    assert!(did(&|action| matches!(action, Action::File { path, .. } if path == "/etc/passwd")));
    assert_eq!(losses, Losses::default());
}
