//! From the paths that a server touched to the few that it must be given.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::{Access, FileFact};

/// Folders that many programs share. One file in them never earns a server the whole folder.
const SHARED: &[&str] = &[
    "$HOME",
    "$HOME/.cache",
    "$HOME/.config",
    "$HOME/.local",
    "$HOME/.local/bin",
    "$HOME/.local/share",
    "$HOME/.local/state",
    "$TMP",
    "$WORK",
];

/// Where people keep secrets. A format that allows reading by default denies these.
pub(super) const SECRETS: &[&str] = &[
    "$HOME/.aws",
    "$HOME/.azure",
    "$HOME/.bash_history",
    "$HOME/.claude",
    "$HOME/.claude.json",
    "$HOME/.codeium",
    "$HOME/.codex",
    "$HOME/.config/BraveSoftware",
    "$HOME/.config/Claude",
    "$HOME/.config/Code/User",
    "$HOME/.config/chromium",
    "$HOME/.config/gcloud",
    "$HOME/.config/gh",
    "$HOME/.config/google-chrome",
    "$HOME/.cursor",
    "$HOME/.docker",
    "$HOME/.electrum",
    "$HOME/.ethereum",
    "$HOME/.gemini",
    "$HOME/.git-credentials",
    "$HOME/.gnupg",
    "$HOME/.kube",
    "$HOME/.mozilla",
    "$HOME/.netrc",
    "$HOME/.npmrc",
    "$HOME/.pypirc",
    "$HOME/.ssh",
    "$HOME/.zsh_history",
    "$HOME/Library/Application Support/Claude",
    "$HOME/Library/Application Support/Firefox",
    "$HOME/Library/Application Support/Google/Chrome",
    "$HOME/Library/Keychains",
    "$WORK/.env",
];

/// Whether `path` is `folder` or lies in it.
pub(super) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The part of a path before anything that varies, and that no format would read as syntax.
pub(super) fn fixed_part(path: &str) -> &str {
    let is_plain = |part: &str| {
        part != ".."
            && part.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '_' | '-' | '@' | '+' | ' '))
    };
    let mut parts = path.split('/');
    let root = parts.next().map_or(0, str::len);
    &path[..root + parts.take_while(|part| is_plain(part)).map(|part| 1 + part.len()).sum::<usize>()]
}

/// What must be writable for a change to succeed. `None` if that is a whole shared folder but the working one.
pub(super) fn to_write(file: &FileFact) -> Option<&str> {
    let fixed = fixed_part(&file.path);
    let is_shared = |path: &str| SHARED.contains(&path) || path.is_empty() || SECRETS.contains(&path);
    if fixed != file.path || file.access == Access::Mkdir {
        return (!is_shared(fixed) || fixed == "$WORK").then_some(fixed);
    }
    // Making or replacing a file takes its folder, where that is the server's own.
    let folder = fixed.rsplit_once('/').map(|(folder, _)| folder);
    let folder = folder.filter(|folder| !is_shared(folder) && file.sensitive.is_none());
    folder.or((!SHARED.contains(&fixed) && !fixed.is_empty()).then_some(fixed))
}

/// Drops each path that lies in another.
pub(super) fn outermost(paths: &BTreeSet<String>) -> BTreeSet<String> {
    let is_inner = |path: &str| path.rmatch_indices('/').any(|(end, _)| paths.contains(&path[..end]));
    paths.iter().filter(|path| !is_inner(path)).cloned().collect()
}
