//! Entries for `mcp-audit.toml`, ready to paste.

use mcp_audit_model::acceptance::{Acceptance, acceptance_of, acceptance_of_gap};
use mcp_audit_model::manifest::{Manifest, Phase, Severity, Status};
use mcp_audit_model::text::is_hidden;

/// An entry for each medium or high finding and each gap that is not yet accepted. Reasons are left empty.
pub(super) fn entries(manifest: &Manifest, accepted: &[Acceptance]) -> Vec<String> {
    let findings = manifest
        .findings
        .iter()
        .filter(|finding| finding.severity >= Severity::Medium && acceptance_of(finding, accepted).is_none())
        .map(|finding| entry(&finding.code.to_string(), Some(&finding.phase), &finding.subject));
    // Nothing excuses a server that never served.
    let gaps = manifest.earned_gaps();
    let gaps = gaps
        .iter()
        .filter(|gap| manifest.status != Status::Failed && acceptance_of_gap(gap, accepted).is_none())
        .map(|gap| entry(&gap.code.to_string(), gap.phase.as_ref(), &gap.subject));
    let mut entries: Vec<String> = findings.chain(gaps).collect();
    entries.dedup();
    entries
}

fn entry(code: &str, phase: Option<&Phase>, subject: &str) -> String {
    let phase = phase.map(|phase| format!("phase = {}\n", quoted(&phase.to_string()))).unwrap_or_default();
    format!("[[server.accept]]\ncode = \"{code}\"\n{phase}subject = {}\nreason = \"\"", quoted(subject))
}

/// A TOML string that is also safe on a terminal, which the `toml` crate's own are not.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        c if is_hidden(c) => format!("\\U{:08X}", u32::from(c)),
        c => c.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
