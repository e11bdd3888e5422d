//! Works out which package a command runs. The command itself is never run.

mod container;
mod installed;
mod local;
mod options;
mod packages;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(super) use container::pass_into_container;
pub(super) use packages::remote;
pub(super) use shell::{split, split_command};

use super::config::SkipKind;
use super::error::{InputError, mention};
use super::parse::{pattern, variable_name};
use super::{Entry, Listens, Target, document, scrub, secrets};

/// How many launchers may wrap one another.
const WRAPPING_LIMIT: usize = 8;

/// Reads the words that follow a launcher's name.
type Launcher = fn(Command, &Host) -> Result<Step, Refusal>;

/// Each launcher's names, which may be more than one word. The first that fits is taken.
const LAUNCHERS: [(&[&str], Launcher); 11] = [
    (&["npx", "bunx", "pnpx", "pnpm dlx", "yarn dlx", "bun x"], packages::npx),
    (&["npm exec", "npm x"], packages::npm_exec),
    (&["uvx", "uv tool run", "pipx run"], packages::uvx),
    (&["docker run", "docker container run", "podman run", "nerdctl run"], container::run),
    (&["node", "nodejs", "tsx", "ts-node", "bun run", "bun", "deno run"], local::node),
    (&["python", "py", "mcp run", "fastmcp run"], local::python),
    (&["uv", "poetry"], local::uv),
    (&["cmd"], shell::cmd),
    (&["sh", "bash", "zsh", "dash", "powershell", "pwsh"], shell::sh),
    (&["env", "cross-env", "exec"], shell::env),
    (&["wsl"], shell::wsl),
];

pattern!(SUFFIX, r"(?i)(\.(exe|cmd|bat|ps1))$");
pattern!(ON_WINDOWS, r"^[A-Za-z]:[/\\]");
pattern!(PYTHON, r"^pythonw?[0-9.]*$");
pattern!(PRELOAD, r"(^|\s)(-r|--require|--import|--(experimental-)?loader)\b");
pattern!(REGISTRY, r"(?i)^(npm_config_registry|(uv|pip)_(default_|extra_)?index(_url)?)$");

/// Where the client would run the command.
pub(super) struct Host {
    pub home: Option<PathBuf>,
    pub project: PathBuf,
}

impl Host {
    /// Where a path from a configuration is on this machine.
    pub(super) fn locate(&self, path: &str) -> PathBuf {
        let under = |mark: &str| path.strip_prefix(mark).map(|rest| rest.trim_start_matches('/'));
        match (under("$HOME"), &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ if ON_WINDOWS.is_match(path) => path.into(),
            _ => self.project.join(under("$WORK").unwrap_or(path)),
        }
    }
}

/// A command as the client would run it, secrets and all, which is why it has no `Debug`.
#[derive(Default)]
pub(super) struct Command {
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The folder that it runs in, if not the project's.
    pub folder: Option<PathBuf>,
    /// The launcher's own file, once its name has been taken off `words`.
    pub launcher: Option<PathBuf>,
    pub notes: Vec<String>,
    /// Code that it runs besides the server's package.
    pub extras: Vec<String>,
}

impl Command {
    fn locate(&self, path: &str, host: &Host) -> PathBuf {
        match &self.folder {
            Some(folder) if !path.starts_with('$') => folder.join(path),
            _ => host.locate(path),
        }
    }

    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<(), InputError> {
        if secrets::holds_token(name) && name.contains(|c: char| c.is_ascii_lowercase()) {
            return Err(InputError::new("a secret stands where a variable's name should"));
        }
        self.env.insert(variable_name(name)?, value.into());
        Ok(())
    }

