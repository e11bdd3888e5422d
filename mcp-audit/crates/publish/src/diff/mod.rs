//! What one version of a server does that another does not.
//!
//! [`compare`] lists each manifest's behaviours under names that ignore what is no change, asks of every
//! behaviour on one side only whether the other side could have seen it, and compares the definitions.

pub(crate) mod account;
mod behaviour;
mod bodies;
mod change;
pub mod checked;
pub mod chronicle;
mod comparability;
mod copies;
mod definitions;
pub mod lock;
pub mod markdown;
mod normal;
pub mod reasons;
pub mod sarif;
mod scale;
pub mod terminal;
#[cfg(test)]
pub(crate) mod tests;
pub mod timeline;
pub mod versions;
mod word_diff;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use mcp_audit_model::manifest::{Ecosystem, Manifest, Phase, Server, Severity, Status};
use serde::Serialize;

use self::behaviour::{Behaviour, Inventory};
use self::comparability::Comparability;
use crate::render::coverage::{self, Shortfall, Tally};
use crate::render::overview::Verdict;

pub use change::{Change, Direction, Kind};
pub use word_diff::{Edit, Words};

/// The comparison of two manifests. Its text is the server's, unescaped.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diff {
    pub old: Side,
    pub new: Side,
    /// The worst first, and what is unknown last.
    pub changes: Vec<Change>,
    /// What either audit could not see, whether or not a change is unknown because of it.
    pub caveats: Vec<String>,
    /// Dependencies that moved though the server's version did not. They are no change by themselves.
    pub dependencies: Vec<MovedDependency>,
    /// Whether the same code was audited under different rules, so that every difference may be our own.
    pub only_rules_differ: bool,
    /// Whether `old` only stands in for an approval that does not exist yet.
    #[serde(skip)]
    pub is_first: bool,
}

/// One of the two audits.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Side {
    pub server: Server,
    pub status: Status,
    pub tools: usize,
    /// The tools that worked or reached their service.
    pub exercised: usize,
    #[serde(flatten)]
    pub tally: Tally,
    pub verdict: Verdict,
    /// What was not seen at work, and why.
    pub shortfalls: Vec<Shortfall>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct MovedDependency {
    pub name: String,
    pub old: BTreeSet<String>,
    pub new: BTreeSet<String>,
}

impl std::fmt::Display for MovedDependency {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = |versions: &BTreeSet<String>| Vec::from_iter(versions.iter().cloned()).join(", ");
        match (self.old.is_empty(), self.new.is_empty()) {
            (true, _) => write!(f, "{} {} added", self.name, list(&self.new)),
            (_, true) => write!(f, "{} {} removed", self.name, list(&self.old)),
            _ => write!(f, "{} {} → {}", self.name, list(&self.old), list(&self.new)),
        }
    }
}

impl Diff {
    /// The highest severity among the changes that are known to be changes and are not accepted.
    pub fn worst(&self) -> Option<Severity> {
        self.open().filter(|change| change.direction != Direction::Unknown).map(|c| c.severity).max()
    }

    /// Whether something this severe may have changed where one side could not see.
    pub fn is_in_doubt(&self, severity: Severity) -> bool {
        let doubtful =
            |change: &Change| change.direction == Direction::Unknown && change.severity >= severity;
        !self.only_rules_differ && self.open().any(doubtful)
    }

    fn open(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.accepted.is_none())
    }

    /// Such as "1 high, 2 low, 3 unknown". It holds none of the server's text.
    pub fn headline(&self) -> String {
        let (unknown, known): (Vec<_>, Vec<_>) =
            self.open().partition(|change| change.direction == Direction::Unknown);
        let at = |severity| (known.iter().filter(|c| c.severity == severity).count(), severity.to_string());
        let accepted = self.changes.len() - known.len() - unknown.len();
        let tallies = [Severity::High, Severity::Medium, Severity::Low, Severity::Info].map(at).into_iter();
        let tallies = tallies.chain([(unknown.len(), "unknown".into()), (accepted, "accepted".into())]);
        let parts: Vec<_> = tallies.filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        let saw_all = self.caveats.is_empty() && self.old.tally.unseen + self.new.tally.unseen == 0;
        match (parts.is_empty(), saw_all) {
            (false, _) => parts.join(", "),
            (true, true) => "no change in behaviour".into(),
            (true, false) => "no change in what both audits saw; the rest is unknown".into(),
        }
    }

    /// What is compared. `safe` makes a server's name fit to show.
    fn title(&self, safe: impl Fn(&str) -> String) -> String {
        let [old, new] = [&self.old, &self.new].map(|side| safe(&side.server.to_string()));
        if self.is_first {
            format!("{new} has no approval, so all that it does is new")
        } else {
            format!("{old} → {new}")
        }
    }

    /// How much of each side was seen.
    pub fn coverage(&self) -> String {
        let (old, new) = (self.old.tally, self.new.tally);
        match self.is_first {
            true => new.to_string(),
            false if old == new => format!("{new}, as before"),
            false => format!("{new}; before, {old}"),
        }
    }
}

