//! The runtime that needs no daemon and no image: libcontainer, on a read-only view of the host's `/usr`.

mod bundle;
pub mod init;

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::program::Command;
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

use self::init::{Order, Report};
use super::container::Container;
use super::scratch::Scratch;
use super::slot::Slot;
use super::toolchain::Toolchain;
use super::{Bind, cgroup};
use crate::own_program::own_program;

pub struct Embedded {
    channel: Channel,
    init: Pid,
    name: String,
}

impl Embedded {
    pub fn start(slot: &Slot, scratch: &Scratch, toolchain: &Toolchain, binds: Vec<Bind>) -> Result<Self> {
        bundle::write(slot, scratch, toolchain, binds).context("cannot write the container's bundle")?;
        Self::make(slot)
    }

    /// Starts on a throwaway copy of an image's files.
    pub(super) fn start_in(slot: &Slot, scratch: &Scratch, root: &Path, binds: &[Bind]) -> Result<Self> {
        bundle::write_for_image(slot, scratch, root, binds).context("cannot write the container's bundle")?;
        Self::make(slot)
    }

    fn make(slot: &Slot) -> Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let mut container = Self { channel, init: Pid::from_raw(0), name: slot.name.clone() };
        // libcontainer forks, which is sound only in a process with one thread.
        let mut maker = own_program(init::ROLE)
            .arg0("init")
            .stdin(theirs)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let order = Order { name: slot.name.clone(), bundle: slot.folder.clone() };
        let answer = container.channel.send(&order, &[]).and_then(|()| container.channel.receive());
        maker.wait()?;
        let (made, _): (Result<i32, String>, _) = answer.context("the container's maker died")?;
        container.init = Pid::from_raw(made.map_err(|cause| anyhow!("cannot start a container: {cause}"))?);
        Ok(container)
    }

    fn report(&self) -> Result<Report> {
        Ok(self.channel.receive().context("the container's first process died")?.0)
    }
}

impl Container for Embedded {
    fn init(&self) -> Pid {
        self.init
    }

    fn cgroup_name(&self) -> &str {
        &self.name
    }

    fn spawn(&mut self, command: &Command, stdio: [OwnedFd; 3]) -> Result<()> {
        self.channel.send(command, &stdio).context("the container's first process died")?;
        match self.report()? {
            Report::Spawned => Ok(()),
            Report::Ended(_) => bail!("the container's first process is out of step"),
        }
    }

    fn exit(&mut self) -> Result<Option<Exit>> {
        if !self.channel.is_readable(Duration::ZERO)? {
            return Ok(None);
        }
        match self.report()? {
            Report::Ended(exit) => Ok(Some(exit)),
            Report::Spawned => bail!("the container's first process is out of step"),
        }
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        match cgroup::remove(&self.name) {
            // As a container's first process we inherit the init process, and nobody else would reap it.
            Ok(()) if std::process::id() == 1 && self.init.as_raw() > 0 => _ = waitpid(self.init, None),
            Ok(()) => {}
            Err(error) => log::warn!("{error:#}"),
        }
    }
}
