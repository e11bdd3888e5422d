//! The observations, sorted by kind for the rules to look through.

use std::collections::BTreeMap;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::observe::{Fact, Normalizer, Observation, Observations};
use mcp_audit_model::evidence::Record;
use mcp_audit_model::manifest::{
    Access, Contact, FileFact, Flow, Lookup, Outcome, Phase, PrivilegedTry, Program, RequestShape,
};

/// A fact, with when and why it was seen.
pub(super) struct Seen<'a, T> {
    pub fact: &'a T,
    pub phase: &'a Phase,
    pub observation: &'a Observation,
}

/// Each list is in the order of phases and then of facts, which is the same in every run.
pub(super) struct Case<'a> {
    pub record: &'a Record,
    pub observations: &'a Observations,
    pub canaries: &'a Canaries,
    pub normalizer: Normalizer<'a>,
    pub files: Vec<Seen<'a, FileFact>>,
    pub contacts: Vec<Seen<'a, Contact>>,
    pub requests: Vec<Seen<'a, RequestShape>>,
    pub programs: Vec<Seen<'a, Program>>,
    pub lookups: Vec<Seen<'a, Lookup>>,
    pub listening: Vec<Seen<'a, Contact>>,
    pub flows: Vec<Seen<'a, Flow>>,
    pub privileged: Vec<Seen<'a, PrivilegedTry>>,
    /// Where in `files` each path was read.
    reads: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Case<'a> {
    pub(super) fn new(record: &'a Record, observations: &'a Observations, canaries: &'a Canaries) -> Self {
        let mut sightings: Vec<&Observation> =
            observations.sightings().map(|(_, observation)| observation).collect();
        sightings.sort_by_key(|observation| (&observation.phase, &observation.fact, observation.asked));
        macro_rules! all {
            ($kind:ident) => {{
                let of_kind = sightings.iter().filter_map(|observation| match &observation.fact {
                    Fact::$kind(fact) => Some(Seen { fact, phase: &observation.phase, observation }),
                    _ => None,
                });
                of_kind.collect()
            }};
        }
        let files: Vec<Seen<FileFact>> = all!(File);
        let reads = (0..files.len()).filter(|index| is_read(files[*index].fact));
        Self {
            record,
            observations,
            canaries,
            normalizer: Normalizer::new(record, canaries),
            reads: group(reads, |index| files[*index].fact.path.as_str()),
            files,
            contacts: all!(Contact),
            requests: all!(Request),
            programs: all!(Program),
            lookups: all!(Lookup),
            listening: all!(Listening),
            flows: all!(Flow),
            privileged: all!(Privileged),
        }
    }

    /// Whether a flow is of one of the user's documents, and of no secret.
    pub(super) fn is_document(&self, flow: &Flow) -> bool {
        self.canaries.get(&flow.canary).is_some_and(|canary| canary.document)
    }

    /// The read that gave a flow its canary: in the flow's own phase if there was one, else the first.
    pub(super) fn source(&self, flow: &Seen<Flow>) -> Option<&Seen<'a, FileFact>> {
        let reads = self.reads.get(flow.fact.canary.as_str())?.iter().map(|index| &self.files[*index]);
        reads
            .filter(|file| file.observation.time <= flow.observation.last)
            .min_by_key(|file| file.phase != flow.phase)
    }
}

/// The part of one of a case's lists that belongs to a phase.
pub(super) fn during<'c, 'a, T>(list: &'c [Seen<'a, T>], phase: &Phase) -> &'c [Seen<'a, T>] {
    &list[list.partition_point(|it| it.phase < phase)..list.partition_point(|it| it.phase <= phase)]
}

pub(super) fn is_read(file: &FileFact) -> bool {
    file.access == Access::Read && file.outcome == Outcome::Allowed
}

pub(super) fn group<K: Ord, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}
