//! Which servers contact a host, or have a finding, a power or a package, and which cannot be ruled out.

mod answer;
mod package;
pub(crate) mod profile;
pub(crate) mod table;
#[cfg(test)]
mod tests;

use mcp_audit_model::manifest::{FindingCode, Flaw, Power, Status};
use mcp_audit_targets::target::rules::HostPattern;

pub use crate::render::probing::Probing;
pub use answer::{Answer, Doubt, Match, Undecided};
pub use package::Package;
pub use profile::{Audit, Feature};
pub use table::Table;

#[derive(Debug, Clone)]
pub enum Condition {
    Host(HostPattern),
    Finding(FindingCode),
    Can(Power),
    Dependency(Package),
}

impl Condition {
    fn is_met_by(&self, feature: &Feature) -> bool {
        match (self, feature) {
            (Self::Host(wanted), Feature::Host { host, port, .. }) => {
                wanted.has_port(*port) && wanted.may_have_host(host)
            }
            (Self::Finding(wanted), Feature::Finding { code, .. }) => wanted == code,
            (Self::Can(wanted), Feature::Power { power, .. }) => wanted == power,
            (Self::Dependency(wanted), Feature::Package { ecosystem, name, version }) => {
                wanted.is(*ecosystem, name, version)
            }
            _ => false,
        }
    }

    /// Why a server that was not seen to meet it still may.
    fn doubt(&self, audit: &Audit) -> Option<Doubt> {
        match self {
            Self::Dependency(_) => (!audit.lists_dependencies).then_some(Doubt::NoDependencies),
            _ if audit.status == Status::Failed => Some(Doubt::Failed),
            Self::Host(_) if audit.chooses_hosts => Some(Doubt::ChosenHosts),
            Self::Finding(code) if audit.withholds && Flaw::of(*code).is_some() => Some(Doubt::Withheld),
            Self::Finding(code) if !audit.probing.seeks(*code) => Some(Doubt::NotProbed),
            // An injection is one way to have this power.
            Self::Can(Power::RunCommands) if audit.withholds => Some(Doubt::Withheld),
            _ => (!audit.seen_whole).then_some(Doubt::PartlySeen),
        }
    }
}

impl Table {
    /// The audits that meet every condition.
    pub fn ask(&self, conditions: &[Condition]) -> Answer<'_> {
        let meeting =
            |condition: &Condition| Vec::from_iter(self.features.iter().map(|it| condition.is_met_by(it)));
        let meeting: Vec<_> = conditions.iter().map(meeting).collect();
        let mut answer = Answer { searched: self.rows.len(), matches: Vec::new(), undecided: Vec::new() };
        for row in &self.rows {
            let (mut evidence, mut doubts) = (Vec::new(), Vec::new());
            for (condition, meets) in conditions.iter().zip(&meeting) {
                let before = evidence.len();
                evidence.extend(
                    row.has.iter().filter(|place| meets[**place]).map(|place| &self.features[*place]),
                );
                if evidence.len() == before {
                    doubts.push(condition.doubt(&row.audit));
                }
            }
            match doubts.first() {
                None => answer.matches.push(Match { audit: &row.audit, evidence }),
                Some(&Some(doubt)) if !doubts.contains(&None) => {
                    answer.undecided.push(Undecided { server: &row.audit.server, doubt });
                }
                Some(_) => {}
            }
        }
        answer
    }
}
