//! How a command ends: its exit status, and its results on stdout.

use std::io::{self, Write};

use anyhow::Context;
use mcp_audit_model::acceptance::{Acceptance, acceptance_of, acceptance_of_gap};
use mcp_audit_model::manifest::{Manifest, Severity, Status};
use mcp_audit_model::text::printable;

/// Ordered so that the greatest of several is the one to exit with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExitStatus {
    /// Nothing at or above `--fail-on`.
    #[default]
    Clean,
    /// An audit failed or was incomplete.
    Unseen,
    /// Findings or changes at or above `--fail-on`.
    Found,
    /// Bad usage or input.
    Usage,
    /// Stopped by Ctrl-C, with the status that shells give that.
    Interrupted,
}

impl ExitStatus {
    pub fn code(self) -> u8 {
        match self {
            Self::Clean => 0,
            Self::Found => 1,
            Self::Usage => 2,
            Self::Unseen => 3,
            Self::Interrupted => 130,
        }
    }
}

/// Writes results, without their colours unless stdout wants them. A reader that has gone is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// Tells the user something on stderr, as one safe line.
pub fn note(text: &str) {
    // A closed stderr is no reason to stop.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

/// What one manifest makes of the exit status. A server that never served cannot be accepted.
pub(super) fn verdict(manifest: &Manifest, accepted: &[Acceptance], fail_on: Severity) -> ExitStatus {
    let mut findings = manifest.findings.iter().filter(|finding| finding.severity >= fail_on);
    if findings.any(|finding| acceptance_of(finding, accepted).is_none()) {
        return ExitStatus::Found;
    }
    completeness(manifest, accepted)
}

/// What its gaps alone make of it.
fn completeness(manifest: &Manifest, accepted: &[Acceptance]) -> ExitStatus {
    let unseen = manifest.earned_gaps().iter().any(|gap| acceptance_of_gap(gap, accepted).is_none());
    let unexplained = manifest.status == Status::Incomplete && manifest.gaps.is_empty();
    if unseen || unexplained || manifest.status == Status::Failed {
        ExitStatus::Unseen
    } else {
        ExitStatus::Clean
    }
}
