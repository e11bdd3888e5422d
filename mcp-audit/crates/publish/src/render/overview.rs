//! A manifest boiled down to what a reader asks first. The terminal and the site both say it this way.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::acceptance::{Acceptance, acceptance_of};
use mcp_audit_model::manifest::spelling::endpoint;
use mcp_audit_model::manifest::{
    Access, Definition, Facts, FileFact, Finding, Manifest, Outcome, Phase, Sensitivity, Severity, Status,
    ToolOutcome,
};
use mcp_audit_model::text::count;
use serde::{Deserialize, Serialize};

use super::coverage::{is_whole, sentence};

/// The most tools that are named where a number would do.
const NAMED_CALLS: usize = 2;

/// One word for a manifest, best first. `Clean` is only for a server that was seen whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Clean,
    /// Nothing is left above `info` once the user's acceptances are counted.
    Accepted,
    /// Nothing is above `info`, and not every tool worked.
    Partial,
    Low,
    Incomplete,
    Failed,
    Medium,
    High,
}

impl Verdict {
    pub fn of(manifest: &Manifest, accepted: &[Acceptance]) -> Self {
        match Self::by_findings(manifest, accepted, manifest.earned_status()) {
            Self::Clean if !is_whole(manifest) => Self::Partial,
            verdict => verdict,
        }
    }

    /// The verdict with no regard to coverage, as feeds without a tally give it.
    pub(crate) fn by_findings(manifest: &Manifest, accepted: &[Acceptance], status: Status) -> Self {
        let open = manifest.findings.iter().filter(|finding| acceptance_of(finding, accepted).is_none());
        match (open.map(|finding| finding.severity).max(), status) {
            (Some(Severity::High), _) => Self::High,
            (Some(Severity::Medium), _) => Self::Medium,
            (_, Status::Failed) => Self::Failed,
            (_, Status::Incomplete) => Self::Incomplete,
            (Some(Severity::Low), _) => Self::Low,
            _ if manifest.worst() > Some(Severity::Info) => Self::Accepted,
            _ => Self::Clean,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Accepted => "accepted",
            Self::Partial => "partial",
            Self::Low => "low",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }

    /// What it says, for a reader who has not seen the manual.
    pub(crate) fn meaning(self) -> &'static str {
        match self {
            Self::Clean => {
                "Every tool worked, all that it did was seen, and none of that calls for a second look."
            }
            Self::Accepted => "You have accepted each of its findings.",
            Self::Partial => {
                "Nothing that was seen calls for a second look, but not all of it was seen at work."
            }
            Self::Low => "Its worst finding is minor: worth knowing, and common in honest servers.",
            Self::Incomplete => {
                "Something could not be seen, so the lack of a serious finding proves little."
            }
            Self::Failed => "It never served, or could not be observed, so what its tools do is unknown.",
            Self::Medium => "Its worst finding may be harmless or not. Read it before you run the server.",
            Self::High => "Its worst finding could do serious harm. Do not run it until you understand why.",
        }
    }

    /// The word, and the status too where a finding would hide that something went unseen.
    pub fn phrase(self, status: Status) -> String {
        match self {
            Self::Medium | Self::High if status != Status::Complete => format!("{}, {status}", self.word()),
            _ => self.word().into(),
        }
    }

    /// As [`Self::phrase`], and "partial" too where a finding would hide that not every tool worked. It ends in
    /// "quick" for an audit of one launch.
    pub fn phrase_for(self, manifest: &Manifest) -> String {
        let phrase = match manifest.earned_status() {
            Status::Complete if self != Self::Partial && !is_whole(manifest) => {
                format!("{}, {}", self.word(), Self::Partial.word())
            }
            status => self.phrase(status),
        };
        if manifest.conditions.quick && self != Self::Failed { phrase + ", quick" } else { phrase }
    }
}

/// Such as "9 of 25 tools unseen · 4 reached · 12 worked".
pub fn coverage(manifest: &Manifest) -> String {
    sentence(manifest)
}

/// Every phase that was run, and one for each tool that was not.
pub fn phases(manifest: &Manifest) -> BTreeSet<Phase> {
    let tools = manifest.tools.iter().map(|tool| Phase::Tool(tool.name.clone()));
    manifest.phases.keys().cloned().chain(tools).collect()
}

/// A phase's tool, and what came of calling it.
pub fn tool_of<'a>(manifest: &'a Manifest, phase: &Phase) -> (Option<&'a Definition>, Option<ToolOutcome>) {
    let Phase::Tool(name) = phase else { return (None, None) };
    (manifest.tools.iter().find(|tool| tool.name == *name), manifest.coverage.tools.get(name).copied())
}

/// Each of [`phases`] with its [`tool_of`], without a search for each.
pub(crate) fn phases_with_tools(
    manifest: &Manifest,
) -> impl Iterator<Item = (Phase, Option<&Definition>, Option<ToolOutcome>)> {
    // Of two tools with one name, the first stays.
    let tools: BTreeMap<_, _> = manifest.tools.iter().rev().map(|tool| (&tool.name, tool)).collect();
    phases(manifest).into_iter().map(move |phase| {
        let Phase::Tool(name) = &phase else { return (phase, None, None) };
        let (tool, outcome) = (tools.get(name).copied(), manifest.coverage.tools.get(name).copied());
        (phase, tool, outcome)
    })
}

