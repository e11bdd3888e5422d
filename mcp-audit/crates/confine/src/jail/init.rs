//! A jail's first process. It starts one program and reaps orphans, and the kernel ends the rest when it goes.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::evidence::RESOLVER;
use mcp_audit_model::layout::HOST_NAME;
use mcp_audit_model::sockets::Sockets;
use mcp_audit_supervisor::network::make_everything_local;
use mcp_audit_supervisor::sandbox::{embedded::init::reap, seccomp_filters};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, setsockopt, socket, sockopt};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, getegid, geteuid, sethostname, setsid};

use super::attempts::{self, Attempts};
use super::plan::{Control, Event, Launch, Plan};
use super::{mounts, programs};
use crate::resident::shed_code;

pub const ROLE: &str = "__jail";

/// Who root is inside, since a user 0 would keep its capabilities.
const ORDINARY_ID: u32 = 1000;
/// Processes and threads.
const TASK_LIMIT: u64 = 4096;
/// From SIGTERM to the end.
const GRACE: Duration = Duration::from_secs(2);
const DNS_PORT: u16 = 53;

pub fn main() -> Result<()> {
    // What our own caller left open is not the server's.
    // SAFETY: it takes no pointer, and only marks descriptors.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    let control = Channel::from_stdin()?;
    let (plan, mut descriptors) = control.receive()?;
    let events = Channel::from(descriptors.pop().context("no channel came with the plan")?);
    let (made, sockets) = match make(&plan) {
        Ok(sockets) => (Ok(()), sockets.into_fds()),
        Err(error) => (Err(format!("{error:#}")), Vec::new()),
    };
    control.send(&made, &sockets)?;
    drop(sockets);
    if made.is_ok() {
        // If `run` has gone, there is nobody to tell.
        let _ = events.send(&Event::Ended(keep(&control, &events).map_err(|it| format!("{it:#}"))), &[]);
    }
    Ok(())
}

/// Returns in the new first process. The caller's own process only waits for that.
fn make(plan: &Plan) -> Result<Sockets> {
    let ids = enter_namespaces().map_err(|error| anyhow!("{error:#}; {}", cure()))?;
    // SAFETY: this process has one thread.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        shed_code();
        waitpid(child, None)?;
        std::process::exit(0);
    }
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    setsid()?;
    sethostname(HOST_NAME).map_err(|error| anyhow!("{error}; {}", cure()))?;
    mounts::make(plan, ids)?;
    // The server has our uid; this keeps it out of our memory and descriptors.
    prctl::set_dumpable(false)?;
    make_everything_local(false).context("cannot set up its network")?;
    let (tcp, udp) = (TcpListener::bind((RESOLVER, DNS_PORT))?, UdpSocket::bind((RESOLVER, DNS_PORT))?);
    tcp.set_nonblocking(true)?;
    udp.set_nonblocking(true)?;
    setsockopt(&udp, sockopt::Ipv4OrigDstAddr, &true)?;
    Ok(Sockets { tcp, udp })
}

/// Returns the user's and the group's number inside.
fn enter_namespaces() -> Result<[u32; 2]> {
    let outside = [geteuid().as_raw(), getegid().as_raw()];
    let inside = outside.map(|id| if id == 0 { ORDINARY_ID } else { id });
    let kinds = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS;
    unshare(kinds).context("it refuses a user namespace")?;
    let map = |index: usize| format!("{} {} 1", inside[index], outside[index]);
    for (file, text) in [("setgroups", "deny".into()), ("uid_map", map(0)), ("gid_map", map(1))] {
        fs::write(format!("/proc/self/{file}"), text).context("it refuses the use of a user namespace")?;
    }
    Ok(inside)
}

fn cure() -> String {
    let setting = |name: &str| fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    let program = std::env::current_exe().unwrap_or_default();
    cure_for(|name| setting(name).trim().to_owned(), &program.to_string_lossy())
}

fn cure_for(setting: impl Fn(&str) -> String, program: &str) -> String {
    if setting("kernel/apparmor_restrict_unprivileged_userns") == "1" {
        let profile =
            format!("abi <abi/4.0>, profile mcp-audit {program:?} flags=(unconfined) {{ userns, }}");
        let (profile, file) = (shlex::try_quote(&profile).unwrap_or_default(), "/etc/apparmor.d/mcp-audit");
        format!(
            "AppArmor wants a profile: echo {profile} | sudo tee {file} && sudo apparmor_parser -r {file}"
        )
    } else if setting("kernel/unprivileged_userns_clone") == "0" {
        "run `sudo sysctl kernel.unprivileged_userns_clone=1`".into()
    } else if setting("user/max_user_namespaces") == "0" {
        "run `sudo sysctl user.max_user_namespaces=16384`".into()
    } else {
        "in a container, allow user namespaces in its seccomp and AppArmor profiles, or run outside it".into()
    }
}

