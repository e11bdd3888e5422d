//! An audit in which the fuzzer chooses all that a server chooses.

use mcp_audit_analysis::observe::leads;
use mcp_audit_findings::conclude::conclude;
use mcp_audit_findings::stored;
use mcp_audit_model::evidence::{Blob, Record};
use serde_json::{Value, json};

use super::{CANARIES, present};

/// The parts of `data`, between `|`, are a path, a host, a request target, a content type, a text and a body.
pub fn record(data: &[u8]) {
    let mut parts = data.splitn(6, |&byte| byte == b'|');
    let [path, host, target, kind, text] =
        [(); 5].map(|()| String::from_utf8_lossy(parts.next().unwrap_or(b"")));
    let (path, body) = (format!("/{path}"), Blob::from(parts.next().unwrap_or(b"").to_vec()));
    let event = |action: Value| json!({ "time": 2, "pid": 7, "action": action, "outcome": "allowed" });
    let file = |access| event(json!({ "file": { "path": path, "access": access } }));
    let args: Vec<_> = text.split(' ').collect();
    let stdio = ["other"; 3];
    let exec =
        json!({ "path": path, "image": path, "args": args, "parent": 1, "stdio": stdio, "inner_pid": 12 });
    let peer = |port: u16| json!({ "connection": port, "address": format!("215.0.0.1:{port}"), "name": host, "transport": "tcp" });
    let request = json!({
        "peer": peer(443), "tls": true, "method": "POST", "target": target, "body": body, "status": 200, "reply": "",
        "headers": [["content-type", kind], ["content-encoding", kind], ["authorization", text]],
    });
    let exchanges = [
        json!({ "lookup": { "name": host, "record": "A", "addresses": [] } }),
        json!({ "request": request }),
        json!({ "data": { "peer": peer(25), "data": body } }),
    ];
    let call = json!({
        "kind": "required", "arguments": {}, "supplied": [{ "argument": "a", "value": "kova-a" }],
        "outcome": "succeeded", "reply": text, "sent": 1, "answered": 3,
    });
    let capture = json!({
        "events": [event(json!({ "exec": exec })), file("read"), file("write")],
        "traffic": exchanges.map(|exchange| json!({ "time": 2, "exchange": exchange })),
        "losses": {}, "stderr": text, "written": [{ "path": path, "data": body }],
    });
    let window = json!({
        "phase": "tool:a", "purpose": { "call": call }, "capture": capture, "client_requests": [], "chatter": [text],
    });
    let listing = |occasion, description| {
        let tools = json!([{ "name": "a", "description": description }, { "name": host }]);
        json!({ "occasion": occasion, "tools": tools, "resources": [], "prompts": [] })
    };

    let mut record = Record::default();
    record.subject.package_path = "/app/node_modules/a".into();
    record.session.protocol = Some(Default::default());
    record.session.windows.push(typed(window));
    record.session.listings = typed(json!([listing("first", &text), listing("after-calls", &target)]));
    record.gaps.push(typed(json!({ "code": "server-exited", "summary": target, "stderr": [text] })));
    leads(&record.session.windows, &CANARIES);
    present(&conclude(&record, &CANARIES));
    stored::read(&stored::write(&record, &CANARIES)).expect("evidence can be read back");
}

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the shape is ours")
}
