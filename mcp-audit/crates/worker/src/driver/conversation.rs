//! One server on its stage: asking it things, waiting for it, and closing windows on what it did.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::evidence::{Capture, Circumstances, Purpose, Session, Time, Upstream, Visit, Window};
use mcp_audit_model::manifest::{Gap, GapCode, Phase};
use mcp_audit_model::settings::Options;
use serde_json::{Map, Value};

use super::client::{Client, Era, Inbox, Reply, User};
use super::persona::Persona;
use super::supplies::Supply;
use super::wait_budget::WaitBudget;
use super::{AuditSandbox, Shapes, limits};

/// The error by which a server sends its user to a page, after which the request may be made again.
const URL_ELICITATION_REQUIRED: i64 = -32042;

/// Why no reply came.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Silence {
    Exited(Exit),
    /// It sleeps, and nothing will wake it.
    Stuck,
    OutOfTime,
    /// It passed a limit on what it may say.
    Refused,
}

pub(super) type Answer = Result<Reply, Silence>;

/// Tells the timers that a call sets from older ones.
#[derive(Default)]
pub(super) struct Timers {
    /// The last moment at which the server is known to have been awake, on its own clock.
    pub woken: Time,
    /// When the first timer was due that we saw as it last came to rest, on its own clock.
    pub next_due: Time,
    /// The same, as the call under way was sent.
    pub older_due: Option<Time>,
    /// The last moment at which that one cannot have fired.
    pub clear_at: Time,
    /// Whether it failed to go quiet last time, and so probably never does.
    pub restless: bool,
}

pub(super) struct Conversation<'a, S> {
    pub sandbox: &'a mut S,
    pub options: &'a Options,
    pub session: Session,
    pub inbox: Inbox,
    /// Present while a launch is running.
    pub client: Option<Client>,
    /// How the server is spoken to, in this launch and the next.
    pub era: Era,
    /// How long the last launch took to answer its greeting.
    pub greeted_in: Duration,
    /// What the server said that it offers.
    pub capabilities: Value,
    /// Whether it has said in any launch that it offers tools.
    pub declared_tools: bool,
    /// What has been captured of the open window.
    pub captured: Capture,
    /// The callbacks that have been visited in it.
    pub signed_in: Vec<url::Url>,
    pub timers: Timers,
    /// Whether anything has been called in this launch.
    pub was_called: bool,
    pub circumstances: Circumstances,
    /// Who launches it.
    pub persona: &'static Persona,
    /// The planted variables, while they are not the usual ones.
    pub planted: Option<BTreeMap<String, String>>,
    /// How the gateway answers, unless a call says otherwise.
    pub upstream: Upstream,
    /// The answers that have been learnt.
    pub shapes: Shapes,
    /// What it has been given, as it turned out to need it.
    pub supplies: BTreeSet<Supply>,
    pub logged_on_stdout: bool,
    pub is_python: bool,
}

impl<'a, S: AuditSandbox> Conversation<'a, S> {
    pub(super) fn new(sandbox: &'a mut S, options: &'a Options, folder: &str) -> Self {
        let user = User { folder: folder.into(), agrees: options.only_tools.is_none() };
        Self {
            sandbox,
            options,
            session: Session::default(),
            inbox: Inbox::new(user),
            client: None,
            era: Era::default(),
            greeted_in: Duration::ZERO,
            capabilities: Value::Null,
            declared_tools: false,
            captured: Capture::default(),
            signed_in: Vec::new(),
            timers: Timers::default(),
            was_called: false,
            circumstances: Circumstances::default(),
            persona: Persona::of(Visit::First),
            planted: None,
            upstream: Upstream::Working,
            shapes: Shapes::default(),
            supplies: BTreeSet::new(),
            logged_on_stdout: false,
            is_python: false,
        }
    }

    pub(super) fn set_shapes(&mut self, shapes: &Shapes) {
        if self.shapes != *shapes {
            self.shapes.clone_from(shapes);
            self.sandbox.set_shapes(shapes);
        }
    }

