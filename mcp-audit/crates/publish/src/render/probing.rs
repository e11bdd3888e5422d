//! Which findings an audit looked for. One that needs a probe is absent from any audit that did not make it.

use mcp_audit_model::manifest::{FindingCode, Flaw, Manifest};
use serde::{Deserialize, Serialize};

/// The first revision of the rules whose audits made every probe.
const RULES_WITH_ALL_PROBES: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Probing {
    All,
    /// As under `--quick`, and in the first releases.
    PathsAndShell,
    None,
}

impl Probing {
    pub(crate) fn of(manifest: &Manifest) -> Self {
        let conditions = &manifest.conditions;
        // A manifest that was written by hand has no revision, and is taken at its word.
        let is_early = (1..RULES_WITH_ALL_PROBES).contains(&conditions.rules);
        if conditions.leaves_tools_out() || conditions.is_remote() || manifest.is_watched() {
            Self::None
        } else if conditions.quick || is_early {
            Self::PathsAndShell
        } else {
            Self::All
        }
    }

    pub(crate) fn seeks(self, code: FindingCode) -> bool {
        match code {
            FindingCode::PathEscape | FindingCode::ShellInjection => self != Self::None,
            _ => self == Self::All || (Flaw::of(code).is_none() && code != FindingCode::SecondStage),
        }
    }
}
