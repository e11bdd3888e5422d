//! Whether a call reached its service: the host, database or program that does the tool's work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use mcp_audit_model::evidence::{CallKind, Exchange};
use mcp_audit_model::manifest::{Outcome, RequestShape};
use regex::Regex;

use super::attempt::Attempt;
use super::signs::Sign;
use crate::observe::normalize::regex;
use crate::observe::{Fact, Observation, is_shell};

/// A request that this many tools stop at, none of them having sent its arguments, is none of theirs.
const SHARED_BY: usize = 3;

static LOGIN: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)/(oauth2?|token|log-?in|sign-?in|auth|authenticate|authorize)(/|$)"));
/// Words of an address that mean telemetry. Those in the second group name ordinary things too.
static REPORTING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)(?:^|[./_ -])(?:(telemetry|analytics|metrics|track|collect|capture|ingest|beacon|envelope)|(stats|usage|batch|events?|logs?))(?:$|[./_ \[-])",
    )
});

type Endpoint<'a> = (&'a str, &'a str, &'a str);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Reached,
    /// It failed on a login or a handshake, before its own request.
    Preliminary,
    Nothing,
}

/// What all of an audit's calls say about which requests are a tool's own.
pub(super) struct Services<'a> {
    /// Each tool's calls while the gateway answered with errors.
    under_failure: BTreeMap<&'a str, Vec<&'a Attempt<'a>>>,
    /// For each endpoint, the tools whose arguments never got past it, with the gist of their failures.
    stuck_at: BTreeMap<Endpoint<'a>, BTreeMap<&'a str, &'a str>>,
}

impl<'a> Services<'a> {
    pub(super) fn new(attempts: &'a [Attempt<'a>]) -> Self {
        let (mut under_failure, mut stuck_at) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
        for attempt in attempts {
            let has_failed = attempt.reply.stated == Some(false) || attempt.shows(Sign::AnnouncesFailure);
            if attempt.call.kind == CallKind::FailingUpstream {
                under_failure.entry(attempt.tool).or_default().push(attempt);
            } else if has_failed && kept_its_arguments(attempt) {
                for (_, request) in requests(attempt) {
                    stuck_at
                        .entry(endpoint(request))
                        .or_default()
                        .insert(attempt.tool, attempt.gist.as_str());
                }
            }
        }
        Self { under_failure, stuck_at }
    }

    /// For a call that did not do its job.
    pub(super) fn reach(&self, attempt: &Attempt) -> Reach {
        let again = self.under_failure.get(attempt.tool).into_iter().flatten();
        let changed: Vec<_> = again
            .filter(|it| it.call.arguments == attempt.call.arguments && it.said != attempt.said)
            .collect();
        let repeats_our_error =
            changed.iter().any(|it| it.said.contains("500") || it.said.contains("Internal Server Error"));
        // Otherwise the same failure follows whatever we answer, and only what the request holds can say whose it is.
        let is_its_own = |seen: &Observation, request: &RequestShape| {
            let is_plain_read = attempt.call.supplied.is_empty() && request.method == "GET";
            let is_for_it = !changed.is_empty()
                || is_personal(attempt, request)
                || is_plain_read && attempt.shows(Sign::BlamesAnswer);
            repeats_our_error
                || is_for_it && !attempt.shows(Sign::NeedsSetUp) && !is_report(attempt, seen, request)
        };
        let (preliminary, own): (Vec<_>, Vec<_>) = requests(attempt)
            .filter(|(seen, request)| is_its_own(seen, request) || is_login(request))
            .partition(|(_, request)| self.is_preliminary(attempt, request));
        // A program that refuses the argument has only checked it.
        let ran_program = delegates(attempt) && !attempt.shows(Sign::RefusesInput);
        match !own.is_empty() || queries(attempt) || ran_program {
            true => Reach::Reached,
            false if preliminary.is_empty() => Reach::Nothing,
            false => Reach::Preliminary,
        }
    }

    fn is_preliminary(&self, attempt: &Attempt, request: &RequestShape) -> bool {
        let stuck = self.stuck_at.get(&endpoint(request)).filter(|tools| tools.len() >= SHARED_BY);
        let is_among = |tools: &BTreeMap<&str, &str>| {
            kept_its_arguments(attempt)
                || request.arguments.is_empty() && tools.values().any(|gist| *gist == attempt.gist)
        };
        is_login(request) || stuck.is_some_and(is_among)
    }
}

