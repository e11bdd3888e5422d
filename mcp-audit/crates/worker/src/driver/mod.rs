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
mod tasks;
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

use self::calls::{Agenda, Plan};
use self::client::Era;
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
    if !conversation.options.startup_only {
        let plan = Plan::new(conversation, spec, folder, launch.canaries);
        exercise_each_era(conversation, &mut launch, &plan).await?;
        conversation.miss_named_tools();
    }
    conversation.miss_declared_tools();
    conversation.stop().await
}

/// Exercises the running server, then its other era if it has one, and then whatever a later launch adds.
async fn exercise_each_era<'a>(
    conversation: &mut Conversation<'a, impl AuditSandbox>,
    launch: &mut Launch<'a>,
    plan: &Plan,
) -> Result<(), SandboxError> {
    let mut agenda = Agenda::new(conversation.options);
    calls::exercise(conversation, launch, plan, &mut agenda).await?;
    conversation.stop().await?;
    if conversation.inbox.is_full() {
        return Ok(());
    }
    if conversation.second_launch(launch).await? {
        calls::exercise(conversation, launch, plan, &mut agenda.for_other_era()).await?;
        conversation.stop().await?;
        conversation.era = Era::Handshake;
        if !conversation.inbox.is_full() {
            conversation.relaunch(launch, Some(Occasion::SecondLaunch)).await?;
        }
    }
    calls::exercise(conversation, launch, plan, &mut agenda).await
}
