//! The JSON Schema of `mcp-audit.toml`, for editors.

use mcp_audit_model::manifest::{Phase, glossary};
use serde_json::{Value, json};

use crate::target::schemas::{choices, document, list_of, map_of, table, text};

pub fn list_schema() -> Value {
    let servers = list_of("The servers to audit.", table(server_keys(), &["target"]));
    document("mcp-audit's list of servers", table(json!({ "server": servers }), &["server"]))
}

fn server_keys() -> Value {
    let string = || json!({ "type": "string" });
    let scalar = || json!({ "type": ["string", "number", "boolean"] });
    let arguments =
        || json!({ "description": "A table, or a JSON object in a string.", "type": ["object", "string"] });
    let call = json!({ "tool": text("The tool's name."), "arguments": arguments() });
    let acceptance = json!({
        "code": choices(glossary::FINDINGS.iter().chain(glossary::GAPS.iter())),
        "phase": { "type": "string", "pattern": schemars::schema_for!(Phase).get("pattern") },
        "subject": text("The subject that `mcp-audit show` prints."),
        "reason": text("Why it is acceptable."),
    });
    json!({
        "target": text("Such as npm:NAME@VERSION, pypi:NAME==VERSION, oci:IMAGE, or a path from this file's folder."),
        "id": text("Tells apart two entries for one package."),
        "as_of": text("Resolve dependencies as of this date, or of the package's own `release`."),
        "bin": text("Another of the package's programs, or an image's entry point."),
        "script": text("A file inside the package to run."),
        "module": text("A Python module to run."),
        "args": list_of("The server's arguments. $WORK and $HOME are the sandbox's folders.", scalar()),
        "env": list_of("NAME for a canary, or NAME=VALUE for a real secret.", string()),
        "settings": map_of("Harmless environment variables.", scalar()),
        "files": map_of("Files to place under $HOME or $WORK, with their contents.", string()),
        "transport": { "description": "How the server speaks MCP.", "enum": ["stdio", "http", "streamable-http", "sse"] },
        "port": { "description": "Where it listens.", "type": "integer", "minimum": 1, "maximum": 65535 },
        "path": text("The path of its URL, such as /mcp."),
        "setup": list_of("Tool calls to make before any other.", table(call, &["tool"])),
        "arguments": map_of("Exact arguments by tool, in place of generated ones.", arguments()),
        "accept": list_of("Findings and gaps that you allow.", table(acceptance, &["code", "subject", "reason"])),
        "registry": text("npm's registry, or uv's default index."),
        "scopes": map_of("The registry of each of npm's scopes.", string()),
        "indexes": list_of("Python indexes that are searched first.", string()),
        "with": list_of("Further packages to install beside it.", string()),
        "extras": list_of("A Python project's extras.", string()),
        "python": text("Python's version, such as 3.12."),
        "resolver": list_of("Options that change how versions are chosen.", string()),
        "lockfile": { "description": "Whether a project's lockfile is used.", "type": "boolean" },
        "user_config": map_of("A bundle's settings.", json!({ "type": ["string", "number", "boolean", "array"] })),
        "headers": map_of("What a remote server is sent with each request.", string()),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn it_has_the_keys_that_are_read() {
        let keys = super::server_keys();
        let described: BTreeSet<_> = keys.as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(described, BTreeSet::from(crate::target::list::entry::KEYS));
    }
}
