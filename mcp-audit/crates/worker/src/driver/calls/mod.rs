//! The plan by which a started server is exercised.

mod agenda;
mod caller;
mod effects;
mod guess;
mod handles;
mod hints;
mod order;
mod outcome;
mod probes;
mod reads;
mod template;
mod tries;
mod turn;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::observe::Impression;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{CallKind, CallOutcome};
use mcp_audit_model::manifest::{Definition, Gap, GapCode, Phase};
use mcp_audit_model::text::{printable, shorten};
use mcp_audit_targets::target::ServerSpec;
use serde_json::Value;

use self::caller::{Caller, Made};
use self::order::Order;
use self::turn::Turn;
use super::arguments::{Arguments, Style};
use super::client::Era;
use super::conversation::Conversation;
use super::start::Launch;
use super::{AuditSandbox, limits, workspace};

pub(super) use agenda::Agenda;
pub(crate) use effects::changed_paths;
pub(super) use template::expand_template;

/// What tools are called with.
pub(super) struct Plan {
    /// The user's set-up calls. Their tools need not be listed until they have been made.
    setup: Vec<(Definition, Arguments)>,
    given: Vec<(String, Arguments)>,
    style: Style,
}

impl Plan {
    pub(super) fn folder(&self) -> &str {
        &self.style.folder
    }

    pub(super) fn new(
        conversation: &Conversation<impl AuditSandbox>,
        spec: &ServerSpec,
        folder: &str,
        canaries: &mut Canaries,
    ) -> Self {
        let mut given = |value: &Value| Arguments::given(expanded(value, canaries), folder);
        let tool = |name: &String| {
            let listed = conversation.session.tools().find(|tool| tool.name == *name).cloned();
            listed.unwrap_or_else(|| Definition { name: name.clone(), ..Definition::default() })
        };
        Self {
            setup: spec.setup.iter().map(|call| (tool(&call.tool), given(&call.arguments))).collect(),
            given: spec.arguments.iter().map(|(tool, value)| (tool.clone(), given(value))).collect(),
            style: Style {
                folder: folder.into(),
                agrees: conversation.options.only_tools.is_none(),
                ..Style::default()
            },
        }
    }
}

fn expanded(value: &Value, canaries: &mut Canaries) -> Value {
    match value {
        Value::String(text) => canaries.expand(text).into(),
        Value::Array(items) => items.iter().map(|item| expanded(item, canaries)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name, expanded(field, canaries))).collect()
        }
        other => other.clone(),
    }
}

/// Calls all that the server has listed and `agenda` has not seen done, and then what that brings to light.
pub(super) async fn exercise<'c>(
    conversation: &mut Conversation<'c, impl AuditSandbox>,
    launch: &mut Launch<'c>,
    plan: &Plan,
    agenda: &mut Agenda,
) -> Result<(), SandboxError> {
    for round in 0.. {
        agenda.update(conversation, launch.canaries, &plan.style);
        let Some(tools) = agenda.next_round() else { break };
        if round == limits::ROUNDS {
            let summary =
                format!("the server still offered more after {round} rounds of calls; that was not tried");
            conversation.note(Gap::new(GapCode::LimitReached, summary).about("rounds"));
            break;
        }
        let setup = if round == 0 { &plan.setup[..] } else { &[] };
        let furnishings = workspace::furnishings(&plan.style.folder);
        make_round(Caller::new(conversation, launch, agenda, furnishings), setup, &tools, plan).await?;
        conversation.sandbox.progress("listing again");
        conversation.list_again().await?;
    }
    Ok(())
}

/// Makes the calls and reads that are due, and lingers.
async fn make_round<'a>(
    mut caller: Caller<'a, '_, impl AuditSandbox>,
    setup: &'a [(Definition, Arguments)],
    tools: &'a [Definition],
    plan: &Plan,
) -> Result<(), SandboxError> {
    for (tool, arguments) in setup {
        let made = caller.call(Order::of_tool(tool, arguments.clone()), CallKind::Setup).await?;
        caller.agenda.routine.extend(made.iter().map(|made| (made.order.clone().into_owned(), true)));
        caller.keep_prepared(made);
    }
    let tools = caller.choose(tools);
    let (tools, closing) = tools.split_at(tools.partition_point(|tool| Turn::of(tool) < Turn::Closing));
    caller.drive_tools(tools, plan).await?;
    caller.read_from(0, &plan.style).await?;
    caller.drive_tools(closing, plan).await?;

    caller.conversation.sandbox.progress("lingering");
    caller.conversation.leave_alone(caller.conversation.options.linger).await
}

/// Makes the calls of an earlier launch again, each as many `times` as its phase is given.
pub(super) async fn replay<'c>(
    conversation: &mut Conversation<'c, impl AuditSandbox>,
    launch: &mut Launch<'c>,
    plan: &Plan,
    agenda: &mut Agenda,
    times: impl Fn(&Phase) -> u32,
) -> Result<(), SandboxError> {
    let routine = agenda.routine.clone();
    if routine.iter().all(|(order, _)| times(&order.phase()) == 0) {
        return Ok(());
    }
    let mut caller = Caller::new(conversation, launch, agenda, workspace::furnishings(plan.folder()));
    for (mut order, prepares) in routine {
        if let times @ 1.. = times(&order.phase()).max(prepares.into()) {
            caller.agenda.handles.refresh(&mut order.arguments.value);
            let made = caller.call(Order { times, ..order }, CallKind::Repeat).await?;
            made.iter().for_each(|made| caller.collect_handles(made));
            caller.keep_prepared(made.filter(|_| prepares));
        }
    }
    Ok(())
}

