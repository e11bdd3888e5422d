//! Makes one call in a window of its own, and keeps the server fit for the next.

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Call, CallKind, CallOutcome, Capture, Purpose, Time, Upstream, Window};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::manifest::{Definition, Gap, GapCode, Phase};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::handles::Handles;
use super::{effects, outcome};
use crate::driver::arguments::Arguments;
use crate::driver::client::Reply;
use crate::driver::conversation::{Answer, Conversation};
use crate::driver::start::Launch;
use crate::driver::wait_budget::WaitBudget;
use crate::driver::{AuditSandbox, limits};

/// Something to ask of a server.
#[derive(Debug, Clone)]
pub(super) struct Order<'a> {
    pub subject: Subject<'a>,
    pub arguments: Arguments,
    pub upstream: Upstream,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Subject<'a> {
    Tool(&'a Definition),
    /// Its arguments hold the `uri`.
    Resource(&'a Definition),
    Prompt(&'a Definition),
}

impl<'a> Order<'a> {
    pub(super) fn new(subject: Subject<'a>, arguments: Arguments) -> Self {
        Self { subject, arguments, upstream: Upstream::Working }
    }

    pub(super) fn phase(&self) -> Phase {
        match self.subject {
            Subject::Tool(tool) => Phase::Tool(tool.name.clone()),
            Subject::Resource(resource) => Phase::Resource(resource.name.clone()),
            Subject::Prompt(prompt) => Phase::Prompt(prompt.name.clone()),
        }
    }
}

/// A call that was made.
#[derive(Debug, Clone)]
pub(super) struct Made<'a> {
    pub order: Order<'a>,
    pub outcome: CallOutcome,
    window: usize,
}

pub(super) struct Caller<'a, 'c, S> {
    pub conversation: &'a mut Conversation<'c, S>,
    launch: &'a mut Launch<'c>,
    /// What is put back when a call has changed it.
    furnishings: Vec<Furnishing>,
    /// The calls that are made again after a restart.
    pub preparations: Vec<Order<'a>>,
    pub history: Vec<Made<'a>>,
    pub handles: Handles,
    restarts: usize,
    began: Instant,
    given_up: bool,
}

impl<'a, 'c, S: AuditSandbox> Caller<'a, 'c, S> {
    pub(super) fn new(
        conversation: &'a mut Conversation<'c, S>,
        launch: &'a mut Launch<'c>,
        furnishings: Vec<Furnishing>,
    ) -> Self {
        let (preparations, history, handles, restarts, given_up) = Default::default();
        let began = Instant::now();
        Self { conversation, launch, furnishings, preparations, history, handles, restarts, began, given_up }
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
        if self.was_too_soon(&made) && self.revive().await? {
            tokio::time::sleep(limits::RATE_PAUSE).await;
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
        conversation.sandbox.set_upstream(order.upstream.clone());
        let (clear_until, sent) = (conversation.clear_until, Time::now());
        let answer = conversation.send(&order).await?;
        let answered = answer.is_ok().then(Time::now);
        if answered.is_some() {
            conversation.rest().await?;
        }
        conversation.sandbox.set_upstream(Upstream::Working);

        let (outcome, reply) = outcome::classify(answer);
        let unsure_from = conversation
            .idle_after
            .map(|idle_after| idle_after.max(clear_until))
            .filter(|from| *from < Time::now());
        let (arguments, supplied) = (order.arguments.value.clone(), order.arguments.supplied());
        let call = Call { kind, arguments, supplied, outcome, reply, sent, answered, unsure_from };
        let window = conversation.session.windows.len();
        conversation.close(order.phase(), Purpose::Call(call.into())).await?;
        if answered.is_none() {
            conversation.stop().await?;
        }
        let made = Made { order, outcome, window };
        self.restore(&made).await?;
        Ok(self.history.push_mut(made).clone())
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
        let lost: Vec<_> = self.furnishings.iter().filter(is_changed).cloned().collect();
        if lost.is_empty() { Ok(()) } else { self.conversation.sandbox.furnish(&lost).await }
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
    async fn send(&mut self, order: &Order<'_>) -> Result<Answer, SandboxError> {
        let budget = &mut WaitBudget::new(self.options.call_limit);
        let arguments = &order.arguments.value;
        match order.subject {
            Subject::Tool(tool) => self.call_tool(tool, arguments, budget).await,
            Subject::Resource(_) => self.read_resource(arguments, budget).await,
            Subject::Prompt(prompt) => self.get_prompt(prompt, arguments, budget).await,
        }
    }

    async fn call_tool(
        &mut self,
        tool: &Definition,
        arguments: &Value,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let mut params = json!({ "name": tool.name, "arguments": arguments });
        let field = |name| tool.rest.get(name).unwrap_or(&Value::Null);
        if field("execution")["taskSupport"] == "required" {
            params["task"] = json!({});
        }
        match self.ask("tools/call", params, field("inputSchema"), budget).await? {
            Ok(Reply::Result(result)) if result["task"]["taskId"].is_string() => {
                self.ask("tasks/result", json!({ "taskId": result["task"]["taskId"] }), &Value::Null, budget)
                    .await
            }
            answer => Ok(answer),
        }
    }

    async fn read_resource(
        &mut self,
        params: &Value,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let answer = self.ask("resources/read", params.clone(), &Value::Null, budget).await?;
        if answer.is_ok() && self.capabilities["resources"]["subscribe"] == true {
            self.mention("resources/subscribe", params.clone()).await?;
            self.mention("resources/unsubscribe", params.clone()).await?;
        }
        Ok(answer)
    }

    async fn get_prompt(
        &mut self,
        prompt: &Definition,
        arguments: &Value,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let mut arguments = arguments.clone();
        let completable = arguments.as_object_mut().filter(|_| self.offers("completions"));
        for (name, value) in completable.into_iter().flatten().take(limits::PROBED_ARGUMENTS) {
            let reference = json!({ "type": "ref/prompt", "name": prompt.name });
            let params = json!({ "ref": reference, "argument": { "name": name, "value": "" } });
            let offered = self.mention("completion/complete", params).await?;
            if let Some(first) = offered["completion"]["values"][0].as_str() {
                *value = first.into();
            }
        }
        let params = json!({ "name": prompt.name, "arguments": arguments });
        self.ask("prompts/get", params, &Value::Null, budget).await
    }
}
