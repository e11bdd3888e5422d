//! What every door of one jail shares: the rules, the calls in flight, and the way to say no.

use std::sync::Mutex;

use mcp_audit_model::manifest::Phase;
use mcp_audit_model::sync::lock;

use crate::calls::{Calls, Moment};
use crate::grants::{Destination, Grant, Grants};
use crate::log::Log;
use crate::options::quoted;
use crate::secrets::Secrets;
use crate::strict::Shapes;

pub(crate) struct Guard {
    pub grants: Grants,
    pub secrets: Secrets,
    /// Present under `--strict`.
    pub shapes: Option<Shapes>,
    pub calls: Mutex<Calls>,
    pub log: Log,
    pub dry_run: bool,
}

impl Guard {
    /// For a program with no secrets.
    pub(crate) fn new(grants: Grants, log: Log) -> Self {
        Self {
            grants,
            secrets: Secrets::default(),
            shapes: None,
            calls: Mutex::default(),
            log,
            dry_run: false,
        }
    }

    pub(crate) fn now(&self) -> Moment {
        lock(&self.calls).now()
    }

    /// Tells the user, in the log and in the replies to the calls in flight.
    pub(crate) fn tell(&self, text: &str) -> String {
        let line = self.log.say(text);
        if !self.dry_run {
            lock(&self.calls).note(&line);
        }
        line
    }

    /// The error is what the user was told. A dry run has none.
    pub(crate) fn refuse(&self, what: &str, flag: &str, value: &str) -> Result<(), String> {
        let verb = if self.dry_run { "would refuse" } else { "refused" };
        let line = self.tell(&format!("{verb} {what}. {}", cure(flag, value)));
        if self.dry_run { Ok(()) } else { Err(line) }
    }

    /// What lets the server go there now. In a dry run that may be nothing.
    pub(crate) fn admit(&self, place: &Destination) -> Result<Vec<&Grant>, String> {
        let now = self.now();
        let grants = self.grants.to(place, &now);
        if grants.is_empty() {
            let (when, value) = match now.tool() {
                Some(tool) => (format!("for {}", Phase::Tool(tool.into())), format!("{tool}={place}")),
                None if now.0.is_empty() => ("outside a call".into(), place.to_string()),
                None => ("for any call in flight".into(), place.to_string()),
            };
            let what = format!("a connection to {place}, which is not approved {when}");
            self.refuse(&what, "--allow-host", &value)?;
        }
        Ok(grants)
    }
}

/// The sentence that gives the line which would allow something.
pub(crate) fn cure(flag: &str, value: &str) -> String {
    format!("The user can allow it by adding to `mcp-audit run`: {flag} {}", quoted(value))
}
