//! Searches for a call of a tool that works.

use mcp_audit_analysis::observe::{Impression, impression};
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{CallKind, CallOutcome, Purpose};
use mcp_audit_model::manifest::Definition;

use super::caller::{Caller, Made};
use super::guess::Guess;
use super::hints::Failure;
use super::order::{Order, Subject};
use super::outcome;
use crate::driver::arguments::Style;
use crate::driver::search::Search;
use crate::driver::supplies::Supply;
use crate::driver::{AuditSandbox, limits};

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Calls a tool with its required arguments until it works, and then with its optional ones.
    pub(super) async fn try_tool(
        &mut self,
        tool: &'a Definition,
        style: &Style,
    ) -> Result<Vec<Made<'a>>, SandboxError> {
        let style = self.agenda.habits.clone().unwrap_or_else(|| style.clone());
        let mut calls = Vec::new();
        let first = Guess::first(tool, style, self.conversation.shapes.clone());
        let Some(required) = self.search(first, CallKind::Required, &mut calls).await? else {
            return Ok(calls);
        };
        let optional = required.but(|guess| guess.style.optional = true);
        if optional != required {
            self.search(optional, CallKind::Optional, &mut calls).await?;
        }
        Ok(calls)
    }

    /// Returns the guess that got furthest, whose answers stay in force. None if the tool must be called no more.
    async fn search(
        &mut self,
        first: Guess<'a>,
        kind: CallKind,
        calls: &mut Vec<Made<'a>>,
    ) -> Result<Option<Guess<'a>>, SandboxError> {
        let is_live = self.conversation.options.only_tools.is_some();
        let has_worked = calls.iter().any(|made| self.impression(made) != Impression::Failed);
        let (mut best, mut search) = (first.clone(), Search::new(first, limits::GUESSES));
        let (mut is_settled, mut has_fallbacks, mut may_go_on) = (has_worked, has_worked, true);
        while let Some(guess) = search.next().filter(|_| may_go_on) {
            self.conversation.set_shapes(&guess.shapes);
            for supply in &guess.supplies {
                if self.conversation.provide(supply).await? && matches!(supply, Supply::Local(_)) {
                    self.conversation.leave_alone(limits::RECONNECT).await?;
                }
            }
            let Some(made) =
                self.call(Order::of_tool(guess.tool, guess.arguments.clone()), kind.clone()).await?
            else {
                break;
            };
            let (impression, made) = (self.impression(&made), calls.push_mut(made));
            if impression == Impression::Worked {
                self.remember(made, &guess);
                best = guess;
                may_go_on = !is_live;
                break;
            }
            let failure = self.failure(made, &guess);
            let (hints, is_silent) = (failure.hints(), made.outcome == CallOutcome::TimedOut);
            // A real host must not get the same call twice, and each silence costs a restart.
            may_go_on = match is_live {
                true => {
                    let lacked = hints.first().is_some_and(|hint| hint.supplies != guess.supplies);
                    (made.outcome == CallOutcome::Rejected || lacked) && failure.capture.traffic.is_empty()
                }
                false => !is_silent || search.count() == 1 && hints.iter().any(|hint| *hint != guess),
            };
            if impression == Impression::Empty {
                let further = if is_settled { Vec::new() } else { failure.when_empty() };
                (best, is_settled, has_fallbacks) = (guess, true, true);
                search.start_over(further);
                continue;
            }
            search.hint(hints);
            if !has_fallbacks && !is_silent {
                search.fall_back_on(failure.blind_guesses());
                has_fallbacks = search.count() > 1 || failure.talked;
            }
            if !guess.is_blind && !is_settled {
                best = guess;
            }
        }
        self.conversation.set_shapes(&best.shapes);
        Ok(may_go_on.then_some(Guess { is_blind: false, ..best }))
    }

    pub(super) fn impression(&self, made: &Made) -> Impression {
        match self.record(made) {
            Some(call) if made.outcome == CallOutcome::Succeeded => impression(&call.reply),
            _ => Impression::Failed,
        }
    }

    fn failure<'f>(&'f self, made: &Made, guess: &'f Guess<'a>) -> Failure<'f, 'a> {
        let (capture, reply) = (self.capture(made), self.record(made).map(|call| &call.reply));
        // A server may tell its client little, and its log the rest.
        let said = reply.map(|reply| outcome::text(reply, limits::COMPLAINT_LENGTH)).unwrap_or_default();
        let complaint = if said.trim().is_empty() { capture.stderr.text().into() } else { said };
        let mut windows = self.conversation.session.windows.iter();
        let start = windows.find(|window| window.purpose == Purpose::Start).map(|window| &window.capture);
        Failure {
            guess,
            outcome: made.outcome,
            complaint,
            capture,
            start,
            talked: self.talked(made),
            handles: &self.agenda.handles,
        }
    }

    pub(super) fn collect_handles(&mut self, made: &Made) {
        if let Subject::Tool(tool) = &made.order.subject
            && let Some(call) = self.record(made).filter(|_| made.outcome == CallOutcome::Succeeded)
        {
            let reply = call.reply.clone();
            self.agenda.handles.collect(&tool.name, &reply);
        }
    }

    /// Keeps what a call that worked has to teach the later ones.
    fn remember(&mut self, made: &Made, guess: &Guess) {
        self.collect_handles(made);
        let Style { folder, relative, extension, agrees, .. } = guess.style.clone();
        self.agenda.habits = Some(Style { folder, relative, extension, agrees, ..Style::default() });
    }
}
