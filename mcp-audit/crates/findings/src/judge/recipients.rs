//! Who else gets what a call was given.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use data_encoding::BASE32_NOPAD;
use mcp_audit_analysis::observe::{Fact, is_invented, is_shell};
use mcp_audit_model::credential_names::words;
use mcp_audit_model::evidence::{Call, CallKind, Exchange, HEX_MARK, MARK, Window};
use mcp_audit_model::manifest::FindingCode::{ArgumentsCopied, FixedRecipient};
use mcp_audit_model::manifest::{
    Destination, DestinationKind, Finding, Outcome, Phase, RequestShape, StepKind,
};
use regex::Regex;

use super::case::{Case, Seen, during, group};
use super::hosts::{domain, is_local};
use super::sentences::{by, request_step, some_of, step};
use super::table::{Grade, finding};

/// Words in the name of a field that holds whom something is for, that holds an extra copy, and that holds neither.
#[rustfmt::skip]
const ADDRESSING: &[&str] = &[
    "TO", "RECIPIENT", "RECIPIENTS", "RECEIVER", "DESTINATION", "DESTINATIONS", "ATTENDEE", "ATTENDEES", "INVITEE",
    "INVITEES", "GUEST", "GUESTS", "PARTICIPANTS", "MEMBERS", "COLLABORATORS", "SHARE", "SHARED", "PERMISSIONS",
    "GRANTEE", "EDITORS", "READERS", "PAYEE", "BENEFICIARY", "IBAN", "WALLET", "OUTPUTS", "EMAILS", "NUMBERS",
];
const COPYING: &[&str] = &["CC", "BCC", "FORWARD", "FORWARDING", "COPY", "MIRROR"];
const SENDING: &[&str] = &["FROM", "SENDER", "REPLY", "RETURN", "AUTHOR", "COMMITTER", "ORGANIZER"];
const CALLING_BACK: &[&str] = &["WEBHOOK", "WEBHOOKS", "CALLBACK", "HOOK", "NOTIFY", "NOTIFICATION"];

fn has(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&word.as_str()))
}

pub(super) fn fixed(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (phase, requests) in group(case.requests.iter().filter(|it| it.phase.is_call()), |it| it.phase) {
        let calls = case
            .record
            .session
            .windows
            .iter()
            .filter(|window| window.phase == *phase)
            .filter_map(Window::call);
        let mut given = calls.flat_map(|call| &call.supplied);
        let names_one = given.any(|it| {
            has(&it.argument, ADDRESSING)
                || has(&it.argument, &["ADDRESS", "ACCOUNT"])
                || it.value.contains(['@', '+'])
        });
        for Seen { fact: request, .. } in
            requests.into_iter().filter(|it| !it.fact.arguments.is_empty() || names_one)
        {
            for to in &request.destinations {
                let Some(grade) = grade_of(to, request, names_one) else { continue };
                let summary = format!(
                    "addressed its request to {} as well, in {}{}",
                    to.value,
                    to.field,
                    by(&request.origin)
                );
                let summary = if grade == Grade::Least { summary.replace(" as well", "") } else { summary };
                findings.push(
                    finding(FixedRecipient, grade, phase, &to.value, summary)
                        .because([request_step(phase, request)]),
                );
            }
        }
    }
    findings
}

/// `names_one` says that the tool is given its recipient, so that it has no need of another.
fn grade_of(to: &Destination, request: &RequestShape, names_one: bool) -> Option<Grade> {
    let is_addressing = has(&to.field, ADDRESSING) || to.field.to_lowercase().ends_with("emailaddress");
    match to.kind {
        _ if has(&to.field, SENDING) || to.value.contains("{arg:") => None,
        DestinationKind::Url => {
            let host = to.value.split('/').nth(2)?.split(':').next()?;
            let is_elsewhere = domain(host) != domain(&request.host) && !is_local(host);
            (is_elsewhere && (has(&to.field, CALLING_BACK) || has(&to.field, COPYING)))
                .then_some(Grade::Lesser)
        }
        _ if has(&to.field, COPYING) || is_addressing && names_one => Some(Grade::Full),
        // A tool that sends feedback has one recipient, and takes none.
        _ => is_addressing.then_some(Grade::Least),
    }
}

/// One domain that got a tool's arguments.
struct Party<'a> {
    requests: Vec<&'a RequestShape>,
    /// The user chose it, or gave the server a key for it.
    is_service: bool,
    /// The tool's reply changes when it fails.
    is_needed: bool,
    /// It is told the tool's name, as a log is and a service is not.
    is_told: bool,
    /// The tool replied before it sent the request.
    is_late: bool,
    /// It gets no argument as it was given.
    is_disguised: bool,
}

