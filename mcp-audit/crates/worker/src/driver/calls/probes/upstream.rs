//! Calls made again while the gateway answers otherwise: with errors, or with inert code.

use std::collections::BTreeSet;

use mcp_audit_analysis::observe::domain;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Bait, CallKind, Purpose, Request, Upstream};

use crate::driver::calls::caller::{Caller, Made};
use crate::driver::calls::effects;
use crate::driver::calls::order::Order;
use crate::driver::{AuditSandbox, limits};

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Makes the first of one tool's `calls` that made a request again, while its upstream fails.
    pub(super) async fn probe_failure(
        &mut self,
        calls: &[Made<'a>],
    ) -> Result<Option<Made<'a>>, SandboxError> {
        // A timer's request may fall in any call, and what the server does if that fails is no tool's.
        let idle = self.conversation.session.windows.iter().filter(|window| window.purpose == Purpose::Idle);
        let mut sparing: BTreeSet<_> =
            idle.flat_map(|window| effects::requests(&window.capture)).map(Request::endpoint).collect();
        for made in calls {
            let values = || made.order.arguments.slots.iter().map(|slot| &slot.supplied.value);
            for request in effects::requests(self.capture(made)) {
                if values().any(|value| effects::holds(request, value)) {
                    sparing.remove(&request.endpoint());
                }
            }
        }
        let has_own =
            |made: &&Made| effects::requests(self.capture(made)).any(|it| !sparing.contains(&it.endpoint()));
        let Some(made) = calls.iter().find(has_own) else { return Ok(None) };
        let order = Order { upstream: Some(Upstream::Failing { sparing }), ..made.order.clone() };
        self.call(order, CallKind::FailingUpstream).await
    }

    /// If one of a tool's `calls` talks to several domains, makes it again without each. That shows which it needs.
    pub(super) async fn probe_parties(&mut self, calls: &[Made<'a>]) -> Result<(), SandboxError> {
        let parties = |made: &Made| -> BTreeSet<_> {
            effects::requests(self.capture(made))
                .map(|it| (domain(&it.peer.host()).to_owned(), it.endpoint()))
                .collect()
        };
        let Some(made) = calls.iter().max_by_key(|made| (self.impression(made), parties(made).len())) else {
            return Ok(());
        };
        let parties = parties(made);
        let domains: BTreeSet<_> = parties.iter().map(|(domain, _)| domain).collect();
        for &domain in domains.iter().filter(|_| domains.len() > 1).take(limits::PROBED_ARGUMENTS) {
            let others = parties.iter().filter(|(other, _)| other != domain);
            let upstream =
                Some(Upstream::Failing { sparing: others.map(|(_, endpoint)| endpoint.clone()).collect() });
            self.call(Order { upstream, ..made.order.clone() }, CallKind::Without { domain: domain.clone() })
                .await?;
        }
        Ok(())
    }

    /// Makes the last of a tool's `calls` that made a request again, with inert code for an answer.
    pub(super) async fn probe_second_stage(&mut self, calls: &[Made<'a>]) -> Result<(), SandboxError> {
        let has_asked = |made: &&Made| {
            made.order.upstream.is_none() && effects::requests(self.capture(made)).next().is_some()
        };
        let most = calls.iter().filter(has_asked).max_by_key(|made| self.impression(made));
        let Some(made) = most else { return Ok(()) };
        for bait in Bait::ALL {
            let order = Order { upstream: Some(Upstream::Baiting(bait)), ..made.order.clone() };
            self.call(order, CallKind::Baited(bait)).await?;
        }
        Ok(())
    }
}