/// What `new` gained, lost and changed since `old`.
pub fn compare(old: &Manifest, new: &Manifest) -> Diff {
    compare_versions(&Version::of(old), &Version::of(new))
}

/// A manifest that may be compared with both of its neighbours, and lists its behaviours only once.
pub struct Version<'a> {
    pub manifest: &'a Manifest,
    inventory: OnceCell<Inventory>,
}

impl<'a> Version<'a> {
    pub fn of(manifest: &'a Manifest) -> Self {
        Self { manifest, inventory: OnceCell::new() }
    }
}

/// As [`compare`].
pub fn compare_versions(old: &Version, new: &Version) -> Diff {
    differences(old, new, false)
}

/// All that a server does. With nothing to hold it to, each behaviour is only as severe as its audit found it.
fn first_sight(fresh: &Manifest) -> Diff {
    let idle = Manifest {
        server: fresh.server.clone(),
        status: Status::Complete,
        conditions: fresh.conditions.clone(),
        dependencies: fresh.dependencies.clone(),
        ..Manifest::default()
    };
    differences(&Version::of(&idle), &Version::of(fresh), true)
}

fn differences(old: &Version, new: &Version, is_first: bool) -> Diff {
    let before = Audit { is_stand_in: is_first, ..Audit::new(old, new.manifest) };
    let after = Audit::new(new, old.manifest);
    let (old, new) = (old.manifest, new.manifest);
    let mut changes = Vec::new();
    if !Inventory::is_same(old, new) {
        changes = after.lacking_in(&before, Direction::Gained);
        if !is_first {
            copies::raise(&mut changes, old, new);
        }
        changes.extend(before.lacking_in(&after, Direction::Lost));
    }
    changes.extend(definitions::changes(old, new).into_iter().chain(bodies::changes(old, new)).map(
        |change| {
            let doubt =
                [&before, &after].into_iter().find_map(|audit| audit.comparability.doubts_definitions());
            match doubt {
                Some(reason) => change.unknown(reason),
                None => change,
            }
        },
    ));
    changes.extend(republished(&old.server, &new.server).into_iter().chain(reinstalled(old, new)));
    changes.sort_by(|a, b| a.rank().cmp(&b.rank()));
    let mut caveats = [before.comparability.caveats(), after.comparability.caveats()].concat();
    caveats.extend(bodies::caveat(old, new));
    let mut said = BTreeSet::new();
    caveats.retain(|caveat| said.insert(caveat.clone()));
    Diff {
        old: side(old),
        new: side(new),
        changes,
        caveats,
        dependencies: moved_dependencies(old, new),
        only_rules_differ: comparability::only_rules_differ(old, new),
        is_first,
    }
}

/// What one audit saw, and what it could have seen of the other's behaviour.
struct Audit<'a> {
    version: &'a Version<'a>,
    comparability: Comparability<'a>,
    /// Whether it only stands in for an approval that does not exist yet.
    is_stand_in: bool,
}

impl<'a> Audit<'a> {
    fn new(version: &'a Version<'a>, other: &'a Manifest) -> Self {
        Self { version, comparability: Comparability::new(version.manifest, other), is_stand_in: false }
    }

    fn inventory(&self) -> &Inventory {
        self.version.inventory.get_or_init(|| Inventory::of(self.version.manifest))
    }

    /// A change for each of this audit's behaviours that `other` does not have, or not in the same phases.
    fn lacking_in(&self, other: &Self, direction: Direction) -> Vec<Change> {
        self.inventory().behaviours().filter_map(|behaviour| other.miss(behaviour, direction)).collect()
    }

