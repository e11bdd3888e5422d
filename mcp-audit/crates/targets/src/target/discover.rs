//! Where clients keep their configurations.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::document::{self, Node, Syntax};

/// Under a project's folder, and under the home as well.
const IN_EITHER: [&str; 8] = [
    ".mcp.json",
    ".cursor/mcp.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".continue/config.yaml",
    ".continue/mcpServers/*",
    ".kiro/settings/mcp.json",
    ".junie/mcp/mcp.json",
];
const IN_PROJECT: [&str; 15] = [
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".zed/settings.json",
    ".roo/mcp.json",
    ".github/mcp.json",
    ".devcontainer.json",
    ".devcontainer/devcontainer.json",
    ".devcontainer/*/devcontainer.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
    ".amazonq/mcp.json",
    ".amazonq/default.json",
    ".amazonq/cli-agents/*",
];
const IN_HOME: [&str; 13] = [
    ".claude.json",
    ".codeium/windsurf/mcp_config.json",
    ".config/zed/settings.json",
    ".copilot/mcp-config.json",
    ".vscode-server/data/User/mcp.json",
    ".cline/data/settings/cline_mcp_settings.json",
    ".config/opencode/opencode.json",
    ".config/opencode/opencode.jsonc",
    ".config/goose/config.yaml",
    "AppData/Roaming/Block/goose/config/config.yaml",
    ".aws/amazonq/mcp.json",
    ".aws/amazonq/default.json",
    ".aws/amazonq/cli-agents/*",
];
/// What an administrator sets for every user of Claude Code.
const MANAGED: [&str; 2] = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];
/// In one of its plug-ins.
const IN_PLUGIN: [&str; 2] = [".mcp.json", ".claude-plugin/plugin.json"];
/// Where Linux, macOS and Windows keep applications' settings, under the home.
const SETTINGS: [&str; 3] = [".config", "Library/Application Support", "AppData/Roaming"];
/// VS Code and its builds.
const EDITORS: [&str; 3] = ["Code", "Code - Insiders", "VSCodium"];
const IN_EDITOR: [&str; 5] = [
    "mcp.json",
    "settings.json",
    "profiles/*/mcp.json",
    "globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    "globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
];

/// The client configurations that exist in a project's `folder` and in `home`, the project's first.
pub fn discover(home: &Path, folder: &Path) -> Vec<PathBuf> {
    let mut places: Vec<_> =
        IN_EITHER.iter().chain(&IN_PROJECT).map(|file| (folder.to_owned(), *file)).collect();
    places.extend(folder.ancestors().skip(1).map(|parent| (parent.to_owned(), ".mcp.json")));
    let moved = env::var_os("CLAUDE_CONFIG_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    places.extend(moved.clone().map(|folder| (folder, ".claude.json")));
    for plugin in plugins(&moved.unwrap_or_else(|| home.join(".claude"))) {
        places.extend(IN_PLUGIN.map(|file| (plugin.clone(), file)));
    }
    places.extend(MANAGED.map(|folder| (folder.into(), "managed-mcp.json")));
    places.extend(IN_HOME.iter().chain(&IN_EITHER).map(|file| (home.to_owned(), *file)));
    for settings in SETTINGS.map(|settings| home.join(settings)) {
        places.push((settings.clone(), "Claude/claude_desktop_config.json"));
        for editor in EDITORS {
            places.extend(IN_EDITOR.map(|file| (settings.join(editor).join("User"), file)));
        }
    }
    let mut seen = BTreeSet::new();
    let paths = places.iter().flat_map(|(base, file)| expand(base, file));
    paths.filter(|path| path.is_file() && seen.insert(fs::canonicalize(path).ok())).collect()
}

/// The folders of Claude Code's installed plug-ins.
fn plugins(settings: &Path) -> Vec<PathBuf> {
    let text = document::read_text(&settings.join("plugins/installed_plugins.json"));
    let Ok(root) = text.and_then(|text| document::parse(&text, Syntax::Json)) else { return Vec::new() };
    let installs = root.all("plugins").flat_map(Node::fields).flat_map(|(_, installs)| installs.items());
    installs.filter_map(|install| install.string("installPath").ok()?).map(PathBuf::from).collect()
}

/// The paths that `file` names under `base`, where `*` is every name in a folder.
fn expand(base: &Path, file: &str) -> BTreeSet<PathBuf> {
    let Some((before, after)) = file.split_once('*') else { return [base.join(file)].into() };
    let children = fs::read_dir(base.join(before)).into_iter().flatten().flatten().map(|child| child.path());
    children
        .map(|child| after.strip_prefix('/').map_or_else(|| child.clone(), |rest| child.join(rest)))
        .collect()
}

/// The home of whoever ran the command, which under sudo or doas is not root's.
pub fn invoking_user_home() -> Option<PathBuf> {
    #[cfg(target_os = "linux")]
    {
        use nix::unistd::{Uid, User};
        let root = User::from_uid(Uid::from_raw(0)).ok().flatten();
        // A HOME that is not root's was kept or chosen on purpose.
        let was_reset = env::home_dir().is_none_or(|home| root.is_some_and(|root| root.dir == home));
        let name = env::var("SUDO_USER").or_else(|_| env::var("DOAS_USER"));
        if let (true, Ok(name)) = (was_reset && Uid::effective().is_root(), name)
            && let Ok(Some(user)) = User::from_name(&name)
        {
            return Some(user.dir);
        }
    }
    env::home_dir()
}
