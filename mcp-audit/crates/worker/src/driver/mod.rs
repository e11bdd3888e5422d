//! The MCP client, and the plan by which it exercises a server.

mod arguments;
mod audit_sandbox;
mod calls;
mod client;
mod conversation;
#[doc(hidden)]
pub mod fuzz;
mod handshake;
mod limits;
mod listing;
mod start;
#[cfg(test)]
mod tests;
mod tokenize;
mod wait_budget;
mod workspace;

use std::collections::BTreeSet;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Occasion, Purpose, Session, Subject};
use mcp_audit_model::layout::WORK;
use mcp_audit_model::manifest::{Gap, GapCode, Phase};
use mcp_audit_model::settings::Options;
use mcp_audit_targets::target::ServerSpec;

use self::calls::Plan;
use self::conversation::Conversation;
use self::start::Launch;

pub use audit_sandbox::*;

/// Starts the server on `sandbox`, exercises it and stops it. Whatever goes wrong becomes a gap.
pub async fn drive(
    sandbox: &mut impl AuditSandbox,
    spec: &ServerSpec,
    subject: &Subject,
    options: &Options,
    canaries: &mut Canaries,
) -> Session {
    let folder = canaries.expand(workspace::folder_of(spec));
    let mut conversation = Conversation::new(sandbox, options, &folder);
    if let Err(error) = converse(&mut conversation, spec, subject, &folder, canaries).await {
        conversation.note(Gap::new(GapCode::SandboxFailed, error.to_string()));
    }
    conversation.into_session()
}

async fn converse<'a>(
    conversation: &mut Conversation<'a, impl AuditSandbox>,
    spec: &'a ServerSpec,
    subject: &Subject,
    folder: &str,
    canaries: &'a mut Canaries,
) -> Result<(), SandboxError> {
    conversation.sandbox.progress("starting");
    for folder in BTreeSet::from([WORK, folder]) {
        conversation.sandbox.furnish(&workspace::furnishings(folder)).await?;
    }
    let mut launch = Launch::prepare(conversation.sandbox, spec, subject, canaries).await?;
    if !conversation.start(&mut launch).await? {
        return Ok(());
    }

    conversation.sandbox.progress("idling");
    conversation.leave_alone(conversation.options.idle, Phase::Idle, Purpose::Idle).await?;
    if conversation.options.startup_only {
        return conversation.stop().await;
    }

    let listing = conversation.session.listings.first().cloned().unwrap_or_default();
    let listed = listing.tools.len();
    let plan = Plan::new(listing, spec, folder, launch.canaries);
    calls::exercise(conversation, &mut launch, &plan).await?;

    conversation.sandbox.progress("listing again");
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
