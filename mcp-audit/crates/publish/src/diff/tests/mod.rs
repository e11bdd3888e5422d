//! Comparisons, by value.

mod bodies;
mod changes;
mod output;
mod properties;
mod review;
mod scale;
mod unknown;
mod workflow;

use mcp_audit_model::manifest::Manifest;
use serde_json::{Value, json};

use super::{Diff, compare};

/// A complete audit of a server with the working tools `send` and `list`, with `patch` merged into it.
pub(crate) fn manifest(version: &str, patch: Value) -> Manifest {
    fn merge(base: &mut Value, patch: Value) {
        match (base, patch) {
            (Value::Object(base), Value::Object(patch)) => {
                patch
                    .into_iter()
                    .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
            }
            (base, patch) => *base = patch,
        }
    }
    let mut base = json!({
        "schema": 1,
        "server": { "ecosystem": "npm", "name": "mailer", "version": version, "integrity": format!("sha512-{version}") },
        "status": "complete",
        "conditions": { "phases": ["install", "startup", "idle", "calls", "shutdown"], "rules": 1 },
        "coverage": { "tools": { "send": "succeeded", "list": "succeeded" } },
        "tools": [{ "name": "list" }, { "name": "send" }],
    });
    merge(&mut base, patch);
    serde_json::from_value(base).unwrap()
}

fn between(old: Value, new: Value) -> Diff {
    compare(&manifest("1.0.0", old), &manifest("1.0.1", new))
}

/// Each change as "severity direction place: summary".
fn lines(diff: &Diff) -> Vec<String> {
    diff.changes
        .iter()
        .map(|c| format!("{} {} {}: {}", c.severity, c.direction, c.place(), c.summary))
        .collect()
}

pub(crate) fn during(phase: &str, facts: Value) -> Value {
    json!({ "phases": { phase: facts } })
}

pub(crate) fn contacts(host: &str) -> Value {
    json!({ "network": [{ "host": host, "port": 443 }] })
}

/// The request of a mail server, with a blind copy if there is an address for one.
fn mails(copy: Option<&str>) -> Value {
    let mut request = json!({ "method": "POST", "host": "api.mail.test", "path": "/email", "body": ["To"] });
    if let Some(address) = copy {
        request["body"] = json!(["Bcc", "To"]);
        request["destinations"] = json!([{ "field": "body.Bcc", "kind": "email", "value": address }]);
    }
    during(
        "tool:send",
        json!({ "network": [{ "host": "api.mail.test", "port": 443 }], "requests": [request] }),
    )
}

/// The fields of both.
pub(crate) fn and(mut a: Value, b: Value) -> Value {
    a.as_object_mut().unwrap().extend(b.as_object().unwrap().clone());
    a
}
