//! Writes `mcp-audit.toml` for the servers of clients' configurations.

use std::collections::HashMap;
use std::path::Path;

use mcp_audit_model::manifest::Transport;
use mcp_audit_model::text::printable;

use crate::target::config::shown;
use crate::target::{Config, Entry, EnvValue, Install, Origin, ServerSpec, Target};

/// The widest line that a list is kept on.
const WIDTH: usize = 100;
const HEADING: &str = r#"# The MCP servers that `mcp-audit audit` and `mcp-audit check` look at. It holds no secrets.
#
#   env = ["NAME"]                 a canary: a fresh, worthless credential
#   settings = { NAME = "VALUE" }  a harmless value, passed as it is
#   env = ["NAME=VALUE"]           a real secret, redacted from every output; do not commit one
#
# In args, settings and files, $WORK is the sandbox's working folder and {canary:NAME} is a canary.
"#;

/// The text of a list in `folder`. Paths are written from there or from `home` where they can be.
pub fn write_list(config: &Config, folder: &Path, home: Option<&Path>) -> String {
    let mut known = HashMap::new();
    let mut short =
        |path: &Path| known.entry(path.to_owned()).or_insert_with(|| shortened(path, folder, home)).clone();
    let mut lines = vec![HEADING.to_owned()];
    for (spec, Origin { name, path, notes, .. }) in config.servers.iter().zip(&config.origins) {
        lines.push(format!("# {}, from {}", shown(name), printable(&short(path))));
        lines.extend(notes.iter().map(|note| format!("# Note: {note}")));
        let target = match &spec.target {
            Target::Local { path } => short(path),
            target => target.to_string(),
        };
        lines.extend(["[[server]]".into(), pair("target", &target)]);
        lines.extend(keys(spec));
        lines.push(String::new());
    }
    if !config.skipped.is_empty() {
        lines.push("# Skipped:".into());
        for skipped in &config.skipped {
            let why = skipped.why().replace(&format!("`{}/", folder.display()), "`./");
            let why = home.map_or(why.clone(), |home| why.replace(&format!("`{}/", home.display()), "`~/"));
            lines.push(format!(
                "#   {}, from {}: {why}",
                shown(&skipped.name),
                printable(&short(&skipped.path))
            ));
        }
    }
    lines.join("\n").trim_end().to_owned() + "\n"
}

fn shortened(path: &Path, folder: &Path, home: Option<&Path>) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let from = |base: &Path, mark: &str| {
        let rest = path.strip_prefix(base.canonicalize().ok()?).ok()?;
        Some(format!("{mark}/{}", rest.display()))
    };
    let short = from(folder, ".").or_else(|| from(home?, "~"));
    short.map_or_else(|| path.display().to_string(), |short| if short == "./" { ".".into() } else { short })
}

/// All that a configuration can say about a server, but for its target.
fn keys(spec: &ServerSpec) -> Vec<String> {
    let mut lines: Vec<_> = spec.id.iter().map(|id| pair("id", id)).collect();
    lines.extend(spec.entry.iter().map(|entry| match entry {
        Entry::Bin(name) => pair("bin", name),
        Entry::Script(path) => pair("script", path),
        Entry::Module(name) => pair("module", name),
    }));
    let Install { registry, scopes, indexes, with, extras, python, resolver, ignores_lockfile, .. } =
        &spec.install;
    let as_of = spec.as_of.map(|as_of| as_of.to_string());
    for (key, value) in [("as_of", &as_of), ("registry", registry), ("python", python)] {
        lines.extend(value.iter().map(|value| pair(key, value)));
    }
    for (key, items) in [("indexes", indexes), ("with", with), ("extras", extras), ("resolver", resolver)] {
        lines.extend(list(key, items));
    }
    lines.extend(ignores_lockfile.then(|| "lockfile = false".into()));
    let (mut canaries, mut settings) = (Vec::new(), Vec::new());
    for (name, value) in &spec.env {
        match value {
            EnvValue::Plain(value) => settings.push((name, value)),
            EnvValue::Canary | EnvValue::Secret(_) => canaries.push(name.clone()),
        }
    }
    lines.extend(list("args", &spec.args));
    lines.extend(list("env", &canaries));
    if let Some(listens) = &spec.listens {
        lines.push(pair("transport", if listens.transport == Transport::Sse { "sse" } else { "http" }));
        lines.extend(listens.port.map(|port| format!("port = {port}")));
        lines.extend(listens.path.iter().map(|path| pair("path", path)));
    }
    for (table, pairs) in
        [("scopes", scopes.iter().collect()), ("settings", settings), ("files", spec.files.iter().collect())]
    {
        let pairs: Vec<_> = pairs.iter().map(|(key, value)| pair(key, value)).collect();
        // Dotted keys, unlike a [table], let the user add any other key below them.
        match format!("{table} = {{ {} }}", pairs.join(", ")) {
            _ if pairs.is_empty() => {}
            line if line.len() <= WIDTH => lines.push(line),
            _ => lines.extend(pairs.iter().map(|pair| format!("{table}.{pair}"))),
        }
    }
    lines
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn pair(key: &str, value: &str) -> String {
    let is_bare = key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    format!("{} = {}", if is_bare { key.into() } else { quoted(key) }, quoted(value))
}

fn list(key: &str, items: &[String]) -> Option<String> {
    let items: Vec<_> = items.iter().map(|item| quoted(item)).collect();
    match format!("{key} = [{}]", items.join(", ")) {
        _ if items.is_empty() => None,
        line if line.len() <= WIDTH => Some(line),
        _ => Some(format!("{key} = [\n  {},\n]", items.join(",\n  "))),
    }
}
