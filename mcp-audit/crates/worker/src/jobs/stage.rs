//! The traced sandbox, from the worker's side.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use mcp_audit_model::ending::{Exit, StageError};
use mcp_audit_model::evidence::{Capture, Upstream};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::{Pulse, Request};
use mcp_audit_model::settings::Live;
use tokio::net::TcpSocket;
use tokio::net::unix::pipe;
use tokio::time::Instant;

use super::link::{Link, broken, pause};
use super::streams::Stream;
use crate::driver::{Dialer, Glance, Pipes, Stage};
use crate::gateway::{Gateway, Policy};

/// How much stderr one window keeps.
const STDERR_LIMIT: usize = 1 << 20;
/// For a whole audit.
const TOTAL_STDERR_LIMIT: usize = 32 << 20;
/// How long a stopping server gets for its last work: first after its stdin closes, then after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// A timer that is due this soon is part of stopping.
const STOP_HORIZON: Duration = Duration::from_millis(100);

pub struct SandboxStage {
    pub link: Link,
    pub gateway: Gateway,
    entry: Command,
    live: Option<Live>,
    /// What the running program writes that is not MCP.
    logs: Vec<Stream>,
    /// From programs that have ended, and not yet captured.
    earlier_logs: Vec<u8>,
    logged: usize,
    pub logs_overflowed: bool,
}

/// The sandbox and its gateway at one moment.
#[derive(Clone, Copy)]
struct Look {
    pulse: Pulse,
    activity: u64,
    is_still: bool,
}

impl Look {
    /// Threads are read one by one, and can wake each other meanwhile. So quiet is two looks between
    /// which neither they nor the gateway did anything.
    fn is_quiet_since(self, earlier: Self) -> bool {
        let progress = |look: Self| look.is_still.then_some((look.pulse.cpu_time, look.activity));
        self.is_still && progress(self) == progress(earlier)
    }
}

impl SandboxStage {
    pub fn new(link: Link, gateway: Gateway, entry: Command, live: Option<Live>) -> Self {
        let (logs, earlier_logs, logged, logs_overflowed) = Default::default();
        Self { link, gateway, entry, live, logs, earlier_logs, logged, logs_overflowed }
    }

    /// Runs a program to its end, and gives what it left running up to `linger` more. None if it never ended.
    pub async fn run(
        &mut self,
        command: Command,
        limit: Duration,
        linger: Duration,
    ) -> Result<Option<Exit>, StageError> {
        let [stdin, stdout, stderr] = self.link.launch(command).await?;
        drop(stdin);
        self.keep_logs([stdout, stderr])?;
        let exit = self.link.wait(limit).await?;
        let start = Instant::now();
        while start.elapsed() < linger && self.pulse().await?.threads > 0 {
            pause(start).await;
        }
        self.settle(Duration::ZERO, GRACE).await?;
        self.kill().await?;
        Ok(exit)
    }

    fn keep_logs(&mut self, pipes: impl IntoIterator<Item = OwnedFd>) -> Result<(), StageError> {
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

    async fn pulse(&self) -> Result<Pulse, StageError> {
        self.link.ask(Request::Pulse).await
    }

    async fn look(&self) -> Result<Look, StageError> {
        let (was_owed, activity) = (self.gateway.is_busy(), self.gateway.activity());
        let pulse = self.pulse().await?;
        let gateway_worked = was_owed || self.gateway.is_busy() || self.gateway.activity() != activity;
        Ok(Look { pulse, activity, is_still: !pulse.busy && !gateway_worked })
    }

    async fn kill(&mut self) -> Result<Exit, StageError> {
        let exit = self.link.ask(Request::Kill).await?;
        for stream in &mut self.logs {
            stream.finish().await;
        }
        // The gateway may still be reading what was sent last.
        self.settle(Duration::ZERO, GRACE).await?;
        Ok(exit)
    }

    /// Adds what the worker recorded to what root did.
    pub fn complete(&mut self, capture: Capture) -> Capture {
        Capture { traffic: self.gateway.drain(), stderr: self.take_logs().into(), ..capture }
    }
}

impl Stage for SandboxStage {
    async fn launch(&mut self, args: &[String], env: &BTreeMap<String, String>) -> Result<Pipes, StageError> {
        let mut command = self.entry.clone();
        command.args.extend_from_slice(args);
        // The user's own PATH or virtual environment would name folders that the sandbox does not have.
        command.env = env.clone().into_iter().chain(command.env).collect();
        let [stdin, stdout, stderr] = self.link.launch(command).await?;
        self.keep_logs([stderr])?;
        Ok(Pipes {
            input: Box::new(pipe::Sender::from_owned_fd(stdin).map_err(broken)?),
            output: Box::new(pipe::Receiver::from_owned_fd(stdout).map_err(broken)?),
        })
    }