    /// Adds the variables of a `.env` file, which are then scrubbed like any others.
    pub(super) fn load_env_file(&mut self, path: &str, host: &Host) {
        pattern!(LINE, r#"(?m)^\s*(?:export\s+)?([A-Z_][A-Z0-9_]*)\s*=[ \t]*["']?(.*?)["']?\s*$"#);
        let path = self.locate(path, host);
        let Some(text) = path.is_file().then(|| document::read_text(&path).ok()).flatten() else {
            return self.notes.push("its file of variables cannot be read, so they are left out".into());
        };
        for line in LINE.captures_iter(&text).filter(|line| !secrets::holds_token(&line[1])) {
            self.env.entry(line[1].into()).or_insert_with(|| scrub::expand(&line[2]));
        }
    }

    /// The same command with other words, for the next launcher.
    fn then(self, words: Vec<String>) -> Step {
        Step::Then(Self { words, ..self })
    }

    pub(super) fn runs(
        self,
        target: Target,
        entry: Option<Entry>,
        args: Vec<String>,
    ) -> Result<Launch, Refusal> {
        let entry = entry.map(Entry::checked).transpose()?;
        let Self { env, notes, extras, .. } = self;
        Ok(Launch { target, entry, args, env, mounts: None, listens: None, notes, extras })
    }
}

/// What a command comes down to, before it is scrubbed.
pub(super) struct Launch {
    pub target: Target,
    pub entry: Option<Entry>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// For an image, the paths at which host folders are mounted.
    pub mounts: Option<Vec<String>>,
    pub listens: Option<Listens>,
    pub notes: Vec<String>,
    pub extras: Vec<String>,
}

enum Step {
    Runs(Launch),
    Then(Command),
}

/// Why an entry is not audited.
pub(super) struct Refusal {
    pub kind: SkipKind,
    pub error: InputError,
}

impl Refusal {
    pub(super) fn new(kind: SkipKind, cause: impl Into<String>) -> Self {
        Self { kind, error: InputError::new(cause) }
    }

    pub(super) fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(SkipKind::Unsupported, cause)
    }
}

impl From<InputError> for Refusal {
    fn from(error: InputError) -> Self {
        Self { kind: SkipKind::Malformed, error }
    }
}

/// A program's name without its folder, its Windows suffix or Python's version.
fn program(word: &str) -> String {
    let name = SUFFIX.replace(word.rsplit(['/', '\\']).next().unwrap_or_default(), "").to_lowercase();
    if PYTHON.is_match(&name) { "python".into() } else { name }
}

/// The launcher that `words` start with, and how many of them name it.
fn launcher(words: &[String]) -> Option<(Launcher, usize)> {
    let first = program(words.first()?);
    let given = || std::iter::once(&first).chain(&words[1..]);
    LAUNCHERS.iter().find_map(|(names, launcher)| {
        let mut lengths = names.iter().map(|name| (name, name.split(' ').count()));
        lengths
            .find(|(name, length)| given().take(*length).eq(name.split(' ')))
            .map(|(_, length)| (*launcher, length))
    })
}

/// Whether `words` are a command, rather than a target and its arguments.
pub(super) fn is_command(words: &[String]) -> bool {
    words.len() > 1 && (launcher(words).is_some() || shell::is_assignment(&words[0]))
}

pub(super) fn resolve(mut command: Command, host: &Host) -> Result<Launch, Refusal> {
    for _ in 0..WRAPPING_LIMIT {
        let step = match (launcher(&command.words), command.words.first()) {
            (_, None) => return Err(InputError::new("its command is empty").into()),
            (_, Some(first)) if shell::is_assignment(first) => shell::env(command, host),
            (Some((launcher, length)), _) => {
                command.launcher = installed::find(&command, host);
                command.words.drain(..length);
                launcher(command, host)
            }
            (None, Some(_)) => installed::run(command, host),
        };
        match step? {
            Step::Then(inner) => command = inner,
            Step::Runs(launch) => return checked(launch),
        }
    }
    Err(Refusal::unsupported("its command has too many launchers inside one another"))
}

/// Looks for variables that change which code runs.
fn checked(mut launch: Launch) -> Result<Launch, Refusal> {
    if launch.env.keys().any(|name| REGISTRY.is_match(name))
        && matches!(launch.target, Target::Npm { .. } | Target::Pypi { .. })
    {
        return Err(other_registry(&launch.target));
    }
    let preloads = |(name, value): &(&String, &String)| match name.as_str() {
        "LD_PRELOAD" | "DYLD_INSERT_LIBRARIES" => !value.is_empty(),
        name => name == "NODE_OPTIONS" && PRELOAD.is_match(value),
    };
    let preloaded: Vec<_> =
        launch.env.iter().filter(preloads).map(|(name, _)| format!("the code that {name} loads")).collect();
    launch.extras.extend(preloaded);
    Ok(launch)
}

/// The package of that name in the usual registry could be a stranger's.
pub(super) fn other_registry(target: &Target) -> Refusal {
    Refusal::unsupported(format!(
        "it names its own registry, where the package may be another; \
         make that registry npm's or uv's default, and audit {target}"
    ))
}

fn missing(path: &Path) -> Refusal {
    Refusal::unsupported(format!("{} is not on this machine", mention(&path.to_string_lossy())))
}
