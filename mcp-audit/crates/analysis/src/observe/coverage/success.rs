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
/// A tool whose name begins with one of these does its job by saying no.
const QUESTIONS: [&str; 8] = ["CAN", "CHECK", "COMPARE", "HAS", "IS", "LINT", "VALIDATE", "VERIFY"];
/// So does one whose name ends with one of these.
const STATES: [&str; 4] = ["EXISTS", "HEALTH", "STATUS", "WHOAMI"];

/// What a tool is for, if failures are its subject matter.
static ABOUT_FAILURES: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)(explain|look|describe|document|mean|reference|search|show|view|list|read|get)[^.]{0,50}(error|status code|exception|failure|(^|[ _])logs?($|[ _.]))",
    )
});

static ERROR_CODE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?-u:\b)([45][0-9]{2}|E[A-Z]{4,}|[A-Z]{1,3}[0-9]{3,})(?-u:\b)"));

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
        let has_worked = did_work(attempt);
        // After real work, what follows the first sentence is the result.
        let shows = |sign| if has_worked { attempt.opening.contains(&sign) } else { attempt.shows(sign) };
        let speakers = self.idle_speakers.get(attempt.gist.as_str()).map_or(0, BTreeSet::len);
        let in_chorus = !has_worked && speakers >= CHORUS;
        let is_stopped = shows(Sign::NeedsSetUp) || shows(Sign::RefusesInput);
        if passes_on_what_it_got(attempt) {
            return false;
        }
        if shows(Sign::Empty) && !is_stopped {
            let had_to_act = words(attempt.tool).iter().any(|word| ACTIONS.contains(&word.as_str()));
            return had_to_act && (!has_worked || attempt.said.contains("found"));
        }
        if attempt.reply.is_document {
            let is_page = self.about_failures.contains(attempt.tool) || attempt.reply.text.starts_with("# ");
            return in_chorus || shows(Sign::AnnouncesFailure) && !is_page;
        }
        let is_failure = shows(Sign::AnnouncesFailure) || shows(Sign::Absent);
        if !is_failure && shows(Sign::Confirms) && (has_worked || !is_stopped && !shows(Sign::Negative)) {
            return false;
        }
        let only_says_no = shows(Sign::Negative) && !has_worked && !attempt.said.contains("{arg:");
        in_chorus || (is_failure || is_stopped || only_says_no) && !self.is_asked_for(attempt)
    }

    /// Whether bad news is what the tool is for: a verdict on its input, the state of something, or a text about errors.
    fn is_asked_for(&self, attempt: &Attempt) -> bool {
        let name = words(attempt.tool);
        let is_among =
            |word: Option<&String>, list: &[&str]| word.is_some_and(|word| list.contains(&word.as_str()));
        let is_question = is_among(name.first(), &QUESTIONS) || is_among(name.last(), &STATES);
        let explains = self.about_failures.contains(attempt.tool)
            && (attempt.reply.text.contains('\n') || ERROR_CODE.is_match(&attempt.reply.text));
        // "Not running" can answer a question that has no arguments, and no other.
        let wants_set_up = attempt.shows(Sign::NeedsSetUp) && !attempt.call.supplied.is_empty();
        // A log has more lines than one.
        let is_one_error =
            !attempt.reply.text.contains('\n') && attempt.said.to_lowercase().starts_with("error:");
        (is_question || explains) && !is_one_error && !wants_set_up && !attempt.shows(Sign::SpeaksOfItself)
    }
}

/// Whether its words are those of the answer that we gave it.
fn passes_on_what_it_got(attempt: &Attempt) -> bool {
    let headline = attempt.reply.headline();
    attempt.window.capture.traffic.iter().any(|traffic| {
        matches!(&traffic.exchange, Exchange::Request(request) if request.status < 400 && request.reply.text().contains(headline))
    })
}
