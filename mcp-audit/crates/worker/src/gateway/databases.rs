//! Passes a client that has logged in to a real database, and goes on recording what it says.

use mcp_audit_model::sync::lock;
use tokio::time::timeout;

use super::dialects::Login;
use super::limits;
use super::link::Link;
use super::stream::{Stream, read, send};

/// The real database, once it is as far as the client believes it to be.
pub(super) async fn log_in(link: &Link, login: &Login) -> Option<Stream> {
    let (databases, _in_flight) = (lock(&link.shared.databases).clone()?, link.journal().begin_work());
    let connect = async {
        loop {
            let mut stream: Stream = Box::new(databases(login.service).await?);
            send(&mut stream, &login.message).await;
            let mut answer = Vec::new();
            while let Some(bytes) = read(&mut stream).await {
                answer.extend(bytes);
                if (login.is_accepted)(&answer) {
                    return Some(stream);
                }
            }
            // It hangs up while it is still starting.
            tokio::time::sleep(limits::RETRY).await;
        }
    };
    timeout(limits::DATABASE_START, connect).await.ok()?
}
