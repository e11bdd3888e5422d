//! The worker's line to root.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use mcp_audit_model::channel::Channel;
use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::Request;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpSocket;
use tokio::time::{Instant, sleep};

/// The most that is read of a file in the sandbox.
const READ_LIMIT: u64 = 32 << 20;
/// Waits are polls that start this fast, and slow down to a tenth of the time waited.
const FIRST_POLL: Duration = Duration::from_millis(2);
const SLOWEST_POLL: Duration = Duration::from_millis(50);

pub(super) fn broken(cause: impl std::fmt::Display) -> SandboxError {
    SandboxError(cause.to_string())
}

/// Sleeps between two polls of a wait that began at `start`.
pub(super) async fn pause(start: Instant) {
    sleep((start.elapsed() / 10).clamp(FIRST_POLL, SLOWEST_POLL)).await;
}

#[derive(Clone)]
pub(super) struct Link(Arc<Mutex<Channel>>);

impl Link {
    pub(super) fn new(channel: Channel) -> Self {
        Self(Arc::new(Mutex::new(channel)))
    }

    /// The exchange runs to its end on another thread, so dropping this future cannot garble the next one.
    pub(super) async fn ask_with<T: DeserializeOwned + Send + 'static>(
        &self,
        request: Request,
    ) -> Result<(T, Vec<OwnedFd>), SandboxError> {
        let channel = Arc::clone(&self.0);
        let exchange = tokio::task::spawn_blocking(move || {
            let channel = channel.lock().unwrap_or_else(PoisonError::into_inner);
            channel.send(&request, &[])?;
            channel.receive::<Result<T, String>>()
        });
        let (answer, descriptors) = exchange.await.map_err(broken)?.map_err(broken)?;
        Ok((answer.map_err(SandboxError)?, descriptors))
    }

    pub(super) async fn ask<T: DeserializeOwned + Send + 'static>(
        &self,
        request: Request,
    ) -> Result<T, SandboxError> {
        Ok(self.ask_with(request).await?.0)
    }

    /// Our ends of the program's stdin, stdout and stderr.
    pub(super) async fn launch(&self, command: Command) -> Result<[OwnedFd; 3], SandboxError> {
        let ((), pipes) = self.ask_with(Request::Launch(command)).await?;
        pipes.try_into().map_err(|_| broken("a launch came without its pipes"))
    }

    /// The unconnected socket that a request is answered with.
    pub(super) async fn socket(&self, request: Request) -> io::Result<TcpSocket> {
        let ((), mut sockets) = self.ask_with(request).await.map_err(io::Error::other)?;
        let socket = std::net::TcpStream::from(sockets.pop().ok_or(io::ErrorKind::NotConnected)?);
        socket.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }

    /// How the launched program ends, unless `limit` passes first.
    pub(super) async fn wait(&self, limit: Duration) -> Result<Option<Exit>, SandboxError> {
        let start = Instant::now();
        loop {
            match self.ask(Request::Exit).await? {
                None if start.elapsed() < limit => pause(start).await,
                exit => return Ok(exit),
            }
        }
    }

    pub(super) async fn read(&self, path: &str) -> Result<Option<Vec<u8>>, SandboxError> {
        let (_, mut files): (bool, _) = self.ask_with(Request::Open(path.into())).await?;
        let Some(file) = files.pop() else { return Ok(None) };
        let mut bytes = Vec::new();
        Ok(File::from(file).take(READ_LIMIT).read_to_end(&mut bytes).ok().map(|_| bytes))
    }

    pub(super) fn finish(&self, result: &impl Serialize, descriptors: &[OwnedFd]) -> anyhow::Result<()> {
        let channel = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        channel.send(&Request::Done, &[])?;
        Ok(channel.send(result, descriptors)?)
    }
}
