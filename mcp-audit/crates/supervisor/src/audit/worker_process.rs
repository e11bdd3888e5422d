//! Root's side of a job: it starts the worker, and does for it the few things that need privilege.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::evidence::Capture;
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::{Closing, Request};
use mcp_audit_model::service::Service;
use mcp_audit_targets::job::Job;
use nix::sys::signal::Signal;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::recorder::Recorder;
use super::task::Task;
use crate::network::{Loopback, Wiring, tcp_socket_in};
use crate::sandbox::{Runtimes, Sandbox, limits};
use crate::services;
use crate::worker::Worker;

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
    serve(Worker::start(job, descriptors)?, task, None)
}

/// Runs a job whose worker is the sandbox's gateway. Only an audit is recorded, and may start services.
pub(super) fn run<T: DeserializeOwned>(
    job: &Job,
    sandbox: &mut Sandbox,
    audit: Option<(Recorder, &Runtimes)>,
    task: &Task,
) -> Result<Answer<T>> {
    let (recorder, runtimes) = audit.unzip();
    // A registry may be on localhost; a server's own listeners are its own.
    let loopback = if recorder.is_some() { Loopback::Own } else { Loopback::Steered };
    let (_wiring, sockets) = Wiring::install(sandbox.network.as_fd(), loopback)?;
    let worker = Worker::start(job, &sockets.into_fds())?;
    let mut requests =
        Requests { sandbox, recorder, runtimes, beside: BTreeMap::new(), task, launched: None };
    requests.recorder.iter_mut().try_for_each(|recorder| recorder.self_test(requests.sandbox))?;
    serve(worker, task, Some(&mut requests))
}

fn serve<T: DeserializeOwned>(
    worker: Worker,
    task: &Task,
    mut requests: Option<&mut Requests>,
) -> Result<Answer<T>> {
    let died = "the audit's unprivileged worker died, perhaps at its memory limit";
    let deadline = Instant::now() + JOB_LIMIT;
    loop {
        task.go_on()?;
        ensure!(Instant::now() < deadline, "it was stopped at the limit of one hour");
        requests.iter_mut().try_for_each(|requests| requests.keep_limits())?;
        if worker.channel.is_readable(INTERRUPT_POLL)? {
            match worker.channel.receive().context(died)?.0 {
                Request::Done => return worker.channel.receive().context(died),
                request => {
                    requests.as_mut().context("this job has no sandbox")?.answer(request, &worker.channel)?
                }
            }
        }
    }
}

struct Requests<'a> {
    sandbox: &'a mut Sandbox,
    recorder: Option<Recorder>,
    runtimes: Option<&'a Runtimes>,
    /// The sandboxes of the real services.
    beside: BTreeMap<Service, Sandbox>,
    task: &'a Task<'a>,
    /// When the program that has a head start was launched.
    launched: Option<Instant>,
}

impl Requests<'_> {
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
            Request::Remove(paths) => {
                paths.iter().for_each(|path| self.sandbox.scratch.discard(path));
                reply(channel, Ok(()))
            }
            Request::SetClock(clock) => reply(channel, self.sandbox.set_clock(&clock)),
            Request::Open(path) => {
                let file = self.sandbox.scratch.open(&path).map(OwnedFd::from);
                reply_with(channel, Ok((file.is_some(), Vec::from_iter(file))))
            }
            Request::Socket { ipv6 } => reply_with(channel, socket_in(self.sandbox, ipv6)),
            Request::StartService(service, command) => reply(channel, self.start_service(service, &command)),
            Request::ServiceExit(service) => reply(channel, self.service(service).and_then(Sandbox::exit)),
            Request::ServiceSocket(service) => {
                reply_with(channel, self.service(service).and_then(|sandbox| socket_in(sandbox, false)))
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

    fn start_service(&mut self, service: Service, command: &Command) -> Result<()> {
        let runtimes = self.runtimes.context("only an audit has services")?;
        self.beside.insert(service, services::start(runtimes, service, command)?);
        Ok(())
    }

    fn service(&mut self, service: Service) -> Result<&mut Sandbox> {
        self.beside.get_mut(&service).context("that service was not started")
    }

    fn keep_limits(&mut self) -> Result<()> {
        self.end_head_start(limits::HEAD_START);
        self.recorder.iter_mut().for_each(Recorder::keep_up);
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
        self.recorder.as_mut().map(Recorder::capture).unwrap_or_default()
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

fn socket_in(sandbox: &Sandbox, ipv6: bool) -> Result<Answer<()>> {
    Ok(((), vec![tcp_socket_in(sandbox.network.as_fd(), ipv6)?]))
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