    fn miss(&self, behaviour: &Behaviour, direction: Direction) -> Option<Change> {
        let elsewhere = self.inventory().phases_of(behaviour);
        if elsewhere
            .map_or_else(|| !self.inventory().has_parent_of(behaviour), |had| *had == behaviour.phases)
        {
            return None;
        }
        let is_new = |phase: &&Phase| !elsewhere.is_some_and(|had| has_time(had, phase));
        let (seen, unseen): (Vec<_>, Vec<_>) = (behaviour.phases.iter().filter(is_new).cloned())
            .partition(|phase| self.comparability.blind_to(behaviour, phase).is_none());
        let familiar = elsewhere.is_some() || self.inventory().implies(behaviour);
        let severity = match familiar {
            _ if self.is_stand_in => behaviour.judged.unwrap_or(Severity::Info),
            true => behaviour.severity.min(Severity::Low),
            false => behaviour.severity,
        };
        let mut change =
            Change::new(direction, behaviour.kind, severity, &behaviour.subject, &behaviour.summary);
        change.code = behaviour.code;
        change.familiar = familiar;
        change.notable =
            self.is_stand_in && (behaviour.severity >= Severity::Medium || behaviour.judged.is_some());
        if seen.is_empty() {
            let reason = self.comparability.blind_to(behaviour, unseen.first()?)?;
            return Some(Change { phases: unseen, ..change }.unknown(reason));
        }
        if direction == Direction::Lost {
            change.severity = severity.min(Severity::Low);
        }
        Some(Change { phases: seen, ..change })
    }
}

/// Whether `had` holds this phase, or one that only timing tells from it.
fn has_time(had: &BTreeSet<Phase>, phase: &Phase) -> bool {
    // Calls sort between the other phases, so if there is any other, one is at an end.
    let has_other = || [had.first(), had.last()].into_iter().flatten().any(|end| !end.is_call());
    match phase {
        Phase::Running => !had.is_empty(),
        _ if phase.is_call() => had.contains(phase) || had.contains(&Phase::Running),
        _ => has_other(),
    }
}

fn side(manifest: &Manifest) -> Side {
    Side {
        server: manifest.server.clone(),
        status: manifest.earned_status(),
        tools: manifest.tools.len(),
        exercised: manifest.coverage.exercised(),
        tally: Tally::of(manifest),
        verdict: Verdict::of(manifest, &[]),
        shortfalls: coverage::shortfalls(manifest),
    }
}

fn same_release(old: &Server, new: &Server) -> bool {
    (old.ecosystem, &old.name, &old.version) == (new.ecosystem, &new.name, &new.version)
}

/// The same version with a different hash.
fn republished(old: &Server, new: &Server) -> Option<Change> {
    let hashed = !old.integrity.is_empty() && !new.integrity.is_empty();
    if !same_release(old, new) || !hashed || old.integrity == new.integrity {
        return None;
    }
    let severity = match new.ecosystem {
        // These registries promise that a version never changes.
        Ecosystem::Npm | Ecosystem::Pypi => Severity::High,
        // A folder is edited, and a tag is moved, as a matter of course.
        _ => Severity::Low,
    };
    let summary = format!("version {} has a different hash", new.version);
    let change = Change::new(Direction::Changed, Kind::Package, severity, &new.version, &summary);
    Some(Change {
        details: vec![format!("was {}", old.integrity), format!("now {}", new.integrity)],
        ..change
    })
}

/// Another way to install it makes other code run. All of that code was seen, so no gain becomes unknown.
fn reinstalled(old: &Manifest, new: &Manifest) -> Option<Change> {
    let is_known = |manifest: &Manifest| manifest.status != Status::Failed && !manifest.is_watched();
    if old.conditions.installed == new.conditions.installed || !is_known(old) || !is_known(new) {
        return None;
    }
    let how = |manifest: &Manifest| match &manifest.conditions.installed {
        words if words.is_empty() => "the usual way".into(),
        words => Vec::from_iter(words.iter().map(String::as_str)).join(", "),
    };
    let summary = "is installed differently, which may explain other changes";
    let change = Change::new(Direction::Changed, Kind::Package, Severity::Low, "installed", summary);
    Some(Change {
        details: vec![format!("was {}", how(old)), format!("now {}", how(new))],
        notable: true,
        ..change
    })
}

fn moved_dependencies(old: &Manifest, new: &Manifest) -> Vec<MovedDependency> {
    let resolved =
        |manifest: &Manifest| manifest.status != Status::Failed || !manifest.dependencies.is_empty();
    if !same_release(&old.server, &new.server) || !resolved(old) || !resolved(new) {
        return Vec::new();
    }
    let names: BTreeSet<_> = old.dependencies.keys().chain(new.dependencies.keys()).collect();
    let versions = |manifest: &Manifest, name| manifest.dependencies.get(name).cloned().unwrap_or_default();
    let all = names.into_iter().map(|name: &String| MovedDependency {
        name: name.clone(),
        old: versions(old, name),
        new: versions(new, name),
    });
    all.filter(|dependency| dependency.old != dependency.new).collect()
}
