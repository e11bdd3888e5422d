//! How a command ends: its exit status, and its results on stdout.

use std::io::{self, Write};

use anyhow::Context;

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
}

impl ExitStatus {
    pub fn code(self) -> u8 {
        match self {
            Self::Clean => 0,
            Self::Found => 1,
            Self::Usage => 2,
            Self::Unseen => 3,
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
