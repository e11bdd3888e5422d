//! A row of releases: what each changed, and the one in which each behaviour first appeared.

use mcp_audit_model::manifest::{Manifest, Phase, Server, Severity, Status};
use serde::Serialize;

use super::behaviour::Inventory;
use super::comparability::Comparability;
use super::{Diff, Direction, Kind, compare};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Timeline {
    /// Oldest first.
    pub releases: Vec<Release>,
    /// Each medium or high behaviour, in the order in which they appeared.
    pub firsts: Vec<First>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Release {
    pub server: Server,
    pub status: Status,
    /// Why its audit failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Its comparison with the last release whose audit did not fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<Diff>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct First {
    /// The first release that was seen to do it.
    pub version: String,
    /// The last release before that which was seen not to do it. Without one it may always have been there.
    pub absent_in: Option<String>,
    /// The releases in between, whose audits would have missed it.
    pub unknown_in: Vec<String>,
    /// The last release that was seen to do it.
    pub last_seen: String,
    pub severity: Severity,
    pub kind: Kind,
    pub phases: Vec<Phase>,
    pub subject: String,
    pub summary: String,
}

impl Timeline {
    /// `manifests` are one server's releases, oldest first.
    pub fn of(manifests: &[Manifest]) -> Self {
        let mut served: Option<&Manifest> = None;
        let mut releases = Vec::new();
        for manifest in manifests {
            let failed = manifest.status == Status::Failed;
            let mut diff = served.map(|earlier| compare(earlier, manifest));
            if failed {
                // All that it lacks is unknown, which the failure says once. What it did before failing counts.
                diff.iter_mut().for_each(|diff| diff.changes.retain(|c| c.direction != Direction::Unknown));
            } else {
                served = Some(manifest);
            }
            let failure = manifest.gaps.first().filter(|_| failed).map(|gap| gap.summary.clone());
            releases.push(Release {
                server: manifest.server.clone(),
                status: manifest.earned_status(),
                failure,
                diff,
            });
        }
        Self { releases, firsts: firsts(manifests) }
    }

    pub fn is_in_doubt(&self, severity: Severity) -> bool {
        self.releases.iter().flat_map(|release| &release.diff).any(|diff| diff.is_in_doubt(severity))
    }

    pub fn worst(&self) -> Option<Severity> {
        self.releases.iter().filter_map(|release| release.diff.as_ref()?.worst()).max()
    }
}

fn firsts(manifests: &[Manifest]) -> Vec<First> {
    let inventories: Vec<_> = manifests.iter().map(Inventory::of).collect();
    let version = |index: usize| manifests[index].server.version.clone();
    let mut firsts = Vec::new();
    for (index, inventory) in inventories.iter().enumerate() {
        let sights: Vec<_> =
            manifests[..index].iter().map(|m| Comparability::new(m, &manifests[index])).collect();
        let start = firsts.len();
        for behaviour in inventory.behaviours().filter(|behaviour| behaviour.severity >= Severity::Medium) {
            let has = |other: &Inventory| other.phases_of(behaviour).is_some();
            if inventories[..index].iter().any(|earlier| has(earlier) || earlier.implies(behaviour)) {
                continue;
            }
            let saw = |comparability: &Comparability<'_>| {
                behaviour.phases.iter().any(|p| comparability.blind_to(behaviour, p).is_none())
            };
            let absent = sights.iter().rposition(saw);
            firsts.push(First {
                version: version(index),
                absent_in: absent.map(version),
                unknown_in: (absent.map_or(0, |absent| absent + 1)..index).map(version).collect(),
                last_seen: version(inventories.iter().rposition(has).unwrap_or(index)),
                severity: behaviour.severity,
                kind: behaviour.kind,
                phases: behaviour.phases.iter().cloned().collect(),
                subject: behaviour.subject.clone(),
                summary: behaviour.summary.clone(),
            });
        }
        firsts[start..].sort_by_key(|first| (std::cmp::Reverse(first.severity), first.kind));
    }
    firsts
}
