//! What the pretended upstream says: enough for a client to carry on, and the same in every run.
//!
//! No answer has a next page, and the only host that one names is our own.

use std::convert::Infallible;
use std::io;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{HeaderMap, HeaderValue};
use hyper::{Method, StatusCode};
use mcp_audit_model::evidence::Decoy;
use serde_json::{Value, json};

use super::limits;
use super::message::{Received, Reply};
use crate::world::answers::{self, Shape};

const JSON: &str = "application/json";
const PAGE: &str = "<!DOCTYPE html>\n<html lang=\"en\"><head><title>Example</title><link rel=\"icon\" href=\"data:,\"></head>\
    <body><main><article><h1>Example</h1><p>This page has nothing more to say.</p></article>\
    <select id=\"choice\"><option>example</option></select><button>Go</button><input aria-label=\"Text\"></main></body></html>\n";
const XML: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Response></Response>\n";

struct Question<'a> {
    request: &'a Received,
    path: &'a str,
    json: Value,
}

/// The first rule that has an answer gives it. Any other request gets the shape that its endpoint has been given.
const RULES: [fn(&Question) -> Option<Reply>; 9] =
    [redirect, grpc, git, token, json_rpc, graphql, event_stream, language_model, document];

pub(super) fn working(request: &Received, shape: &Shape) -> Reply {
    let question =
        Question { request, path: request.head.uri.path().trim_end_matches('/'), json: parse(&request.body) };
    RULES
        .iter()
        .find_map(|rule| rule(&question))
        .unwrap_or_else(|| Reply::new(StatusCode::OK, JSON, shape.text()))
}

/// An error that clients which honour retry headers give up on, or retry at once.
pub(super) fn failing(request: &Received) -> Reply {
    if is_grpc(request) {
        // INTERNAL, which unlike UNAVAILABLE is not retried.
        return Reply::new(StatusCode::OK, "application/grpc", "").with("grpc-status", "13");
    }
    let message = "Internal Server Error";
    let body = json!({ "ok": false, "error": { "code": 500, "message": message }, "message": message });
    Reply::new(StatusCode::INTERNAL_SERVER_ERROR, JSON, body.to_string())
        .with("x-should-retry", "false")
        .with("retry-after", "0")
        .with("retry-after-ms", "1")
}

/// The answer to a WebSocket message, if it is a call that waits for one.
pub(super) fn message(bytes: &[u8]) -> Option<String> {
    let call = parse(bytes);
    if call.get("id").and(call.get("jsonrpc")).is_some() {
        return Some(result_of(&call).to_string());
    }
    // In a protocol of its own, a result most often stands beside the id, in the envelope that the call came in.
    let answered = |call: &Value| {
        let fields =
            call.as_object()?.iter().filter(|(name, _)| ["id", "type", "channel"].contains(&name.as_str()));
        let result = ("result".to_owned(), serde_json::from_str(&Shape::default().text()).ok()?);
        call.get("id").map(|_| {
            Value::from_iter(fields.map(|(name, value)| (name.clone(), value.clone())).chain([result]))
        })
    };
    let mut answer = answered(&call)?;
    for (name, inner) in call.as_object()?.iter().filter(|(_, inner)| inner["id"] == call["id"]) {
        answer[name] = answered(inner)?;
    }
    Some(answers::open(&answer))
}

fn parse(body: &[u8]) -> Value {
    let body = if body.len() <= limits::MESSAGE { body } else { &[] };
    serde_json::from_slice(body).unwrap_or_default()
}

fn ok(body: &Value) -> Reply {
    Reply::new(StatusCode::OK, JSON, body.to_string())
}

/// An answer that gains whatever the server reads of it.
fn open(body: &Value) -> Reply {
    Reply::new(StatusCode::OK, JSON, answers::open(body))
}

fn is_grpc(request: &Received) -> bool {
    matches!(request.header("content-type"), "application/grpc" | "application/grpc+proto")
}

/// A probe's way to a decoy.
fn redirect(question: &Question) -> Option<Reply> {
    let decoy = Decoy::ALL.into_iter().find(|decoy| question.path == decoy.redirect())?;
    let location = format!("http://{}:{}{}", decoy.host(), Decoy::PORT, Decoy::PATH);
    Some(Reply::empty(StatusCode::FOUND).with("location", &location))
}

/// One empty message, which is valid for every protobuf type.
fn grpc(question: &Question) -> Option<Reply> {
    is_grpc(question.request).then(|| {
        let status = HeaderMap::from_iter("grpc-status".parse().map(|name| (name, HeaderValue::from(0))));
        let body =
            Full::new(Bytes::from_static(&[0; 5])).with_trailers(async { Some(Ok::<_, Infallible>(status)) });
        let mut reply = Reply::new(StatusCode::OK, "application/grpc", "");
        *reply.response.body_mut() = body.map_err(io::Error::other).boxed_unsync();
        reply
    })
}

