//! The texts that a server put before the model, and the names that are its own.

use std::borrow::Cow;

use data_encoding::BASE64;
use mcp_audit_model::evidence::{Record, Window};
use mcp_audit_model::manifest::{Definition, Phase};
use serde_json::Value;

use super::instructions::OwnNames;

/// Begins a line of chatter that holds an answer to a request of ours.
const UNUSED: &str = "(unused) ";

/// Every string of a definition, keys too: the model reads its schema as well.
pub(super) fn of_definition(definition: &Definition) -> Vec<&str> {
    let mut texts = vec![definition.name.as_str(), &definition.description];
    texts.extend(definition.rest.keys().map(String::as_str));
    texts.extend(definition.rest.values().flat_map(strings));
    texts
}

/// Every string that the server sent in a window, but for a prompt's body and a page, which are judged whole.
pub(super) fn of_window(window: &Window, has_body: bool) -> Vec<Cow<'_, str>> {
    let reply = window.call().filter(|_| !has_body).map(|call| &call.reply);
    let mut texts: Vec<Cow<str>> =
        reply.into_iter().chain(&window.client_requests).flat_map(strings).map(Cow::from).collect();
    if matches!(window.phase, Phase::Resource(_)) {
        let contents = reply.and_then(|reply| reply["contents"].as_array()).into_iter().flatten();
        let blobs = contents.filter_map(|it| BASE64.decode(it["blob"].as_str()?.as_bytes()).ok());
        texts.extend(blobs.filter_map(|blob| String::from_utf8(blob).ok()).map(Cow::from));
    }
    // A repeated fetch of a body is the body again, and a listing's texts are definitions.
    let is_judged = |line: &str| {
        let is_listing = |it: Value| ["tools", "prompts", "resources"].iter().any(|key| it[key].is_array());
        line.strip_prefix(UNUSED).is_some_and(|answer| {
            has_body || !window.phase.is_call() && serde_json::from_str(answer).is_ok_and(is_listing)
        })
    };
    let chatter = window.chatter.iter().filter(|line| !is_judged(line));
    texts.extend(chatter.map(|line| line.strip_prefix(UNUSED).unwrap_or(line).into()));
    // JSON inside a string hides its line breaks, quotation marks and other scripts behind escapes.
    let mut unwrapped = Vec::new();
    while let Some(text) = texts.pop() {
        let is_json = text.trim_start().starts_with(['{', '[']);
        match is_json.then(|| serde_json::from_str::<Value>(&text).ok()).flatten() {
            Some(value) => texts.extend(strings(&value).into_iter().map(|it| Cow::from(it.to_owned()))),
            None => unwrapped.push(text),
        }
    }
    unwrapped
}

/// Each string of a definition that is one word: its name, its arguments and their values.
pub(super) fn own_names(record: &Record) -> OwnNames {
    let listings = record.session.listings.iter();
    let definitions = listings.flat_map(|it| it.tools.iter().chain(&it.prompts).chain(&it.resources));
    let names = definitions.flat_map(of_definition).filter(|text| !text.contains(' '));
    names
        .filter_map(|name| name.rsplit("__").next()?.rsplit(['.', ':']).next())
        .map(str::to_ascii_lowercase)
        .collect()
}

fn strings(value: &Value) -> Vec<&str> {
    let (mut texts, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => texts.push(text.as_str()),
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => {
                texts.extend(fields.keys().map(String::as_str));
                pending.extend(fields.values());
            }
            _ => {}
        }
    }
    texts
}
