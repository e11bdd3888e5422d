//! The clients' dialects. They differ so little that one reader takes them all, whatever the file's name.

use std::collections::HashSet;
use std::path::{self, Path, PathBuf};

use super::found::Found;
use super::{SkipKind, registry};
use crate::target::document::{Node, Value};
use crate::target::error::{Result, mention, nearest};
use crate::target::launch::{self, Command, Host, Launch, Refusal};
use crate::target::scrub::{expand, placeholder};
use crate::target::secrets::Name;

/// The keys that hold servers.
const SECTIONS: [&str; 6] =
    ["mcpServers", "servers", "context_servers", "mcp_servers", "mcp.servers", "amp.mcpServers"];
/// The keys that VS Code's settings, workspaces and development containers put around those.
const WRAPPERS: [&str; 4] = ["mcp", "settings", "customizations", "vscode"];
const URLS: [&str; 4] = ["url", "serverUrl", "httpUrl", "uri"];
/// OpenCode and Goose keep servers under these, where other files keep other things.
const SHARED_SECTIONS: [&str; 2] = ["mcp", "extensions"];
/// The files of clients that start a server though its entry says `disabled`.
const NO_SWITCH: [&str; 6] = [
    ".mcp.json",
    ".claude.json",
    "managed-mcp.json",
    ".claude-plugin/plugin.json",
    "claude_desktop_config.json",
    ".vscode/mcp.json",
];
/// The folders in which clients keep a project's configuration.
const CLIENTS_FOLDERS: &str = ".vscode .cursor .zed .gemini .codex .continue .roo .kiro .config .amazonq .aws .junie .github .devcontainer .opencode";
/// The words that people write for a command, its arguments and its variables.
const ESSENTIAL: [&[&str]; 3] =
    [&["command", "cmd"], &["arguments", "argv"], &["env", "environment", "envs"]];

/// What the entries of one part of a file share.
#[derive(Clone)]
struct Scope<'a> {
    home: Option<&'a Path>,
    project: PathBuf,
    /// The names that are switched off from outside their entries.
    disabled: HashSet<String>,
    /// Whether the client heeds a switch in an entry.
    has_switch: bool,
    /// The keys of an entry's command and its variables.
    keys: [&'static str; 2],
}

/// Fills in the folder of the Claude Code plug-in that the file belongs to.
pub(super) fn with_plugin_root(text: String, path: &Path) -> String {
    let path = path::absolute(path).unwrap_or_else(|_| path.into());
    let root = path.ancestors().skip(1).find(|folder| !folder.ends_with(".claude-plugin")).unwrap_or(&path);
    let quoted = serde_json::Value::from(root.to_string_lossy()).to_string();
    text.replace("${CLAUDE_PLUGIN_ROOT}", &quoted[1..quoted.len() - 1])
}

