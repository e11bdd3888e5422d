//! Which programs a server may start.

use mcp_audit_analysis::observe::Normalizer;
use mcp_audit_model::layout::{HOME, WORK};
use mcp_audit_targets::permits::{Glob, Permits};

use crate::guard::Guard;
use crate::jail::Verdict;

/// Starting its own runtime again lets a server do nothing new.
const RUNTIMES: [&str; 3] = ["node", "python", "python3"];

pub(crate) struct Programs {
    /// Absent if any may run.
    pub approved: Option<Vec<String>>,
    names: Normalizer<'static>,
}

impl Programs {
    pub(crate) fn new(permits: Permits<'_>, allowed: &[String], package: &str) -> Self {
        let is_own =
            |name: &&str| permits.manifest().conditions.runtime.starts_with(name.trim_end_matches('3'));
        let seen = permits.programs().into_iter().chain(RUNTIMES.into_iter().filter(is_own));
        let approved =
            (!permits.runs_commands()).then(|| seen.map(String::from).chain(allowed.to_vec()).collect());
        Self { approved, names: Normalizer::for_container(HOME, WORK, package) }
    }

    pub(crate) fn judge(&self, named: &str, real: &str, guard: &Guard) -> Verdict {
        let Some(approved) = &self.approved else { return Verdict::Pass };
        let names = [named, real].map(|path| self.names.program(path));
        let fits = |pattern: Glob| names.iter().any(|name| pattern.matches(name)) || pattern.matches(real);
        let what = || format!("to run {}, which is not an approved program", names[0]);
        let name = &names[usize::from(!named.starts_with('/'))];
        match approved.iter().map(|it| Glob::new(it)).any(fits)
            || guard.refuse(&what(), "--allow-program", name).is_ok()
        {
            true => Verdict::Pass,
            false => Verdict::Refuse,
        }
    }
}
