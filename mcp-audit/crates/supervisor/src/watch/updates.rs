//! What an engine tells the agent.

use mcp_audit_targets::watch::Container;
use tokio::sync::mpsc;

pub(super) enum Update {
    /// The engine answers, and these are all its selected containers.
    Up(Vec<Container>),
    Down(String),
    /// A selected container, known only by its name, image and labels.
    Listed(Container),
    Started(Container),
    Inspected(Container),
    /// The container with this id is not selected.
    Passed(String),
    /// The engine has no container with this id, or has it no longer.
    Unknown(String),
    /// It has not said for a long while what the container with this id is.
    Unanswered(String),
    Destroyed(String),
}

#[derive(Clone)]
pub(super) struct Updates(pub mpsc::Sender<Update>);

impl Updates {
    pub(super) async fn tell(&self, update: Update) {
        // It fails only once the agent is stopping.
        let _ = self.0.send(update).await;
    }
}