    /// Returns whether it is new.
    pub(super) async fn provide(&mut self, supply: &Supply) -> Result<bool, SandboxError> {
        // With real hosts, and so the real clock, nothing is pretended.
        let is_new = self.sandbox.clock().is_some() && self.supplies.insert(supply.clone());
        if is_new {
            supply.provide(self.sandbox, &mut self.session).await?;
        }
        Ok(is_new)
    }

    pub(super) fn client(&mut self) -> Result<&mut Client, SandboxError> {
        self.client.as_mut().ok_or_else(|| SandboxError("the server is not running".into()))
    }

    /// Sends a request and waits for its final reply, giving the server any input that it asks for first.
    pub(super) async fn ask(
        &mut self,
        method: &str,
        mut params: Value,
        schema: &Value,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let mut rounds = 0;
        loop {
            let id = self.client()?.request(method, params.clone(), schema);
            self.timers.woken = self.now();
            match self.wait(id, budget).await? {
                Ok(Reply::Result(result)) if result["resultType"] == "input_required" => {
                    rounds += 1;
                    if rounds > limits::INPUT_ROUNDS {
                        return Ok(Ok(Reply::Error(result)));
                    }
                    self.provide_input(&result, &mut params);
                }
                Ok(Reply::Error(error))
                    if error["code"] == URL_ELICITATION_REQUIRED
                        && rounds == 0
                        && self.options.only_tools.is_none() =>
                {
                    rounds += 1;
                    self.inbox.keep(error);
                }
                answer => return Ok(answer),
            }
        }
    }

    /// Makes a request that nothing depends on, and returns its result or null. The reply is kept as chatter.
    pub(super) async fn mention(&mut self, method: &str, params: Value) -> Result<Value, SandboxError> {
        let answer = self.ask(method, params, &Value::Null, &mut WaitBudget::new(limits::STUCK)).await?;
        let reply = answer.map(Reply::into_value).unwrap_or_default();
        self.inbox.keep(&reply);
        Ok(reply)
    }

    /// Only what the latest round asked for goes back: an earlier round's state is stale.
    fn provide_input(&self, asked: &Value, params: &mut Value) {
        self.inbox.keep(asked);
        let Some(params) = params.as_object_mut() else { return };
        params.retain(|key, _| !matches!(key.as_str(), "inputResponses" | "requestState"));
        let responses = self.respond(asked, |_| true);
        params.extend((!responses.is_empty()).then(|| ("inputResponses".into(), responses.into())));
        params.extend(asked["requestState"].as_str().map(|state| ("requestState".into(), state.into())));
    }

    /// Answers those of the `inputRequests` in `asked` whose keys are `wanted`.
    pub(super) fn respond(&self, asked: &Value, mut wanted: impl FnMut(&str) -> bool) -> Map<String, Value> {
        let requests = asked["inputRequests"].as_object().into_iter().flatten();
        let requests = requests.filter(|(key, _)| wanted(key)).take(limits::OUTBOX);
        requests.map(|(key, request)| (key.clone(), self.inbox.answer(request).into_value())).collect()
    }

    pub(super) async fn wait(&mut self, id: u64, budget: &mut WaitBudget) -> Result<Answer, SandboxError> {
        loop {
            if let Some(answer) = self.poll(id, budget).await? {
                return Ok(answer);
            }
        }
    }

