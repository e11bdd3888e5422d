//! Namespaces that an ordinary user may make, with one program inside.
//!
//! Every address is local there, and nothing listens until the program connects somewhere and we agree to serve it.

mod attempts;
pub mod init;
mod mounts;
mod plan;
mod programs;

use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::layout::TMP;
use mcp_audit_model::program::Command;
use mcp_audit_model::sockets::Sockets;
use mcp_audit_model::sync::lock;
use mcp_audit_supervisor::own_program;
use mcp_audit_supervisor::sandbox::{HostView, MASKED, Toolchain, environment};

pub(crate) use self::plan::{Attempt, Launch, Mount, Plan, Verdict};
use self::plan::{Control, Event};

/// It ends, with all that is in it, when this is dropped or our process dies.
pub(crate) struct Jail {
    process: Child,
    control: Mutex<Channel>,
    events: Channel,
}

pub(crate) struct Pipes {
    pub stdin: PipeWriter,
    pub stdout: PipeReader,
    pub stderr: PipeReader,
}

impl Plan {
    /// The host's programs and libraries, read-only, and this toolchain.
    pub(crate) fn with(toolchain: &Toolchain) -> io::Result<Self> {
        let HostView { binds, links } = HostView::with(toolchain)?;
        let shown = binds.into_iter().map(|bind| Mount::host(bind.host, bind.inside, false));
        Ok(Self {
            mounts: shown.chain(MASKED.map(|path| Mount::Blank(path.into()))).collect(),
            links,
            folders: Vec::new(),
        })
    }
}

/// A command with the whole environment that it has in a jail with this toolchain.
pub(crate) fn in_environment(command: &Command, toolchain: &Toolchain) -> Command {
    let base: BTreeMap<_, _> = toolchain.env.clone().into_iter().chain(environment()).collect();
    Command { env: command.environment_over(&base), ..command.clone() }
}

impl Jail {
    /// The sockets are at the address of its name server.
    pub(crate) fn open(plan: &Plan) -> Result<(Self, Sockets)> {
        let ((control, theirs), (events, their_events)) = (Channel::pair()?, Channel::pair()?);
        let process = own_program(init::ROLE).stdin(theirs).stdout(Stdio::null()).spawn()?;
        let jail = Self { process, control: Mutex::new(control), events };
        let control = lock(&jail.control);
        control.send(plan, &[their_events])?;
        let (made, sockets): (Result<(), String>, _) = control.receive().context("the jail died at once")?;
        drop(control);
        made.map_err(|cause| anyhow!("this machine cannot confine a server: {cause}"))?;
        Ok((jail, Sockets::from_fds(sockets)?))
    }

    pub(crate) fn launch(&self, launch: Launch) -> Result<Pipes> {
        let [(input, stdin), (stdout, output), (stderr, errors)] = [io::pipe()?, io::pipe()?, io::pipe()?];
        lock(&self.control).send(&Control::Launch(launch), &[input.into(), output.into(), errors.into()])?;
        Ok(Pipes { stdin, stdout, stderr })
    }

    /// Answers the program's attempts until it ends.
    pub(crate) fn attend(
        &self,
        mut judge: impl FnMut(Attempt) -> Verdict,
        mut serve: impl FnMut(TcpListener),
    ) -> Result<Exit> {
        loop {
            while !self.events.is_readable(Duration::MAX)? {}
            let (event, descriptors) = self.events.receive().context("the jail died")?;
            match event {
                Event::Attempt(attempt) => self.events.send(&judge(attempt), &[])?,
                Event::Listener => descriptors.into_iter().map(TcpListener::from).for_each(&mut serve),
                Event::Ended(ending) => return ending.map_err(|cause| anyhow!(cause)),
            }
        }
    }

    pub(crate) fn socket(&self, ipv6: bool) -> io::Result<OwnedFd> {
        let control = lock(&self.control);
        control.send(&Control::Socket { ipv6 }, &[])?;
        control.receive::<()>()?.1.pop().ok_or(io::ErrorKind::Unsupported.into())
    }

    /// Asks all its processes to end, and gives them two seconds.
    pub(crate) fn terminate(&self) {
        // If it has ended already, all is well.
        let _ = lock(&self.control).send(&Control::Terminate, &[]);
    }

    pub(crate) fn is_listening_on(&self, port: u16) -> bool {
        let Ok(process) = procfs::process::Process::new(self.process.id() as i32) else { return false };
        let mut sockets = [process.tcp(), process.tcp6()].into_iter().flatten().flatten();
        sockets.any(|it| it.state == procfs::net::TcpState::Listen && it.local_address.port() == port)
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Confines a program that does nothing, to learn whether this machine can.
pub fn try_out() -> Result<()> {
    let (jail, _) = Jail::open(&Plan::with(&Toolchain::default())?)?;
    let command = Command::new(TMP, &["/bin/sh", "-c", ":"]);
    let pipes = jail.launch(Launch { command, certificates: String::new(), programs: Some(Vec::new()) })?;
    let exit = jail.attend(|_| Verdict::Pass, drop)?;
    ensure!(exit == Exit::Code(0), "a confined shell {exit}: {}", io::read_to_string(pipes.stderr)?.trim());
    Ok(())
}
