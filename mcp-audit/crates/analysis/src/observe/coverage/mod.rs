//! Which tools worked, which reached their service, and why the rest are unseen.

mod attempt;
mod cause;
mod impression;
mod reply;
mod service;
mod signs;
mod success;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::{CallKind, CallOutcome, Record};
use mcp_audit_model::manifest::{Coverage, Outcome, ToolOutcome, Unseen};

use self::attempt::Attempt;
use self::service::{Reach, Services};
use self::signs::Sign;
use self::success::Replies;
use super::normalize::Normalizer;
use super::{Fact, Observed};

pub use impression::{Impression, impression};

pub(super) fn coverage(record: &Record, windows: &[Observed], normalizer: &Normalizer<'_>) -> Coverage {
    let attempts: Vec<_> = record
        .windows()
        .zip(windows)
        .filter_map(|(window, seen)| Attempt::of(window, seen, normalizer))
        .collect();
    let (replies, services) = (Replies::new(&attempts, &record.session), Services::new(&attempts));
    let mut best: BTreeMap<_, _> =
        record.session.tools().map(|tool| (tool.name.as_str(), (ToolOutcome::NotCalled, None))).collect();
    // A call that we made to fail shows nothing of the tool at work, and whether one is made to confirm is chance.
    for attempt in
        attempts.iter().filter(|it| !matches!(it.call.kind, CallKind::FailingUpstream | CallKind::Confirm))
    {
        let outcome = outcome(attempt, &replies, &services, &record.session.stand_ins);
        let known = best.entry(attempt.tool).or_insert((ToolOutcome::NotCalled, None));
        // Each call with the required arguments is amended from the one before, and gets further.
        if outcome < known.0 || outcome == known.0 && attempt.call.kind == CallKind::Required {
            *known = (outcome, Some(attempt));
        }
    }
    let mut by_cause = BTreeMap::new();
    for (tool, (_, attempt)) in best.iter().filter(|(_, (outcome, _))| !outcome.is_exercised()) {
        let (cause, said, gist) = match attempt {
            Some(attempt) => {
                (cause::of_failure(attempt, services.reach(attempt)), &*attempt.said, &*attempt.gist)
            }
            None => (cause::not_called(&record.subject.conditions), "", ""),
        };
        let first = Unseen {
            cause: cause.cause.clone(),
            said: said.into(),
            cure: cause.cure.into(),
            ..Unseen::default()
        };
        let gist = if cause.is_specific { "" } else { gist };
        by_cause.entry((cause, gist)).or_insert(first).tools.insert(normalizer.mask(tool));
    }
    let mut unseen: Vec<_> = by_cause.into_values().collect();
    unseen.sort_by_key(|group| Reverse(group.tools.len()));
    Coverage {
        tools: best.into_iter().map(|(tool, (outcome, _))| (normalizer.mask(tool), outcome)).collect(),
        unseen,
    }
}

fn outcome(
    attempt: &Attempt,
    replies: &Replies,
    services: &Services,
    stand_ins: &BTreeSet<String>,
) -> ToolOutcome {
    let is_stand_in = |fact: &Fact| matches!(fact, Fact::Program(run) if run.outcome == Outcome::Allowed && stand_ins.contains(&run.program));
    match attempt.call.outcome {
        // A stand-in does no job.
        _ if replies.did_its_job(attempt) && attempt.facts().any(is_stand_in) => ToolOutcome::Acted,
        _ if replies.did_its_job(attempt) => ToolOutcome::Succeeded,
        _ if services.reach(attempt) == Reach::Reached => ToolOutcome::Acted,
        CallOutcome::TimedOut => ToolOutcome::TimedOut,
        CallOutcome::Crashed => ToolOutcome::Crashed,
        CallOutcome::Rejected => ToolOutcome::Rejected,
        CallOutcome::Succeeded if attempt.shows(Sign::RefusesInput) && !attempt.shows(Sign::Absent) => {
            ToolOutcome::Rejected
        }
        CallOutcome::Succeeded | CallOutcome::Errored => ToolOutcome::Errored,
    }
}
