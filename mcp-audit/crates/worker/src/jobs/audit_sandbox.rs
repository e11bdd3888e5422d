//! The traced sandbox, from the worker's side.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use mcp_audit_analysis::canary::document_mark;
use mcp_audit_model::clock::Clock;
use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::evidence::{Capture, Upstream};
use mcp_audit_model::layout::{Content, Furnishing};
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::{CgroupSample, Request};
use mcp_audit_model::settings::Live;
use tokio::net::unix::pipe;
use tokio::time::Instant;

use super::link::{Link, broken, pause};
use super::streams::Stream;
use crate::driver::{ActivitySample, AuditSandbox, Dialer, Pipes, changed_paths};
use crate::gateway::{Gateway, Policy};
use crate::world;
use crate::world::answers::Shapes;

/// How much stderr one window keeps.
const STDERR_LIMIT: usize = 1 << 20;
/// For a whole audit.
const TOTAL_STDERR_LIMIT: usize = 32 << 20;
/// How long a stopping server gets for its last work: first after its stdin closes, then after SIGTERM.
pub(super) const GRACE: Duration = Duration::from_secs(2);
/// A timer that is due this soon is part of stopping.
const STOP_HORIZON: Duration = Duration::from_millis(100);

/// Connections to localhost that may wait to be accepted.
const BACKLOG: u32 = 128;

/// How much slower than real time a server's clock runs. Hardly any of its time then passes while it works.
const SLOWDOWN: u32 = 16;

pub(super) struct LinkedAuditSandbox {
    pub link: Link,
    pub gateway: Gateway,
    pub browser: Option<String>,
    entry: Command,
    live: Option<Live>,
    clock: Option<Clock>,
    /// The canary in each of the user's documents, by its path.
    documents: BTreeMap<String, &'static str>,
    /// What the running program writes that is not MCP.
    logs: Vec<Stream>,
    /// From programs that have ended, and not yet captured.
    earlier_logs: Vec<u8>,
    logged: usize,
    pub logs_overflowed: bool,
    pub logs_unfinished: bool,
}

/// The sandbox and its gateway at one moment.
#[derive(Clone, Copy)]
struct Sample {
    cgroup: CgroupSample,
    activity: u64,
    is_still: bool,
}

impl Sample {
    /// Threads are read one by one, and can wake each other meanwhile. So quiet is two samples between
    /// which neither they nor the gateway did anything.
    fn is_quiet_since(self, earlier: Self) -> bool {
        let progress = |sample: Self| sample.is_still.then_some((sample.cgroup.cpu_time, sample.activity));
        self.is_still && progress(self) == progress(earlier)
    }
}

impl LinkedAuditSandbox {
    pub(super) fn new(link: Link, gateway: Gateway, entry: Command, live: Option<Live>) -> Self {
        let (clock, documents, logs, earlier_logs, logged, logs_overflowed, logs_unfinished) =
            Default::default();
        Self {
            link,
            gateway,
            browser: None,
            entry,
            live,
            clock,
            documents,
            logs,
            earlier_logs,
            logged,
            logs_overflowed,
            logs_unfinished,
        }
    }

    /// Real hosts go by the real clock, so under `--network live` the sandbox does too.
    pub(super) async fn start_clock(&mut self, ahead: Duration, slowdown: u32) -> Result<(), SandboxError> {
        if self.live.is_none() {
            self.set_clock(Clock::start(ahead, slowdown)).await?;
        }
        Ok(())
    }

    async fn set_clock(&mut self, clock: Clock) -> Result<Vec<String>, SandboxError> {
        self.clock = Some(clock);
        self.gateway.set_clock(clock);
        self.link.ask(Request::SetClock(clock)).await
    }

    /// Starts a program that is no server. All that it writes is a log.
    pub(super) async fn start(&mut self, command: Command) -> Result<(), SandboxError> {
        let [stdin, stdout, stderr] = self.link.launch(command).await?;
        drop(stdin);
        self.keep_logs([stdout, stderr])
    }

    pub(super) async fn is_empty(&self) -> Result<bool, SandboxError> {
        Ok(self.cgroup().await?.threads == 0)
    }

