//! The results of `check` and of a team's rules as SARIF 2.1.0, for code scanning.

use std::collections::BTreeMap;

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{GapCode, Server, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::checked::{Checked, Judgement};
use super::terminal::plain;
use super::{Change, Direction, Edit, Side};
use crate::render::coverage::Shortfall;
use crate::render::shortfalls::{CAUSES_SHOWN, rest};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// The most results for one server in one file, the worst first. Code scanning shows 5,000 in all.
const RESULT_LIMIT: usize = 200;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const CURE: &str =
    "Read the change. If you trust it, approve it with `mcp-audit check --update SERVER --reason TEXT`.";

/// One result, before it is placed.
pub(crate) struct Alert {
    pub rule: String,
    pub title: String,
    pub help: &'static str,
    pub severity: Severity,
    pub message: String,
    /// Tells it from the server's other alerts, in any version.
    pub identity: String,
}

impl Alert {
    pub(crate) fn new(rule: &str, title: &str, message: &str, identity: &str) -> Self {
        let [rule, title, message, identity] = [rule, title, message, identity].map(String::from);
        Self { rule, title, help: CURE, severity: Severity::Medium, message, identity }
    }
}

/// The results of one run.
#[derive(Debug, Default)]
pub struct Log {
    /// Each rule's worst severity, title and help.
    rules: BTreeMap<String, (Severity, String, &'static str)>,
    results: Vec<Value>,
    /// How many results have each identity.
    occurrences: BTreeMap<String, usize>,
}

impl Log {
    /// `line` is the one of `list` that names the server.
    pub fn add_check(&mut self, checked: &Checked, list: &str, line: usize) {
        self.add(&checked.server, list, alerts(checked).into_iter().map(|alert| (line, alert)));
    }

    /// Each alert comes with its line in `file`.
    pub(crate) fn add(&mut self, server: &Server, file: &str, alerts: impl Iterator<Item = (usize, Alert)>) {
        let uri = utf8_percent_encode(file, ESCAPED).to_string();
        let uri = if uri.starts_with('/') { format!("file://{uri}") } else { uri };
        for (line, Alert { rule, title, help, severity, message, identity }) in alerts.take(RESULT_LIMIT) {
            let identity = format!("{} {} {:?} {rule} {identity}", server.ecosystem, server.name, server.id);
            let identity = sha256(identity.as_bytes());
            let occurrence = self.occurrences.entry(identity.clone()).or_default();
            *occurrence += 1;
            // Code scanning reads no other fingerprint. Left to work this one out from the line, it would give
            // all of a server's results the same.
            let line_hash = format!("{}:{occurrence}", &identity[..16]);
            let place = json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": line } });
            self.results.push(json!({
                "ruleId": rule,
                "level": level(severity),
                "message": { "text": literal(&format!("{}: {message}", plain(&server.to_string()))) },
                "locations": [{ "physicalLocation": place }],
                "partialFingerprints": { "behaviour/v1": identity, "primaryLocationLineHash": line_hash },
            }));
            let (worst, ..) = self.rules.entry(rule).or_insert((severity, title, help));
            *worst = severity.max(*worst);
        }
    }

    pub fn render(&self) -> String {
        let rules = self.rules.iter().map(|(id, (severity, title, help))| rule(id, *severity, title, help));
        let rules: Vec<_> = rules.collect();
        let driver = json!({ "name": "mcp-audit", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
        let runs = [json!({ "tool": { "driver": driver }, "results": self.results })];
        format!("{:#}\n", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": runs }))
    }
}

/// `servers` pairs each server with the line of `list` that names it.
pub fn render<'a>(list: &str, servers: impl IntoIterator<Item = (&'a Checked, usize)>) -> String {
    let mut log = Log::default();
    servers.into_iter().for_each(|(checked, line)| log.add_check(checked, list, line));
    log.render()
}

fn alerts(checked: &Checked) -> Vec<Alert> {
    let unapproved = (checked.result == Judgement::Unapproved)
        .then(|| Alert::new("unapproved", "An MCP server has no approval", "it has no approval", ""));
    let gaps = checked.gaps.iter().map(|gap| {
        let title = "Part of an MCP server's behaviour could not be seen";
        let is_of_tools = gap.code == GapCode::ToolsUnseen;
        let message = if is_of_tools { not_seen(&checked.diff.new) } else { plain(&gap.summary) };
        Alert::new(&format!("gap/{}", gap.code), title, &message, &format!("{:?} {}", gap.phase, gap.subject))
    });
    let is_said = checked.gaps.iter().any(|gap| gap.code == GapCode::ToolsUnseen);
    let partial = (!is_said && !checked.diff.new.shortfalls.is_empty()).then(|| {
        let title = "Not every tool of an MCP server was seen at work";
        Alert { severity: Severity::Info, ..Alert::new("partial", title, &not_seen(&checked.diff.new), "") }
    });
    let is_in_doubt = checked.gaps.is_empty() && checked.diff.is_in_doubt(Severity::Medium);
    let wanted = |change: &&Change| match change.direction {
        // Code scanning ignores suppressions, and would raise an alert for it.
        _ if change.accepted.is_some() => false,
        Direction::Lost => false,
        Direction::Unknown => is_in_doubt && change.severity >= Severity::Medium,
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
        help: CURE,
    }
}

fn rule(id: &str, severity: Severity, title: &str, help: &str) -> Value {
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
        "help": { "text": help },
        "defaultConfiguration": { "level": level(severity) },
        "properties": { "tags": ["security"], "security-severity": score },
    })
}

/// In a SARIF message, square brackets make a link and braces a placeholder.
fn literal(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Info => "note",
    }
}
