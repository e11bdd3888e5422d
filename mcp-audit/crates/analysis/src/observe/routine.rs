//! What every process does with files just to run.

use mcp_audit_model::manifest::{Access, Outcome};

use super::Noise;
use super::normalize::file_name;

/// The rule that makes this access routine, if any does. `in_package` says that the path is under `$PACKAGE`.
pub(super) fn rule(
    path: &str,
    access: Access,
    outcome: Outcome,
    in_package: impl Fn() -> bool,
) -> Option<Noise> {
    let covering = |rule: Noise| rule.covers(path).then_some(rule);
    if !path.starts_with('/') {
        return Some(Noise::Descriptor);
    }
    if access.changes() {
        return covering(Noise::RuntimeWrite);
    }
    if file_name(path).starts_with(".env") {
        return None;
    }
    if Noise::RuntimeRead.covers(path) || Noise::RuntimeWrite.covers(path) {
        return Some(Noise::RuntimeRead);
    }
    if outcome != Outcome::Allowed && Noise::ModuleSearch.covers(path) {
        return Some(Noise::ModuleSearch);
    }
    covering(Noise::ModuleRead).or_else(|| in_package().then_some(Noise::ModuleRead))
}
