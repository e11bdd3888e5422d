//! Puts `mcp-audit run` before the commands in a client's configuration, and takes it away again.
//!
//! No word of an entry is rewritten, and ours are only inserted. So undoing needs no copy of the file.

mod edits;
#[cfg(test)]
mod tests;
mod yaml;

use std::fs;
use std::path::{Path, PathBuf};

pub use self::edits::Change;
use self::edits::Words;
use super::found::Found;
use super::{SkipKind, Skipped, client, file};
use crate::target::document::{self, Node, Syntax};
use crate::target::error::{InputError, Result};
use crate::target::launch::{Confined, Refusal};
use crate::target::started::Started;
use crate::target::{invoking_user_home, secrets};

const MARK: char = '\u{FEFF}';

pub struct ClientFile {
    path: PathBuf,
    /// As it is on disk.
    pub text: String,
    pub entries: Vec<ClientEntry>,
}

pub struct ClientEntry {
    pub name: String,
    pub started: Result<Started, Skipped>,
    /// The flags that it gives `run`, each with its value, if it is wrapped.
    pub flags: Option<Vec<(String, String)>>,
    words: Option<Words>,
}

impl ClientFile {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let found = client::entries(&file::parse(path)?, path, invoking_user_home().as_deref());
            let text =
                fs::read_to_string(path).map_err(|_| InputError::new("it is not UTF-8; save it as UTF-8"))?;
            let words = words_in(&text, path)?.into_iter().chain(std::iter::repeat_with(|| None));
            let entries =
                found.into_iter().zip(words).map(|(found, words)| ClientEntry::new(found, words, path));
            Ok(Self { path: path.into(), entries: entries.collect(), text })
        };
        read().map_err(|error: InputError| error.in_file(path))
    }

    /// The whole text, with a change made to each entry that has one. It is read again, to be sure that it says so.
    pub fn changed(&self, changes: &[Option<Change>]) -> Result<String> {
        let body = self.text.trim_start_matches(MARK);
        let (mut edits, mut expected) = (Vec::new(), Vec::new());
        for (entry, change) in self.entries.iter().zip(changes) {
            let mut texts = entry.words.as_ref().map(Words::texts);
            if let (Some(words), Some(change)) = (&entry.words, change) {
                edits.extend(words.edits(change, body, file::syntax(&self.path, body)).into_iter().flatten());
                texts = Some(words.after(change));
            }
            expected.push(texts);
        }
        edits.sort_by_key(|(span, _)| span.start);
        let (mut text, mut done) = (self.text[..self.text.len() - body.len()].to_owned(), 0);
        for (span, new) in &edits {
            text.extend([body.get(done..span.start).unwrap_or_default(), new]);
            done = span.end;
        }
        text += body.get(done..).unwrap_or_default();
        let found = words_in(&text, &self.path).unwrap_or_default();
        match Vec::from_iter(found.iter().map(|words| words.as_ref().map(Words::texts))) == expected {
            true => Ok(text),
            false => {
                Err(InputError::new("it is written in a way that cannot be edited safely; edit it yourself")
                    .in_file(&self.path))
            }
        }
    }
}

impl ClientEntry {
    fn new(Found { name, line, host, launch, .. }: Found, words: Option<Words>, path: &Path) -> Self {
        let name = super::outcome::shown(if secrets::holds_token(&name) { "server" } else { &name });
        let started = launch.and_then(|launch| match () {
            () if launch.listens.is_some() => Err(Refusal::unsupported("`run` passes on only stdio")),
            () if words.is_none() => {
                Err(Refusal::unsupported("write its `command` and its `args` out, as a list"))
            }
            () => Started::new(launch, &host, |_| None).map_err(|error| Refusal::unsupported(error.cause)),
        });
        let started = started.map_err(|Refusal { kind, error, .. }| Skipped {
            name: name.clone(),
            path: path.into(),
            line,
            kind,
            reason: error.cause,
            remote: None,
        });
        let flags = words.as_ref().and_then(|words| Confined::of(&words.texts())).map(|it| it.flags);
        Self { name, started, flags, words }
    }

    /// Whether it is wrapped around a command that can stand alone again.
    pub fn can_be_undone(&self) -> bool {
        self.words.as_ref().is_some_and(|words| words.inner().is_some())
    }

    /// Whether the client starts a program for it.
    pub fn is_local(&self) -> bool {
        !self.started.as_ref().is_err_and(|it| matches!(it.kind, SkipKind::Remote | SkipKind::Disabled))
    }
}

/// The words of each entry, with their places in the text after any byte-order mark.
fn words_in(text: &str, path: &Path) -> Result<Vec<Option<Words>>> {
    let text = text.trim_start_matches(MARK);
    let syntax = file::syntax(path, text);
    let mut root: Node = document::parse(text, syntax)?;
    if syntax == Syntax::Yaml {
        yaml::add_spans(&mut root, text);
    }
    Ok(client::entries(&root, path, None).iter().map(|found| Words::of(found.entry.as_ref()?)).collect())
}
