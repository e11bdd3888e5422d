//! An embedded container's first process, and the short-lived process that makes it.
//!
//! The init process starts what it is told to and reaps orphans, so that a child that daemonises outlives its
//! parent and stays in view. When mcp-audit goes away the init process does too, and takes the container with it.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use libcontainer::container::builder::ContainerBuilder;
use libcontainer::oci_spec::runtime::Spec;
use libcontainer::syscall::syscall::SyscallType;
use libcontainer::workload::{Executor, ExecutorError, ExecutorValidationError};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::program::Command;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Gid, Pid, setgroups};
use serde::{Deserialize, Serialize};

use crate::sandbox::{NOT_RUN, cgroup, seccomp};

pub const ROLE: &str = "__container";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub name: String,
    pub bundle: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Spawned,
    Ended(Exit),
}

/// Makes the container that the parent orders, and answers with its init's pid.
pub fn main() -> Result<()> {
    let channel = Rc::new(Channel::from_stdin()?);
    let (order, _) = channel.receive()?;
    let made =
        make(&order, Keeper(Rc::clone(&channel))).map(Pid::as_raw).map_err(|error| format!("{error:#}"));
    Ok(channel.send(&made, &[])?)
}

fn make(order: &Order, init: Keeper) -> Result<Pid> {
    // libcontainer leaves our own supplementary groups in place when the user is to have none.
    setgroups(&[] as &[Gid])?;
    let state = order.bundle.join("state");
    fs::create_dir(&state)?;
    // On a hybrid host libcontainer uses only the v1 hierarchies, and the probes see only v2. The container is born in
    // its v2 cgroup, which so becomes the root of its namespace, and has no name for a server to read.
    let group = cgroup::unified()?.join(&order.name);
    // It would enable these only for a cgroup that it made itself. A hybrid host has them in v1, and refuses.
    let _ = fs::write(group.with_file_name("cgroup.subtree_control"), "+memory +pids");
    fs::create_dir_all(&group)
        .and_then(|()| fs::write(group.join("cgroup.procs"), "0"))
        .with_context(|| format!("cannot join {}", group.display()))?;
    let mut container = ContainerBuilder::new("container".into(), SyscallType::Linux)
        .with_root_path(state)?
        .with_executor(init)
        .as_init(&order.bundle)
        .with_systemd(false)
        .with_detach(true)
        .build()?;
    let pid = container.pid().context("libcontainer gave no pid")?.as_raw();
    container.start()?;
    Ok(Pid::from_raw(pid))
}

#[derive(Clone)]
struct Keeper(Rc<Channel>);

impl Executor for Keeper {
    fn exec(&self, _: &Spec) -> Result<(), ExecutorError> {
        // It ends only when mcp-audit has gone, and then there is nobody to tell.
        let _ = self.keep();
        std::process::exit(0)
    }

    fn validate(&self, _: &Spec) -> Result<(), ExecutorValidationError> {
        Ok(())
    }
}

impl Keeper {
    fn keep(&self) -> Result<()> {
        let Self(channel) = self;
        // The server has our uid; this keeps it out of our memory and descriptors.
        nix::sys::prctl::set_dumpable(false)?;
        nix::sys::prctl::set_name(c"init")?;
        for filter in seccomp::filters()? {
            seccompiler::apply_filter(&filter)?;
        }
        let children = SigSet::from(Signal::SIGCHLD);
        children.thread_block()?;
        let signals = SignalFd::with_flags(&children, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        let mut launched = None;
        loop {
            let mut waits = [channel.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            if poll(&mut waits, PollTimeout::NONE).is_ok() && waits[0].any() == Some(true) {
                let (command, stdio) = channel.receive()?;
                launched = spawn(&command, stdio)?;
                channel.send(&Report::Spawned, &[])?;
                if launched.is_none() {
                    channel.send(&Report::Ended(NOT_RUN), &[])?;
                }
            }
            while signals.read_signal()?.is_some() {}
            while let Some((pid, exit)) = reap() {
                if launched.take_if(|launched| *launched == pid).is_some() {
                    channel.send(&Report::Ended(exit), &[])?;
                }
            }
        }
    }
}

/// A program that cannot be run says so on its stderr, as in a shell.
fn spawn(command: &Command, stdio: Vec<OwnedFd>) -> Result<Option<Pid>> {
    let [stdin, stdout, stderr] =
        stdio.try_into().map_err(|_| anyhow!("a launch needs three descriptors"))?;
    let mut complaints = File::from(stderr.try_clone()?);
    let (program, args) = command.args.split_first().context("a launch needs a program")?;
    let mut child = std::process::Command::new(program);
    child.args(args).env_clear().envs(&command.env).current_dir(&command.folder);
    child.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0);
    // SAFETY: the init process has one thread, so anything may be called between its fork and exec.
    unsafe { child.pre_exec(|| Ok(SigSet::empty().thread_set_mask()?)) };
    match child.spawn() {
        Ok(child) => Ok(Some(Pid::from_raw(child.id() as i32))),
        Err(error) => Ok(writeln!(complaints, "cannot run {program}: {error}").map(|()| None)?),
    }
}

/// A child that has ended, if there is one.
pub fn reap() -> Option<(Pid, Exit)> {
    match waitpid(None, Some(WaitPidFlag::WNOHANG)).ok()? {
        WaitStatus::Exited(pid, code) => Some((pid, Exit::Code(code))),
        WaitStatus::Signaled(pid, signal, _) => Some((pid, Exit::Signal(signal as i32))),
        _ => None,
    }
}
