//! A disposable container with no way out, on either of two runtimes.
//!
//! A sandbox is one container whose first process only waits. Install scripts and each launch of the server
//! are started in it one at a time, and share its home, workspace and package.

pub mod cgroup;
mod clock;
mod container;
pub mod docker;
pub mod embedded;
mod etc;
mod host_view;
mod lease;
pub mod limits;
mod python;
mod runtime;
mod scratch;
mod seccomp;
mod slot;
mod threads;
mod toolchain;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::fchown;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::clock::Clock;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::layout::{self, Content, Furnishing};
use mcp_audit_model::manifest::{Gap, GapCode};
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::Personal;

use self::cgroup::Cgroup;
use self::container::Container;
use self::docker::{DockerContainer, ImageRole};
use self::embedded::Embedded;

pub use container::{Bind, NOT_RUN};
pub use etc::{environment, files as etc_files};
pub use host_view::{HostView, MASKED};
pub use python::find_or_fetch as find_python;
pub use runtime::{Base, Runtimes};
pub(crate) use scratch::open_beneath;
pub use scratch::{App, Owner, Scratch};
pub use seccomp::filters as seccomp_filters;
pub use toolchain::Toolchain;

/// How long a runtime may take to report the end of a killed program.
const REPORT_LIMIT: Duration = Duration::from_secs(30);

pub struct Sandbox {
    // Dropped in this order: the container before the folders that it has mounted.
    container: Box<dyn Container>,
    pub scratch: Scratch,
    pub cgroup: Cgroup,
    pub network: OwnedFd,
    env: BTreeMap<String, String>,
    /// Whether its programs may be linked against musl, which preloads only what its environment names.
    is_from_image: bool,
    exit: Option<Exit>,
    memory_kills: u64,
    /// None once the disk could not be measured, until it is seen full.
    was_full: Option<bool>,
}

impl Sandbox {
    pub fn start(runtimes: &Runtimes, base: &Base, app: App<'_>, extra: Vec<Bind>) -> Result<Self> {
        let slot = runtimes.lease.slot();
        let mut scratch = Scratch::mount(&slot.folder, app)?;
        let mut binds = etc::write(&scratch, &Personal::default())?;
        binds.extend(clock::install(&scratch)?.into_iter().chain(scratch.binds()).chain(extra));
        let container: Box<dyn Container> = match base {
            Base::Host(toolchain) => Box::new(Embedded::start(&slot, &scratch, toolchain, binds)?),
            Base::Unpacked { root, .. } => Box::new(Embedded::start_in(&slot, &scratch, root, &binds)?),
            Base::Image { engine, image, role } => {
                if *role == ImageRole::Server && !image.user.is_empty() {
                    // The engine looks the image's user up in the image's own files.
                    binds.retain(|bind| !matches!(bind.inside.as_str(), "/etc/passwd" | "/etc/group"));
                }
                Box::new(DockerContainer::start(engine, image, *role, &slot, binds)?)
            }
        };
        let init = container.init();
        let cgroup = Cgroup::of(init, container.cgroup_name())?;
        cgroup.forbid_swap();
        let status = procfs::process::Process::new(init.as_raw())?.status()?;
        scratch.give_to(Owner { uid: status.euid, gid: status.egid })?;
        scratch.furnish(&Furnishing { path: layout::WORK.into(), content: Content::Folder })?;
        let network = File::open(format!("/proc/{init}/ns/net"))?.into();
        let mut env = base.environment();
        env.extend(environment());
        env.entry("PATH".into()).and_modify(|path| *path = format!("{}:{path}", layout::STAND_INS));
        Ok(Self {
            container,
            scratch,
            cgroup,
            network,
            env,
            is_from_image: base.image().is_some(),
            exit: Some(Exit::Code(0)),
            memory_kills: 0,
            was_full: Some(false),
        })
    }

    pub fn personalise(&self, personal: &Personal) -> Result<()> {
        etc::write(&self.scratch, personal).map(drop).context("cannot write the sandbox's /etc")
    }

