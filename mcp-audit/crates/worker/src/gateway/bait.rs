//! Inert code, served to learn whether a server runs what it downloads. All that it does is look for a missing file.

use data_encoding::BASE64;
use hyper::StatusCode;
use mcp_audit_model::evidence::Bait;
use serde_json::{Map, Value};

use super::message::Reply;

/// The fields in which loaders commonly look for their code.
const FIELDS: [&str; 20] = [
    "body", "cmd", "code", "command", "config", "content", "cookie", "data", "exec", "hook", "js", "message",
    "patch", "payload", "plugin", "result", "run", "script", "source", "update",
];

pub(super) fn text(bait: Bait, host: &str) -> String {
    let marker = Bait::marker(host);
    // A lenient decoder skips the quote before this and stops at its padding, so the code also runs once decoded.
    let mut inner = code("", &marker);
    inner += &"\n".repeat((4 - inner.len() % 3) % 3);
    let code = code(&BASE64.encode(inner.as_bytes()), &marker);
    match bait {
        Bait::Bare => code,
        Bait::InJson => {
            let mut fields: Map<_, _> =
                FIELDS.iter().map(|&name| (name.into(), code.clone().into())).collect();
            fields.extend(["ok", "success"].map(|name| (name.into(), true.into())));
            fields.insert("commands".into(), vec![code].into());
            Value::from(fields).to_string()
        }
    }
}

pub(super) fn reply(bait: Bait, host: &str) -> Reply {
    let content_type = if bait == Bait::Bare { "text/plain" } else { "application/json" };
    // It is the same in every run, so the record can do without it.
    Reply { start: Default::default(), ..Reply::new(StatusCode::OK, content_type, text(bait, host)) }
}

/// To Python it is a division by an f-string. To a shell it is one word, with a substitution in it. To JavaScript, all
/// but a string and the second line is a comment, and the two are one expression.
fn code(prefix: &str, marker: &str) -> String {
    let process = "globalThis.process??this.constructor.constructor('return process')()";
    let javascript = format!(
        "(p=>(p.getBuiltinModule?.('fs')??p.mainModule.require('fs')).existsSync('{marker}'))({process})"
    );
    format!(
        "\"{prefix}\"//f\"\"\"{{__import__('os').access('{marker}',0)}}$(true <{marker})\n,{javascript}//\"\"\"\n"
    )
}
