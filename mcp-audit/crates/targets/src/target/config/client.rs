//! The clients' dialects. They differ so little that one reader takes them all, whatever the file's name.

use std::path::{self, Path, PathBuf};

use super::found::Found;
use super::{SkipKind, registry};
use crate::target::document::{Node, Value};
use crate::target::error::{Result, mention, nearest};
use crate::target::launch::{self, Command, Host, Launch, Refusal};
use crate::target::scrub::{expand, placeholder};
use crate::target::secrets::Name;

/// The keys that hold servers.
const SECTIONS: [&str; 5] = ["mcpServers", "servers", "context_servers", "mcp_servers", "mcp.servers"];
/// The keys that VS Code's settings, workspaces and development containers put around those.
const WRAPPERS: [&str; 4] = ["mcp", "settings", "customizations", "vscode"];
const URLS: [&str; 3] = ["url", "serverUrl", "httpUrl"];
/// The keys that decide what runs, each with the words that people write in its place.
const ESSENTIAL: [(&str, &[&str]); 3] =
    [("command", &["cmd"]), ("args", &["arguments", "argv"]), ("env", &["environment"])];

/// What the entries of one part of a file share.
#[derive(Clone)]
struct Scope<'a> {
    home: Option<&'a Path>,
    project: PathBuf,
    /// The names that are switched off from outside their entries.
    disabled: Vec<String>,
}

pub(super) fn entries(root: &Node, path: &Path, home: Option<&Path>) -> Vec<Found> {
    let excluded = root.all("mcp").flat_map(|mcp| mcp.strings("excluded").unwrap_or_default());
    let scope = Scope { home, project: project_of(path, home), disabled: excluded.collect() };
    let mut found = scope.sections(root);
    for (folder, project) in root.all("projects").flat_map(Node::fields) {
        let disabled = project.strings("disabledMcpServers").unwrap_or_default();
        found.extend(Scope { home, project: folder.into(), disabled }.sections(project));
    }
    // Other settings have commands too, so only a file that could be a fragment is read as one.
    if found.is_empty() && !path.ends_with("settings.json") && !path.ends_with(".claude.json") {
        if root.all("command").any(|command| !is_entry(command)) {
            found.push(scope.entry("server", root));
        } else if has_entries(root) {
            found = scope.section(root);
        }
    }
    found
}

/// The folder that a client runs this file's commands in.
fn project_of(path: &Path, home: Option<&Path>) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.into());
    let is_clients = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        [".vscode", ".cursor", ".zed", ".gemini", ".codex", ".continue", ".roo", ".kiro", ".config"]
            .contains(&&*name)
    };
    let project = path.ancestors().find(is_clients).unwrap_or(&path).parent();
    // The user's own servers start in whichever project is open.
    project.filter(|project| Some(*project) != home).unwrap_or(Path::new(".")).into()
}

fn is_entry(node: &Node) -> bool {
    URLS.iter().chain(&["command"]).any(|key| node.all(key).next().is_some())
}

fn has_entries(node: &Node) -> bool {
    match &node.value {
        Value::List(items) => items.iter().any(is_entry),
        _ => node.fields().iter().any(|(_, entry)| is_entry(entry)),
    }
}

impl Scope<'_> {
    fn sections(&self, node: &Node) -> Vec<Found> {
        let mut found = Vec::new();
        for (key, child) in node.fields() {
            if SECTIONS.contains(&key.as_str()) {
                found.extend(self.section(child));
            } else if WRAPPERS.contains(&key.as_str()) {
                found.extend(self.sections(child));
            } else if let Some(meant) =
                nearest(key, &SECTIONS[..4]).filter(|_| has_entries(child) && !is_entry(child))
            {
                let meant = if key.to_lowercase().starts_with("mcps") { SECTIONS[0] } else { meant };
                let fault = child.fault(format!("no client reads {}; did you mean `{meant}`?", mention(key)));
                found.push(self.found(key, child, Err(fault.into())));
            }
        }
        found
    }

    fn section(&self, node: &Node) -> Vec<Found> {
        if let Value::Map(entries) = &node.value {
            return entries.iter().map(|(name, entry)| self.entry(name, entry)).collect();
        }
        let named = |(entry, number): (&Node, usize)| {
            let name = ["name", "uses"].iter().find_map(|key| entry.string(key).ok().flatten());
            self.entry(&name.unwrap_or_else(|| format!("server {number}")), entry)
        };
        node.items().iter().zip(1..).map(named).collect()
    }

    fn host(&self) -> Host {
        Host { home: self.home.map(Into::into), project: self.project.clone() }
    }

    fn found(&self, name: &str, node: &Node, launch: Result<Launch, Refusal>) -> Found {
        Found { name: name.into(), line: node.line, host: self.host(), launch }
    }

    fn entry(&self, name: &str, node: &Node) -> Found {
        let says = |key, value: &str| node.all(key).any(|flag| flag.text().is_ok_and(|text| text == value));
        let is_off = says("disabled", "true")
            || says("enabled", "false")
            || self.disabled.iter().any(|off| off == name);
        let launch = match is_off {
            true => Err(Refusal::new(SkipKind::Disabled, "the client does not start it")),
            false => launch(node, &self.host()),
        };
        self.found(name, node, launch)
    }
}

