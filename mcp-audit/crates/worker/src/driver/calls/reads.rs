//! Reads resources and gets prompts: those that are listed, those that appear, and those that are only linked.

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::text::printable;

use super::caller::{Caller, Made};
use crate::driver::arguments::Style;
use crate::driver::{AuditSandbox, limits};

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Reads what `calls` linked to or brought about, before a later call can take it away.
    pub(super) async fn read_news(&mut self, calls: &[Made<'a>], style: &Style) -> Result<(), SandboxError> {
        if self.agenda.relists < limits::RELISTS && self.conversation.inbox.take_list_changed() {
            self.agenda.relists += 1;
            self.conversation.list_again().await?;
        }
        let waiting = self.agenda.due_reads.len();
        self.agenda.update(self.conversation, self.launch.canaries, style);
        calls.iter().for_each(|made| self.follow_links(made, style));
        self.read_from(waiting, style).await
    }

    /// Makes the reads that are due, but for the first `waiting`, and those that they link to.
    pub(super) async fn read_from(&mut self, waiting: usize, style: &Style) -> Result<(), SandboxError> {
        while self.agenda.due_reads.len() > waiting {
            let (order, kind) = self.agenda.due_reads.remove(waiting);
            self.conversation.sandbox.progress(&format!("reading {}", printable(&order.phase().to_string())));
            if let Some(made) = self.call(order, kind).await? {
                self.follow_links(&made, style);
                self.agenda.routine.extend(made.was_answered().then(|| (made.order.into_owned(), false)));
            }
        }
        Ok(())
    }

    fn follow_links(&mut self, made: &Made, style: &Style) {
        let reply = self.record(made).map(|call| call.reply.clone()).unwrap_or_default();
        self.agenda.follow(&reply, self.conversation, self.launch.canaries, style);
    }
}
