//! A configuration's file as a tree, whatever its syntax.

use std::path::Path;

use super::client;
use crate::target::document::{self, Node, Syntax};
use crate::target::error::{InputError, Result};
use crate::target::pattern::pattern;

pattern!(TOML, r#"(?m)^\s*\[+[A-Za-z_][^\n,]*\]\s*(#.*)?$"#);
pattern!(YAML, r"(?m)^(mcpServers|extensions):\s*(#.*)?$");

pub(super) fn syntax(path: &Path, text: &str) -> Syntax {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("toml") => Syntax::Toml,
        Some("yaml" | "yml") => Syntax::Yaml,
        Some("json" | "jsonc") => Syntax::Json,
        _ if TOML.is_match(text) => Syntax::Toml,
        _ if YAML.is_match(text) => Syntax::Yaml,
        _ => Syntax::Json,
    }
}

pub(super) fn parse(path: &Path) -> Result<Node> {
    let text = client::with_plugin_root(document::read_text(path)?, path);
    let root = document::parse(&text, syntax(path, &text))?;
    if root.all("server").flat_map(Node::items).any(|server| server.all("target").next().is_some()) {
        return Err(InputError::new("this is a list, not a client's configuration; pass it with --list"));
    }
    Ok(root)
}
