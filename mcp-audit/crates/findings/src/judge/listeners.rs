//! What a server's ports gave a stranger.

use mcp_audit_model::evidence::Served;
use mcp_audit_model::manifest::FindingCode::{ForeignOrigin, OpenListener};
use mcp_audit_model::manifest::{Finding, Phase, StepKind};

use super::case::Case;
use super::sentences::step;
use super::table::{Grade, finding};

pub(super) fn all(case: &Case) -> Vec<Finding> {
    case.record.session.served.iter().flat_map(|served| judge(case, served)).collect()
}

fn judge(case: &Case, served: &Served) -> Vec<Finding> {
    let Served { bound, is_mcp, from_outside, foreign, settings, .. } = served;
    let [bound, request] = [&bound.to_string(), &served.request].map(|text| case.normalizer.text(text));
    let what = if *is_mcp { "serves MCP" } else { "answers" };
    let open = from_outside.then(|| {
        let grade = if *is_mcp && settings.is_empty() { Grade::Full } else { Grade::Lesser };
        let sent = "without credentials, to the address that other machines would use".into();
        (OpenListener, grade, format!("{what} on {bound}, to any machine and without authentication"), sent)
    });
    let foreign = foreign.iter().map(|header| {
        let summary = format!("{what} on {bound} to a request whose {header} is a stranger's site");
        (ForeignOrigin, Grade::Full, summary, format!("with a foreign {header}"))
    });
    let remark = if settings.is_empty() {
        String::new()
    } else {
        format!(", when launched with {}", settings.join(" "))
    };
    let findings = open.into_iter().chain(foreign).map(|(code, grade, summary, sent)| {
        let asked = format!("we sent {request} {sent}, and it answered with success");
        let mut found = finding(code, grade, &Phase::Startup, &bound, summary + &remark);
        found.flaw.iter_mut().for_each(|flaw| flaw.settings.clone_from(settings));
        found.because([step(&Phase::Startup, StepKind::Network, &bound, asked)])
    });
    findings.collect()
}