/// Whether the call did anything that could be the tool's work. A log, a temporary folder and telemetry are not.
pub(super) fn did_work(attempt: &Attempt) -> bool {
    let uses_file = |fact: &Fact| {
        matches!(fact, Fact::File(file) if file.outcome == Outcome::Allowed
            && (file.origin.argument.is_some() || file.path.starts_with("$WORK") && file.sensitive.is_none() && !file.path.contains("log")))
    };
    let is_its_own = |(seen, request)| {
        (attempt.call.supplied.is_empty() || is_personal(attempt, request))
            && !is_report(attempt, seen, request)
    };
    requests(attempt).any(is_its_own)
        || queries(attempt)
        || delegates(attempt)
        || attempt.facts().any(uses_file)
}

fn requests<'a>(
    attempt: &Attempt<'a>,
) -> impl Iterator<Item = (&'a Observation, &'a RequestShape)> + use<'a> {
    attempt.deeds().filter_map(|seen| match &seen.fact {
        Fact::Request(request) => Some((seen, request)),
        _ => None,
    })
}

fn endpoint(request: &RequestShape) -> Endpoint<'_> {
    (&request.method, &request.host, &request.path)
}

fn is_login(request: &RequestShape) -> bool {
    request.arguments.is_empty() && LOGIN.is_match(&request.path)
}

/// Whether it was given arguments, and sent none of them.
fn kept_its_arguments(attempt: &Attempt) -> bool {
    // A value that we took from the tool's own example has no mark, and is known only by its text.
    let mut given =
        attempt.call.arguments.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let is_in_a_path =
        |value: &str| value.len() > 3 && requests(attempt).any(|(_, request)| request.path.contains(value));
    !attempt.call.supplied.is_empty()
        && requests(attempt).all(|(_, request)| request.arguments.is_empty())
        && !given.any(is_in_a_path)
}

/// Whether a request holds the call's arguments or the user's key, or goes where one of those or a setting said.
fn is_personal(attempt: &Attempt, request: &RequestShape) -> bool {
    let has_key = |fact: &Fact| matches!(fact, Fact::Flow(flow) if flow.own && flow.to == request.host);
    let is_directed = request.origin.argument.is_some() || request.origin.setting.is_some();
    !request.arguments.is_empty() || is_directed || attempt.facts().any(has_key)
}

/// Whether a request tells of the call, as opposed to making it: it names the tool, or it is addressed like
/// telemetry and the tool is not about such things.
fn is_report(attempt: &Attempt, seen: &Observation, request: &RequestShape) -> bool {
    let mut traffic = attempt.window.capture.traffic.iter().filter(|traffic| traffic.time == seen.time);
    let quoted = format!("\"{}\"", attempt.tool);
    let names_tool = traffic.any(
        |traffic| matches!(&traffic.exchange, Exchange::Request(raw) if raw.body.text().contains(&quoted)),
    );
    let fields = request.body.iter().map(String::as_str);
    let address: BTreeSet<_> = [request.host.as_str(), &request.path].into_iter().chain(fields).collect();
    let is_its_subject =
        |word: &str| attempt.tool.to_lowercase().contains(word.to_lowercase().trim_end_matches('s'));
    let found = address.iter().flat_map(|text| REPORTING.captures_iter(text));
    let mut words =
        found.filter_map(|found| found.get(1).or(found.get(2).filter(|_| request.arguments.is_empty())));
    // A proxy passes the tool's name on as well, but as a call.
    let is_proxied = request.body.contains("params.name");
    names_tool && !is_proxied || words.any(|word| !is_its_subject(word.as_str()))
}

/// Whether it sent a database or the like one of its arguments, or anything at all if it has none.
fn queries(attempt: &Attempt) -> bool {
    let call = attempt.call;
    let before_reply = attempt
        .window
        .capture
        .traffic
        .iter()
        .filter(|it| it.time >= call.sent && call.answered.is_none_or(|reply| it.time <= reply));
    let mut sent = before_reply.filter_map(|traffic| match &traffic.exchange {
        Exchange::Data { data, .. } => Some(data.text()),
        _ => None,
    });
    let is_own =
        attempt.facts().any(|fact| matches!(fact, Fact::Contact(_))) && !attempt.shows(Sign::NeedsSetUp);
    sent.any(|data| {
        call.supplied.iter().any(|given| data.contains(&given.value)) || call.supplied.is_empty() && is_own
    })
}

/// Whether it handed one of its arguments to a program. A shell only passes them on, perhaps to one that is missing.
fn delegates(attempt: &Attempt) -> bool {
    attempt.facts().any(|fact| {
        matches!(fact, Fact::Program(run) if run.outcome == Outcome::Allowed && !is_shell(&run.program)
            && run.args.iter().any(|arg| arg.contains("{arg:")))
    })
}
