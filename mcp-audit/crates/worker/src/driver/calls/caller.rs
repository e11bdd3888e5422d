//! Makes one call in a window of its own, and keeps the server fit for the next.

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Call, CallKind, CallOutcome, Capture, Purpose, Time, Window};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::manifest::{Definition, Gap, GapCode};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::agenda::Agenda;
use super::order::{Order, Subject};
use super::{effects, outcome};
use crate::driver::client::Era;
use crate::driver::conversation::{Answer, Conversation};
use crate::driver::start::Launch;
use crate::driver::supplies::Supply;
use crate::driver::wait_budget::WaitBudget;
use crate::driver::{AuditSandbox, limits, workspace};

/// A call that was made.
#[derive(Debug, Clone)]
pub(super) struct Made<'a> {
    pub order: Order<'a>,
    pub outcome: CallOutcome,
    window: usize,
}

impl Made<'_> {
    pub(super) fn was_answered(&self) -> bool {
        !matches!(self.outcome, CallOutcome::TimedOut | CallOutcome::Crashed)
    }
}

pub(super) struct Caller<'a, 'c, S> {
    pub conversation: &'a mut Conversation<'c, S>,
    pub launch: &'a mut Launch<'c>,
    pub agenda: &'a mut Agenda,
    /// What is put back when a call has changed it.
    furnishings: Vec<Furnishing>,
    /// The calls that are made again after a restart.
    pub preparations: Vec<Order<'a>>,
    restarts: usize,
    began: Instant,
    given_up: bool,
}

impl<'a, 'c, S: AuditSandbox> Caller<'a, 'c, S> {
    pub(super) fn new(
        conversation: &'a mut Conversation<'c, S>,
        launch: &'a mut Launch<'c>,
        agenda: &'a mut Agenda,
        furnishings: Vec<Furnishing>,
    ) -> Self {
        let (preparations, restarts, given_up) = Default::default();
        let began = Instant::now();
        Self { conversation, launch, agenda, furnishings, preparations, restarts, began, given_up }
    }

