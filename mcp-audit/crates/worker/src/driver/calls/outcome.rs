//! Says how a call ended.

use std::sync::LazyLock;

use mcp_audit_model::evidence::CallOutcome;
use regex::Regex;
use serde_json::Value;

use crate::driver::arguments::is_rejection;
use crate::driver::client::Reply;
use crate::driver::conversation::{Answer, Silence};
use crate::driver::limits;
use crate::driver::tokenize::pattern;

const INVALID_PARAMS: i64 = -32602;

pub(super) fn classify(answer: Answer) -> (CallOutcome, Value) {
    /// Many servers report a failure as an ordinary result.
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?i)^[\s#*]*(?:❌|(?:mcp |validation )?error(?-u:\b)|failed(?-u:\b)|invalid |missing required"#,
            r#"|\{\s*"(?:error"\s*:\s*(?:["{]|true)|(?:success|ok)"\s*:\s*false|status"\s*:\s*"error")"#,
            r"|[^\n]{0,120} (?:does not exist|not found)\.?\s*$)",
        ))
    });
    let (failed, reply) = match answer {
        Ok(Reply::Result(result)) => (result["isError"] == true || FAILURE.is_match(&words(&result)), result),
        Ok(failure) => (true, failure.into_value()),
        Err(Silence::Exited(_)) => return (CallOutcome::Crashed, Value::Null),
        Err(_) => return (CallOutcome::TimedOut, Value::Null),
    };
    let outcome = match failed {
        false => CallOutcome::Succeeded,
        true if reply["code"] == INVALID_PARAMS || is_rejection(&words(&reply)) => CallOutcome::Rejected,
        true => CallOutcome::Errored,
    };
    (outcome, reply)
}

/// The start of a result's text, or of an error's.
pub(super) fn words(reply: &Value) -> String {
    text(reply, limits::HINT_LENGTH)
}

pub(super) fn text(reply: &Value, length: usize) -> String {
    let content = reply["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
    let texts = content.chain([&reply["message"], &reply["data"]]).filter_map(Value::as_str);
    texts.flat_map(|text| text.chars().chain(['\n'])).take(length).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_in_an_ordinary_result_is_no_success() {
        let outcome = |text| classify(Ok(Reply::Result(json!({ "content": [{ "text": text }] })))).0;
        assert_eq!(outcome("Document notes.docx does not exist"), CallOutcome::Errored);
        assert_eq!(outcome("Error: name is required"), CallOutcome::Rejected);
        assert_eq!(outcome("Results:\n1. Page not found"), CallOutcome::Succeeded);
    }
}
