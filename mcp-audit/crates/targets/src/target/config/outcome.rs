//! What reading configurations comes to: servers to audit, and entries that are not audited.

use std::fmt::{self, Write};
use std::path::PathBuf;

use mcp_audit_model::text::{printable, shorten};

use crate::target::error::place;
use crate::target::{ServerSpec, Target};

/// The most characters of an entry's name that are shown.
const NAME_LIMIT: usize = 60;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    pub servers: Vec<ServerSpec>,
    /// Where each of `servers` came from, in the same order.
    pub origins: Vec<Origin>,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// What the client calls the server.
    pub name: String,
    pub path: PathBuf,
    pub line: Option<usize>,
    /// How the audit differs from the client's launch, beyond canaries and stand-ins.
    pub notes: Vec<String>,
    /// The names and files of other entries that come to the same.
    pub repeats: Vec<(String, PathBuf)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Skipped {
    pub name: String,
    pub path: PathBuf,
    pub line: Option<usize>,
    pub kind: SkipKind,
    pub reason: String,
    /// What it is audited as, if the user asks for remote servers.
    pub remote: Option<Target>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipKind {
    /// The client reaches it by URL, and starts nothing.
    Remote,
    /// The client does not start it.
    Disabled,
    /// The client starts it in a way that an audit cannot repeat.
    Unsupported,
    /// The entry, or its whole file, cannot be understood.
    Malformed,
    /// The server is audited, but the entry also runs code that is not.
    Partly,
}

impl Skipped {
    /// Whether code may run on the user's machine that no audit saw, so that the run must not pass as clean.
    pub fn is_unseen(&self) -> bool {
        !matches!(self.kind, SkipKind::Remote | SkipKind::Disabled)
    }

    /// The kind and the reason, without the place.
    pub fn why(&self) -> String {
        let kind = match self.kind {
            SkipKind::Remote => "remote",
            SkipKind::Disabled => "disabled",
            SkipKind::Unsupported => "unsupported",
            SkipKind::Malformed => "malformed",
            SkipKind::Partly => "in part",
        };
        format!("{kind}: {}", printable(&self.reason))
    }
}

pub(in crate::target) fn shown(name: &str) -> String {
    printable(&shorten(name, NAME_LIMIT)).into()
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", shown(&self.name), place(&self.path, self.line), self.why())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", shown(&self.name), place(&self.path, self.line))
    }
}

impl Config {
    /// Every entry under its file, with its target or the reason that it is skipped.
    pub fn overview(&self) -> String {
        let mut rows = Vec::new();
        for (spec, origin) in self.servers.iter().zip(&self.origins) {
            let target = printable(&spec.target.to_string()).into_owned();
            let how = spec.install.words().chain(spec.as_of.map(|as_of| format!("as of {as_of}")));
            let target = Vec::from_iter([target].into_iter().chain(how)).join(", ");
            rows.push((&origin.path, shown(&origin.name), target.clone()));
            rows.extend(origin.notes.iter().map(|note| (&origin.path, String::new(), format!("({note})"))));
            let same = format!("{target} (the same as {})", shown(&origin.name));
            rows.extend(origin.repeats.iter().map(|(name, path)| (path, shown(name), same.clone())));
        }
        rows.extend(self.skipped.iter().map(|skipped| {
            let line = skipped
                .line
                .filter(|_| skipped.kind == SkipKind::Malformed)
                .map(|line| format!(" (line {line})"));
            (
                &skipped.path,
                shown(&skipped.name),
                format!("skipped, {}{}", skipped.why(), line.unwrap_or_default()),
            )
        }));
        rows.sort_by_key(|(path, ..)| *path);
        let width = rows.iter().map(|(_, name, _)| name.chars().count()).max().unwrap_or_default();
        let mut out = String::new();
        for file in rows.chunk_by(|a, b| a.0 == b.0) {
            let _ = writeln!(out, "{}", place(file[0].0, None));
            for (_, name, what) in file {
                let _ = writeln!(out, "  {name:width$}  {what}");
            }
        }
        out
    }
}