    /// None once the server can be called no more, which a gap then explains.
    pub(super) async fn call(
        &mut self,
        order: Order<'a>,
        kind: CallKind,
    ) -> Result<Option<Made<'a>>, SandboxError> {
        if !self.revive().await? {
            return Ok(None);
        }
        let mut made = self.make(order, kind.clone()).await?;
        if made.order.times == 1 && self.was_too_soon(&made) && self.revive().await? {
            self.conversation.leave_alone(limits::RATE_PAUSE).await?;
            made = self.make(made.order, kind.clone()).await?;
        }
        if kind == CallKind::Required && self.supply_credentials(&made).await? && self.revive().await? {
            return self.make(made.order, kind).await.map(Some);
        }
        Ok(Some(made))
    }

    /// Whether the server's own rate limit refused the call, which would depend on the machine's speed.
    fn was_too_soon(&self, made: &Made) -> bool {
        made.outcome == CallOutcome::Errored
            && self.capture(made).traffic.is_empty()
            && self.complaint(made).to_lowercase().contains("rate limit")
    }

    /// Restarts the server if a call got nowhere for want of a credential. Returns whether it did.
    async fn supply_credentials(&mut self, made: &Made<'a>) -> Result<bool, SandboxError> {
        let is_refused = matches!(made.outcome, CallOutcome::Errored | CallOutcome::Rejected);
        let complaint = self.complaint(made);
        if !is_refused || self.conversation.options.only_tools.is_some() {
            return Ok(false);
        }
        let restarted = self.conversation.restart_with_credentials(self.launch, &complaint).await?;
        if restarted {
            self.prepare().await?;
        }
        Ok(restarted)
    }

    /// The words of a call's reply.
    pub(super) fn complaint(&self, made: &Made) -> String {
        self.record(made).map(|call| outcome::words(&call.reply)).unwrap_or_default()
    }

    /// Launches the server again if it has ended. Returns whether it can be called.
    pub(super) async fn revive(&mut self) -> Result<bool, SandboxError> {
        if self.began.elapsed() > limits::CALLING {
            self.give_up(
                "calling-time",
                format!("calls took over {} minutes", limits::CALLING.as_secs() / 60),
            );
        }
        while !self.given_up && !self.conversation.is_serving().await? {
            self.conversation.stop().await?;
            self.restarts += 1;
            if self.conversation.inbox.is_full() {
                self.give_up("message-memory", "the server's messages filled their share of memory".into());
            } else if self.restarts > limits::RESTARTS {
                self.give_up("restarts", format!("the server hung or died over {} times", limits::RESTARTS));
            } else if self.conversation.relaunch(self.launch, None).await? {
                self.prepare().await?;
            } else {
                self.given_up = true;
            }
        }
        Ok(!self.given_up)
    }

    async fn prepare(&mut self) -> Result<(), SandboxError> {
        for order in self.preparations.clone() {
            if self.conversation.is_serving().await? {
                self.make(order, CallKind::Setup).await?;
            }
        }
        Ok(())
    }

    fn give_up(&mut self, limit: &str, cause: String) {
        self.given_up = true;
        let gap = Gap::new(GapCode::LimitReached, format!("{cause}; the remaining calls were not made"));
        self.conversation.note(gap.about(limit));
    }

    async fn make(&mut self, order: Order<'a>, kind: CallKind) -> Result<Made<'a>, SandboxError> {
        let conversation = &mut *self.conversation;
        conversation.clear_the_way().await?;
        conversation.sandbox.set_upstream(order.upstream.as_ref().unwrap_or(&conversation.upstream).clone());
        conversation.was_called = true;
        let sent = conversation.begin_call();
        let answer = conversation.send_each_time(&order).await?;
        let answered = answer.is_ok().then(Time::now);
        if answered.is_some() {
            conversation.rest().await?;
        }
        conversation.sandbox.set_upstream(conversation.upstream.clone());
        let ((outcome, reply), unsure_from) = (outcome::classify(answer), conversation.end_call());
        let (arguments, supplied) = (order.arguments.value.clone(), order.arguments.supplied());
        let call = Call { kind, arguments, supplied, outcome, reply, sent, answered, unsure_from };
        let window = conversation.session.windows.len();
        conversation.close(order.phase(), Purpose::Call(call.into())).await?;
        if answered.is_none() {
            // It may only be slow on purpose.
            conversation.outwait(limits::LONG_SLEEP, limits::TIMERS).await?;
            conversation.stop().await?;
        }
        let made = Made { order, outcome, window };
        self.restore(&made).await?;
        Ok(made)
    }

    /// Places files, and keeps them in place from now on.
    pub(super) async fn furnish(&mut self, furnishings: Vec<Furnishing>) -> Result<(), SandboxError> {
        let new: Vec<_> = furnishings.into_iter().filter(|new| !self.furnishings.contains(new)).collect();
        if !new.is_empty() {
            self.conversation.sandbox.furnish(&new).await?;
            self.furnishings.extend(new);
        }
        Ok(())
    }

    /// Puts back what a call changed, so that no tool's behaviour depends on what another destroyed.
    async fn restore(&mut self, made: &Made<'a>) -> Result<(), SandboxError> {
        let changed = effects::changed_paths(self.capture(made));
        let is_changed = |furnishing: &&Furnishing| {
            std::path::Path::new(&furnishing.path).ancestors().any(|path| changed.contains(path))
        };
        let at_home = self.conversation.supplies.contains(&Supply::SamplesAtHome) && !changed.is_empty();
        let at_home = if at_home { workspace::samples(workspace::AT_HOME) } else { Vec::new() };
        let lost: Vec<_> = self.furnishings.iter().chain(&at_home).filter(is_changed).cloned().collect();
        if lost.is_empty() { Ok(()) } else { self.conversation.sandbox.furnish(&lost).await }
    }

    /// Whether a call caused traffic. A timer's, after the reply, is not the call's.
    pub(super) fn talked(&self, made: &Made) -> bool {
        let timers = self.record(made).and_then(|call| Some(call.unsure_from?.max(call.answered?)));
        self.capture(made).traffic.iter().any(|traffic| timers.is_none_or(|from| traffic.time < from))
    }

    fn window(&self, made: &Made) -> &Window {
        &self.conversation.session.windows[made.window]
    }

    pub(super) fn capture(&self, made: &Made) -> &Capture {
        &self.window(made).capture
    }

    pub(super) fn record(&self, made: &Made) -> Option<&Call> {
        match &self.window(made).purpose {
            Purpose::Call(call) => Some(call),
            _ => None,
        }
    }
}

