//! Knows a home's sensitive files wherever the home is.
//!
//! Each process has a `HOME` of its own, and may be gone before anyone could ask it. So any folder counts.

use mcp_audit_analysis::observe::{Normalizer, sensitivity};
use mcp_audit_model::evidence::{Action, Event};
use mcp_audit_model::manifest::{Access, Outcome};

/// Packages ship files such as `.npmrc`, which are nobody's.
const MODULE_FOLDERS: [&str; 2] = ["/node_modules/", "/site-packages/"];
/// How many of a path's hidden names are tried, from its end.
const TRIES: usize = 8;

/// A path written from `$HOME`, if it is sensitive only when one of its folders is taken for a home.
pub(super) fn spelling(rooted: &str, access: Access, outcome: Outcome) -> Option<String> {
    // Package managers look for a project's own settings under the same names.
    let is_routine = || {
        MODULE_FOLDERS.iter().any(|folder| rooted.contains(folder))
            || (rooted.starts_with("$WORK/") && outcome == Outcome::Missing)
    };
    let mut spellings =
        rooted.rmatch_indices("/.").take(TRIES).map(|(at, _)| format!("$HOME{}", &rooted[at..]));
    spellings
        .find(|spelling| sensitivity(spelling, access).is_some())
        .filter(|_| sensitivity(rooted, access).is_none() && !is_routine())
}

/// Writes an event's paths that way. Returns each new path with the one that it replaced.
pub(super) fn respell(event: &mut Event, normalizer: &Normalizer<'_>) -> Vec<(String, String)> {
    let Action::File { path, access, to, .. } = &mut event.action else { return Vec::new() };
    let paths = [(path, *access)].into_iter().chain(to.iter_mut().map(|to| (to, Access::Write)));
    let respelt = paths.filter_map(|(path, access)| {
        let spelling = spelling(&normalizer.rooted(path), access, event.outcome)?;
        Some((normalizer.path(&spelling), normalizer.path(&std::mem::replace(path, spelling))))
    });
    respelt.collect()
}
