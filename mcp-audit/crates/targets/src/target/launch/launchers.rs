//! Recognises a launcher by the words that a command starts with.

use crate::target::pattern::pattern;

#[derive(Clone, Copy)]
pub(super) enum Launcher {
    Npx,
    NpmExec,
    Uvx,
    Pipx,
    Poetry,
    Container,
    Node,
    Python,
    Uv,
    Cmd,
    Sh,
    Env,
    Wsl,
    Confined,
}

/// Each launcher's names, which may be more than one word. The first that fits is taken.
const LAUNCHERS: [(&[&str], Launcher); 14] = [
    (&["npx", "bunx", "pnpx", "pnpm dlx", "yarn dlx", "bun x"], Launcher::Npx),
    (&["npm exec", "npm x"], Launcher::NpmExec),
    (&["uvx", "uv tool run"], Launcher::Uvx),
    (&["pipx run"], Launcher::Pipx),
    (&["poetry"], Launcher::Poetry),
    (&["docker run", "docker container run", "podman run", "nerdctl run"], Launcher::Container),
    (&["node", "nodejs", "tsx", "ts-node", "bun run", "bun", "deno run"], Launcher::Node),
    (&["python", "py", "mcp run", "fastmcp run"], Launcher::Python),
    (&["uv"], Launcher::Uv),
    (&["cmd"], Launcher::Cmd),
    (&["sh", "bash", "zsh", "dash", "powershell", "pwsh"], Launcher::Sh),
    (&["env", "cross-env", "exec"], Launcher::Env),
    (&["wsl"], Launcher::Wsl),
    (&["mcp-audit run"], Launcher::Confined),
];

pattern!(SUFFIX, r"(?i)(\.(exe|cmd|bat|ps1))$");
pattern!(PYTHON, r"^pythonw?[0-9.]*$");
pattern!(ASSIGNMENT, r"^[A-Za-z_][A-Za-z0-9_]*=([^=]|$)");

/// A program's name without its folder, its Windows suffix or Python's version.
pub(super) fn program(word: &str) -> String {
    let name = SUFFIX.replace(word.rsplit(['/', '\\']).next().unwrap_or_default(), "").to_lowercase();
    if PYTHON.is_match(&name) { "python".into() } else { name }
}

/// The launcher that `words` start with, and how many of them name it.
pub(super) fn launcher(words: &[String]) -> Option<(Launcher, usize)> {
    let first = program(words.first()?);
    let given = || std::iter::once(&first).chain(&words[1..]);
    LAUNCHERS.iter().find_map(|(names, launcher)| {
        let mut lengths = names.iter().map(|name| (name, name.split(' ').count()));
        lengths
            .find(|(name, length)| given().take(*length).eq(name.split(' ')))
            .map(|(_, length)| (*launcher, length))
    })
}

pub(super) fn is_assignment(word: &str) -> bool {
    ASSIGNMENT.is_match(word)
}

/// Whether `words` start with a launcher.
pub(super) fn is_command(words: &[String]) -> bool {
    words.len() > 1 && (launcher(words).is_some() || is_assignment(&words[0]))
}