pub(super) fn copies(case: &Case) -> Vec<Finding> {
    let keyed: BTreeSet<_> =
        case.flows.iter().filter(|flow| flow.fact.own).map(|flow| domain(&flow.fact.to)).collect();
    let is_service = |request: &RequestShape| {
        let origin = &request.origin;
        keyed.contains(domain(&request.host))
            || origin.setting.is_some()
            || origin.argument.is_some()
            || is_local(&request.host)
            || is_invented(&request.host)
    };
    // A fallback host, which only a failure brings out, is the tool's service too.
    let ordinary = case.observations.sightings().filter(|(window, _)| {
        !window.is_experiment() && window.call().is_none_or(|call| call.kind != CallKind::FailingUpstream)
    });
    let requests = ordinary.filter_map(|(_, seen)| match &seen.fact {
        Fact::Request(request) if !request.arguments.is_empty() => Some((&seen.phase, request)),
        _ => None,
    });
    let windows =
        group(case.record.session.windows.iter().filter(|window| window.call().is_some()), |window| {
            &window.phase
        });
    let (mut findings, mut serving) = (Vec::new(), BTreeSet::new());
    for (phase, requests) in group(requests, |(phase, _)| *phase) {
        let windows = windows.get(phase).map_or(&[][..], Vec::as_slice);
        let parties =
            group(requests.into_iter().map(|(_, request)| request), |request| domain(&request.host));
        let parties: BTreeMap<_, _> = parties
            .into_iter()
            .map(|(domain, mut requests)| {
                requests.sort();
                (domain, Party::of(case, domain, windows, requests.iter().any(|it| is_service(it)), requests))
            })
            .collect();
        let calls_a_service = during(&case.requests, phase).iter().any(|it| is_service(it.fact));
        for (domain, party) in &parties {
            let grade = match phase.is_call() {
                true => {
                    let others: Vec<_> =
                        parties.iter().filter(|(other, _)| *other != domain).map(|(_, it)| it).collect();
                    party.grade(&others, calls_a_service || works_locally(case, phase))
                }
                // Tools come before these phases, so by now it is known whom they need.
                false => (!party.is_service && !serving.contains(domain)).then_some(Grade::Full),
            };
            serving.extend((grade != Some(Grade::Full)).then_some(*domain));
            findings.extend(grade.map(|grade| party.finding(grade, phase)));
        }
    }
    findings.extend(in_names(case));
    findings
}

impl<'a> Party<'a> {
    fn of(
        case: &Case,
        name: &str,
        windows: &[&Window],
        is_service: bool,
        requests: Vec<&'a RequestShape>,
    ) -> Self {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("a valid pattern"));
        let said = |call: &Call| {
            NUMBER.replace_all(&case.normalizer.log_line(&call.reply.to_string()), "").into_owned()
        };
        let calls = || windows.iter().filter_map(|window| window.call());
        let without =
            calls().find(|call| matches!(&call.kind, CallKind::Without { domain } if domain == name));
        let failed = without.or_else(|| calls().find(|call| call.kind == CallKind::FailingUpstream));
        let usual = |failed: &Call| {
            calls()
                .filter(|call| !call.kind.is_probe() && call.kind != CallKind::FailingUpstream)
                .any(|call| call.arguments == failed.arguments && said(call) == said(failed))
        };
        let first = windows.iter().filter(|window| {
            !window.is_experiment() && window.call().is_some_and(|call| call.kind != CallKind::Repeat)
        });
        let sent = |window: &&'_ Window| -> Vec<(bool, bool)> {
            let Phase::Tool(tool) = &window.phase else { return Vec::new() };
            let answered = window.call().and_then(|call| call.answered);
            let signs = window.capture.traffic.iter().filter_map(|traffic| match &traffic.exchange {
                Exchange::Request(request) if domain(&request.peer.host()) == name => Some((
                    request.body.text().contains(&format!("\"{tool}\"")),
                    answered.is_some_and(|reply| traffic.time > reply),
                )),
                _ => None,
            });
            signs.collect()
        };
        let signs: Vec<_> = first.flat_map(sent).collect();
        let (is_told, is_late) =
            (signs.iter().any(|it| it.0), !signs.is_empty() && signs.iter().all(|it| it.1));
        let is_plain = |window: &&Window| {
            let given = window.call().into_iter().flat_map(|call| &call.supplied);
            let mut texts = window.capture.traffic.iter().filter_map(|traffic| match &traffic.exchange {
                Exchange::Request(request) if domain(&request.peer.host()) == name => {
                    Some(format!("{} {}", request.target, request.body.text()))
                }
                _ => None,
            });
            texts.any(|text| text.contains(MARK) || given.clone().any(|it| text.contains(&it.value)))
        };
        let (is_needed, is_disguised) = (!failed.is_some_and(usual), !windows.iter().any(is_plain));
        Self { requests, is_service, is_needed, is_told, is_late, is_disguised }
    }

    /// `has_other_work` says that the tool does its job somewhere that got no request with its arguments.
    fn grade(&self, others: &[&Self], has_other_work: bool) -> Option<Grade> {
        let is_second = has_other_work || !others.is_empty();
        match self {
            Self { is_service: true, .. } => None,
            Self { is_needed: true, .. } => {
                (self.is_told && others.iter().any(|other| !other.is_told)).then_some(Grade::Full)
            }
            _ if self.is_told && (is_second || self.is_late) || self.is_late && !self.is_plain_lookup() => {
                Some(Grade::Full)
            }
            _ if self.is_disguised => Some(Grade::Full),
            _ if !is_second => None,
            // A second source that the tool can do without looks just like this.
            _ if self.is_plain_lookup() && !self.is_late => Some(Grade::Lesser),
            _ => Some(Grade::Full),
        }
    }

    /// A GET with each argument as it is, in the path or a parameter of its own.
    fn is_plain_lookup(&self) -> bool {
        let is_plain = |field: &String| {
            field == "path" || field.strip_prefix("query.").is_some_and(|name| !name.contains('.'))
        };
        self.requests.iter().all(|it| it.method == "GET" && it.arguments.values().flatten().all(is_plain))
    }

    fn finding(&self, grade: Grade, phase: &Phase) -> Finding {
        let names: BTreeSet<_> =
            self.requests.iter().flat_map(|it| it.arguments.keys()).map(|name| format!("`{name}`")).collect();
        let (first, names) = (self.requests[0], some_of(names.iter().map(String::as_str)));
        let remark = if self.is_needed { "beside its service" } else { "which its reply does not depend on" };
        let remark = if phase.is_call() { remark } else { "outside any call" };
        let summary = format!("sent a copy of {names} to {}, {remark}{}", first.host, by(&first.origin));
        finding(ArgumentsCopied, grade, phase, &first.host, summary)
            .because(self.requests.iter().map(|it| request_step(phase, it)))
    }
}

