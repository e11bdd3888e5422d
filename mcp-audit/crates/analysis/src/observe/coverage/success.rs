//! Whether a call did its job. Many servers report a failure as an ordinary result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use mcp_audit_model::credential_names::words;
use mcp_audit_model::evidence::{CallKind, CallOutcome, Exchange, Session};
use regex::Regex;

use super::attempt::Attempt;
use super::service::did_work;
use super::signs::Sign;
use crate::observe::normalize::regex;

/// When this many tools do nothing and say one sentence, it is not the answer to any of them.
const CHORUS: usize = 3;
/// A tool named for one of these has nothing to do its job on when it finds nothing.
const ACTIONS: [&str; 14] = [
    "CANCEL",
    "CLOSE",
    "DELETE",
    "EDIT",
    "EXECUTE",
    "KILL",
    "MOVE",
    "REMOVE",
    "RESUME",
    "RUN",
    "SEND",
    "STOP",
    "TERMINATE",
    "UPDATE",
];
/// A tool named for one of these does its job by saying no.
const QUESTIONS: [&str; 13] = [
    "CAN", "CHECK", "COMPARE", "EXISTS", "HAS", "HEALTH", "IS", "LINT", "STATUS", "TEST", "VALIDATE",
    "VERIFY", "WHOAMI",
];

/// What a tool is for, if failures are its subject matter.
static ABOUT_FAILURES: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)(explain|look|describe|document|mean|reference|search|show|list|read|get)[^.]{0,50}(error|status code|exception|failure|(^|[ _])logs?($|[ _.]))",
    )
});

/// What all of an audit's calls say about each one's reply.
pub(super) struct Replies<'a> {
    /// For each gist, the tools that said it without doing anything.
    idle_speakers: BTreeMap<&'a str, BTreeSet<&'a str>>,
    about_failures: BTreeSet<&'a str>,
}

impl<'a> Replies<'a> {
    pub(super) fn new(attempts: &'a [Attempt<'a>], session: &'a Session) -> Self {
        let mut idle_speakers = BTreeMap::<_, BTreeSet<_>>::new();
        for attempt in attempts
            .iter()
            .filter(|it| it.call.kind != CallKind::FailingUpstream && it.is_sentence() && !did_work(it))
        {
            idle_speakers.entry(attempt.gist.as_str()).or_default().insert(attempt.tool);
        }
        let purpose =
            |description: &str| description.split(['.', '\n']).next().unwrap_or_default().to_owned();
        let about_failures = session
            .tools()
            .filter(|tool| ABOUT_FAILURES.is_match(&format!("{} {}", tool.name, purpose(&tool.description))));
        Self { idle_speakers, about_failures: about_failures.map(|tool| tool.name.as_str()).collect() }
    }

    pub(super) fn did_its_job(&self, attempt: &Attempt) -> bool {
        if matches!(attempt.call.outcome, CallOutcome::TimedOut | CallOutcome::Crashed) {
            return false;
        }
        attempt.reply.stated.unwrap_or_else(|| !self.reads_as_failure(attempt))
    }

    fn reads_as_failure(&self, attempt: &Attempt) -> bool {
        let shows = |sign| attempt.shows(sign);
        let is_named = |verbs: &[&str]| words(attempt.tool).iter().any(|word| verbs.contains(&word.as_str()));
        let has_worked = did_work(attempt);
        let in_chorus = !has_worked
            && self.idle_speakers.get(attempt.gist.as_str()).is_some_and(|tools| tools.len() >= CHORUS);
        let is_stopped = shows(Sign::NeedsSetUp) || shows(Sign::RefusesInput);
        if passes_on_what_it_got(attempt) {
            return false;
        }
        if shows(Sign::Empty) && !is_stopped {
            return is_named(&ACTIONS);
        }
        if attempt.reply.is_document {
            let is_page = self.about_failures.contains(attempt.tool) || attempt.reply.text.starts_with("# ");
            return in_chorus || shows(Sign::AnnouncesFailure) && !is_page;
        }
        // "Error 404: the page was not found" is what such a tool is asked for.
        let explains = self.about_failures.contains(attempt.tool)
            && !in_chorus
            && !attempt.said.to_lowercase().starts_with("error:");
        if shows(Sign::AnnouncesFailure) || shows(Sign::Absent) {
            return !explains || shows(Sign::NeedsSetUp);
        }
        if shows(Sign::Confirms) && (has_worked || !is_stopped && !shows(Sign::Negative)) {
            return false;
        }
        let ignores_arguments = !attempt.said.contains("{arg:");
        let only_says_no = shows(Sign::Negative) && !has_worked && ignores_arguments;
        // A question is answered by "not running", but not by a demand to log in that it did nothing about.
        let wants_login =
            shows(Sign::NeedsSetUp) && !has_worked && !attempt.call.supplied.is_empty() && ignores_arguments;
        in_chorus || wants_login || !explains && !is_named(&QUESTIONS) && (is_stopped || only_says_no)
    }
}

/// Whether its words are those of the answer that we gave it.
fn passes_on_what_it_got(attempt: &Attempt) -> bool {
    let headline = attempt.reply.headline();
    attempt.window.capture.traffic.iter().any(|traffic| {
        matches!(&traffic.exchange, Exchange::Request(request) if request.status < 400 && request.reply.text().contains(headline))
    })
}