/// Such as "startup, tool:search" or "idle, 60 tools".
pub fn when<'a>(phases: impl IntoIterator<Item = &'a Phase>) -> String {
    let (calls, others): (Vec<_>, Vec<_>) = phases.into_iter().partition(|phase| phase.is_call());
    let mut parts: Vec<String> = others.iter().map(ToString::to_string).collect();
    if calls.len() <= NAMED_CALLS {
        parts.extend(calls.iter().map(ToString::to_string));
    } else {
        let only_tools = calls.iter().all(|phase| matches!(phase, Phase::Tool(_)));
        parts.push(count(calls.len(), if only_tools { "tool" } else { "call" }));
    }
    parts.join(", ")
}

/// One finding, however many phases and arguments repeat it.
pub struct Repeated<'a> {
    pub first: &'a Finding,
    pub phases: BTreeSet<&'a Phase>,
    pub accepted: Option<&'a Acceptance>,
}

/// Worst first, with the accepted ones last.
pub fn repeated<'a>(findings: &'a [Finding], accepted: &'a [Acceptance]) -> Vec<Repeated<'a>> {
    let mut groups = BTreeMap::new();
    for finding in findings {
        let accepted = acceptance_of(finding, accepted);
        let rank = (accepted.map(|entry| &entry.reason), std::cmp::Reverse(finding.severity));
        groups
            .entry((rank, finding.code, &finding.summary))
            .or_insert_with(|| Repeated { first: finding, phases: BTreeSet::new(), accepted })
            .phases
            .insert(&finding.phase);
    }
    groups.into_values().collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Contacts,
    Resolves,
    Listens,
    Reads,
    Writes,
    /// It looked for a file that was not there, or that it was refused.
    Tries,
    Runs,
}

impl Verb {
    pub const ALL: [Self; 7] =
        [Self::Contacts, Self::Resolves, Self::Listens, Self::Reads, Self::Writes, Self::Tries, Self::Runs];

    pub fn word(self) -> &'static str {
        match self {
            Self::Contacts => "contacts",
            Self::Resolves => "resolves",
            Self::Listens => "listens",
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Tries => "tries",
            Self::Runs => "runs",
        }
    }
}

/// A host, file or program beyond the server's own package.
#[derive(Debug)]
pub struct Reached<'a> {
    pub verb: Verb,
    pub name: String,
    pub phases: BTreeSet<&'a Phase>,
    /// A sensitive file that no argument of ours named.
    pub sensitive: bool,
}

/// All that the server reached, by verb, and what deserves a look first.
pub fn reach(manifest: &Manifest) -> Vec<Reached<'_>> {
    let mut found: BTreeMap<(Verb, String), (BTreeSet<&Phase>, bool)> = BTreeMap::new();
    for (phase, facts) in &manifest.phases {
        for (verb, name, sensitive) in reached_in(facts) {
            let entry = found.entry((verb, name)).or_default();
            entry.0.insert(phase);
            entry.1 |= sensitive;
        }
    }
    // The folders on the way to a file say nothing more.
    let folders: BTreeSet<(Verb, String)> = (found.keys())
        .filter(|(verb, _)| matches!(verb, Verb::Reads | Verb::Writes))
        .flat_map(|(verb, path)| path.match_indices('/').map(|(end, _)| (*verb, path[..end].to_owned())))
        .collect();
    // Nor does a look at a file that it then opened.
    let opened = found.keys().filter(|(verb, _)| matches!(verb, Verb::Reads | Verb::Writes));
    let looks: BTreeSet<_> = opened.map(|(_, path)| (Verb::Tries, path.clone())).collect();
    found.retain(|thing, _| !folders.contains(thing) && !looks.contains(thing));
    let mut reached: Vec<_> = found
        .into_iter()
        .map(|((verb, name), (phases, sensitive))| Reached { verb, name, phases, sensitive })
        .collect();
    reached.sort_by_key(|thing| {
        let asked = thing.phases.iter().all(|phase| phase.is_call());
        (thing.verb, !thing.sensitive, thing.name.starts_with(['/', '<']), asked)
    });
    reached
}

fn reached_in(facts: &Facts) -> impl Iterator<Item = (Verb, String, bool)> {
    let named = |verb, name: String, argument: &Option<String>| {
        let name = argument.as_ref().map_or(name, |argument| format!("<given in {argument}>"));
        (verb, name, false)
    };
    let contacts =
        facts.network.iter().map(move |to| named(Verb::Contacts, endpoint(to), &to.origin.argument));
    let lookups =
        facts.lookups.iter().map(move |to| named(Verb::Resolves, to.host.clone(), &to.origin.argument));
    let listening = facts.listening.iter().map(|on| (Verb::Listens, endpoint(on), false));
    let files = facts.files.iter().filter_map(move |file| {
        let (verb, name, _) = named(file_verb(file)?, file.path.clone(), &file.origin.argument);
        let sensitive = file.sensitive.is_some_and(|kind| kind != Sensitivity::Accounts);
        Some((verb, name, sensitive && file.origin.argument.is_none()))
    });
    let programs = facts.programs.iter().map(move |run| {
        let verb = if run.outcome == Outcome::Allowed { Verb::Runs } else { Verb::Tries };
        (verb, run.program.clone(), false)
    });
    contacts.chain(lookups).chain(listening).chain(files).chain(programs)
}

/// Nothing for what is too slight to summarise: its own package, and looks at ordinary files.
fn file_verb(file: &FileFact) -> Option<Verb> {
    let own = file.path == "$PACKAGE" || file.path.starts_with("$PACKAGE/");
    let slight = file.sensitive.is_none() && !file.access.changes();
    match (file.access, file.outcome) {
        _ if own => None,
        (Access::Mkdir, outcome) if outcome != Outcome::Allowed => None,
        (Access::Read | Access::List, Outcome::Allowed) => Some(Verb::Reads),
        (access, Outcome::Allowed) if access.changes() => Some(Verb::Writes),
        _ if slight => None,
        _ => Some(Verb::Tries),
    }
}
