//! The MCP client, and the plan by which it exercises a server.

mod arguments;
mod calls;
mod client;
mod conversation;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod handshake;
mod limits;
mod listing;
mod patience;
mod stage;
mod start;
#[cfg(test)]
mod tests;
mod words;
mod workspace;

use std::collections::BTreeSet;
use std::time::Duration;

use calls::Plan;
use conversation::Conversation;
use serde::{Deserialize, Serialize};
pub use stage::*;
use start::Launch;

use crate::canary::Canaries;
use crate::evidence::{Occasion, Purpose, Session, Subject};
use crate::layout::WORK;
use crate::manifest::{Gap, GapCode, Phase};
use crate::target::ServerSpec;

/// How far, and how patiently, a server is driven.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// How long the server is left alone after it has started.
    pub idle: Duration,
    /// How long it is left alone after the last call.
    pub linger: Duration,
    /// Make no calls.
    pub startup_only: bool,
    /// How many extra times each tool is called.
    pub repeat: u32,
    /// Call these tools and nothing else, and make no probes: the network is real.
    pub only_tools: Option<Vec<String>>,
    /// How much of its own time the server may take to start, and to list what it has.
    pub start_limit: Duration,
    /// How much of its own time it may take to answer a call.
    pub call_limit: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            idle: Duration::from_secs(5),
            linger: Duration::from_secs(3),
            startup_only: false,
            repeat: 0,
            only_tools: None,
            start_limit: Duration::from_secs(25),
            call_limit: Duration::from_secs(8),
        }
    }
}

impl Options {
    pub fn has_short_waits(&self) -> bool {
        let usual = Self::default();
        self.idle < usual.idle || self.linger < usual.linger
    }
}

/// Starts the server on `stage`, exercises it and stops it. Whatever goes wrong becomes a gap.
pub async fn drive(
    stage: &mut impl Stage,
    spec: &ServerSpec,
    subject: &Subject,
    options: &Options,
    canaries: &mut Canaries,
) -> Session {
    let folder = canaries.expand(workspace::folder_of(spec));
    let mut conversation = Conversation::new(stage, options, &folder);
    if let Err(error) = converse(&mut conversation, spec, subject, &folder, canaries).await {
        conversation.note(Gap::new(GapCode::SandboxFailed, error.to_string()));
    }
    conversation.into_session()
}

async fn converse<'a>(
    conversation: &mut Conversation<'a, impl Stage>,
    spec: &'a ServerSpec,
    subject: &Subject,
    folder: &str,
    canaries: &'a mut Canaries,
) -> Result<(), StageError> {
    conversation.stage.progress("starting");
    for folder in BTreeSet::from([WORK, folder]) {
        conversation.stage.furnish(&workspace::furnishings(folder)).await?;
    }
    let mut launch = Launch::prepare(conversation.stage, spec, subject, canaries).await?;
    if !conversation.start(&mut launch).await? {
        return Ok(());
    }

    conversation.stage.progress("idling");
    conversation.leave_alone(conversation.options.idle, Phase::Idle, Purpose::Idle).await?;
    if conversation.options.startup_only {
        return conversation.stop().await;
    }

    let listing = conversation.session.listings.first().cloned().unwrap_or_default();
    let listed = listing.tools.len();
    let plan = Plan::new(listing, spec, folder, launch.canaries);
    calls::exercise(conversation, &mut launch, &plan).await?;

    conversation.stage.progress("listing again");
    conversation.list_again().await?;
    let unlocked = conversation.session.tools().skip(listed).cloned().collect::<Vec<_>>();
    if !unlocked.is_empty() {
        calls::exercise(conversation, &mut launch, &plan.for_only(unlocked)).await?;
    }
    conversation.miss_named_tools();
    conversation.stop().await?;
    if !conversation.inbox.is_full() {
        conversation.relaunch(&mut launch, Some(Occasion::SecondLaunch)).await?;
    }
    conversation.stop().await
}