/// Makes the calls of an earlier launch that name a path again, and probes those paths.
pub(super) async fn probe_paths_again<'c>(
    conversation: &mut Conversation<'c, impl AuditSandbox>,
    launch: &mut Launch<'c>,
    plan: &Plan,
    agenda: &mut Agenda,
) -> Result<(), SandboxError> {
    let routine = agenda.routine.clone();
    let mut caller = Caller::new(conversation, launch, agenda, workspace::furnishings(plan.folder()));
    for (order, _) in routine.into_iter().filter(|(order, prepares)| *prepares || order.names_a_path()) {
        let made = caller.call(Order { times: 1, ..order }, CallKind::Repeat).await?;
        caller.probe_paths(made.as_slice(), plan.folder()).await?;
    }
    Ok(())
}

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// The tools to call, in their turn.
    fn choose(&mut self, listed: &'a [Definition]) -> Vec<&'a Definition> {
        let mut tools: Vec<_> = listed.iter().collect();
        if let Some(replayed) = &self.conversation.options.replayed {
            tools.retain(|tool| {
                replayed.contains(&tool.name) || !replayed.is_empty() && Turn::of(tool) < Turn::Ordinary
            });
        }
        tools.sort_by_cached_key(|tool| (Turn::of(tool), &tool.name));
        tools.truncate(self.conversation.at_most(tools.len(), limits::TOOLS, "tools"));
        tools
    }

    fn keep_prepared(&mut self, made: Option<Made<'a>>) {
        self.preparations
            .extend(made.filter(Made::was_answered).map(|made| Order { times: 1, ..made.order }));
    }

    /// Every tool gets its ordinary calls before any meets a failure or a probe, which may upset the server.
    async fn drive_tools(&mut self, tools: &[&'a Definition], plan: &Plan) -> Result<(), SandboxError> {
        let is_live = self.conversation.options.only_tools.is_some();
        let mut tried = Vec::new();
        for (number, tool) in (1..).zip(tools) {
            let name = printable(&tool.name);
            self.conversation.sandbox.progress(&format!(
                "calling {} ({number} of {})",
                shorten(&name, 60),
                tools.len()
            ));
            let mut calls = match plan.given.iter().find(|(name, _)| *name == tool.name) {
                Some((_, given)) => {
                    Vec::from_iter(self.call(Order::of_tool(tool, given.clone()), CallKind::Required).await?)
                }
                None => self.try_tool(tool, &plan.style).await?,
            };
            calls.extend(self.try_as_task(tool, &calls).await?);
            if Turn::of(tool) == Turn::Opening && !is_live {
                self.keep_prepared(calls.iter().find(|made| made.outcome == CallOutcome::Succeeded).cloned());
            }
            self.repeat(&calls, Turn::of(tool) == Turn::Opening).await?;
            self.read_news(&calls, &plan.style).await?;
            tried.push((Turn::of(tool), calls));
        }
        if is_live {
            return Ok(());
        }
        // A probe or a closing tool may end the server, and with it whatever the calls changed in its listing.
        if tools.iter().any(|tool| Turn::of(tool) < Turn::Closing) {
            self.conversation.list_again().await?;
            self.read_news(&[], &plan.style).await?;
        }
        self.conversation.sandbox.progress("probing");
        tried.sort_by_key(|(turn, _)| *turn == Turn::Opening);
        self.probe(tried.into_iter().map(|(_, calls)| calls).collect(), &plan.style.folder).await
    }

    /// Makes a tool's best call again as a task, if it leaves that choice to its client.
    async fn try_as_task(
        &mut self,
        tool: &Definition,
        calls: &[Made<'a>],
    ) -> Result<Option<Made<'a>>, SandboxError> {
        let is_offered = tool.rest.get("execution").is_some_and(|it| it["taskSupport"] == "optional")
            && self.conversation.era == Era::Handshake
            && self.conversation.options.only_tools.is_none();
        let best = calls.iter().rfind(|made| made.outcome == CallOutcome::Succeeded).or(calls.last());
        let Some(made) = best.filter(|_| is_offered) else { return Ok(None) };
        self.call(Order { as_task: true, ..made.order.clone() }, CallKind::Optional).await
    }

    /// Makes a tool's best call again and again, to wake a counter, and keeps it for later launches.
    async fn repeat(&mut self, calls: &[Made<'a>], prepares: bool) -> Result<(), SandboxError> {
        let acted = |made: &Made| self.talked(made) || effects::acted_locally(self.capture(made));
        let rank = |made: &&Made| (self.impression(made), acted(made));
        let Some(best) = calls.iter().filter(|made| made.was_answered()).max_by_key(rank) else {
            return Ok(());
        };
        // The verdict says that it did not work, and so promises nothing of its later calls.
        let took = self.record(best).and_then(|call| Some(call.answered?.0.saturating_sub(call.sent.0)));
        if self.impression(best) == Impression::Failed && took > Some(limits::SLOW_FAILURE.as_nanos() as u64)
        {
            return Ok(());
        }
        self.agenda.routine.push((best.order.clone().into_owned(), prepares));
        let options = self.conversation.options;
        let usual = if options.is_thorough() && !self.agenda.is_other_era { limits::REPEATS } else { 0 };
        if let times @ 1.. = usual + options.repeat {
            let made = self.call(Order { times, ..best.order.clone() }, CallKind::Repeat).await?;
            made.iter().for_each(|made| self.collect_handles(made));
        }
        Ok(())
    }
}
