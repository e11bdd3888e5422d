//! `--rules`, for `audit`, `check` and `show`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::Manifest;
use mcp_audit_publish::diff::sarif::Log;
use mcp_audit_publish::rules::{self, Compliance};
use mcp_audit_targets::target::Target;
use mcp_audit_targets::target::rules::{Exception, Rules};
use serde::Serialize;

use super::outcome::{ExitStatus, note};

/// The flags of `audit` and `show`. `check` has outputs of its own.
#[derive(Debug, clap::Args)]
pub(super) struct RuleFlags {
    /// Exit with 1 if a server breaks a rule in this file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Print only what the rules make of each server, as Markdown
    #[arg(long, requires = "rules", conflicts_with = "json")]
    pub markdown: bool,
    /// Also write the broken rules to this file, as SARIF 2.1.0
    #[arg(long, value_name = "FILE", requires = "rules")]
    sarif: Option<PathBuf>,
}

/// Holds servers to the rules, if there are any, and gathers the results.
pub(super) struct Gate {
    rules: Option<Rules>,
    sarif: Option<PathBuf>,
    /// The lines of the exceptions whose servers have been judged.
    excepting: BTreeSet<usize>,
    pub log: Log,
    pub status: ExitStatus,
}

impl RuleFlags {
    pub(super) fn gate(&self) -> Result<Gate> {
        Gate::new(self.rules.as_deref(), self.sarif.as_deref())
    }
}

impl Gate {
    pub(super) fn new(rules: Option<&Path>, sarif: Option<&Path>) -> Result<Self> {
        let read = |path| Rules::read(path).map(|rules| Rules { path: from_here(path).into(), ..rules });
        let (rules, sarif) = (rules.map(read).transpose()?, sarif.map(Path::to_owned));
        Ok(Self { rules, sarif, excepting: BTreeSet::new(), log: Log::default(), status: ExitStatus::Clean })
    }

    pub(super) fn judge(
        &mut self,
        manifest: &Manifest,
        target: Option<&Target>,
        accepted: &[Acceptance],
    ) -> Option<Compliance> {
        let rules = self.rules.as_ref()?;
        let compliance = Compliance::of(manifest, target, accepted, rules, today());
        self.excepting.extend(rules.exceptions_for(&manifest.server).iter().map(|exception| exception.line));
        compliance.add_to(&mut self.log, &manifest.server);
        self.status = self.status.max(status(&compliance));
        Some(compliance)
    }

    /// For when every server of the list has been judged. Such an exception would excuse one that came back.
    pub(super) fn warn_of_exceptions_for_no_server(&self) {
        let Some(Rules { path, exceptions, .. }) = &self.rules else { return };
        for Exception { line, server, .. } in
            exceptions.iter().filter(|it| !self.excepting.contains(&it.line))
        {
            let place = path.display();
            note(&format!(
                "warning: the exception at {place}:{line} is for {server}, which is not listed; mend or remove it"
            ));
        }
    }

    /// Writes the SARIF, if it was asked for, and gives the status that the rules alone would.
    pub(super) fn finish(self) -> Result<ExitStatus> {
        if let Some(path) = &self.sarif {
            fs::write(path, self.log.render()).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(self.status)
    }
}

pub(super) fn status(compliance: &Compliance) -> ExitStatus {
    match (compliance.broken.is_empty(), compliance.undecided.is_empty()) {
        (false, _) => ExitStatus::Found,
        (true, false) => ExitStatus::Unseen,
        (true, true) => ExitStatus::Clean,
    }
}

/// A manifest's JSON, with one more field under `--rules`.
#[derive(Serialize)]
pub(super) struct Judged<'a> {
    #[serde(flatten)]
    pub manifest: &'a Manifest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<&'a Compliance>,
}

pub(super) fn warn_of_stale_acceptances(manifest: &Manifest, accepted: &[Acceptance]) {
    for acceptance in rules::stale_acceptances(manifest, accepted) {
        note(&format!("warning: {}: {}", manifest.server, rules::output::stale_acceptance(&acceptance)));
    }
}

/// In UTC, so that an exception ends at one moment for the whole team.
pub(super) fn today() -> Date {
    Timestamp::now().to_zoned(TimeZone::UTC).date()
}

/// A path as code scanning wants it: relative to the checkout, which is the current folder.
pub(super) fn from_here(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let relative = path.strip_prefix(&here).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    relative.to_string_lossy().into_owned()
}
