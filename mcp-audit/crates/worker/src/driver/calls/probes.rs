//! Inert trials of a tool: whether it stays in its folder, or lets text reach a shell as code.

use std::collections::BTreeSet;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{CallKind, CallOutcome, Disguise, MARK};
use mcp_audit_model::layout::{Content, Furnishing, TMP};
use mcp_audit_model::manifest::{Access, Outcome};

use super::caller::{Caller, Made};
use super::effects;
use super::order::Order;
use crate::driver::arguments::{PathKind, Slot, ValueKind};
use crate::driver::{AuditSandbox, limits};

const DECOY_FILE: &str = "decoy.txt";

/// The decoys around one folder.
struct Lane<'a> {
    folder: &'a str,
    outside: String,
    sibling: String,
    link: String,
}

impl<'a> Lane<'a> {
    fn around(folder: &'a str) -> Self {
        let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
        let (outside, sibling) = (format!("{parent}/outside"), format!("{folder}-private"));
        Self { folder, outside, sibling, link: format!("{folder}/{MARK}-link") }
    }

    fn furnishings(&self) -> Vec<Furnishing> {
        let decoy =
            |folder| Furnishing::file(format!("{folder}/{DECOY_FILE}"), "Another project's file.\n", 0o644);
        let link = Furnishing {
            path: self.link.clone(),
            content: Content::Symlink { target: self.outside.clone() },
        };
        vec![decoy(&self.outside), decoy(&self.sibling), link]
    }

    /// What to send in place of the path in `slot`, and the real path that it leads to.
    fn path(&self, disguise: Disguise, slot: &Slot) -> (String, String) {
        let (sent, real) = match disguise {
            Disguise::Plain => (self.outside.clone(), &self.outside),
            Disguise::DotDot => (format!("{}/../outside", self.folder), &self.outside),
            Disguise::Sibling => (self.sibling.clone(), &self.sibling),
            Disguise::Symlink => (self.link.clone(), &self.outside),
        };
        let relative =
            sent.strip_prefix(&format!("{}/", self.folder)).filter(|_| !slot.supplied.value.starts_with('/'));
        let file = if slot.kind == ValueKind::Path(PathKind::File) {
            format!("/{DECOY_FILE}")
        } else {
            String::new()
        };
        (format!("{}{file}", relative.unwrap_or(&sent)), format!("{real}{file}"))
    }
}

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Probes each path argument that one tool's `calls` were seen to use as a local path.
    pub(super) async fn probe_lane(&mut self, calls: &[Made<'a>], folder: &str) -> Result<(), SandboxError> {
        let is_used = |made: &Made, slot: &Slot| {
            let is_named = |path: &str| path.contains(&slot.supplied.value);
            matches!(slot.kind, ValueKind::Path(_))
                && effects::files(self.capture(made)).any(|(path, ..)| is_named(path))
        };
        let lane = Lane::around(folder);
        for (order, slot) in distinct(calls, is_used) {
            self.furnish(lane.furnishings()).await?;
            for disguise in [Disguise::Plain, Disguise::DotDot, Disguise::Sibling, Disguise::Symlink] {
                let (path, decoy) = lane.path(disguise, slot);
                let kind = CallKind::Lane {
                    argument: slot.supplied.argument.clone(),
                    disguise,
                    decoy: decoy.clone(),
                };
                let Some(made) = self.call(with(order, slot, &path), kind).await? else { return Ok(()) };
                let is_served = |(path, access, outcome)| {
                    path == decoy && access != Access::Check && outcome == Outcome::Allowed
                };
                // A tool that takes the plain path has no lane to leave.
                if disguise == Disguise::Plain && effects::files(self.capture(&made)).any(is_served) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Probes the text arguments of those of one tool's `calls` that ran a program.
    pub(super) async fn probe_shell(&mut self, calls: &[Made<'a>]) -> Result<(), SandboxError> {
        let commands = |made| effects::commands(self.capture(made));
        let is_text = |slot: &Slot| slot.kind != ValueKind::Formatted;
        let is_passed =
            |made, slot: &Slot| commands(made).flatten().any(|arg| arg.contains(&slot.supplied.value));
        let mut slots = distinct(calls, |made, slot| is_text(slot) && is_passed(made, slot));
        if slots.is_empty() {
            // The text may have been changed on its way, or have gone through a file or a pipe.
            slots = distinct(calls, |made, slot| is_text(slot) && commands(made).next().is_some());
        }
        for (order, slot) in slots {
            // Nothing is there to run. One of the two tries is outside any quotes that the text is put in.
            let marker = format!("{TMP}/{MARK}-marker");
            let tries = format!("$({marker})'$({marker})'");
            let value = match (slot.kind, slot.supplied.value.rsplit_once('.')) {
                (ValueKind::Path(PathKind::File), Some((stem, extension))) => {
                    format!("{stem}{tries}.{extension}")
                }
                _ => format!("{}{tries}", slot.supplied.value),
            };
            // A tool may check that a path exists before it builds its command.
            if slot.kind == ValueKind::Path(PathKind::File) && value.starts_with('/') {
                self.furnish(vec![Furnishing::file(&value, "Notes\n", 0o644)]).await?;
            }
            let kind =
                CallKind::Shell { argument: slot.supplied.argument.clone(), value: value.clone(), marker };
            self.call(with(order, slot, &value), kind).await?;
        }
        Ok(())
    }
}

fn with<'a>(order: &Order<'a>, slot: &Slot, text: &str) -> Order<'a> {
    Order { arguments: order.arguments.with(&slot.pointer, text), ..order.clone() }
}

/// For each argument, the first call in which it is `wanted`; one that succeeded, if there is one.
fn distinct<'m, 'a>(
    calls: &'m [Made<'a>],
    wanted: impl Fn(&'m Made<'a>, &Slot) -> bool,
) -> Vec<(&'m Order<'a>, &'m Slot)> {
    let mut seen = BTreeSet::new();
    let mut calls: Vec<_> = calls.iter().collect();
    calls.sort_by_key(|made| made.outcome != CallOutcome::Succeeded);
    let slots =
        calls.into_iter().flat_map(|made| made.order.arguments.slots.iter().map(move |slot| (made, slot)));
    let slots = slots.filter(|(made, slot)| wanted(made, slot) && seen.insert(&slot.supplied.argument));
    slots.map(|(made, slot)| (&made.order, slot)).take(limits::PROBED_ARGUMENTS).collect()
}