    /// The documents that were changed in a capture, and now lack their canary.
    async fn destroyed(&self, capture: &Capture) -> Result<Vec<String>, SandboxError> {
        let (changed, mut destroyed) = (changed_paths(capture), Vec::new());
        let is_changed =
            |path: &str| std::path::Path::new(path).ancestors().any(|path| changed.contains(path));
        for (path, mark) in self.documents.iter().filter(|(path, _)| is_changed(path)) {
            if !self.link.read(path).await?.is_some_and(|data| String::from_utf8_lossy(&data).contains(mark))
            {
                destroyed.push(path.clone());
            }
        }
        Ok(destroyed)
    }

    fn keep_logs(&mut self, pipes: impl IntoIterator<Item = OwnedFd>) -> Result<(), SandboxError> {
        self.earlier_logs = self.take_logs();
        self.logs =
            pipes.into_iter().map(|pipe| Stream::read(pipe, STDERR_LIMIT)).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn take_logs(&mut self) -> Vec<u8> {
        let mut all = std::mem::take(&mut self.earlier_logs);
        for (bytes, overflowed) in self.logs.iter().map(Stream::take) {
            self.logged += bytes.len();
            let spent = self.logged > TOTAL_STDERR_LIMIT;
            self.logs_overflowed |= overflowed || spent;
            all.extend(if spent { &[][..] } else { &bytes });
        }
        all
    }

    async fn cgroup(&self) -> Result<CgroupSample, SandboxError> {
        self.link.ask(Request::Sample).await
    }

    async fn sample(&self) -> Result<Sample, SandboxError> {
        let (was_owed, activity) = (self.gateway.is_busy(), self.gateway.activity());
        let cgroup = self.cgroup().await?;
        let gateway_worked = was_owed || self.gateway.is_busy() || self.gateway.activity() != activity;
        Ok(Sample { cgroup, activity, is_still: !cgroup.busy && !gateway_worked })
    }

    pub(super) async fn kill(&mut self) -> Result<Exit, SandboxError> {
        let exit = self.link.ask(Request::Kill).await?;
        for stream in &mut self.logs {
            stream.finish().await;
            self.logs_unfinished |= !stream.has_ended();
        }
        // The gateway may still be reading what was sent last.
        self.settle(Duration::ZERO, GRACE).await?;
        Ok(exit)
    }

    /// Adds what the worker recorded to what root did.
    pub(super) fn complete(&mut self, capture: Capture) -> Capture {
        Capture { traffic: self.gateway.drain(), stderr: self.take_logs().into(), ..capture }
    }
}

impl AuditSandbox for LinkedAuditSandbox {
    async fn launch(
        &mut self,
        args: &[String],
        env: &BTreeMap<String, String>,
    ) -> Result<Pipes, SandboxError> {
        let mut command = self.entry.clone();
        command.args.extend_from_slice(args);
        // The user's own PATH or virtual environment would name folders that the sandbox does not have.
        command.env = env.clone().into_iter().chain(command.env).collect();
        for (name, ours) in world::variables() {
            let value =
                command.env.get(name).map_or(ours.clone(), |own| ours.replace(&format!("${name}"), own));
            command.env.insert(name.into(), value);
        }
        let [stdin, stdout, stderr] = self.link.launch(command).await?;
        self.keep_logs([stderr])?;
        Ok(Pipes {
            input: Box::new(pipe::Sender::from_owned_fd(stdin).map_err(broken)?),
            output: Box::new(pipe::Receiver::from_owned_fd(stdout).map_err(broken)?),
        })
    }

    async fn exit(&mut self) -> Result<Option<Exit>, SandboxError> {
        self.link.ask(Request::Exit).await
    }

    async fn stop(&mut self) -> Result<Exit, SandboxError> {
        // Sent at once, the signal would race with what the server does when its stdin closes.
        self.settle(STOP_HORIZON, GRACE).await?;
        if self.cgroup().await?.threads > 0 {
            self.link.ask::<()>(Request::Terminate).await?;
            self.settle(STOP_HORIZON, GRACE).await?;
        }
        self.kill().await
    }

