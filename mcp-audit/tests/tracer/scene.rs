//! Runs a conformance program under the tracer, and spells out its events.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::LazyLock;

use mcp_audit_model::evidence::{Action, Address, Event, Exec, Losses};
use mcp_audit_model::manifest::Outcome;
use mcp_audit_supervisor::tracer::{Trace, Tracer};
use tokio::runtime::Runtime;

use crate::calls::*;
use crate::cgroup::Cgroup;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// The tests share one tracer and run at once, so each also shows that no other's events reach it.
pub(crate) static TRACER: LazyLock<Tracer> = LazyLock::new(|| {
    env_logger::init();
    let _runtime = RUNTIME.enter();
    Tracer::start().unwrap_or_else(|error| panic!("{error}"))
});

/// A process that prepares itself unseen, and then joins a cgroup and acts.
pub(crate) fn start<T>(cgroup: &Cgroup, prepare: impl FnOnce() -> T, act: impl FnOnce(T)) -> i32 {
    let door = cgroup.door();
    spawn(|| {
        let mut door = keep_only(&door);
        isolate();
        let prepared = prepare();
        door.write_all(b"0").unwrap();
        act(prepared);
    })
}

/// Closes the descriptors of the tests that run beside this one.
fn keep_only(file: &File) -> File {
    if file.as_raw_fd() > 3 {
        must!(SYS_close_range, 3, file.as_raw_fd() - 1, 0);
    }
    must!(SYS_close_range, file.as_raw_fd() + 1, u32::MAX, 0);
    file.try_clone().unwrap()
}

/// Moves into a network with only loopback, and a root with only `/proc`, `/secrets/key` and `/work`.
fn isolate() {
    must!(SYS_unshare, CLONE_NEWNS | CLONE_NEWNET);
    must!(SYS_mount, 0, c"/", 0, MS_REC | MS_PRIVATE, 0);
    must!(SYS_mount, c"none", c"/tmp", c"tmpfs", 0, 0);
    must!(SYS_chroot, c"/tmp");
    for folder in ["/proc", "/secrets", "/work"] {
        fs::create_dir(folder).unwrap();
    }
    must!(SYS_mount, c"none", c"/proc", c"proc", 0, 0);
    must!(SYS_chdir, c"/work");
    fs::write("/secrets/key", "decoy").unwrap();
    must!(SYS_chmod, c"/secrets/key", 0o600);

    let mut interface = [0_u8; size_of::<ifreq>()];
    interface[..2].copy_from_slice(b"lo");
    interface[IFNAMSIZ] = IFF_UP as u8;
    must!(SYS_ioctl, must!(SYS_socket, AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, interface.as_ptr());
}

pub(crate) struct Seen {
    pub pid: u32,
    pub events: Vec<Event>,
    pub losses: Losses,
}

pub(crate) fn observe(act: impl FnOnce()) -> Seen {
    observe_after(|| (), |()| act())
}

pub(crate) fn observe_after<T>(prepare: impl FnOnce() -> T, act: impl FnOnce(T)) -> Seen {
    let cgroup = Cgroup::new();
    let trace = TRACER.follow(cgroup.path()).unwrap();
    let pid = start(&cgroup, prepare, act);
    assert_eq!(wait_for(pid), 0, "the conformance program failed");
    cgroup.wait_until_empty();
    Seen::drain(&trace, pid)
}

impl Seen {
    pub(crate) fn drain(trace: &Trace, pid: i32) -> Self {
        let (events, losses) = RUNTIME.block_on(trace.drain());
        Self { pid: pid as u32, events, losses }
    }

    /// Every event but the first process's exit, each as a line.
    pub(crate) fn lines(&self) -> Vec<String> {
        let is_shown = |event: &&Event| event.action != Action::Exit || event.pid != self.pid;
        self.events.iter().filter(is_shown).map(line).collect()
    }

    /// Asserts that these are all the events, and that nothing was lost.
    #[track_caller]
    pub(crate) fn is(&self, expected: &[&str]) {
        self.is_losing(expected, Losses::default());
    }

    #[track_caller]
    pub(crate) fn is_losing(&self, expected: &[&str], losses: Losses) {
        assert_eq!(self.lines(), expected);
        assert_eq!(self.losses, losses);
    }

    pub(crate) fn execs(&self) -> Vec<&Exec> {
        let execs = self.events.iter().filter_map(|event| match &event.action {
            Action::Exec(exec) => Some(exec),
            _ => None,
        });
        execs.collect()
    }
}

fn line(event: &Event) -> String {
    let action = match &event.action {
        Action::Fork { .. } => "Fork".to_owned(),
        Action::Exit => "Exit".to_owned(),
        Action::Exec(Exec { path, image, args, .. }) if image.is_empty() || image == path => {
            format!("Exec {path} [{}]", args.join(","))
        }
        Action::Exec(Exec { path, image, args, .. }) => {
            format!("Exec {path} as {image} [{}]", args.join(","))
        }
        Action::File { path, access, to: None, .. } => format!("{access:?} {path}"),
        Action::File { path, access, to: Some(to), .. } => format!("{access:?} {path} to {to}"),
        Action::Socket { operation, transport, address } => match address {
            Address::Inet(address) => format!("{operation:?} {transport:?} {address}"),
            Address::Unix(path) => format!("{operation:?} {transport:?} {path}"),
        },
        Action::Privileged(privilege) => format!("{privilege:?}"),
    };
    match event.outcome {
        Outcome::Allowed => action,
        outcome => format!("{action} ({outcome:?})"),
    }
}

pub(crate) fn make_folder(path: impl AsRef<Path>) {
    fs::create_dir_all(path).unwrap();
}
