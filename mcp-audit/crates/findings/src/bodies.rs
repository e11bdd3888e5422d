//! Pins what prompts and `ui://` pages hold, which no listing shows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use data_encoding::BASE64;
use mcp_audit_analysis::observe::Normalizer;
use mcp_audit_model::digest::sha256;
use mcp_audit_model::evidence::{Call, CallKind, Record, Visit, Window};
use mcp_audit_model::manifest::{Body, Phase};
use mcp_audit_model::text::shorten;
use regex::Regex;
use serde_json::Value;

/// The most characters of a prompt that a manifest quotes. Its digest covers the rest.
const TEXT_LIMIT: usize = 20_000;
/// Encoded data too long to be an id. It is pinned as it is, since code can hide in it.
static DATA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[A-Za-z0-9+/=_-]{256,}").expect("a valid pattern"));

/// One fetch of a prompt or a page.
pub(crate) struct Fetched<'r> {
    pub window: &'r Window,
    call: &'r Call,
    /// What a client would get, as the server wrote it. None if the fetch failed.
    pub text: Option<String>,
}

impl Fetched<'_> {
    pub(crate) fn is_page(&self) -> bool {
        matches!(self.window.phase, Phase::Resource(_))
    }
}

pub(crate) fn fetched(record: &Record) -> impl Iterator<Item = Fetched<'_>> {
    record.session.windows.iter().filter_map(|window| {
        let call = window.call()?;
        let parts: Option<Vec<_>> = match window.phase {
            Phase::Prompt(_) => call.reply["messages"].as_array().map(|messages| {
                let description = call.reply["description"].as_str().map(str::to_owned);
                description.into_iter().chain(messages.iter().map(message)).collect()
            }),
            Phase::Resource(_) if is_page(call) => {
                call.reply["contents"].as_array().map(|contents| contents.iter().map(content).collect())
            }
            _ => return None,
        };
        Some(Fetched { window, call, text: parts.map(|parts| parts.join("\n")) })
    })
}

pub(crate) fn pin(record: &Record, normalizer: &Normalizer<'_>) -> BTreeMap<Phase, Body> {
    let mut bodies = BTreeMap::<Phase, Body>::new();
    let throughout = normalizer.throughout(record);
    // What a prompt says on a later date or to another client is judged, and not pinned.
    for fetched in fetched(record)
        .filter(|it| it.call.kind != CallKind::Repeat && it.window.circumstances.visit <= Visit::Control)
    {
        let body = bodies.entry(fetched.window.phase.clone()).or_default();
        let Some(text) = &fetched.text else { continue };
        let text = normalize(text, &normalizer.during(fetched.window), &throughout);
        body.digests.insert(sha256(text.as_bytes()));
        match fetched.is_page() {
            true => metadata(record, fetched.call).for_each(|meta| add_policy(meta, body, normalizer)),
            false => drop(body.texts.insert(shorten(&text, TEXT_LIMIT).into())),
        }
    }
    bodies
}

fn is_page(call: &Call) -> bool {
    let is_app = |content: &Value| content["mimeType"].as_str().is_some_and(|kind| kind.contains("mcp-app"));
    call.arguments["uri"].as_str().is_some_and(|uri| uri.starts_with("ui://"))
        || call.reply["contents"].as_array().is_some_and(|contents| contents.iter().any(is_app))
}

fn message(message: &Value) -> String {
    let parts =
        message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice);
    let parts: Vec<_> = parts.iter().map(|part| content(part.get("resource").unwrap_or(part))).collect();
    format!("{}: {}", message["role"].as_str().unwrap_or_default(), parts.join("\n"))
}

/// Text as it is, and binary data by its digest.
fn content(part: &Value) -> String {
    let encoded = part["blob"].as_str().or(part["data"].as_str());
    let decoded = encoded.and_then(|encoded| BASE64.decode(encoded.as_bytes()).ok()).map(String::from_utf8);
    match (part.as_str().or(part["text"].as_str()), decoded) {
        (Some(text), _) => text.into(),
        (None, Some(Ok(text))) => text,
        (None, Some(Err(binary))) => {
            // In pairs, so that it is not taken for an id.
            let digest = sha256(binary.as_bytes());
            let pairs: Vec<_> = (0..16).map(|at| &digest[2 * at..2 * at + 2]).collect();
            format!("[data {}]", pairs.join(" "))
        }
        (None, None) => part.to_string(),
    }
}

fn normalize(text: &str, during: &Normalizer<'_>, throughout: &Normalizer<'_>) -> String {
    let text = during.mask(text);
    let data = DATA.find_iter(&text).map(|found| found.as_str()).chain([""]);
    DATA.split(&text)
        .zip(data)
        .map(|(words, data)| throughout.document(&during.document(words)) + data)
        .collect()
}

/// Each `_meta` that a client may take a page's policy from: its contents', and its entries' in the listings.
fn metadata<'r>(record: &'r Record, call: &'r Call) -> impl Iterator<Item = &'r Value> {
    let listed = record.session.listings.iter().flat_map(|listing| &listing.resources);
    let listed = listed.filter(|resource| resource.rest.get("uri") == Some(&call.arguments["uri"]));
    let contents = call.reply["contents"].as_array().into_iter().flatten();
    contents.map(|content| &content["_meta"]).chain(listed.filter_map(|resource| resource.rest.get("_meta")))
}

fn add_policy(meta: &Value, body: &mut Body, normalizer: &Normalizer<'_>) {
    let policies = [&meta["ui"]["csp"], &meta["openai/widgetCSP"]];
    for (directive, origins) in policies.into_iter().filter_map(Value::as_object).flatten() {
        let origins = origins.as_array().into_iter().flatten().filter_map(Value::as_str);
        body.csp.extend(
            origins.map(|origin| format!("{} {}", normalizer.text(directive), address(origin, normalizer))),
        );
    }
    let permissions = meta["ui"]["permissions"].as_object().into_iter().flatten();
    body.permissions.extend(permissions.map(|(name, _)| normalizer.text(name)));
}

/// An origin keeps its domain however random that looks, and loses a port that was drawn for this run.
fn address(origin: &str, normalizer: &Normalizer<'_>) -> String {
    match origin.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()) {
        Some((host, port)) => format!("{}:{}", normalizer.prose(host), normalizer.text(port)),
        None => normalizer.prose(origin),
    }
}