pub(super) fn entries(root: &Node, path: &Path, home: Option<&Path>) -> Vec<Found> {
    let excluded = root.all("mcp").flat_map(|mcp| mcp.strings("excluded").unwrap_or_default());
    let has_switch = !NO_SWITCH.iter().any(|file| path.ends_with(file));
    let (project, keys) = (project_of(path, home), ["command", "env"]);
    let scope = Scope { home, project, disabled: excluded.collect(), has_switch, keys };
    let mut found = scope.sections(root);
    for (folder, project) in root.all("projects").flat_map(Node::fields) {
        let disabled = project.strings("disabledMcpServers").unwrap_or_default().into_iter().collect();
        found.extend(Scope { project: folder.into(), disabled, ..scope.clone() }.sections(project));
    }
    // Other settings have commands too, so only a file that could be a fragment is read as one.
    if found.is_empty() && !path.ends_with("settings.json") && !path.ends_with(".claude.json") {
        if root
            .all("command")
            .any(|command| command.fields().is_empty() || command.all("path").next().is_some())
        {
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
        CLIENTS_FOLDERS.split(' ').any(|it| it == name)
    };
    let project = path.ancestors().find(is_clients).unwrap_or(&path).parent();
    // The user's own servers start in whichever project is open.
    project.filter(|project| Some(*project) != home).unwrap_or(Path::new(".")).into()
}

fn is_entry(node: &Node) -> bool {
    URLS.iter().chain(&["command", "cmd"]).any(|key| node.all(key).next().is_some())
}

fn has_entries(node: &Node) -> bool {
    match &node.value {
        Value::List(items) => items.iter().any(is_entry),
        _ => node.fields().iter().any(|(_, entry)| is_entry(entry)),
    }
}

/// Whether servers stand right under it, and not in a section of their own.
fn has_own_entries(node: &Node) -> bool {
    node.fields().iter().any(|(key, entry)| !SECTIONS.contains(&key.as_str()) && is_entry(entry))
}

impl Scope<'_> {
    fn sections(&self, node: &Node) -> Vec<Found> {
        let mut found = Vec::new();
        for (key, child) in node.fields() {
            if SECTIONS.contains(&key.as_str()) {
                found.extend(self.section(child));
            } else if SHARED_SECTIONS.contains(&key.as_str()) && has_own_entries(child) {
                let keys = if key == "mcp" { ["command", "environment"] } else { ["cmd", "envs"] };
                found.extend(Scope { keys, ..self.clone() }.section(child));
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
        Found { name: name.into(), line: node.line, host: self.host(), launch, entry: Some(node.clone()) }
    }

    fn entry(&self, name: &str, node: &Node) -> Found {
        let says = |key, value: &str| node.all(key).any(|flag| flag.text().is_ok_and(|text| text == value));
        let is_switched_off = says("disabled", "true") || says("enabled", "false");
        let mut launch = if is_switched_off && self.has_switch || self.disabled.contains(name) {
            Err(Refusal::new(SkipKind::Disabled, "the client does not start it"))
        } else if says("type", "builtin") || says("type", "platform") {
            Err(Refusal::new(SkipKind::Disabled, "it is a part of the client itself"))
        } else {
            launch(node, self.keys, &self.host())
        };
        if let Some(launch) = launch.as_mut().ok().filter(|_| is_switched_off) {
            launch
                .notes
                .push("its client has no such switch as `disabled`, and starts it all the same".into());
        }
        self.found(name, node, launch)
    }
}

fn launch(node: &Node, [command_key, env_key]: [&str; 2], host: &Host) -> Result<Launch, Refusal> {
    node.table()?;
    let url = URLS.iter().find_map(|key| node.string(key).transpose()).transpose()?;
    let given = node.get(command_key)?;
    if let (None, Some(url)) = (given, &url) {
        return Err(Refusal::remote(&expand(url)));
    }
    refuse_misspellings(node, [command_key, env_key])?;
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
    environment(holder, env_key, &mut command, host)?;
    let mut launch = launch::resolve(command, host)?;
    if let (Some(kind), Some(url)) = (node.string("type")?, url) {
        launch.listens = registry::listens(&kind, &url).unwrap_or_default();
    }
    Ok(launch)
}

/// A client ignores a misspelt key, and so would an audit, of a server that the user did not mean.
fn refuse_misspellings(node: &Node, [command, env]: [&str; 2]) -> Result<()> {
    let essential = [command, "args", env].into_iter().zip(ESSENTIAL);
    for (meant, others) in essential.filter(|(key, _)| node.all(key).next().is_none()) {
        let is_near = |key: &str| key != meant && (others.contains(&key) || nearest(key, &[meant]).is_some());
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

fn environment(node: &Node, key: &str, command: &mut Command, host: &Host) -> Result<()> {
    if let Some(env) = node.get(key)? {
        for (name, value) in env.table()? {
            // `null` takes a variable away.
            if let Some(text) = env.string(name)? {
                command.set(name, &expand(&text)).map_err(|error| error.on_line(value.line))?;
            }
        }
    }
    // Codex and Goose pass these on from their own environment or keyring.
    for item in node.list("env_vars")?.iter().chain(node.list("env_keys")?) {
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
