//! What is wrong with an input, and where. No error quotes a value that could be a secret.

use std::fmt;
use std::path::{Path, PathBuf};

use mcp_audit_model::text::{printable, shorten};

use super::secrets;

/// The most characters of the user's text that a message repeats.
const MENTION_LIMIT: usize = 120;
/// How alike a misspelt word and a known one must be, from 0 to 1.
const LIKENESS: f64 = 0.6;

pub(super) type Result<T, E = InputError> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct InputError {
    pub path: Option<PathBuf>,
    pub line: Option<usize>,
    /// What is wrong, and what to do about it.
    pub cause: String,
}

impl InputError {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self { path: None, line: None, cause: cause.into() }
    }

    /// Sets the line, unless a more exact one is known.
    pub(super) fn on_line(self, line: Option<usize>) -> Self {
        Self { line: self.line.or(line), ..self }
    }

    pub(super) fn in_file(self, path: &Path) -> Self {
        Self { path: Some(path.into()), ..self }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", place(path, self.line))?;
        }
        f.write_str(&printable(&self.cause))
    }
}

/// `FILE:LINE`, as editors and terminals link it.
pub(super) fn place(path: &Path, line: Option<usize>) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{}{line}", printable(&path.to_string_lossy()))
}

/// The user's text for a message, unless it has room for a secret.
pub(super) fn mention(text: &str) -> String {
    let scoped = text.trim_start_matches("npm:");
    let has_password = scoped.split_once('@').is_some_and(|(user, _)| user.contains(':'));
    let has_value = text.replace("==", "").contains(['=', '?', '"', '{']);
    if has_password || has_value || text.contains("://") || secrets::holds_token(text) {
        return "this value".into();
    }
    format!("`{}`", shorten(text, MENTION_LIMIT))
}

/// The known word that `word` is most likely a misspelling of.
pub(super) fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_', ' '], "");
    let word = plain(&shorten(word, MENTION_LIMIT));
    let scored =
        known.iter().map(|name| (strsim::normalized_damerau_levenshtein(&word, &plain(name)), *name));
    scored.filter(|(score, _)| *score >= LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Says that `word` is not a `noun`, with the nearest that is, or else all of them.
pub(super) fn unknown(noun: &str, word: &str, known: &[&str]) -> InputError {
    let cure = match nearest(word, known) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of {}", known.join(", ")),
    };
    InputError::new(format!("{} is not {noun}; {cure}", mention(word)))
}
