//! Root's side of a job: it starts the worker, and does for it the few things that need privilege.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::evidence::Capture;
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::{Closing, Request, WORKER_ROLE};
use mcp_audit_targets::job::Job;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Task;
use super::recorder::Recorder;
use crate::network::{Loopback, Wiring, tcp_socket_in};
use crate::own_program::own_program;
use crate::sandbox::{Sandbox, limits};

/// Not the sandbox's user, so that neither can signal or read the other.
const WORKER_ID: u32 = 61001;
/// The address space that a worker may use.
const WORKER_MEMORY: u64 = 8 << 30;
/// The whole of one job.
const JOB_LIMIT: Duration = Duration::from_secs(60 * 60);
const INTERRUPT_POLL: Duration = Duration::from_millis(50);

/// A job's result, and the descriptors that came with it.
pub(super) type Answer<T> = (T, Vec<OwnedFd>);

/// Runs a job that needs no sandbox.
pub(super) fn run_alone<T: DeserializeOwned>(
    job: &Job,
    descriptors: &[OwnedFd],
    task: &Task,
) -> Result<Answer<T>> {
    Worker::start(job, descriptors)?.serve(task, None)
}

/// Runs a job whose worker is the sandbox's gateway. Only an audit has a recorder.
pub(super) fn run<T: DeserializeOwned>(
    job: &Job,
    sandbox: &mut Sandbox,
    recorder: Option<Recorder>,
    task: &Task,
) -> Result<Answer<T>> {
    // A registry may be on localhost; a server's own listeners are its own.
    let loopback = if recorder.is_some() { Loopback::Own } else { Loopback::Steered };
    let (_wiring, sockets) = Wiring::install(sandbox.network.as_fd(), loopback)?;
    let worker = Worker::start(job, &sockets.into_fds())?;
    let mut services = Services { sandbox, recorder, task, launched: None };
    services.recorder.iter_mut().try_for_each(|recorder| recorder.self_test(services.sandbox))?;
    worker.serve(task, Some(&mut services))
}

struct Worker {
    process: Child,
    channel: Channel,
}