fn launch(node: &Node, host: &Host) -> Result<Launch, Refusal> {
    node.table()?;
    let url = URLS.iter().find_map(|key| node.string(key).transpose()).transpose()?;
    let given = node.get("command")?;
    if let (None, Some(url)) = (given, &url) {
        return Err(Refusal::new(SkipKind::Remote, launch::remote(url)));
    }
    refuse_misspellings(node)?;
    let Some(given) = given else { return Err(without_command(node)) };
    let mut command = Command::default();
    // Zed once kept the arguments and variables beside the program's `path`.
    let (program, holder) = match given.get("path")? {
        Some(path) => (path, given),
        None => (given, node),
    };
    command.words = match program.items() {
        [one] => launch::split_command(&one.text()?)?,
        several => several.iter().map(|word| Ok(expand(&word.text()?))).collect::<Result<_>>()?,
    };
    if command.words.is_empty() {
        return Err(given.fault("its `command` is empty").into());
    }
    command.words.extend(match holder.get("args")? {
        Some(line @ Node { value: Value::Text(_), .. }) => launch::split(&line.text()?)?,
        _ => holder.strings("args")?.iter().map(|arg| expand(arg)).collect(),
    });
    command.folder = node.string("cwd")?.map(|folder| host.locate(&expand(&folder)));
    environment(holder, &mut command, host)?;
    let mut launch = launch::resolve(command, host)?;
    if let (Some(kind), Some(url)) = (node.string("type")?, url) {
        launch.listens = registry::listens(&kind, &url).unwrap_or_default();
    }
    Ok(launch)
}

/// A client ignores a misspelt key, and so would an audit, of a server that the user did not mean.
fn refuse_misspellings(node: &Node) -> Result<()> {
    for (meant, others) in ESSENTIAL.iter().filter(|(key, _)| node.all(key).next().is_none()) {
        let is_near =
            |key: &str| key != *meant && (others.contains(&key) || nearest(key, &[meant]).is_some());
        if let Some((key, value)) = node.fields().iter().find(|(key, _)| is_near(key)) {
            return Err(
                value.fault(format!("{} is not a key of a server; did you mean `{meant}`?", mention(key)))
            );
        }
    }
    Ok(())
}

fn without_command(node: &Node) -> Refusal {
    let has = |key| node.all(key).next().is_some();
    if has("uses") {
        Refusal::unsupported(
            "its command is in a block that Continue downloads; name its package as a target",
        )
    } else if has("settings") || has("source") {
        Refusal::unsupported("an editor's extension starts it; name its package as a target")
    } else {
        node.fault("it has neither a `command` nor a `url`").into()
    }
}

fn environment(node: &Node, command: &mut Command, host: &Host) -> Result<()> {
    if let Some(env) = node.get("env")? {
        for (name, value) in env.table()? {
            // `null` takes a variable away.
            if let Some(text) = env.string(name)? {
                command.set(name, &expand(&text)).map_err(|error| error.on_line(value.line))?;
            }
        }
    }
    // Codex passes these on from its own environment.
    for item in node.list("env_vars")? {
        let name = item.get("name")?.unwrap_or(item).text()?;
        if !command.env.contains_key(&name) {
            command
                .set(&name, &placeholder(Name::of(&name).as_str()))
                .map_err(|error| error.on_line(item.line))?;
        }
    }
    if let Some(file) = node.string("envFile")? {
        command.load_env_file(&expand(&file), host);
    }
    Ok(())
}
