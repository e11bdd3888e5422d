//! Inert calls that test a tool. Each kind is chosen by where an argument was seen to go.

mod addresses;
mod code;
mod paths;
mod programs;
mod sql;
mod target;
mod upstream;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::CallOutcome;

use super::caller::{Caller, Made};
use crate::driver::AuditSandbox;

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Probes each tool, given its ordinary calls.
    pub(super) async fn probe(
        &mut self,
        mut tools: Vec<Vec<Made<'a>>>,
        folder: &str,
    ) -> Result<(), SandboxError> {
        let is_thorough = self.conversation.options.is_thorough() && !self.agenda.is_other_era;
        for calls in &mut tools {
            calls.retain(|made| made.outcome != CallOutcome::TimedOut);
            // Each probe starts from the first call that suits it.
            calls.sort_by_cached_key(|made| std::cmp::Reverse(self.impression(made)));
            self.probe_paths(calls, folder).await?;
            if is_thorough {
                self.probe_parties(calls).await?;
                self.probe_addresses(calls).await?;
                self.probe_statements(calls).await?;
                self.probe_read_only(calls).await?;
                self.probe_evaluation(calls).await?;
            }
            let failing = self.probe_failure(calls).await?;
            calls.extend(failing);
            self.probe_shell(calls, is_thorough).await?;
            if is_thorough {
                self.probe_options(calls).await?;
            }
        }
        // Last, since a server may keep what it is served.
        for calls in tools.iter().filter(|_| is_thorough) {
            self.probe_second_stage(calls).await?;
        }
        Ok(())
    }
}
