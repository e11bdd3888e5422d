//! Lists of servers: `mcp-audit.toml`, or plain text with a target a line.

mod entry;
mod schema;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashMap;
use std::path::Path;

use super::document::{self, Syntax};
use super::error::{InputError, Result};
use super::pattern::pattern;
use super::{ServerSpec, command_line};

pub(super) use entry::transport;
pub use schema::list_schema;
pub use write::write_list;

/// The list that `audit` and `check` read when they are given no other.
pub const LIST_FILE: &str = "mcp-audit.toml";
/// The most servers that one file may name.
pub(super) const SERVER_LIMIT: usize = 10_000;

pattern!(TOML, r#"(?m)^\s*(\[\[? *[A-Za-z_.]+ *\]|(server|target) *= *[\["'])"#);
pattern!(CONFIGURATION, r#"(?m)^\s*(\{|"?(mcpServers|servers)"?\s*:|\[mcp_servers)"#);
// Bullets and numbers before a target; a comment or a spreadsheet's empty cells after it.
pattern!(DECORATION, r"^([-*•]|[0-9]+[.)])\s+|[\s,;]*((^|\s)(#|//\s).*)?$");

/// Reads a list. Its local paths start from its own folder.
pub fn read_list(path: &Path) -> Result<Vec<ServerSpec>> {
    Ok(read_list_with_lines(path)?.into_iter().map(|(spec, _)| spec).collect())
}

/// The line on which each of [`read_list`]'s servers starts.
pub fn list_lines(path: &Path) -> Result<Vec<usize>> {
    Ok(read_list_with_lines(path)?.into_iter().map(|(_, line)| line).collect())
}

/// Both, from one reading.
pub fn read_list_with_lines(path: &Path) -> Result<Vec<(ServerSpec, usize)>> {
    let entries = read(path).map_err(|error| error.in_file(path))?;
    Ok(entries.into_iter().map(|(spec, line)| (spec, line.unwrap_or(1))).collect())
}

fn read(path: &Path) -> Result<Vec<Listed>> {
    let text = document::read_text(path)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let is_toml = TOML.is_match(&text) || path.extension().is_some_and(|extension| extension == "toml");
    let entries = if CONFIGURATION.is_match(&text) && !text.contains("[[server") {
        return Err(InputError::new("this is a client's configuration, not a list; pass it with --config"));
    } else if is_toml {
        from_toml(&text, folder)?
    } else {
        from_lines(&text, folder)?
    };
    match entries.len() {
        0 if is_toml => {
            Err(InputError::new("it names no server; add [[server]], then target = \"npm:NAME\""))
        }
        0 => Err(InputError::new("it names no server; write a target on each line, such as npm:NAME")),
        1..=SERVER_LIMIT => without_repeats(entries),
        _ => Err(InputError::new(format!("it names more than {SERVER_LIMIT} servers; split it"))),
    }
}

/// A server, and the line that it starts on.
type Listed = (ServerSpec, Option<usize>);

fn from_toml(text: &str, folder: &Path) -> Result<Vec<Listed>> {
    let root = document::parse(text, Syntax::Toml)?;
    if let Some((key, node)) = root.fields().iter().find(|(key, _)| entry::KEYS.contains(&key.as_str())) {
        return Err(node.fault(format!("`{key}` belongs to a server; put it under a [[server]] line")));
    }
    root.only("a section of a list", &["server"])?;
    let listed = |node: &document::Node| {
        let spec = entry::read(node, folder)?;
        spec.check().map_err(|error| error.on_line(node.line))?;
        Ok((spec, node.line))
    };
    root.list("server")?.iter().map(listed).collect()
}

fn from_lines(text: &str, folder: &Path) -> Result<Vec<Listed>> {
    let mut entries = Vec::new();
    for (line, number) in document::untypeset(text).lines().zip(1..) {
        let line = DECORATION.replace_all(line.trim(), "");
        let is_heading = entries.is_empty() && matches!(line.to_lowercase().as_str(), "target" | "targets");
        if line.contains('\t') {
            let cause = "it has a second column; keep only the targets, with spaces before any arguments";
            return Err(InputError::new(cause).on_line(Some(number)));
        }
        if !line.is_empty() && !is_heading {
            let spec =
                command_line::from_words_in(&line, folder).map_err(|error| error.on_line(Some(number)))?;
            entries.push((spec, Some(number)));
        }
    }
    Ok(entries)
}

/// Drops exact repeats, and refuses two different entries that would be stored as one manifest.
fn without_repeats(entries: Vec<Listed>) -> Result<Vec<Listed>> {
    let mut kept: Vec<Listed> = Vec::new();
    let mut places = HashMap::new();
    for (spec, line) in entries {
        match kept.get(*places.entry((spec.target.to_string(), spec.id.clone())).or_insert(kept.len())) {
            None => kept.push((spec, line)),
            Some((other, _)) if *other == spec => {}
            Some((_, first)) => {
                let cause = format!(
                    "{} is also on line {}, run differently, and both would have one manifest; \
                     give each its own `id` in {LIST_FILE}",
                    spec.target,
                    first.unwrap_or_default()
                );
                return Err(InputError::new(cause).on_line(line));
            }
        }
    }
    Ok(kept)
}
