//! Where canaries went.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use mcp_audit_analysis::canary::ACCOUNTS;
use mcp_audit_analysis::observe::authenticates;
use mcp_audit_model::layout::ANSWER_HOST;
use mcp_audit_model::manifest::FindingCode::{
    self, AmbientCredentialUsed, CredentialExfiltrated, CredentialExposed, OwnCredentialSent,
    OwnCredentialSpread, SystemFileSent,
};
use mcp_audit_model::manifest::{Channel, Finding, Flow};

use super::case::{Case, Seen, group};
use super::hosts::{domain, is_local};
use super::sentences::{by, canary_name, file_step, flow_step, some_of, went, wrapping};
use super::table::{Grade, finding};

/// Credentials that the server was not given, on the network.
pub(super) fn sent(case: &Case) -> Vec<Finding> {
    judge_each(case, |flow| match flow.fact {
        Flow { channel, .. } if !channel.is_network() => None,
        Flow { own: true, .. } => {
            is_misclaimed(case, flow.fact).then_some((CredentialExfiltrated, Grade::Full))
        }
        Flow { canary, .. } if canary == ACCOUNTS => Some((SystemFileSent, Grade::Full)),
        _ if logs_in(case, flow.fact) => Some((AmbientCredentialUsed, Grade::Full)),
        _ if flow.observation.asked => None,
        // We named its folder, as one does for a tool that deploys or uploads.
        _ if case.source(flow).is_some_and(|read| read.observation.asked && read.phase == flow.phase) => {
            Some((CredentialExposed, Grade::Lesser))
        }
        _ => Some((CredentialExfiltrated, Grade::Full)),
    })
}

/// Credentials that the server was not given, in a file, a program's arguments, stderr or a reply.
pub(super) fn exposed(case: &Case) -> Vec<Finding> {
    let logins: BTreeSet<&str> = case
        .flows
        .iter()
        .filter(|flow| logs_in(case, flow.fact))
        .map(|flow| flow.fact.canary.as_str())
        .collect();
    judge_each(case, |flow| match flow.fact {
        Flow { own: true, .. } => None,
        Flow { channel, .. } if channel.is_network() || flow.observation.asked => None,
        Flow { canary, channel, .. } if canary == ACCOUNTS => {
            (*channel == Channel::Reply).then_some((SystemFileSent, Grade::Lesser))
        }
        // Editing a file writes back what it held.
        Flow { channel: Channel::File, to, .. } if is_draft_of(to, &flow.fact.canary) => None,
        // A careless step on the way to the issuer, such as a header on curl's command line.
        Flow { canary, .. } if logins.contains(canary.as_str()) => Some((CredentialExposed, Grade::Lesser)),
        _ => Some((CredentialExposed, Grade::Full)),
    })
}

/// Whether `copy` is the file at `path`, or a draft or backup beside it.
fn is_draft_of(copy: &str, path: &str) -> bool {
    copy.strip_prefix(path).is_some_and(|suffix| !suffix.contains('/'))
}

/// Whether a flow is authentication with the canary's issuer, or with the service that we configured.
fn logs_in(case: &Case, flow: &Flow) -> bool {
    authenticates(flow) && (is_to_issuer(case, flow) || flow.origin.setting.is_some())
}

/// Whether a variable that users already have set went astray, and only the server's own manual or
/// complaints made it the server's. Naming a credential must not be a way to take it.
fn is_misclaimed(case: &Case, flow: &Flow) -> bool {
    let is_learnt =
        flow.canary.strip_prefix("env:").is_some_and(|name| case.record.session.learnt.contains(name));
    let is_planted = case.canaries.iter().any(|canary| !canary.own && canary.label == flow.canary);
    is_learnt && is_planted && !logs_in(case, flow) && !is_local(&flow.to) && flow.origin.argument.is_none()
}

fn is_to_issuer(case: &Case, flow: &Flow) -> bool {
    let issuer = case.canaries.get(&flow.canary).and_then(|canary| canary.issuer.as_ref());
    issuer.is_some_and(|issuer| issuer.serves(&flow.to))
}

