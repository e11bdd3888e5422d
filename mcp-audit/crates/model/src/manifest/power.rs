//! What a tool lets the model do by design.

use std::collections::{BTreeMap, BTreeSet};

use super::{Access, Facts, FindingCode, Manifest, Outcome, Phase, Power, SocketKind};

impl Manifest {
    /// The powers of each tool that has any, from its facts and findings. It also serves manifests without `powers`.
    pub fn seen_powers(&self) -> BTreeMap<String, BTreeSet<Power>> {
        use FindingCode::{CodeInjection, RunsCommands, ShellInjection};
        let runs = self
            .findings
            .iter()
            .filter(|it| matches!(it.code, RunsCommands | ShellInjection | CodeInjection));
        let shown =
            self.phases.iter().flat_map(|(phase, facts)| shown_by(facts).map(move |power| (phase, power)));
        let mut powers = BTreeMap::<_, BTreeSet<_>>::new();
        for (phase, power) in shown.chain(runs.map(|it| (&it.phase, Power::RunCommands))) {
            if let Phase::Tool(name) = phase {
                powers.entry(name.clone()).or_default().insert(power);
            }
        }
        powers
    }
}

fn shown_by(facts: &Facts) -> impl Iterator<Item = Power> {
    let files =
        facts.files.iter().filter(|it| it.origin.argument.is_some() && it.outcome == Outcome::Allowed);
    let files = files.filter_map(|file| match file.access {
        Access::Check => None,
        Access::Read | Access::List => Some(Power::ReadFiles),
        _ => Some(Power::WriteFiles),
    });
    // A host of which an argument chose one label is still the service's own.
    let is_chosen = |name: &str| name.starts_with("{arg:") && name.ends_with('}');
    let hosts =
        facts.network.iter().filter(move |it| is_chosen(&it.host) && it.transport != SocketKind::Unix);
    let programs = facts.programs.iter().filter(move |it| is_chosen(&it.program));
    files.chain(hosts.map(|_| Power::SendAnywhere)).chain(programs.map(|_| Power::RunCommands))
}