fn keep(control: &Channel, events: &Channel) -> Result<Exit> {
    let (Control::Launch(launch), stdio) = control.receive()? else { return Ok(Exit::Signal(libc::SIGTERM)) };
    mounts::seal(&launch.certificates)?;
    let children = SigSet::from(Signal::SIGCHLD);
    children.thread_block()?;
    let signals = SignalFd::with_flags(&children, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    let (launched, mut attempts) = spawn(&launch, stdio)?;
    shed_code();
    let mut deadline: Option<Instant> = None;
    loop {
        let sources = [control.as_fd(), attempts.as_fd(), signals.as_fd()];
        let mut waits = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let left = deadline.map(|it| it.saturating_duration_since(Instant::now()).as_millis() as u16);
        let _ = poll(&mut waits, PollTimeout::from(left));
        let [is_asked, is_attempted, _] = waits.map(|wait| wait.revents().unwrap_or(PollFlags::empty()));
        if !is_asked.is_empty() {
            match control.receive()?.0 {
                Control::Socket { ipv6 } => {
                    let family = if ipv6 { AddressFamily::Inet6 } else { AddressFamily::Inet };
                    let made = socket(family, SockType::Stream, SockFlag::SOCK_NONBLOCK, None);
                    control.send(&(), made.ok().as_slice())?;
                }
                Control::Terminate | Control::Launch(_) => {
                    // For the first process of a namespace, -1 is all the others in it and nothing else.
                    let _ = kill(Pid::from_raw(-1), Signal::SIGTERM);
                    deadline.get_or_insert(Instant::now() + GRACE);
                }
            }
        }
        if is_attempted.contains(PollFlags::POLLIN) {
            attempts.answer(events)?;
        }
        while signals.read_signal()?.is_some() {}
        if let Some((_, exit)) = std::iter::from_fn(reap).find(|(pid, _)| *pid == launched) {
            return Ok(exit);
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(Exit::Signal(libc::SIGKILL));
        }
    }
}

/// The standard library would wait for the exec, which waits for us.
fn spawn(launch: &Launch, stdio: Vec<OwnedFd>) -> Result<(Pid, Attempts)> {
    let [stdin, stdout, stderr] =
        stdio.try_into().map_err(|_| anyhow!("a launch needs three descriptors"))?;
    let (program, args) = launch.command.args.split_first().context("a launch needs a program")?;
    let (ours, theirs) = Channel::pair()?;
    // SAFETY: this process has one thread.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        drop(theirs);
        let (confined, mut listeners): (Result<(), String>, _) = ours.receive()?;
        confined.map_err(|cause| anyhow!("this machine cannot confine a server: {cause}"))?;
        return Ok((child, Attempts::from(listeners.pop().context("no listener came")?)));
    }
    let (confined, listener) = match confine(launch) {
        Ok(listener) => (Ok(()), vec![listener]),
        Err(error) => (Err(format!("{error:#}")), Vec::new()),
    };
    if Channel::from(theirs).send(&confined, &listener).is_ok() && confined.is_ok() {
        let mut child = std::process::Command::new(program);
        child.args(args).env_clear().envs(&launch.command.env).current_dir(&launch.command.folder);
        let error = child.stdin(stdin).stdout(stdout).stderr(stderr).exec();
        eprintln!("cannot run {program}: {error}");
    }
    std::process::exit(127)
}

/// Returns the descriptor on which the attempts arrive.
fn confine(launch: &Launch) -> Result<OwnedFd> {
    SigSet::empty().thread_set_mask()?;
    prctl::set_dumpable(true)?;
    prctl::set_no_new_privs()?;
    let tasks = getrlimit(Resource::RLIMIT_NPROC)?.1.min(TASK_LIMIT);
    setrlimit(Resource::RLIMIT_NPROC, tasks, tasks)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    launch.programs.iter().try_for_each(|programs| programs::allow_only(programs, &launch.command))?;
    let listener = attempts::install().context("it has no seccomp notification; use Linux 5.15 or later")?;
    seccomp_filters()?.iter().try_for_each(|filter| seccompiler::apply_filter(filter))?;
    Ok(listener)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_refusing_namespaces_has_its_cure() {
        let cure = |set: &str, value: &str| {
            cure_for(
                |name| if name.ends_with(set) { value.into() } else { String::new() },
                "/opt/my bin/mcp-audit",
            )
        };
        let words = shlex::split(&cure("apparmor_restrict_unprivileged_userns", "1")).unwrap();
        let profile =
            r#"abi <abi/4.0>, profile mcp-audit "/opt/my bin/mcp-audit" flags=(unconfined) { userns, }"#;
        assert!(words.contains(&profile.into()), "{words:?}");
        assert!(cure("userns_clone", "0").contains("unprivileged_userns_clone=1"));
        assert!(cure("max_user_namespaces", "0").contains("max_user_namespaces=16384"));
        assert!(cure("max_user_namespaces", "100").starts_with("in a container"));
    }
}