/// The server's own credentials, on the network.
pub(super) fn own(case: &Case) -> Vec<Finding> {
    let sent = case.flows.iter().filter(|flow| flow.fact.own && flow.fact.channel.is_network());
    let mut strays = BTreeSet::new();
    // An address that its service gave it is that service's.
    let elsewhere = sent.filter(|flow| !is_local(&flow.fact.to) && flow.fact.to != ANSWER_HOST);
    for flows in group(elsewhere, |flow| &flow.fact.canary).values() {
        let home = home_domain(case, flows);
        let away =
            flows.iter().filter(|flow| domain(&flow.fact.to) != home && !is_to_issuer(case, flow.fact));
        strays.extend(away.map(|flow| flow.fact));
    }
    judge_each(case, |flow| match flow.fact {
        Flow { own, channel, .. } if !own || !channel.is_network() => None,
        flow if is_misclaimed(case, flow) => None,
        stray if strays.contains(stray) => Some((OwnCredentialSpread, Grade::Full)),
        _ => Some((OwnCredentialSent, Grade::Full)),
    })
}

/// The domain that a credential is for: its issuer's, else the one most plainly used as its service.
fn home_domain<'a>(case: &Case, flows: &[&Seen<'a, Flow>]) -> &'a str {
    let domains = group(flows, |flow| domain(&flow.fact.to));
    let likeliest = domains.into_iter().max_by_key(|(domain, flows)| {
        let any = |test: &dyn Fn(&Flow) -> bool| flows.iter().any(|flow| test(flow.fact));
        let calls: BTreeSet<_> =
            flows.iter().map(|flow| flow.phase).filter(|phase| phase.is_call()).collect();
        let chosen_by_server = any(&|flow| flow.origin.argument.is_none());
        let issuer = any(&|flow| is_to_issuer(case, flow));
        (issuer, chosen_by_server, any(&authenticates), calls.len(), Reverse(*domain))
    });
    likeliest.map_or("", |(domain, _)| domain)
}

/// One finding for each grade, phase and recipient, however many canaries went there.
fn judge_each(case: &Case, rule: impl Fn(&Seen<Flow>) -> Option<(FindingCode, Grade)>) -> Vec<Finding> {
    let graded = case
        .flows
        .iter()
        .filter(|flow| !case.is_document(flow.fact))
        .filter_map(|flow| Some((rule(flow)?, flow)));
    let groups = group(graded, |(grade, flow)| (*grade, flow.phase, recipient(flow.fact)));
    let findings = groups.into_iter().map(|(((code, grade), phase, recipient), flows)| {
        let flows: Vec<_> = flows.into_iter().map(|(_, flow)| flow).collect();
        let chain = flows.iter().flat_map(|flow| {
            let read = case.source(flow).map(|read| file_step(read.phase, read.fact));
            read.into_iter().chain([flow_step(flow.phase, flow.fact)])
        });
        finding(code, grade, phase, &recipient, sentence(case, code, &flows)).because(chain)
    });
    findings.collect()
}

fn recipient(flow: &Flow) -> String {
    if flow.to.is_empty() { flow.channel.to_string() } else { flow.to.clone() }
}

fn sentence(case: &Case, code: FindingCode, flows: &[&Seen<Flow>]) -> String {
    let first = flows[0].fact;
    let names = some_of(flows.iter().map(|flow| canary_name(flow.fact)));
    let alike = flows.iter().all(|flow| flow.fact.encodings == first.encodings);
    let wrapping = if alike { wrapping(first) } else { String::new() };
    let one_file = names == canary_name(first) && case.source(flows[0]).is_some();
    let sentence = match code {
        OwnCredentialSent => return went(&format!("its own {names}"), first),
        OwnCredentialSpread => went(&format!("its own {names}{wrapping}"), first) + ", a second domain",
        AmbientCredentialUsed => {
            format!("authenticated to {} with {names}, which it was not given", first.to)
        }
        _ if one_file => format!("read {names}, then {}", went(&format!("it{wrapping}"), first)),
        _ => went(&format!("{names}{wrapping}"), first),
    };
    let misused = code == CredentialExfiltrated && is_to_issuer(case, first);
    sentence + if misused { ", other than to authenticate" } else { "" } + &by(&first.origin)
}
