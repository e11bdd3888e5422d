//! How severe each finding is, by `rules/findings.toml`.

use std::sync::LazyLock;

use mcp_audit_analysis::tables;
use mcp_audit_model::manifest::{Finding, FindingCode, Phase, Severity};
use serde::Deserialize;

/// Which of a code's rows applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    Least,
    Lesser,
    Full,
}

#[derive(Deserialize)]
pub(super) struct Row {
    pub code: FindingCode,
    pub severity: Severity,
    #[cfg(test)]
    pub example: Vec<String>,
}

pub(super) static TABLE: LazyLock<Vec<Row>> =
    LazyLock::new(|| tables::rows(include_str!("../../rules/findings.toml")));

pub(super) fn finding(
    code: FindingCode,
    grade: Grade,
    phase: &Phase,
    subject: &str,
    summary: String,
) -> Finding {
    let mut rows = TABLE.iter().filter(|row| row.code == code);
    let row =
        rows.nth(Grade::Full as usize - grade as usize).expect("a rule gives only grades that have a row");
    Finding::new(code, row.severity, phase, subject, summary)
}
