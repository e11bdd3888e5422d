//! How much of a package's own code ran. It may vary between audits, so it is no part of a stored manifest.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeRun {
    /// How many functions the files that were loaded have.
    pub functions: usize,
    pub ran: usize,
    /// How many of the others mention a network, process or file API.
    pub notable: usize,
    /// The first of those.
    pub not_run: Vec<Function>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Function {
    /// From the package's folder.
    pub file: String,
    pub line: u32,
    /// Empty if it has none.
    pub name: String,
    pub mentions: BTreeSet<Api>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Network,
    Process,
    File,
}

impl Api {
    pub fn name(self) -> &'static str {
        ["network", "process", "file"][self as usize]
    }
}
