//! The picture of which tools reach which hosts, files and programs.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Manifest, Phase, Severity};
use mcp_audit_model::text::{count, shorten};
use serde::Serialize;

use crate::render::facts::joined;
use crate::render::overview::{Reached, Verb};

/// The most things of one verb that are drawn. The page lists the rest phase by phase.
const DRAWN_EACH: usize = 8;
/// The most boxes on the left. The last takes all the phases that are left over.
const SOURCE_LIMIT: usize = 18;
const LABEL_LIMIT: usize = 400;

#[derive(Debug, Serialize)]
pub(super) struct Map {
    sources: Vec<Node>,
    targets: Vec<Node>,
    edges: Vec<Edge>,
    undrawn: usize,
}

#[derive(Debug, Serialize)]
struct Node {
    /// A word before the label.
    tag: String,
    label: String,
    class: &'static str,
}

#[derive(Debug, Serialize)]
struct Edge {
    from: usize,
    to: usize,
    class: &'static str,
    /// An SVG path across a square of side 100, which the page stretches between the columns.
    path: String,
}

/// Phases that reach the same things, and the indices of those.
type Source<'a> = (Vec<&'a Phase>, BTreeSet<usize>);

impl Map {
    pub(super) fn of(manifest: &Manifest, reach: &[Reached]) -> Self {
        let of_verb = |verb| reach.iter().filter(move |thing| thing.verb == verb).take(DRAWN_EACH);
        let drawn: Vec<&Reached> = Verb::ALL.into_iter().flat_map(of_verb).collect();
        let sources = sources(&drawn);
        let targets: Vec<Node> = drawn.iter().map(|thing| target(thing, manifest)).collect();
        let middle = |index: usize, of: usize| (index as f64 + 0.5) * 100.0 / of as f64;
        let links =
            sources.iter().enumerate().flat_map(|(from, (_, to))| to.iter().map(move |to| (from, *to)));
        let edges = links.map(|(from, to)| {
            let (left, right) = (middle(from, sources.len()), middle(to, targets.len()));
            let path = format!("M0 {left:.2}C50 {left:.2} 50 {right:.2} 100 {right:.2}");
            Edge { from, to, class: targets[to].class, path }
        });
        Self {
            edges: edges.collect(),
            sources: sources.iter().map(|(phases, _)| source(phases)).collect(),
            undrawn: reach.len() - drawn.len(),
            targets,
        }
    }
}

fn sources<'a>(drawn: &[&Reached<'a>]) -> Vec<Source<'a>> {
    let mut reached: BTreeMap<&Phase, BTreeSet<usize>> = BTreeMap::new();
    for (index, thing) in drawn.iter().enumerate() {
        thing.phases.iter().for_each(|phase| reached.entry(phase).or_default().extend([index]));
    }
    // Calls that reach the same things share a box; what nobody asked for keeps its own.
    let mut alike: BTreeMap<(Option<&Phase>, BTreeSet<usize>), Vec<&Phase>> = BTreeMap::new();
    for (phase, targets) in reached {
        alike.entry(((!phase.is_call()).then_some(phase), targets)).or_default().push(phase);
    }
    let mut sources: Vec<Source> =
        alike.into_iter().map(|((_, targets), phases)| (phases, targets)).collect();
    sources.sort_by_key(|(phases, _)| phases[0].is_call());
    if sources.len() > SOURCE_LIMIT {
        let (phases, targets): (Vec<_>, Vec<_>) = sources.drain(SOURCE_LIMIT - 1..).unzip();
        sources.push((phases.concat(), targets.into_iter().flatten().collect()));
    }
    sources
}

fn source(phases: &[&Phase]) -> Node {
    let names: Vec<String> = phases.iter().map(|phase| phase.to_string().replacen("tool:", "", 1)).collect();
    let only_tools = phases.iter().all(|phase| matches!(phase, Phase::Tool(_)));
    let (tag, class) = match phases {
        [phase] if !phase.is_call() => ("phase".into(), "unprompted"),
        [Phase::Tool(_)] => ("tool".into(), "call"),
        _ => (count(phases.len(), if only_tools { "tool" } else { "call" }), "call"),
    };
    let label = shorten(&joined(names), LABEL_LIMIT).into_owned();
    Node { tag, label, class }
}

fn target(thing: &Reached, manifest: &Manifest) -> Node {
    let is_named = |subject: &str| {
        thing.name.strip_prefix(subject).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    };
    let mut grave = manifest.findings.iter().filter(|finding| finding.severity >= Severity::Medium);
    let class = match thing.verb {
        _ if grave.any(|finding| finding.chain.iter().any(|step| is_named(&step.subject))) => "flagged",
        Verb::Contacts | Verb::Resolves | Verb::Listens => "host",
        Verb::Reads | Verb::Writes | Verb::Tries => "file",
        Verb::Runs => "program",
    };
    let label = shorten(&thing.name, LABEL_LIMIT).into_owned();
    Node { tag: thing.verb.word().into(), label, class }
}
