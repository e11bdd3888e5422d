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
mod listeners;
mod listing;
mod other_settings;
mod persona;
mod remote;
mod revisits;
mod search;
mod sign_in;
mod snapshot;
mod start;
mod supplies;
mod tasks;
#[cfg(test)]
mod tests;
mod time;
mod tokenize;
mod trials;
mod wait_budget;
mod workspace;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::observe::Normalizer;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Record, Session, Subject, Visit};
use mcp_audit_model::layout::FUNCTIONS_REPORT;
use mcp_audit_model::manifest::{Gap, GapCode};
use mcp_audit_model::settings::Options;
use mcp_audit_targets::target::ServerSpec;

use self::calls::{Agenda, Plan};

use self::conversation::Conversation;
use self::revisits::Revisits;
use self::start::Launch;
use crate::world::functions;

pub use audit_sandbox::*;
pub(crate) use calls::changed_paths;
pub(crate) use client::Remote;
pub(crate) use limits::LONGEST_SLEEP;
pub(crate) use remote::list_remote;
pub(crate) use snapshot::Snapshot;
pub(crate) use time::clock_not_moved;
pub(crate) use trials::set_up_trial;
pub(crate) use workspace::furnishings as project;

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
    conversation.is_python = subject.conditions.runtime.starts_with("python");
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
    conversation.sandbox.set_date(Visit::First.ahead()).await?;
    conversation.sandbox.furnish(&workspace::projects(folder)).await?;
    let mut launch = Launch::prepare(conversation.sandbox, spec, subject, canaries).await?;
    let (options, package) = (conversation.options, &subject.package_path);
    let counts_functions = !options.quick && !options.startup_only && !package.is_empty();
    if counts_functions {
        conversation.sandbox.furnish(&functions::furnishings(package)).await?;
    }
    if !conversation.start(&mut launch).await? {
        return Ok(());
    }
    conversation.sandbox.progress("idling");
    conversation.leave_alone(options.idle).await?;
    let (plan, mut agenda) = (Plan::new(conversation, spec, folder, launch.canaries), Agenda::new(options));
    if !options.startup_only {
        calls::exercise(conversation, &mut launch, &plan, &mut agenda).await?;
    }
    conversation
        .outwait(limits::LONG_SLEEP, if options.quick { limits::TIMERS } else { limits::COUNTED_TIMERS })
        .await?;
    conversation.stop().await?;
    if counts_functions {
        let report = conversation.sandbox.read(FUNCTIONS_REPORT).await?.unwrap_or_default();
        // The server could have written any of it.
        let report =
            Normalizer::new(&Record::default(), launch.canaries).mask(&String::from_utf8_lossy(&report));
        conversation.session.code = functions::read(report.as_bytes(), package);
        conversation.sandbox.remove(vec![functions::switch(), FUNCTIONS_REPORT.into()]).await?;
    }
    if !options.startup_only && !options.quick && options.replayed.is_none() {
        Revisits::new(conversation, &mut launch, &plan, &mut agenda).make().await?;
    }
    if options.is_thorough() && !conversation.inbox.is_full() {
        other_settings::try_them(conversation, &mut launch, &plan, &mut agenda).await?;
    }
    if !options.startup_only {
        conversation.miss_named_tools();
    }
    conversation.miss_declared_tools();
    conversation.stop().await
}