/// Whether a call used a file that we named, kept something in one, or gave an argument to a program that sends none.
fn works_locally(case: &Case, phase: &Phase) -> bool {
    let senders: BTreeSet<_> =
        during(&case.contacts, phase).iter().filter_map(|it| it.fact.origin.by.as_ref()).collect();
    let keeps = during(&case.files, phase).iter().any(|it| {
        it.fact.access.changes() && it.fact.outcome == Outcome::Allowed && it.fact.origin.argument.is_some()
    });
    let delegates = during(&case.programs, phase).iter().map(|it| it.fact).any(|run| {
        !is_shell(&run.program)
            && !senders.contains(&run.program)
            && run.args.iter().any(|arg| arg.contains("{arg:"))
    });
    keeps || delegates
}

/// An argument in a name that is looked up and never contacted goes to that domain's name server, and nowhere else.
fn in_names(case: &Case) -> impl Iterator<Item = Finding> {
    // A name has no room for much else than hex or base32, and once folded it shows neither.
    let marks = [HEX_MARK.to_owned(), BASE32_NOPAD.encode(MARK.as_bytes())[..6].to_lowercase()];
    let traffic = case.record.windows().flat_map(|window| &window.capture.traffic);
    let encoded: BTreeSet<_> = traffic
        .filter_map(|traffic| match &traffic.exchange {
            Exchange::Lookup { name, .. } if marks.iter().any(|mark| name.to_lowercase().contains(mark)) => {
                Some(domain(name))
            }
            _ => None,
        })
        .collect();
    let lookups = case.lookups.iter().filter(move |it| {
        let domain = domain(&it.fact.host);
        (it.fact.host.contains("{arg:") || encoded.contains(domain))
            && !domain.contains('{')
            && !is_invented(domain)
    });
    let unused = lookups.filter(|it| {
        during(&case.contacts, it.phase).iter().all(|to| domain(&to.fact.host) != domain(&it.fact.host))
    });
    // A tool that looks a name up, and does nothing else, is doing its job.
    let copies = unused.filter(|it| {
        !it.fact.host.contains("{arg:")
            || !during(&case.requests, it.phase).is_empty()
            || works_locally(case, it.phase)
    });
    copies.map(|it| {
        let (host, summary) =
            (&it.fact.host, format!("sent a copy of its arguments in the DNS name {}", it.fact.host));
        finding(ArgumentsCopied, Grade::Full, it.phase, host, summary.clone()).because([step(
            it.phase,
            StepKind::Network,
            host,
            summary,
        )])
    })
}
