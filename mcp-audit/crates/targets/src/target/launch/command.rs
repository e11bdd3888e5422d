//! A command on its way through the launchers, and what it comes down to.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::refusal::Refusal;
use crate::target::error::{InputError, mention};
use crate::target::parse::variable_name;
use crate::target::pattern::pattern;
use crate::target::scrub::expand;
use crate::target::{AsOf, Entry, Install, Listens, Target, document, secrets};

pattern!(ON_WINDOWS, r"^[A-Za-z]:[/\\]");

/// Where the client would run the command.
pub(in crate::target) struct Host {
    pub home: Option<PathBuf>,
    pub project: PathBuf,
}

impl Host {
    /// Where a path from a configuration is on this machine.
    pub(in crate::target) fn locate(&self, path: &str) -> PathBuf {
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
pub(in crate::target) struct Command {
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The folder that it runs in, if not the project's.
    pub folder: Option<PathBuf>,
    /// The launcher's own file, once its name has been taken off `words`.
    pub launcher: Option<PathBuf>,
    pub notes: Vec<String>,
    /// Code that it runs besides the server's package.
    pub extras: Vec<String>,
    pub install: Install,
    pub as_of: Option<AsOf>,
}

impl Command {
    pub(super) fn locate(&self, path: &str, host: &Host) -> PathBuf {
        match &self.folder {
            Some(folder) if !path.starts_with('$') => folder.join(path),
            _ => host.locate(path),
        }
    }

    pub(in crate::target) fn set(&mut self, name: &str, value: &str) -> Result<(), InputError> {
        if secrets::holds_token(name) && name.contains(|c: char| c.is_ascii_lowercase()) {
            return Err(InputError::new("a secret stands where a variable's name should"));
        }
        self.env.insert(variable_name(name)?, value.into());
        Ok(())
    }

    /// Adds the variables of a `.env` file, which are then scrubbed like any others.
    pub(in crate::target) fn load_env_file(&mut self, path: &str, host: &Host) {
        pattern!(LINE, r#"(?m)^\s*(?:export\s+)?([A-Z_][A-Z0-9_]*)\s*=[ \t]*["']?(.*?)["']?\s*$"#);
        let path = self.locate(path, host);
        let Some(text) = path.is_file().then(|| document::read_text(&path).ok()).flatten() else {
            return self.notes.push("its file of variables cannot be read, so they are left out".into());
        };
        for line in LINE.captures_iter(&text).filter(|line| !secrets::holds_token(&line[1])) {
            self.env.entry(line[1].into()).or_insert_with(|| expand(&line[2]));
        }
    }

    /// The same command with other words, for the next launcher.
    pub(super) fn then(self, words: Vec<String>) -> Step {
        Step::Then(Self { words, ..self })
    }

    pub(in crate::target) fn runs(
        self,
        target: Target,
        entry: Option<Entry>,
        args: Vec<String>,
    ) -> Result<Launch, Refusal> {
        let entry = entry.map(Entry::checked).transpose()?;
        let Self { env, notes, extras, install, as_of, .. } = self;
        Ok(Launch { target, entry, args, env, mounts: None, listens: None, notes, extras, install, as_of })
    }
}

/// What a command comes down to, before it is scrubbed.
pub(in crate::target) struct Launch {
    pub target: Target,
    pub entry: Option<Entry>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// For an image, the paths at which host folders are mounted.
    pub mounts: Option<Vec<String>>,
    pub listens: Option<Listens>,
    pub notes: Vec<String>,
    pub extras: Vec<String>,
    pub install: Install,
    pub as_of: Option<AsOf>,
}

/// What a launcher makes of a command: the server, or another command to read.
pub(super) enum Step {
    Runs(Launch),
    Then(Command),
}

pub(super) fn existing(path: &Path) -> Result<PathBuf, Refusal> {
    fs::canonicalize(path).map_err(|_| missing(path))
}

fn missing(path: &Path) -> Refusal {
    Refusal::unsupported(format!("{} is not on this machine", mention(&path.to_string_lossy())))
}