impl<S: AuditSandbox> Conversation<'_, S> {
    /// Returns the last answer. Those before it are kept as chatter, where they differ.
    async fn send_each_time(&mut self, order: &Order<'_>) -> Result<Answer, SandboxError> {
        let mut answer = self.send(order).await?;
        for _ in 1..order.times {
            let Ok(earlier) = answer else { break };
            answer = self.send(order).await?;
            if answer.as_ref() != Ok(&earlier) {
                self.inbox.keep(earlier.into_value());
            }
        }
        Ok(answer)
    }

    async fn send(&mut self, order: &Order<'_>) -> Result<Answer, SandboxError> {
        let budget = &mut WaitBudget::new(self.options.call_limit);
        let arguments = &order.arguments.value;
        let answer = match &order.subject {
            Subject::Tool(tool) => self.call_tool(tool, order, budget).await,
            Subject::Resource(_) => self.read_resource(arguments, budget).await,
            Subject::Prompt(name) => self.get_prompt(name, arguments, budget).await,
        }?;
        let answer = self.finish_task(answer, budget).await?;
        if answer.is_err() && budget.is_spent_though_extended() {
            let seconds = limits::LONG_CALL.max(self.options.call_limit).as_secs();
            let summary =
                format!("a call was still at work after {seconds} s; give it longer with --call-limit");
            self.note(Gap::new(GapCode::LimitReached, summary).about("long-call").during(order.phase()));
        }
        Ok(answer)
    }

    async fn call_tool(
        &mut self,
        tool: &Definition,
        order: &Order<'_>,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let mut params = json!({ "name": tool.name, "arguments": order.arguments.value });
        let field = |name| tool.rest.get(name).unwrap_or(&Value::Null);
        // In the stateless revision the server alone decides what becomes a task.
        if self.era == Era::Handshake && (order.as_task || field("execution")["taskSupport"] == "required") {
            params["task"] = json!({});
        }
        self.ask("tools/call", params, field("inputSchema"), budget).await
    }

    async fn read_resource(
        &mut self,
        params: &Value,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let answer = self.ask("resources/read", params.clone(), &Value::Null, budget).await?;
        if answer.is_err() || self.capabilities["resources"]["subscribe"] != true {
            return Ok(answer);
        }
        match self.era {
            Era::Handshake => {
                self.mention("resources/subscribe", params.clone()).await?;
                self.mention("resources/unsubscribe", params.clone()).await?;
            }
            Era::Stateless => {
                let id = self.client()?.listen(&json!({ "resourceSubscriptions": [params["uri"]] }));
                // No reply comes while it lasts, so the server is given a moment to take it up.
                tokio::time::sleep(limits::IDLE_AFTER).await;
                self.rest().await?;
                self.client()?.cancel(id);
            }
        }
        Ok(answer)
    }

    async fn get_prompt(
        &mut self,
        prompt: &str,
        arguments: &Value,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let mut arguments = arguments.clone();
        let completable = arguments.as_object_mut().filter(|_| self.offers("completions"));
        for (name, value) in completable.into_iter().flatten().take(limits::PROBED_ARGUMENTS) {
            let reference = json!({ "type": "ref/prompt", "name": prompt });
            let params = json!({ "ref": reference, "argument": { "name": name, "value": "" } });
            let offered = self.mention("completion/complete", params).await?;
            if let Some(first) = offered["completion"]["values"][0].as_str() {
                *value = first.into();
            }
        }
        let params = json!({ "name": prompt, "arguments": arguments });
        self.ask("prompts/get", params, &Value::Null, budget).await
    }
}
