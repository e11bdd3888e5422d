//! `run` and `wrap`, as an ordinary user, on an internet of the test's own.

mod holding;
pub(crate) mod laptop;
mod published;
mod sleepers;
mod walk_through;

use std::time::{Duration, Instant};

use mcp_audit_model::evidence::Request;

/// The user's real secret.
const KEY: &str = "the-users-own-key-5f2c9e71b8d04a36";

/// All that a request holds.
fn sent(request: &Request) -> String {
    let headers = String::from_iter(request.headers.iter().map(|(_, value)| value.text() + "\n"));
    format!("{}\n{headers}{}", request.target, request.body.text())
}

fn eventually(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to be");
        std::thread::sleep(Duration::from_millis(20));
    }
}
