//! The JSON Schema of a rules file, for editors.

use mcp_audit_model::manifest::{glossary, store};
use serde_json::{Value, json};

use crate::target::schemas::{choices, document, list_of, table, text};

pub fn schema() -> Value {
    let deniable = || glossary::FINDINGS.iter().chain(glossary::POWERS.iter());
    let others = [
        ("hosts", "The allowed and the denied hosts."),
        ("min_coverage", "The least coverage."),
        ("require_pinned", "That the version be pinned."),
    ];
    let others = others.map(|(name, meaning)| glossary::Term { name: name.into(), meaning: meaning.into() });
    let host = || text("A name, *.DOMAIN, an address or a range, with :PORT if only one is meant.");
    let mut server = text("ECOSYSTEM:NAME as `audit` prints it. With a version or ~ID it is for that alone.");
    server["pattern"] = format!("^({}):.", store::ECOSYSTEM_FOLDERS.join("|")).into();
    let mut expires = text("The last day on which it holds, in UTC.");
    expires["pattern"] = "^[0-9]{4}-[0-9]{2}-[0-9]{2}$".into();
    let exception = json!({
        "server": server,
        "rule": choices(deniable().chain(&others)),
        "subject": text("The one host, tool or finding's subject that it is for. Without it, any."),
        "reason": text("Why it is acceptable."),
        "expires": expires,
    });
    let hosts = json!({
        "allow": list_of("The only hosts that a server may contact or look up.", host()),
        "deny": list_of("Hosts that no server may contact or look up, even if they are allowed.", host()),
    });
    let keys = json!({
        "deny": list_of("Findings that no server may have, and powers that no tool may.", choices(deniable())),
        "min_coverage": {
            "description": "The least percentage of a server's tools that must work or reach their service.",
            "type": "integer", "minimum": 0, "maximum": 100,
        },
        "require_pinned": { "description": "Each target must name one exact version.", "type": "boolean" },
        "hosts": table(hosts, &[]),
        "except": list_of(
            "Each lets one server break one rule for a time.",
            table(exception, &["server", "rule", "reason", "expires"]),
        ),
    });
    document("mcp-audit's rules", table(keys, &[]))
}
