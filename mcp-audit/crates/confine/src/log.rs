//! What the user is told: on stderr, which clients keep, and in a file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use mcp_audit_model::sync::lock;
use mcp_audit_model::text::{printable, shorten};

/// Different lines in one run.
const LINE_LIMIT: usize = 1000;
const LENGTH_LIMIT: usize = 2000;
/// A log of our own that has passed this begins anew, and the old one is kept beside it.
const SIZE_LIMIT: u64 = 8 << 20;

#[derive(Clone)]
pub(crate) struct Log {
    server: String,
    file: Option<Arc<File>>,
    /// Each secret's name and value.
    secrets: Vec<(String, String)>,
    said: Arc<Mutex<HashSet<String>>>,
}

impl Log {
    pub(crate) fn new(server: String, secrets: Vec<(String, String)>) -> Self {
        Self { server, file: None, secrets, said: Arc::default() }
    }

    /// Also appends to the user's file, or else to ours.
    pub(crate) fn with_file(self, chosen: Option<&Path>, own: &Path) -> Result<Self> {
        if fs::metadata(own).is_ok_and(|file| file.len() > SIZE_LIMIT) {
            fs::rename(own, own.with_extension("old"))?;
        }
        let path = chosen.unwrap_or(own);
        let file = File::options().create(true).append(true).mode(0o600).open(path);
        Ok(Self {
            file: Some(file.with_context(|| format!("cannot append to {}", path.display()))?.into()),
            ..self
        })
    }

    /// Says it once, and returns it as one safe line with no secret.
    pub(crate) fn say(&self, text: &str) -> String {
        // A host's name is in lower case, whatever it was made from.
        let hide = |text: String, (name, value): &(String, String)| {
            let name = format!("<{name}>");
            text.replace(value, &name).replace(&value.to_ascii_lowercase(), &name)
        };
        let line = self.secrets.iter().fold(text.to_owned(), hide);
        let line = format!("mcp-audit: {}", printable(&shorten(&line, LENGTH_LIMIT)));
        let mut said = lock(&self.said);
        if said.len() < LINE_LIMIT && said.insert(line.clone()) {
            self.write(&line);
            if said.len() == LINE_LIMIT {
                self.write(&format!(
                    "mcp-audit: that was line {LINE_LIMIT}, so later refusals are not logged"
                ));
            }
        }
        line
    }

    /// A full disk or a closed stderr is no reason to stop holding the server.
    fn write(&self, line: &str) {
        let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
        let dated = format!("{:.0} {} {line}\n", jiff::Timestamp::now(), printable(&self.server));
        let _ = self.file.as_deref().map(|mut file| file.write_all(dated.as_bytes()));
    }
}
