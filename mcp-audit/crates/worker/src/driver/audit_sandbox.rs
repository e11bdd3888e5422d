//! What the driver needs from a sandbox.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcp_audit_model::clock::Clock;
use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::evidence::{Capture, Upstream};
use mcp_audit_model::layout::Furnishing;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub use crate::world::answers::Shapes;

/// A running server's standard input and output. Its stderr arrives in each [`Capture`].
pub struct Pipes {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    pub output: Box<dyn AsyncRead + Send + Unpin>,
}

/// Connects to an address inside the sandbox.
pub type Dialer = Arc<dyn Fn(SocketAddr) -> BoxFuture<'static, io::Result<TcpStream>> + Send + Sync>;

/// What a sandbox is doing at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ActivitySample {
    /// A thread is awake, or the gateway owes an answer.
    pub busy: bool,
    /// It is busy only in that something woke for a moment, as a profiler or an animation does.
    pub is_stirring: bool,
    /// The shortest timeout of a sleeping thread. Some count from when it went to sleep.
    pub timer: Option<Duration>,
    /// A wait for a busy server is measured in this, so that a loaded machine gives the same manifest.
    pub cpu_time: Duration,
    /// Some process reads the real clock, though the sandbox has its own.
    pub has_real_clock: bool,
}

/// A sandbox with a server installed in it. Its home and working folder outlive each launch.
#[expect(async_fn_in_trait, reason = "a sandbox is driven from one task, so its futures need not be Send")]
pub trait AuditSandbox {
    /// Starts the entry point with these arguments. `env` is added to the sandbox's base environment.
    async fn launch(
        &mut self,
        args: &[String],
        env: &BTreeMap<String, String>,
    ) -> Result<Pipes, SandboxError>;

    /// How the launched server ended, if it has.
    async fn exit(&mut self) -> Result<Option<Exit>, SandboxError>;

    /// Sends SIGTERM, and kills whatever is left when it has gone quiet or a short grace has passed.
    async fn stop(&mut self) -> Result<Exit, SandboxError>;

    /// Waits until every thread sleeps, the gateway is idle, and no timer is due within `horizon`.
    /// Returns false if `limit` passed first.
    async fn settle(&mut self, horizon: Duration, limit: Duration) -> Result<bool, SandboxError>;

    async fn glance(&mut self) -> Result<ActivitySample, SandboxError>;

    /// Takes all that was recorded since the last capture. Repeats are reported afresh after it.
    async fn capture(&mut self) -> Result<Capture, SandboxError>;

    /// Places files, replacing any that are there.
    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), SandboxError>;

    /// The start of a regular file in the package, home or workspace, such as a README.
    async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, SandboxError>;

    fn dialer(&self) -> Dialer;

    fn set_upstream(&mut self, upstream: Upstream);

    /// Tells the user what is being done.
    fn progress(&mut self, activity: &str);

    /// Has the gateway answer with these from now on.
    fn set_shapes(&mut self, _shapes: &Shapes) {}

    /// The command for a real Chromium that trusts the gateway, if it has one.
    fn browser(&self) -> Option<&str> {
        None
    }

    /// Has the gateway serve a port on localhost.
    async fn serve_locally(&mut self, _port: u16) -> Result<(), SandboxError> {
        Ok(())
    }

    /// Whether a real database holds the row that a probe adds. The row is then removed.
    async fn take_row(&mut self) -> bool {
        false
    }

    /// The clock that its programs read, if that is not the real one.
    fn clock(&self) -> Option<Clock> {
        None
    }

    /// Starts its own clock afresh, this far ahead of the real date. Nothing may be running.
    async fn set_date(&mut self, _ahead: Duration) -> Result<(), SandboxError> {
        Ok(())
    }

    /// Moves its own clock on at once, and returns the running programs that do not read it.
    async fn skip(&mut self, _time: Duration) -> Result<Vec<String>, SandboxError> {
        Ok(Vec::new())
    }

    /// Removes files and folders that were not installed.
    async fn remove(&mut self, _paths: Vec<String>) -> Result<(), SandboxError> {
        Ok(())
    }
}