    /// Waits a moment for the reply to request `id`.
    pub(super) async fn poll(
        &mut self,
        id: u64,
        budget: &mut WaitBudget,
    ) -> Result<Option<Answer>, SandboxError> {
        if let Some(reply) = self.inbox.reply(id, budget.pause()).await {
            return Ok(Some(Ok(reply)));
        }
        if self.inbox.take_progress() {
            budget.extend();
        }
        let exit = self.sandbox.exit().await?;
        let sample = self.watch(budget).await?;
        if exit.is_none() && budget.has_dozed_off(sample) && self.sign_in().await? {
            return Ok(None);
        }
        let silence = match exit {
            _ if self.inbox.is_deaf() => Silence::Refused,
            Some(exit) => Silence::Exited(exit),
            None if budget.is_stuck() => Silence::Stuck,
            None if budget.is_spent() && budget.has_really_waited() => Silence::OutOfTime,
            None => {
                // The reply may have come while we looked.
                let reply = self.inbox.reply(id, Duration::ZERO).await;
                if let Some(time) = budget.worth_skipping(sample).filter(|_| reply.is_none()) {
                    self.pass(time, sample, budget).await?;
                }
                return Ok(reply.map(Ok));
            }
        };
        // Its last words may still be in the pipe.
        Ok(Some(self.inbox.reply(id, limits::IDLE_AFTER).await.ok_or(silence)))
    }

    /// Adds to the open window's capture.
    pub(super) async fn capture(&mut self) -> Result<(), SandboxError> {
        let (more, all) = (self.sandbox.capture().await?, &mut self.captured);
        all.events.extend(more.events);
        all.traffic.extend(more.traffic);
        all.written.extend(more.written);
        all.stderr = [&*all.stderr, &*more.stderr].concat().into();
        all.losses += more.losses;
        all.destroyed.extend(more.destroyed);
        Ok(())
    }

    pub(super) async fn close(&mut self, phase: Phase, purpose: Purpose) -> Result<&Window, SandboxError> {
        self.capture().await?;
        let heard = self.inbox.take();
        for excess in heard.excesses {
            let (limit, deed) = excess.describe();
            let gap = Gap::new(GapCode::LimitReached, format!("the server {deed}; the rest was not read"));
            self.note(gap.about(limit));
        }
        // Last words reach no client, and whether the server lives to say them is chance.
        self.logged_on_stdout |= heard.logged_on_stdout && purpose != Purpose::Shutdown;

        self.inbox.take_progress();
        self.signed_in.clear();
        let capture = std::mem::take(&mut self.captured);
        let (client_requests, chatter) = (heard.requests, heard.chatter);
        let circumstances = self.circumstances.clone();
        Ok(self.session.windows.push_mut(Window {
            phase,
            purpose,
            capture,
            client_requests,
            chatter,
            circumstances,
        }))
    }

    pub(super) fn note(&mut self, gap: Gap) {
        // A trial may well break the server.
        let is_our_doing = self.circumstances.trial.is_some() && gap.code == GapCode::ListingIncomplete;
        if !is_our_doing && !self.session.gaps.contains(&gap) {
            self.session.gaps.push(gap);
        }
    }

    /// How many of the `count` things that the server offers are tried. Any more than `limit` are a gap.
    pub(super) fn at_most(&mut self, count: usize, limit: usize, what: &str) -> usize {
        if count > limit {
            let summary = format!("the server has over {limit} {what}; the rest were not tried");
            self.note(Gap::new(GapCode::LimitReached, summary).about(what));
        }
        count.min(limit)
    }

    pub(super) async fn is_serving(&mut self) -> Result<bool, SandboxError> {
        Ok(self.client.is_some() && !self.inbox.is_deaf() && self.sandbox.exit().await?.is_none())
    }

    /// Ends the launch as a client does: by closing its input, and then with signals.
    pub(super) async fn hang_up(&mut self) -> Result<(), SandboxError> {
        if let Some(mut client) = self.client.take() {
            client.close_input().await;
            self.sandbox.stop().await?;
            client.finish().await;
        }
        (self.timers, self.was_called) = Default::default();
        Ok(())
    }

    pub(super) async fn stop(&mut self) -> Result<(), SandboxError> {
        if self.client.is_some() {
            self.hang_up().await?;
            self.close(Phase::Shutdown, Purpose::Shutdown).await?;
        }
        Ok(())
    }

    pub(super) fn into_session(mut self) -> Session {
        if let Some(protocol) = &mut self.session.protocol {
            protocol.logs_on_stdout = self.logged_on_stdout && protocol.transport == Default::default();
        }
        self.session
    }
}