impl Worker {
    fn start(job: &Job, descriptors: &[OwnedFd]) -> Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let mut command = own_program(WORKER_ROLE);
        command.stdin(theirs).stdout(Stdio::null());
        if log::log_enabled!(log::Level::Debug) {
            command.arg("--verbose");
        }
        let needs_network = job.needs_network();
        // SAFETY: `drop_privileges` makes only system calls, with no allocation and no lock.
        unsafe { command.pre_exec(move || Ok(drop_privileges(needs_network)?)) };
        let worker =
            Self { process: command.spawn().context("cannot start an unprivileged worker")?, channel };
        drop(command);
        worker.channel.send(job, descriptors).context("the worker died at once")?;
        Ok(worker)
    }

    fn serve<T: DeserializeOwned>(
        self,
        task: &Task,
        mut services: Option<&mut Services>,
    ) -> Result<Answer<T>> {
        let died = "the audit's unprivileged worker died, perhaps at its memory limit";
        let deadline = Instant::now() + JOB_LIMIT;
        loop {
            task.go_on()?;
            ensure!(Instant::now() < deadline, "it was stopped at the limit of one hour");
            services.iter_mut().try_for_each(|services| services.keep_limits())?;
            if self.channel.is_readable(INTERRUPT_POLL)? {
                match self.channel.receive().context(died)?.0 {
                    Request::Done => return self.channel.receive().context(died),
                    request => services
                        .as_mut()
                        .context("this job has no sandbox")?
                        .answer(request, &self.channel)?,
                }
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Either fails only if it is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn drop_privileges(needs_network: bool) -> nix::Result<()> {
    if !needs_network {
        unshare(CloneFlags::CLONE_NEWNET)?;
    }
    let (_, descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, descriptors, descriptors)?;
    setrlimit(Resource::RLIMIT_AS, WORKER_MEMORY, WORKER_MEMORY)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    setgroups(&[] as &[Gid])?;
    setgid(Gid::from_raw(WORKER_ID))?;
    setuid(Uid::from_raw(WORKER_ID))?;
    prctl::set_no_new_privs()?;
    prctl::set_pdeathsig(Signal::SIGKILL)
}

struct Services<'a> {
    sandbox: &'a mut Sandbox,
    recorder: Option<Recorder>,
    task: &'a Task<'a>,
    /// When the program that has a head start was launched.
    launched: Option<Instant>,
}

impl Services<'_> {
    fn answer(&mut self, request: Request, channel: &Channel) -> Result<()> {
        match request {
            Request::Personalise(personal) => reply(channel, self.sandbox.personalise(&personal)),
            Request::Launch(command) => {
                reply_with(channel, self.launch(&command).map(|pipes| ((), pipes.into())))
            }
            Request::Exit => reply(channel, self.sandbox.exit()),
            Request::Terminate => {
                reply(channel, self.sandbox.cgroup.signal_all(Signal::SIGTERM).map_err(Into::into))
            }
            Request::Kill => reply(channel, self.sandbox.kill()),
            Request::Sample => reply(channel, Ok(self.sandbox.cgroup.pulse())),
            Request::Capture => reply(channel, Ok(self.capture())),
            Request::Furnish(furnishings) => {
                reply(channel, furnishings.iter().try_for_each(|each| self.furnish(each)))
            }
            Request::Open(path) => {
                let file = self.sandbox.scratch.open(&path).map(OwnedFd::from);
                reply_with(channel, Ok((file.is_some(), Vec::from_iter(file))))
            }
            Request::Socket { ipv6 } => {
                let socket = tcp_socket_in(self.sandbox.network.as_fd(), ipv6);
                reply_with(channel, socket.map(|socket| ((), vec![socket])).map_err(Into::into))
            }
            Request::Progress(activity) => {
                self.task.progress.detail(&activity);
                reply(channel, Ok(()))
            }
            Request::Close => reply(channel, self.close()),
            Request::Done => Ok(()),
        }
    }

    fn launch(&mut self, command: &Command) -> Result<[OwnedFd; 3]> {
        let Some(recorder) = &mut self.recorder else { return self.sandbox.launch(command) };
        self.sandbox.cgroup.weigh(limits::START_WEIGHT);
        self.launched = Some(Instant::now());
        recorder.launch(self.sandbox, command)
    }

    fn keep_limits(&mut self) -> Result<()> {
        self.end_head_start(limits::HEAD_START);
        self.sandbox.check_disk()
    }

    fn end_head_start(&mut self, after: Duration) {
        if self.launched.take_if(|launched| launched.elapsed() >= after).is_some() {
            self.sandbox.cgroup.weigh(1);
        }
    }

    /// The first capture after a launch closes its start.
    fn capture(&mut self) -> Capture {
        self.end_head_start(Duration::ZERO);
        self.recorder.as_mut().map(|recorder| recorder.capture(self.sandbox)).unwrap_or_default()
    }

    fn furnish(&mut self, furnishing: &Furnishing) -> Result<()> {
        match self.sandbox.scratch.furnish(furnishing) {
            // The server has filled the disk, which is reported as a limit reached.
            Err(error) if error.kind() == std::io::ErrorKind::StorageFull => Ok(()),
            placed => {
                let id =
                    placed.with_context(|| format!("cannot place {} in the sandbox", furnishing.path))?;
                self.recorder.iter_mut().for_each(|recorder| recorder.furnished(furnishing, id));
                Ok(())
            }
        }
    }

    fn close(&mut self) -> Result<Closing> {
        self.sandbox.kill()?;
        self.recorder.take().context("this job has no recorder")?.close(self.sandbox)
    }
}

fn reply<T: Serialize>(channel: &Channel, result: Result<T>) -> Result<()> {
    reply_with(channel, result.map(|value| (value, Vec::new())))
}

fn reply_with<T: Serialize>(channel: &Channel, result: Result<Answer<T>>) -> Result<()> {
    let (result, descriptors) = match result {
        Ok((value, descriptors)) => (Ok(value), descriptors),
        Err(error) => (Err(format!("{error:#}")), Vec::new()),
    };
    channel.send(&result, &descriptors).context("the audit's unprivileged worker died")
}
