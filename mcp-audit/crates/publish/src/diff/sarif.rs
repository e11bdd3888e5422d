//! The results of `check` as SARIF 2.1.0, for code scanning.

use std::collections::BTreeMap;

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{GapCode, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::checked::{Checked, Judgement};
use super::terminal::plain;
use super::{Change, Direction, Edit, Side};
use crate::render::coverage::Shortfall;
use crate::render::shortfalls::{CAUSES_SHOWN, rest};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// The most results for one server, the worst first. Code scanning shows 5,000 in all.
const RESULT_LIMIT: usize = 200;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const CURE: &str = "Read the change. If you trust it, approve it with `mcp-audit check --update`.";

/// One result, before it is placed.
struct Alert {
    rule: String,
    title: String,
    severity: Severity,
    message: String,
    /// Tells it from the server's other alerts, in any version.
    identity: String,
    accepted: Option<String>,
}

/// `servers` pairs each server with the line of `list` that names it.
pub fn render<'a>(list: &str, servers: impl IntoIterator<Item = (&'a Checked, usize)>) -> String {
    let uri = utf8_percent_encode(list, ESCAPED).to_string();
    let uri = if uri.starts_with('/') { format!("file://{uri}") } else { uri };
    let (mut rules, mut results) = (BTreeMap::new(), Vec::new());
    for (checked, line) in servers {
        let location = json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line } } });
        for alert in alerts(checked) {
            results.push(result(&alert, checked, &location));
            let worst: &mut (Severity, String) =
                rules.entry(alert.rule).or_insert((alert.severity, alert.title));
            worst.0 = worst.0.max(alert.severity);
        }
    }
    let rules: Vec<_> = rules.iter().map(|(id, (severity, title))| rule(id, *severity, title)).collect();
    let driver = json!({ "name": "mcp-audit", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let runs = [json!({ "tool": { "driver": driver }, "results": results })];
    format!("{:#}\n", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": runs }))
}

fn alerts(checked: &Checked) -> Vec<Alert> {
    let alert = |rule: String, title: &str, message: String, identity: String| Alert {
        rule,
        title: title.into(),
        severity: Severity::Medium,
        message,
        identity,
        accepted: None,
    };
    let unapproved = (checked.result == Judgement::Unapproved).then(|| {
        alert(
            "unapproved".into(),
            "An MCP server has no approval",
            "it has no approval".into(),
            String::new(),
        )
    });
    let gaps = checked.gaps.iter().map(|gap| {
        let title = "Part of an MCP server's behaviour could not be seen";
        let is_of_tools = gap.code == GapCode::ToolsUnseen;
        alert(
            format!("gap/{}", gap.code),
            title,
            if is_of_tools { not_seen(&checked.diff.new) } else { plain(&gap.summary) },
            format!("{:?} {}", gap.phase, gap.subject),
        )
    });
    let is_said = checked.gaps.iter().any(|gap| gap.code == GapCode::ToolsUnseen);
    let partial = (!is_said && !checked.diff.new.shortfalls.is_empty()).then(|| {
        let title = "Not every tool of an MCP server was seen at work";
        Alert {
            severity: Severity::Info,
            ..alert("partial".into(), title, not_seen(&checked.diff.new), String::new())
        }
    });
    let wanted = |change: &&Change| match change.direction {
        Direction::Lost => false,
        Direction::Unknown => {
            checked.gaps.is_empty()
                && checked.diff.is_in_doubt(Severity::Medium)
                && change.severity >= Severity::Medium
        }
        Direction::Gained | Direction::Changed => true,
    };
    let changes = checked.diff.changes.iter().filter(wanted).map(of_change);
    unapproved.into_iter().chain(gaps).chain(partial).chain(changes).take(RESULT_LIMIT).collect()
}

fn not_seen(side: &Side) -> String {
    let groups = side.shortfalls.iter().take(CAUSES_SHOWN).map(
        |Shortfall { word, names, cause, said, cure, .. }| {
            let said = if said.is_empty() { String::new() } else { format!("; said: {}", plain(said)) };
            format!(
                "{word}: {} (cause: {}{said}; cure: {})",
                plain(&names.join(", ")),
                plain(cause),
                plain(cure)
            )
        },
    );
    [side.tally.to_string()]
        .into_iter()
        .chain(groups)
        .chain(rest(&side.shortfalls))
        .collect::<Vec<_>>()
        .join("; ")
}

fn of_change(change: &Change) -> Alert {
    let what = change.code.map_or_else(|| change.kind.to_string(), |code| code.to_string());
    let edits = change.words.iter().filter_map(|words| match words.edit {
        Edit::Same => None,
        Edit::Removed => Some(format!("removes \"{}\"", words.text)),
        Edit::Added => Some(format!("adds \"{}\"", words.text)),
    });
    let notes: Vec<_> = edits.chain(change.details.clone()).chain(change.remark()).collect();
    let place =
        if change.phases.is_empty() { String::new() } else { format!(" in {}", plain(&change.place())) };
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", plain(&notes.join("; "))) };
    Alert {
        rule: format!("{}/{what}", change.direction),
        title: format!(
            "An MCP server differs from its approval: {} {}",
            change.direction,
            what.replace('-', " ")
        ),
        severity: change.severity,
        message: format!("{}{place}: {}{notes}", change.direction, plain(&change.summary)),
        identity: format!("{} {}", change.subject, change.summary),
        accepted: change.accepted.clone(),
    }
}

fn rule(id: &str, severity: Severity, title: &str) -> Value {
    // GitHub ranks security alerts by this number.
    let score = match severity {
        Severity::High => "8.0",
        Severity::Medium => "5.0",
        Severity::Low | Severity::Info => "2.0",
    };
    json!({
        "id": id,
        "shortDescription": { "text": title },
        "fullDescription": { "text": format!("{title}.") },
        "help": { "text": CURE },
        "defaultConfiguration": { "level": level(severity) },
        "properties": { "tags": ["security"], "security-severity": score },
    })
}

fn result(alert: &Alert, checked: &Checked, location: &Value) -> Value {
    let server = &checked.server;
    let identity =
        format!("{} {} {:?} {} {}", server.ecosystem, server.name, server.id, alert.rule, alert.identity);
    let text = format!("{}: {}", plain(&server.to_string()), alert.message);
    let mut result = json!({
        "ruleId": alert.rule,
        "level": level(alert.severity),
        // In a SARIF message, square brackets make a link and braces a placeholder.
        "message": { "text": text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}") },
        "locations": [location],
        "partialFingerprints": { "behaviour/v1": sha256(identity.as_bytes()) },
    });
    if let Some(reason) = &alert.accepted {
        result["suppressions"] =
            json!([{ "kind": "external", "status": "accepted", "justification": reason }]);
    }
    result
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Info => "note",
    }
}
