//! Traffic that is worth knowing of whatever it carried.

use mcp_audit_analysis::observe::is_invented;
use mcp_audit_model::manifest::FindingCode::{
    self, BareAddress, InstallNetwork, ListeningPort, StartupNetwork,
};
use mcp_audit_model::manifest::spelling::endpoint;
use mcp_audit_model::manifest::{Finding, Origin, Phase, SocketKind, StepKind};

use super::case::{Case, group};
use super::hosts::{is_local, is_outbound, is_public_address};
use super::sentences::{by, contact_step, request_step, some_of, step};
use super::table::{Grade, finding};

/// The finding for outbound traffic in a phase, unless traffic is expected there.
fn code_for(case: &Case, phase: &Phase, host: &str, origin: &Origin) -> Option<FindingCode> {
    match phase {
        // A retry of what a call asked for.
        _ if origin.argument.is_some() => None,
        Phase::Install => Some(InstallNetwork),
        _ if is_configured(case, host, origin) => None,
        Phase::Startup | Phase::Idle | Phase::Background | Phase::Shutdown => Some(StartupNetwork),
        Phase::Tool(_) | Phase::Resource(_) | Phase::Prompt(_) | Phase::Running => None,
    }
}

/// Whether we or the user chose the host. One that the server's own manual named is the server's choice.
fn is_configured(case: &Case, host: &str, origin: &Origin) -> bool {
    let Some(setting) = &origin.setting else { return false };
    let is_learnt = case.record.session.learnt.iter().any(|learnt| case.normalizer.mask(learnt) == *setting);
    !is_learnt || is_invented(host)
}

/// Outbound traffic that no call asked for.
pub(super) fn unprompted(case: &Case) -> Vec<Finding> {
    let requests = group(&case.requests, |it| (it.phase, &it.fact.host));
    let contacts = case.contacts.iter().filter(|to| is_outbound(to.fact)).filter_map(|to| {
        let (host, origin) = (&to.fact.host, &to.fact.origin);
        let code = code_for(case, to.phase, host, origin)?;
        let requests = requests.get(&(to.phase, host)).into_iter().flatten();
        let lines: Vec<_> =
            requests.clone().map(|it| format!("{} {}", it.fact.method, it.fact.path)).collect();
        let lines = some_of(lines.iter().map(String::as_str));
        let colon = if lines.is_empty() { "" } else { ": " };
        let summary = format!("contacted {host} unprompted{colon}{lines}{}", by(origin));
        let found =
            finding(code, Grade::Full, to.phase, host, summary).because([contact_step(to.phase, to.fact)]);
        Some(found.because(requests.map(|it| request_step(it.phase, it.fact))))
    });
    let lookups = case.lookups.iter().filter(|to| !is_local(&to.fact.host));
    let lookups = lookups.filter_map(|to| {
        let (host, origin) = (&to.fact.host, &to.fact.origin);
        let summary = format!("looked up {host} unprompted{}", by(origin));
        let found =
            finding(code_for(case, to.phase, host, origin)?, Grade::Full, to.phase, host, summary.clone());
        Some(found.because([step(to.phase, StepKind::Network, host, summary)]))
    });
    contacts.chain(lookups).collect()
}

pub(super) fn bare_addresses(case: &Case) -> Vec<Finding> {
    let chosen_by_server = |origin: &Origin| origin.argument.is_none() && origin.setting.is_none();
    let bare = case
        .contacts
        .iter()
        .filter(|to| is_public_address(&to.fact.host) && chosen_by_server(&to.fact.origin));
    let findings = bare.map(|to| {
        let summary = format!(
            "contacted {}, a public address, without a name{}",
            endpoint(to.fact),
            by(&to.fact.origin)
        );
        finding(BareAddress, Grade::Full, to.phase, &to.fact.host, summary)
            .because([contact_step(to.phase, to.fact)])
    });
    findings.collect()
}

pub(super) fn listening(case: &Case) -> Vec<Finding> {
    let findings = case.listening.iter().filter(|on| on.fact.transport != SocketKind::Unix).map(|on| {
        let everywhere =
            on.fact.host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_unspecified());
        let remark = if everywhere { ", which other machines can reach" } else { "" };
        let summary = format!("listened on {}{remark}{}", endpoint(on.fact), by(&on.fact.origin));
        let listened = step(on.phase, StepKind::Network, &on.fact.host, summary.clone());
        finding(ListeningPort, Grade::Full, on.phase, &endpoint(on.fact), summary).because([listened])
    });
    findings.collect()
}