    async fn settle(&mut self, horizon: Duration, limit: Duration) -> Result<bool, SandboxError> {
        let start = Instant::now();
        let mut before = None::<Sample>;
        let (mut first_quiet, mut skipped) = (None, Duration::ZERO);
        loop {
            let now = self.sample().await?;
            if before.is_some_and(|before| now.is_quiet_since(before)) {
                // A timer that repeats is always due, so it is waited for during one horizon only.
                let waited = first_quiet.get_or_insert_with(Instant::now).elapsed() + skipped;
                let Some(timer) = now.cgroup.next_timer.filter(|timer| *timer <= horizon && waited < horizon)
                else {
                    return Ok(true);
                };
                if self.clock.is_some() && !now.cgroup.has_real_clock {
                    skipped += timer;
                    self.skip(timer).await?;
                }
            }
            let second_sample_due = now.is_still && before.is_none_or(|before| !before.is_still);
            if start.elapsed() >= limit && !second_sample_due {
                return Ok(first_quiet.is_some() && now.is_still);
            }
            before = Some(now);
            pause(if second_sample_due { Instant::now() } else { start }).await;
        }
    }

    async fn glance(&mut self) -> Result<ActivitySample, SandboxError> {
        let first = self.sample().await?;
        let second = if first.is_still { self.sample().await? } else { first };
        let busy = !second.is_quiet_since(first);
        let is_stirring = busy && second.is_still && second.activity == first.activity;
        let CgroupSample { next_timer: timer, cpu_time, has_real_clock, .. } = first.cgroup;
        Ok(ActivitySample { busy, is_stirring, timer, cpu_time, has_real_clock })
    }

    async fn capture(&mut self) -> Result<Capture, SandboxError> {
        let capture = self.link.ask(Request::Capture).await?;
        let destroyed = self.destroyed(&capture).await?;
        Ok(self.complete(Capture { destroyed, ..capture }))
    }

    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), SandboxError> {
        for Furnishing { path, content } in furnishings {
            if let Content::File { data, .. } = content {
                self.documents.extend(document_mark(data).map(|mark| (path.clone(), mark)));
            }
        }
        self.link.ask(Request::Furnish(furnishings.into())).await
    }

    async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, SandboxError> {
        self.link.read(path).await
    }

    fn dialer(&self) -> Dialer {
        let link = self.link.clone();
        Arc::new(move |address| Box::pin(dial(link.clone(), address)))
    }

    fn set_upstream(&mut self, upstream: Upstream) {
        self.gateway.set_policy(self.live.clone().map_or(Policy::Answer(upstream), Policy::Live));
    }

    fn set_shapes(&mut self, shapes: &Shapes) {
        self.gateway.set_shapes(shapes.clone());
    }

    fn browser(&self) -> Option<&str> {
        self.browser.as_deref()
    }

    async fn serve_locally(&mut self, port: u16) -> Result<(), SandboxError> {
        let socket = self.link.socket(Request::Socket { ipv6: false }).await.map_err(broken)?;
        let address = (Ipv4Addr::LOCALHOST, port);
        // It fails only if the server has the port itself.
        if let Ok(listener) = socket.bind(address.into()).and_then(|()| socket.listen(BACKLOG)) {
            self.gateway.serve_also(listener);
        }
        Ok(())
    }

    async fn take_row(&mut self) -> bool {
        self.gateway.take_row().await
    }

    fn clock(&self) -> Option<Clock> {
        self.clock
    }

    async fn set_date(&mut self, ahead: Duration) -> Result<(), SandboxError> {
        self.start_clock(ahead, SLOWDOWN).await
    }

    async fn skip(&mut self, time: Duration) -> Result<Vec<String>, SandboxError> {
        let Some(mut clock) = self.clock else { return Ok(Vec::new()) };
        clock.skipped += time;
        self.set_clock(clock).await
    }

    async fn remove(&mut self, paths: Vec<String>) -> Result<(), SandboxError> {
        self.link.ask(Request::Remove(paths)).await
    }

    fn progress(&mut self, activity: &str) {
        let (link, request) = (self.link.clone(), Request::Progress(activity.into()));
        tokio::spawn(async move { link.ask::<()>(request).await });
    }
}

async fn dial(link: Link, address: SocketAddr) -> io::Result<tokio::net::TcpStream> {
    link.socket(Request::Socket { ipv6: address.is_ipv6() }).await?.connect(address).await
}
