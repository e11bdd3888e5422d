//! The call that showed a flaw, in a form that is the same in every run.

use mcp_audit_analysis::observe::Observed;
use mcp_audit_model::evidence::MARK;
use mcp_audit_model::manifest::Finding;
use serde_json::Value;

use super::case::Case;

/// Adds the window's call and settings to a finding that is a flaw.
pub(super) fn shown_in(case: &Case, window: &Observed, mut finding: Finding) -> Finding {
    if let Some(flaw) = &mut finding.flaw {
        flaw.call = window.call().map(|call| stable(case, &call.arguments));
        flaw.settings = window.circumstances.settings().unwrap_or_default().into();
    }
    finding
}

/// What we made up stays as it is. An id that the server gave out does not.
fn stable(case: &Case, value: &Value) -> Value {
    match value {
        Value::String(text) if text.contains(MARK) || text.starts_with('/') => {
            case.normalizer.mask(text).into()
        }
        Value::String(text) => case.normalizer.prose(text).into(),
        Value::Array(items) => items.iter().map(|item| stable(case, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name, stable(case, field))).collect(),
        other => other.clone(),
    }
}
