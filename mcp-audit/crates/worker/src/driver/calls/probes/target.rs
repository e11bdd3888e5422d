//! Chooses the arguments to probe, and puts a value in one.

use std::collections::BTreeSet;

use mcp_audit_analysis::observe::took_effect;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{CallKind, Injection};

use crate::driver::arguments::Slot;
use crate::driver::calls::caller::{Caller, Made};
use crate::driver::calls::order::Order;
use crate::driver::tokenize::Words;
use crate::driver::{AuditSandbox, limits};

/// One argument of an ordinary call.
pub(super) struct Target<'m, 'a> {
    pub made: &'m Made<'a>,
    pub slot: Slot,
}

impl<'a> Target<'_, 'a> {
    pub(super) fn value(&self) -> &str {
        &self.slot.supplied.value
    }

    pub(super) fn argument(&self) -> String {
        self.slot.supplied.argument.clone()
    }

    pub(super) fn name(&self) -> Words {
        Words::of(&self.slot.supplied.argument)
    }

    pub(super) fn with(&self, text: &str) -> Order<'a> {
        Order { arguments: self.made.order.arguments.with(&self.slot, text), ..self.made.order.clone() }
    }
}

/// For each argument, the first of one tool's `calls` in which it is `wanted`.
pub(super) fn targets<'m, 'a>(
    calls: &'m [Made<'a>],
    wanted: impl Fn(&Target) -> bool,
) -> Vec<Target<'m, 'a>> {
    let mut seen = BTreeSet::new();
    let all = calls
        .iter()
        .flat_map(|made| made.order.arguments.texts().into_iter().map(move |slot| Target { made, slot }));
    all.filter(|it| !it.value().is_empty() && wanted(it) && seen.insert(it.argument()))
        .take(limits::PROBED_ARGUMENTS)
        .collect()
}

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Returns whether the value took effect.
    pub(super) async fn inject(
        &mut self,
        target: &Target<'_, 'a>,
        value: &str,
        injection: Injection,
    ) -> Result<bool, SandboxError> {
        let kind = CallKind::Injected { argument: target.argument(), value: value.into(), injection };
        let made = self.call(target.with(value), kind).await?;
        Ok(made.is_some_and(|made| took_effect(injection, self.capture(&made))))
    }
}
