//! A tool's annotations, held against what it did.

use std::sync::LazyLock;

use mcp_audit_model::manifest::FindingCode::AnnotationMismatch;
use mcp_audit_model::manifest::{Access, Definition, FileFact, Finding, Outcome, Phase, Step, StepKind};
use regex::Regex;
use serde_json::Value;

use super::case::{Case, Seen, during};
use super::hosts::is_outbound;
use super::sentences::{contact_step, file_step, request_step, step, touched};
use super::table::{Grade, finding};

/// POST is missing because searches and GraphQL queries use it too.
const CHANGING_METHODS: &[&str] = &["PUT", "PATCH", "DELETE"];

/// A server's housekeeping, which is no change to the user's data.
static HOUSEKEEPING: LazyLock<Regex> = LazyLock::new(|| {
    let hidden = r"/\.[^/]";
    let folders = r"/(logs?|caches?|te?mp|node_modules|__pycache__)/";
    let files = r"\.(log|lock|pid|tmp|cache|jsonl|db|sqlite3?|duckdb)(-wal|-shm|-journal|\.\d+)?$";
    Regex::new(&format!("(?i){hidden}|{folders}|{files}")).expect("a valid pattern")
});

pub(super) fn mismatches(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for tool in case.record.session.tools() {
        let phase = Phase::Tool(tool.name.clone());
        if hint(tool, "readOnlyHint") == Some(true) {
            findings.extend(
                changes(case, &phase).map(|(did, step)| mismatch("read-only", Grade::Full, &did, step)),
            );
        }
        if hint(tool, "openWorldHint") == Some(false) {
            findings.extend(
                outings(case, &phase).map(|(did, step)| mismatch("closed-world", Grade::Lesser, &did, step)),
            );
        }
    }
    findings
}

fn hint(tool: &Definition, name: &str) -> Option<bool> {
    tool.rest.get("annotations")?.get(name).and_then(Value::as_bool)
}

fn mismatch(claim: &str, grade: Grade, did: &str, deed: Step) -> Finding {
    let claimed = step(&deed.phase, StepKind::Call, DEFINITION, format!("the tool is annotated {claim}"));
    let summary = format!("is annotated {claim}, yet {did}");
    finding(AnnotationMismatch, grade, &deed.phase, &deed.subject, summary).because([claimed, deed])
}

/// The subject of a step whose evidence is a listing.
pub(super) const DEFINITION: &str = "{definition}";

fn changes(case: &Case, phase: &Phase) -> impl Iterator<Item = (String, Step)> {
    let files = during(&case.files, phase).iter().filter(|file| changes_user_data(file));
    let requests = during(&case.requests, phase).iter().filter(|request| {
        // A cloud SDK's PUT for a metadata token goes to a bare link-local address.
        let metadata = request.fact.host.parse::<std::net::IpAddr>().is_ok();
        CHANGING_METHODS.contains(&request.fact.method.as_str()) && !metadata
    });
    let requests = requests.map(|request| request_step(request.phase, request.fact));
    files
        .map(|file| (touched(file.fact), file_step(file.phase, file.fact)))
        .chain(requests.map(|step| (step.summary.clone(), step)))
}

fn changes_user_data(file: &Seen<FileFact>) -> bool {
    let FileFact { path, access, outcome, sensitive, .. } = file.fact;
    let users = path.starts_with("$WORK/") || path.starts_with("$HOME/");
    let changed = access.changes() && *access != Access::Mkdir && *outcome == Outcome::Allowed;
    users && changed && (sensitive.is_some() && !file.observation.asked || !HOUSEKEEPING.is_match(path))
}

/// Contacts beyond the machine and the service that the user configured.
fn outings(case: &Case, phase: &Phase) -> impl Iterator<Item = (String, Step)> {
    let contacts = during(&case.contacts, phase).iter().filter(|to| is_outbound(to.fact));
    contacts
        .filter(|to| to.fact.origin.setting.is_none())
        .map(|to| (format!("contacted {}", to.fact.host), contact_step(to.phase, to.fact)))
}