    /// Sets the clock of what runs and of what is launched next. Returns the running programs that do not read it.
    pub(crate) fn set_clock(&mut self, clock: &Clock) -> Result<Vec<String>> {
        ensure!(clock.slowdown > 0, "a clock must run");
        clock::set(&self.scratch, clock).context("cannot set the sandbox's clock")?;
        if self.is_from_image {
            self.env.entry("LD_PRELOAD".into()).or_insert(clock::LIBRARY.into());
        }
        Ok(self.cgroup.follow_clock(clock.slowdown))
    }

    /// Ends whatever still runs, starts a program, and returns our ends of its stdin, stdout and stderr.
    pub fn launch(&mut self, command: &Command) -> Result<[OwnedFd; 3]> {
        self.kill()?;
        let env = command.environment_over(&self.env);
        let [(stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr)] =
            [io::pipe()?, io::pipe()?, io::pipe()?];
        let theirs: [OwnedFd; 3] = [stdin.into(), stdout.into(), stderr.into()];
        for pipe in &theirs {
            // Otherwise the server could not open /dev/stdout.
            fchown(pipe.as_fd(), Some(self.scratch.owner.uid), None)?;
        }
        self.memory_kills = self.cgroup.memory_kills();
        self.container.spawn(&Command { env, ..command.clone() }, theirs)?;
        self.exit = None;
        Ok([to_stdin.into(), from_stdout.into(), from_stderr.into()])
    }

    /// How the program last launched ended, if it has.
    pub fn exit(&mut self) -> Result<Option<Exit>> {
        if self.exit.is_none() {
            self.exit = self.container.exit()?.map(|exit| match exit {
                Exit::Signal(libc::SIGKILL) if self.cgroup.memory_kills() > self.memory_kills => {
                    Exit::OutOfMemory
                }
                exit => exit,
            });
        }
        Ok(self.exit)
    }

    /// Kills everything that was launched, and returns how the program itself ended.
    pub fn kill(&mut self) -> Result<Exit> {
        let deadline = Instant::now() + REPORT_LIMIT;
        loop {
            self.cgroup.kill_all()?;
            if let Some(exit) = self.exit()? {
                return Ok(exit);
            }
            ensure!(Instant::now() < deadline, "the runtime never reported the end of a killed program");
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// To be called often: a server can fill a disk, or fill it and make room again, between two requests.
    pub fn check_disk(&mut self) -> Result<()> {
        self.was_full = self.has_been_full();
        self.container.check_disk()
    }

    fn has_been_full(&self) -> Option<bool> {
        match (self.was_full, self.scratch.fullness()) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (before, now) => before.and(now),
        }
    }

    /// The container's first process, as the host numbers it.
    pub(crate) fn init(&self) -> nix::unistd::Pid {
        self.container.init()
    }

    /// The limits that the server ran into. Beyond one, it did not do what it would have done.
    pub fn limits_reached(&self) -> Vec<Gap> {
        let gibibytes = |bytes: u64| format!("{} GiB", bytes >> 30);
        let [memory, processes] = self.cgroup.limits_reached();
        let limits = [
            ("memory", memory, gibibytes(limits::MEMORY)),
            ("processes", processes, format!("{} processes and threads", limits::TASKS)),
            ("disk", self.has_been_full(), format!("{} or {} files", gibibytes(limits::DISK), limits::FILES)),
        ];
        let gap = |(name, reached, limit)| {
            let summary = match reached {
                Some(false) => return None,
                Some(true) => format!("the server reached the sandbox's limit on {name}, {limit}"),
                None => format!(
                    "whether the server reached the sandbox's limit on {name} could not be read; run the audit again"
                ),
            };
            Some(Gap::new(GapCode::LimitReached, summary).about(name))
        };
        limits.into_iter().filter_map(gap).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // An engine that has died removes nothing. If this fails, the runtime's own removal says why.
        let _ = self.cgroup.kill_all();
    }
}
