//! What tools let the model do, for one server and for several together.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Manifest, Phase, Power};

use super::facts::joined;
use super::style::{Page, clipped};

/// The most servers that are named for each part of a leak.
const NAMED: usize = 3;
const NAME_WIDTH: usize = 64;

/// Each power, and the tools that have it.
pub(crate) fn by_power(manifest: &Manifest) -> BTreeMap<Power, BTreeSet<Phase>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for (tool, powers) in manifest.seen_powers() {
        powers
            .into_iter()
            .for_each(|power| _ = all.entry(power).or_default().insert(Phase::Tool(tool.clone())));
    }
    all
}

/// A line that says which servers, given to one model, let text from outside reach private data and a way out.
pub fn together(manifests: &[Manifest]) -> String {
    let with = |test: &dyn Fn(&Manifest, &BTreeSet<Power>) -> bool| {
        let chosen = manifests.iter().filter(|it| test(it, &by_power(it).into_keys().collect()));
        let names: BTreeSet<_> = chosen.map(|it| clipped(&it.server.name, NAME_WIDTH)).collect();
        let more = names.len().checked_sub(NAMED).filter(|more| *more > 0).map(|more| format!("{more} more"));
        Some(joined(names.into_iter().take(NAMED).chain(more))).filter(|names| !names.is_empty())
    };
    let calls = |manifest: &Manifest, test: fn(&mcp_audit_model::manifest::Facts) -> bool| {
        manifest.phases.iter().any(|(phase, facts)| phase.is_call() && test(facts))
    };
    let parts = (
        with(&|it, _| calls(it, |facts| !facts.requests.is_empty())),
        with(&|it, powers| {
            let reads = powers.contains(&Power::ReadFiles) || powers.contains(&Power::RunCommands);
            reads || calls(it, |facts| facts.flows.iter().any(|flow| flow.own && flow.channel.is_network()))
        }),
        with(&|_, powers| powers.contains(&Power::SendAnywhere) || powers.contains(&Power::RunCommands)),
    );
    let mut page = Page::default();
    if let (Some(outside), Some(private), Some(out)) = parts {
        page.line(0, format_args!("together: text from outside ({outside}) can reach private data ({private}) and a way out ({out})"));
    }
    page.0
}
