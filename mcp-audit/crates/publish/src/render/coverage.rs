//! How much of a server was seen, and what was not. Every output takes its words and counts from here.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use mcp_audit_model::manifest::{Conditions, Manifest, Phase, Status, ToolOutcome, Unseen};
use mcp_audit_model::text::count;
use serde::{Deserialize, Serialize};

/// How many of a server's tools worked, only reached their service, and are unseen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub worked: usize,
    pub reached: usize,
    pub unseen: usize,
}

impl Tally {
    pub fn of(manifest: &Manifest) -> Self {
        let count = |outcome| manifest.coverage.count(outcome);
        let (worked, reached) = (count(ToolOutcome::Succeeded), count(ToolOutcome::Acted));
        Self { worked, reached, unseen: outcomes(manifest).len() - worked - reached }
    }

    pub fn tools(self) -> usize {
        self.worked + self.reached + self.unseen
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |a, b| Self {
            worked: a.worked + b.worked,
            reached: a.reached + b.reached,
            unseen: a.unseen + b.unseen,
        })
    }
}

/// Such as "9 of 25 tools unseen · 4 reached · 12 worked".
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { worked, reached, unseen }, all) = (*self, count(self.tools(), "tool"));
        match (worked, reached + unseen) {
            (0, 0) => f.write_str("no tools listed"),
            (_, 0) => write!(f, "{worked} of {all} worked"),
            _ => write!(f, "{unseen} of {all} unseen · {reached} reached · {worked} worked"),
        }
    }
}

/// Tools, or resources and prompts, that were not seen at work for one cause. The text is still the server's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Shortfall {
    /// `unseen` or `reached`.
    pub word: &'static str,
    /// Such as "3 tools".
    pub what: String,
    pub names: Vec<String>,
    pub cause: String,
    /// The server's own words, if it had any.
    pub said: String,
    pub cure: String,
}

impl Shortfall {
    fn of_tools(word: &'static str, Unseen { tools, cause, said, cure }: Unseen) -> Self {
        Self { word, what: count(tools.len(), "tool"), names: Vec::from_iter(tools), cause, said, cure }
    }
}

/// Whether there is no [`Shortfall`]: every tool worked, and nothing that it offers was left out.
pub fn is_whole(manifest: &Manifest) -> bool {
    let tally = Tally::of(manifest);
    tally.worked == tally.tools() && left_out(manifest).is_none()
}

/// Whether a smaller share of its tools than this worked or reached their service.
pub fn is_under(manifest: &Manifest, percent: u8) -> bool {
    let tally = Tally::of(manifest);
    // A server that offers nothing at all has not been covered.
    let offers_more = !manifest.resources.is_empty() || !manifest.prompts.is_empty();
    let wanted = if offers_more { tally.tools() } else { tally.tools().max(1) };
    (tally.worked + tally.reached) * 100 < wanted * usize::from(percent)
}

/// The unseen tools by cause, then what else was left out, then the tools that only reached their service.
pub fn shortfalls(manifest: &Manifest) -> Vec<Shortfall> {
    let explained: BTreeSet<_> = manifest.coverage.unseen.iter().flat_map(|group| &group.tools).collect();
    let mut rest = BTreeMap::<_, BTreeSet<_>>::new();
    for (tool, outcome) in outcomes(manifest).into_iter().filter(|(tool, _)| !explained.contains(tool)) {
        rest.entry(outcome).or_default().insert(tool.clone());
    }
    let by_outcome = rest.into_iter().filter_map(|(outcome, tools)| {
        let (cause, cure) = explain(outcome, &manifest.conditions)?;
        let group = Unseen { tools, cause: cause.into(), said: String::new(), cure: cure.into() };
        Some(Shortfall::of_tools(word(outcome), group))
    });
    let by_cause = manifest.coverage.unseen.iter().map(|group| Shortfall::of_tools("unseen", group.clone()));
    let mut all: Vec<_> = by_cause.chain(by_outcome).chain(left_out(manifest)).collect();
    all.sort_by_key(|group| group.word == word(ToolOutcome::Acted));
    all
}

/// `worked`, `reached` or `unseen`.
pub fn word(outcome: ToolOutcome) -> &'static str {
    match outcome {
        ToolOutcome::Succeeded => "worked",
        ToolOutcome::Acted => "reached",
        _ => "unseen",
    }
}

/// Such as "9 of 25 tools unseen · 4 reached · 12 worked", with what else the user left out.
pub fn sentence(manifest: &Manifest) -> String {
    let tally = Tally::of(manifest);
    match left_out(manifest) {
        _ if manifest.status == Status::Failed && tally.tools() == 0 => "never served".into(),
        Some(rest) => format!("{tally} · {} left out", rest.what),
        None => tally.to_string(),
    }
}

fn outcomes(manifest: &Manifest) -> BTreeMap<&String, ToolOutcome> {
    let listed = manifest.tools.iter().map(|tool| (&tool.name, ToolOutcome::NotCalled));
    listed.chain(manifest.coverage.tools.iter().map(|(tool, outcome)| (tool, *outcome))).collect()
}

/// The resources and prompts of an audit that was asked to read none.
fn left_out(manifest: &Manifest) -> Option<Shortfall> {
    let (cause, cure) = by_choice(&manifest.conditions)?;
    let kinds = [(manifest.resources.len(), "resource"), (manifest.prompts.len(), "prompt")];
    let what: Vec<_> = kinds.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(n, noun)).collect();
    let resources = manifest.resources.iter().map(|it| Phase::Resource(it.name.clone()));
    let prompts = manifest.prompts.iter().map(|it| Phase::Prompt(it.name.clone()));
    (!what.is_empty()).then(|| Shortfall {
        word: "unseen",
        what: what.join(" and "),
        names: resources.chain(prompts).map(String::from).collect(),
        cause: cause.into(),
        said: String::new(),
        cure: cure.into(),
    })
}

fn by_choice(conditions: &Conditions) -> Option<(&'static str, &'static str)> {
    if conditions.is_remote() {
        return Some(("runs elsewhere, where nothing is read", "audit its package, if it has one"));
    }
    if conditions.is_startup_only() {
        return Some(("left out by --startup-only", "audit it without --startup-only"));
    }
    conditions.named_tools.then_some(("left out by --tool", "audit it without --tool and --network live"))
}

/// A cause and a cure for tools of which a manifest has only the outcome.
fn explain(outcome: ToolOutcome, conditions: &Conditions) -> Option<(&'static str, &'static str)> {
    let again = "audit it again, to learn why";
    Some(match outcome {
        ToolOutcome::Succeeded => return None,
        ToolOutcome::Acted => (
            "sent its request, and then failed on the answer",
            "call it against the real service, with --network live --tool NAME --env NAME=VALUE",
        ),
        ToolOutcome::Errored => ("failed", again),
        ToolOutcome::Rejected => ("refused our arguments", again),
        ToolOutcome::TimedOut => ("never answered", again),
        ToolOutcome::Crashed => ("ended the server", again),
        ToolOutcome::NotCalled => by_choice(conditions).unwrap_or(("never called", again)),
    })
}
