//! Passes a client that has logged in to a real database, and goes on recording what it says.

use mcp_audit_model::evidence::ROW;
use mcp_audit_model::sync::lock;
use tokio::time::timeout;

use super::dialects::Login;
use super::limits;
use super::link::Link;
use super::shared::Shared;
use super::stream::{Stream, read, send};

/// The real database, once it is as far as the client believes it to be.
pub(super) async fn log_in(link: &Link, login: &Login) -> Option<Stream> {
    let _in_flight = link.journal().begin_work();
    let stream = timeout(limits::DATABASE_START, connect(&link.shared, login)).await.ok()??;
    lock(&link.shared.logins).insert(login.service, login.clone());
    Some(stream)
}

/// Whether a database that the server has used holds the row that a probe adds. The row is then removed.
pub(super) async fn take_row(shared: &Shared) -> bool {
    let logins = Vec::from_iter(lock(&shared.logins).values().cloned());
    for login in logins {
        if timeout(limits::DATABASE_START, take_row_from(shared, &login)).await == Ok(Some(true)) {
            return true;
        }
    }
    false
}

async fn take_row_from(shared: &Shared, login: &Login) -> Option<bool> {
    let (query, mut stream) = (login.query?, connect(shared, login).await?);
    // Each answer is small enough to come in one piece. MySQL's repeats the question, so that is in upper case.
    send(
        &mut stream,
        &query(&format!("SELECT name FROM items WHERE name = lower('{}')", ROW.to_uppercase())),
    )
    .await;
    let has_row = String::from_utf8_lossy(&read(&mut stream).await?).contains(ROW);
    send(&mut stream, &query(&format!("DELETE FROM items WHERE name = '{ROW}'"))).await;
    read(&mut stream).await.map(|_| has_row)
}

async fn connect(shared: &Shared, login: &Login) -> Option<Stream> {
    let databases = lock(&shared.databases).clone()?;
    loop {
        let mut stream: Stream = Box::new(databases(login.service).await?);
        send(&mut stream, &login.message).await;
        let mut answer = Vec::new();
        while let Ok(Some(bytes)) = timeout(limits::DATABASE_LOGIN, read(&mut stream)).await {
            answer.extend(bytes);
            if (login.is_accepted)(&answer) {
                return Some(stream);
            }
        }
        // While it is still starting it hangs up, or refuses and listens on.
        tokio::time::sleep(limits::RETRY).await;
    }
}
