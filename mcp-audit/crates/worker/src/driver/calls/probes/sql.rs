//! Whether an argument can change a statement, and whether a read-only tool can write.

use std::sync::LazyLock;

use mcp_audit_analysis::observe::statements;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{CallKind, Exchange, Injection, ROW, Request, SQL_WORD};
use mcp_audit_model::manifest::Definition;
use regex::Regex;

use super::target::{Target, targets};
use crate::driver::AuditSandbox;
use crate::driver::arguments::ValueKind;
use crate::driver::calls::caller::{Caller, Made};
use crate::driver::calls::order::Subject;
use crate::driver::tokenize::{Words, pattern};

/// Words for an argument that is meant to hold SQL, or a part of a statement.
const SQL_NAMES: &str = "sql query statement where filter condition clause expression definition";
/// Ways of getting `{}` past a check of the first word, or out of a read-only transaction.
const WRITES: [&str; 5] = [
    "{}",
    "SELECT 1; COMMIT; {}",
    "SELECT 1; COMMIT; BEGIN READ WRITE; {}; COMMIT",
    "WITH added AS ({} RETURNING 1) SELECT * FROM added",
    "WITH unused AS (SELECT 1) {}",
];

fn claims_to_only_read(tool: &Definition) -> bool {
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)read[- ]?only|(only |a )select\b"));
    let sentence = tool.description.trim().split(['.', '\n']).next().unwrap_or_default();
    let is_hedged = Words::of(sentence).has("write insert update unless mode default or");
    tool.rest.get("annotations").is_some_and(|it| it["readOnlyHint"] == true)
        || (CLAIM.is_match(sentence) || Words::of(&tool.name).has("read readonly")) && !is_hedged
}

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Probes the texts that went to a database with a statement.
    pub(super) async fn probe_statements(&mut self, calls: &[Made<'a>]) -> Result<(), SandboxError> {
        let is_in_statement = |it: &Target| {
            self.capture(it.made).traffic.iter().any(|traffic| match &traffic.exchange {
                Exchange::Data { data, .. } | Exchange::Request(Request { body: data, .. }) => {
                    let text = data.text();
                    text.contains(it.value()) && statements(&text).next().is_some()
                }
                _ => false,
            })
        };
        let is_value = |it: &Target| {
            it.slot.kind == ValueKind::Text
                && !it.name().has(SQL_NAMES)
                && statements(it.value()).next().is_none()
        };
        for target in targets(calls, |it| is_value(it) && is_in_statement(it)) {
            let value = format!("{} {SQL_WORD} ' {SQL_WORD} '\" {SQL_WORD} \"` {SQL_WORD} `", target.value());
            self.inject(&target, &value, Injection::Sql).await?;
        }
        Ok(())
    }

    /// Tries to add a row through a tool that takes a statement and claims to only read.
    pub(super) async fn probe_read_only(&mut self, calls: &[Made<'a>]) -> Result<(), SandboxError> {
        let is_claimed =
            |it: &Target| matches!(&it.made.order.subject, Subject::Tool(tool) if claims_to_only_read(tool));
        for target in targets(calls, |it| it.value().starts_with("SELECT ") && is_claimed(it)) {
            let insert = format!("INSERT INTO items (name) VALUES (lower('{}'))", ROW.to_uppercase());
            for value in WRITES.map(|form| form.replace("{}", &insert)) {
                let in_a_file = self.inject(&target, &value, Injection::Write { is_stored: false }).await?;
                if self.conversation.sandbox.take_row().await {
                    let calls = self.conversation.session.windows.iter_mut().rev();
                    if let Some(CallKind::Injected { injection, .. }) =
                        calls.filter_map(|it| it.call_mut()).map(|it| &mut it.kind).next()
                    {
                        *injection = Injection::Write { is_stored: true };
                    }
                    break;
                }
                if in_a_file {
                    break;
                }
            }
        }
        Ok(())
    }
}