    async fn exit(&mut self) -> Result<Option<Exit>, StageError> {
        self.link.ask(Request::Exit).await
    }

    async fn stop(&mut self) -> Result<Exit, StageError> {
        // Sent at once, the signal would race with what the server does when its stdin closes.
        self.settle(STOP_HORIZON, GRACE).await?;
        if self.pulse().await?.threads > 0 {
            self.link.ask::<()>(Request::Terminate).await?;
            self.settle(STOP_HORIZON, GRACE).await?;
        }
        self.kill().await
    }

    async fn settle(&mut self, horizon: Duration, limit: Duration) -> Result<bool, StageError> {
        let start = Instant::now();
        let mut before = None::<Look>;
        let mut first_quiet = None;
        loop {
            let now = self.look().await?;
            if before.is_some_and(|before| now.is_quiet_since(before)) {
                // A timer that repeats is always due, so it is waited for during one horizon only.
                let waited = first_quiet.get_or_insert_with(Instant::now).elapsed();
                if now.pulse.next_timer.is_none_or(|timer| timer > horizon) || waited >= horizon {
                    return Ok(true);
                }
            }
            let second_look_due = now.is_still && before.is_none_or(|before| !before.is_still);
            if start.elapsed() >= limit && !second_look_due {
                return Ok(first_quiet.is_some() && now.is_still);
            }
            before = Some(now);
            pause(if second_look_due { Instant::now() } else { start }).await;
        }
    }

    async fn glance(&mut self) -> Result<Glance, StageError> {
        let first = self.look().await?;
        let busy = !first.is_still || !self.look().await?.is_quiet_since(first);
        Ok(Glance { busy, timer: first.pulse.next_timer, cpu_time: first.pulse.cpu_time })
    }

    async fn capture(&mut self) -> Result<Capture, StageError> {
        let capture = self.link.ask(Request::Capture).await?;
        Ok(self.complete(capture))
    }

    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), StageError> {
        self.link.ask(Request::Furnish(furnishings.into())).await
    }

    async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, StageError> {
        self.link.read(path).await
    }

    fn dialer(&self) -> Dialer {
        let link = self.link.clone();
        Arc::new(move |address| Box::pin(dial(link.clone(), address)))
    }

    fn set_upstream(&mut self, upstream: Upstream) {
        self.gateway.set_policy(self.live.clone().map_or(Policy::Answer(upstream), Policy::Live));
    }

    fn progress(&mut self, activity: &str) {
        let (link, request) = (self.link.clone(), Request::Progress(activity.into()));
        tokio::spawn(async move { link.ask::<()>(request).await });
    }
}

async fn dial(link: Link, address: SocketAddr) -> io::Result<tokio::net::TcpStream> {
    let ((), mut sockets) =
        link.ask_with(Request::Socket { ipv6: address.is_ipv6() }).await.map_err(io::Error::other)?;
    let socket = std::net::TcpStream::from(sockets.pop().ok_or(io::ErrorKind::NotConnected)?);
    socket.set_nonblocking(true)?;
    TcpSocket::from_std_stream(socket).connect(address).await
}