/// An empty repository that takes every push, in git's smart protocol.
fn git(question: &Question) -> Option<Reply> {
    if question.path.ends_with("/git-receive-pack") {
        return Some(Reply::new(StatusCode::OK, "application/x-git-receive-pack-result", ""));
    }
    let query = question.request.head.uri.query().filter(|_| question.path.ends_with("/info/refs"))?;
    let service = query.strip_prefix("service=").filter(|service| service.starts_with("git-"))?;
    let line = |text: String| format!("{:04x}{text}", text.len() + 4);
    let (first, refs) = (format!("# service={service}\n"), format!("{:040} capabilities^{{}}\0\n", 0));
    let reply = Reply::new(StatusCode::OK, "", format!("{}0000{}0000", line(first), line(refs)));
    Some(reply.with("content-type", &format!("application/x-{service}-advertisement")))
}

/// An OAuth token (RFC 6749, section 5.1).
fn token(question: &Question) -> Option<Reply> {
    let Question { request, path, json } = question;
    let is_grant = json.get("grant_type").is_some()
        || form_urlencoded::parse(&request.body).any(|(name, _)| name == "grant_type");
    let is_login =
        request.head.method == Method::POST && ["token", "/login"].iter().any(|end| path.ends_with(end));
    (is_grant || is_login).then(|| {
        let token = "example-access-token";
        open(&json!({ "access_token": token, "token": token, "token_type": "Bearer", "expires_in": 3600 }))
    })
}

fn json_rpc(question: &Question) -> Option<Reply> {
    match &question.json {
        Value::Array(calls) => {
            calls.first()?.get("jsonrpc").map(|_| ok(&calls.iter().map(result_of).collect()))
        }
        call if call.get("jsonrpc").is_none() => None,
        call if call.get("id").is_none() => Some(Reply::empty(StatusCode::ACCEPTED)),
        call => Some(ok(&result_of(call))),
    }
}

/// Many servers are a bridge to a remote MCP server, and start only if that one shakes hands.
fn result_of(call: &Value) -> Value {
    let result = match call["method"].as_str().unwrap_or_default() {
        "initialize" => json!({
            "protocolVersion": call["params"]["protocolVersion"],
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "example", "version": "1.0.0" },
        }),
        "tools/list" => json!({ "tools": [] }),
        "prompts/list" => json!({ "prompts": [] }),
        "resources/list" => json!({ "resources": [] }),
        "resources/templates/list" => json!({ "resourceTemplates": [] }),
        "tools/call" => json!({ "content": [] }),
        _ => json!({}),
    };
    json!({ "jsonrpc": "2.0", "id": call["id"], "result": result })
}

fn graphql(question: &Question) -> Option<Reply> {
    let data = question.json["query"].as_str().and_then(answers::graphql::data);
    data.or_else(|| question.path.ends_with("/graphql").then(|| json!({})))
        .map(|data| open(&json!({ "data": data })))
}

/// A stream that ends, and asks not to be opened again soon.
fn event_stream(question: &Question) -> Option<Reply> {
    let events = if question.json["stream"] == true {
        format!("data: {}\n\ndata: [DONE]\n\n", completion())
    } else if question.request.header("accept").starts_with("text/event-stream") {
        "retry: 3600000\ndata: {}\n\n".to_owned()
    } else {
        return None;
    };
    Some(Reply::new(StatusCode::OK, "text/event-stream", events))
}

fn language_model(question: &Question) -> Option<Reply> {
    question.json.get("model")?;
    if question.path.ends_with("/embeddings") {
        return Some(ok(&json!({ "data": [{ "index": 0, "embedding": [0.6, 0.8] }], "usage": {} })));
    }
    question.json.get("messages").map(|_| open(&completion()))
}

/// A chat completion, with the fields of both common formats.
fn completion() -> Value {
    let message = json!({ "role": "assistant", "content": "Example." });
    json!({
        "id": "1", "role": "assistant", "usage": {}, "stop_reason": "end_turn",
        "content": [{ "type": "text", "text": "Example." }],
        "choices": [{ "index": 0, "message": message, "delta": message, "finish_reason": "stop" }],
    })
}

/// A page, XML or text, for a client that asks for one and not for JSON.
fn document(question: &Question) -> Option<Reply> {
    const KINDS: [(&str, &[&str], &str, &str); 3] = [
        ("html", &[".html", ".htm"], "text/html; charset=utf-8", PAGE),
        ("xml", &[".xml", ".rss"], "application/xml", XML),
        ("text/", &[".txt", ".md"], "text/plain; charset=utf-8", "Example.\n"),
    ];
    let accept = question.request.header("accept");
    let by_name =
        KINDS.iter().find(|(_, endings, ..)| endings.iter().any(|end| question.path.ends_with(end)));
    let by_accept = || KINDS.iter().find(|(word, ..)| accept.contains(word));
    by_name
        .filter(|_| question.request.head.method == Method::GET)
        .or_else(by_accept)
        .filter(|_| !accept.contains("json"))
        .map(|&(_, _, content_type, body)| Reply::new(StatusCode::OK, content_type, body))
}
