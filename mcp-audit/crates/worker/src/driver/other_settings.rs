//! Launches that only probe: of the server's ports, over the HTTP that it offers, and held to one folder.

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Change, Circumstances, Trial, Visit};
use mcp_audit_model::manifest::Phase;

use super::calls::{self, Agenda, Plan};
use super::conversation::Conversation;
use super::handshake::listening;
use super::persona::Persona;
use super::start::{Launch, Setting};
use super::trials::set_up_trial;
use super::{AuditSandbox, workspace};

pub(super) async fn try_them<'c>(
    conversation: &mut Conversation<'c, impl AuditSandbox>,
    launch: &mut Launch<'c>,
    plan: &Plan,
    agenda: &mut Agenda,
) -> Result<(), SandboxError> {
    let windows = conversation.session.windows.iter().filter(|window| !window.is_experiment());
    let listeners = windows.filter(|window| listening(&window.capture).next().is_some());
    let listeners: Vec<Phase> = listeners.map(|window| window.phase.clone()).collect();
    if !listeners.is_empty() {
        let first = enter(conversation, launch, plan, &Setting::default()).await?;
        match listeners.iter().any(Phase::is_call) {
            true if conversation.relaunch(launch, None).await? => {
                calls::replay(conversation, launch, plan, agenda, |phase| listeners.contains(phase).into())
                    .await?;
            }
            _ => conversation.launch_unspoken_to(launch).await?,
        }
        conversation.knock(first).await?;
        conversation.stop().await?;
    }

    let mut over_http = None;
    for setting in launch.offers().http.clone() {
        let first = enter(conversation, launch, plan, &setting).await?;
        conversation.launch_unspoken_to(launch).await?;
        let speaks_mcp = conversation.knock(first).await?;
        conversation.stop().await?;
        if speaks_mcp {
            over_http = Some(setting);
            break;
        }
    }

    for limit in
        launch.offers().limits.clone().into_iter().filter(|_| agenda.has_named_paths()).collect::<Vec<_>>()
    {
        let mut setting = limit.to(plan.folder());
        // Over stdio a server is its user's own, and many heed such a variable only when they serve others.
        if let Some(http) = over_http.clone().filter(|_| setting.args.is_empty()) {
            setting = Setting { env: [http.env, setting.env].concat(), ..http };
        }
        enter(conversation, launch, plan, &setting).await?;
        if conversation.relaunch(launch, None).await? {
            calls::probe_paths_again(conversation, launch, plan, agenda).await?;
        }
        conversation.stop().await?;
    }
    launch.extra = Setting::default();
    Ok(())
}

/// Prepares for a launch with `setting`, and returns the number of its first window.
async fn enter(
    conversation: &mut Conversation<'_, impl AuditSandbox>,
    launch: &mut Launch<'_>,
    plan: &Plan,
    setting: &Setting,
) -> Result<usize, SandboxError> {
    let windows = &conversation.session.windows;
    let (first, trials) =
        (windows.len(), windows.iter().filter_map(|window| window.circumstances.trial.as_ref()));
    let series = trials.map(|trial| trial.series + 1).max().unwrap_or(0);
    let change = Change::Settings(setting.words());
    conversation.sandbox.progress("probing it with other settings");
    conversation.sandbox.set_date(Visit::First.ahead()).await?;
    conversation.sandbox.furnish(&workspace::projects(plan.folder())).await?;
    let (planted, upstream) = set_up_trial(conversation.sandbox, &change, launch.canaries).await?;
    conversation.supply(launch).await?;
    conversation.sandbox.set_upstream(upstream.clone());
    (conversation.planted, conversation.upstream) = (Some(planted), upstream);
    conversation.persona = Persona::of(Visit::First);
    conversation.circumstances =
        Circumstances { visit: Visit::First, trial: Some(Trial { series, number: 0, change }) };
    launch.extra.clone_from(setting);
    Ok(first)
}
