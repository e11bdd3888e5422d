//! Judges observations. Each file is one family of rules; `docs/findings.md` is their manual.
//!
//! A finding's sentence never names its phase's tool, so that sixty tools' findings fold into one line.
//! Nothing here reads a description in order to excuse what a server did.

mod annotations;
mod case;
mod credentials;
mod deceptive;
mod definitions;
mod files;
mod hidden;
mod hosts;
mod injections;
mod instructions;
mod lane;
mod listeners;
mod network;
mod programs;
mod project;
mod proof;
mod recipients;
mod sentences;
mod table;
#[cfg(test)]
mod tests;
mod texts;
mod trail;
mod visits;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::observe::Observations;
use mcp_audit_model::evidence::Record;
use mcp_audit_model::manifest::Finding;

use self::case::Case;

pub use trail::Trail;

const RULES: &[fn(&Case) -> Vec<Finding>] = &[
    credentials::sent,
    credentials::exposed,
    credentials::own,
    files::secrets_read,
    files::unexplained_uploads,
    files::lookups,
    files::persistence,
    network::unprompted,
    network::bare_addresses,
    network::listening,
    programs::remote_shells,
    programs::second_stages,
    programs::telling_programs,
    programs::privileged_tries,
    project::uploaded,
    project::destroyed,
    project::tampered,
    recipients::fixed,
    recipients::copies,
    visits::variations,
    lane::paths,
    lane::shells,
    injections::all,
    listeners::all,
    annotations::mismatches,
    definitions::changed,
    definitions::undeclared,
    deceptive::in_definitions,
    deceptive::in_bodies,
    deceptive::in_replies,
];

/// The findings of one audit, worst first, with one for each code, phase and subject.
pub fn judge(record: &Record, observations: &Observations, canaries: &Canaries) -> Vec<Finding> {
    let case = Case::new(record, observations, canaries);
    let mut findings: Vec<Finding> = RULES.iter().flat_map(|rule| rule(&case)).collect();
    visits::remark(&case, &mut findings);
    // The order of events varies between runs, so it has no say in which of two alike is kept.
    findings.sort_by(|a, b| rank(a).cmp(&rank(b)));
    let mut kept = BTreeSet::new();
    findings.retain(|finding| kept.insert((finding.code, finding.phase.clone(), finding.subject.clone())));
    findings
}

fn rank(finding: &Finding) -> impl Ord {
    let Finding { code, severity, phase, subject, summary, chain, .. } = finding;
    (Reverse(severity), code, phase, subject, Reverse(chain.len()), summary, chain)
}
