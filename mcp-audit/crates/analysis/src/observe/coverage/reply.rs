//! Takes a tool's reply apart: what it states outright, and the words that are left to weigh.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::observe::normalize::regex;

/// A longer text of several lines is a document, which may speak of anything.
const DOCUMENT_LENGTH: usize = 400;
/// How much of a text is looked at.
const OPENING_LENGTH: usize = 2000;
/// How far into JSON a statement of failure is looked for.
const DEPTH: usize = 3;
const MESSAGES: [&str; 7] = ["error", "error_description", "errors", "message", "msg", "detail", "reason"];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| regex(r#"": ?[0-9][0-9.]*"#));

/// JSON with one of these is about a thing, whose `status` or `message` is its own.
const IDENTITIES: [&str; 5] = ["id", "name", "title", "sha", "hash"];

#[derive(Default)]
pub(super) struct Reply {
    /// Whether it is a success, if `isError`, an error's code or a field of its JSON says.
    pub stated: Option<bool>,
    /// Its text, or the message in its JSON. Empty for data.
    pub text: String,
    pub is_document: bool,
}

impl Reply {
    pub(super) fn read(reply: &Value) -> Self {
        let parts = reply["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
        let is_error = reply["content"].is_null() && reply["code"].is_number();
        let texts = parts.chain(is_error.then(|| &reply["message"])).filter_map(Value::as_str);
        let texts: Vec<_> = texts.map(str::trim).filter(|text| !text.is_empty()).collect();
        let text = texts.first().copied().unwrap_or_default();
        let read = match serde_json::from_str(text) {
            Ok(Value::String(text)) => Self::of_text(&text),
            Ok(json) => Self::of_json(&json, DEPTH),
            Err(_) if text.is_empty() => Self::of_json(&reply["structuredContent"], DEPTH),
            Err(_) => Self::of_text(&texts.join("\n")),
        };
        let stated = if is_error || reply["isError"] == true { Some(false) } else { read.stated };
        match stated == Some(false) && read.text.is_empty() {
            // JSON without a message is quoted as it is, but for its numbers, which are often times and counts.
            true => Self { stated, ..Self::of_text(&NUMBER.replace_all(text, "\": …")) },
            false => Self { stated, ..read },
        }
    }

    /// Its first sentence, which is where a result says that it is a failure.
    pub(super) fn headline(&self) -> &str {
        let line = self.text.lines().next().unwrap_or_default();
        line.split_inclusive(". ").next().unwrap_or_default()
    }

    fn of_text(text: &str) -> Self {
        let is_document = text.len() > DOCUMENT_LENGTH && text.lines().nth(2).is_some();
        Self { stated: None, text: text.chars().take(OPENING_LENGTH).collect(), is_document }
    }

    fn of_json(json: &Value, depth: usize) -> Self {
        let all_failed = |parts: Vec<&Value>| {
            let mut parts = parts.into_iter().map(|part| Self::of_json(part, depth - 1));
            parts
                .next()
                .filter(|first| first.stated == Some(false) && parts.all(|part| part.stated == first.stated))
        };
        match json {
            _ if depth == 0 => Self::default(),
            // A list is data, such as a list of failed jobs, unless its items are nothing but errors.
            Value::Array(items) if items.iter().all(is_bare_error) => {
                all_failed(items.iter().collect()).unwrap_or_default()
            }
            // As an SDK wraps the text that a tool returns.
            Value::Object(fields)
                if fields.len() == 1
                    && let Some(text) = json["result"].as_str() =>
            {
                Self::of_text(text)
            }
            Value::Object(fields) => {
                // A wrapper, or a result for each of several services.
                let inner = || all_failed(fields.values().collect());
                inner().unwrap_or_else(|| Self {
                    stated: stated(fields),
                    ..Self::of_text(message(json).unwrap_or_default())
                })
            }
            _ => Self::default(),
        }
    }
}

fn is_record(fields: &Map<String, Value>) -> bool {
    IDENTITIES.iter().any(|name| fields.contains_key(*name))
}

fn is_bare_error(item: &Value) -> bool {
    item.as_object()
        .is_some_and(|fields| fields.contains_key("error") && fields.len() <= 3 && !is_record(fields))
}

fn stated(fields: &Map<String, Value>) -> Option<bool> {
    let get = |name: &str| fields.get(name).unwrap_or(&Value::Null);
    let is_set = |value: &Value| match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_u64() != Some(0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    };
    let bad_status = match get("status") {
        _ if is_record(fields) => false,
        Value::String(status) => {
            ["error", "fail", "failed", "failure"].contains(&&*status.to_lowercase())
                || status.ends_with("_required")
        }
        status => status.as_u64().or(get("code").as_u64()).is_some_and(|code| (400..600).contains(&code)),
    };
    // As GraphQL has it, or a batch in which nothing went well. A validator's list of errors is its result.
    let only_errors = is_set(get("errors"))
        && (fields.keys().all(|key| key == "errors" || key == "data") && get("data").is_null()
            || *get("successful") == 0);
    let flag =
        get("success").as_bool().or(get("ok").as_bool()).or(get("isError").as_bool().map(|failed| !failed));
    flag.or((is_set(get("error")) || bad_status || only_errors).then_some(false))
}

fn message(json: &Value) -> Option<&str> {
    match json {
        Value::String(text) => Some(text),
        Value::Array(items) => message(items.first()?),
        Value::Object(fields) => {
            // Without a failure around it, a list of errors or a record's own message is data.
            let is_data = stated(fields) != Some(false) && is_record(fields);
            let names = MESSAGES.iter().filter(|name| **name != "errors" || stated(fields) == Some(false));
            names.filter(|_| !is_data).find_map(|name| message(fields.get(*name)?))
        }
        _ => None,
    }
}
