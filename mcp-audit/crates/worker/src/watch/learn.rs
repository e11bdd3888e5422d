//! Adds what containers are seen to do to their manifests. Those of one image and label share one.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mcp_audit_analysis::observe::{self, Fact};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::manifest::{
    Conditions, Facts, FileFact, Gap, GapCode, Manifest, NetworkMode, Phase, RULES, SCHEMA, Server, Status,
};
use mcp_audit_targets::watch::messages::Merge;

/// The most facts of a server that wait to be written. Ordinary files may take half of that.
const FACT_LIMIT: usize = 20_000;

/// What has been seen of one server, and not written yet.
#[derive(Default)]
pub(super) struct Lesson {
    pub facts: BTreeSet<Fact>,
    pub gaps: BTreeSet<Gap>,
    /// Whether a container was seen from its first instruction.
    pub from_start: bool,
}

impl Lesson {
    fn merge(&mut self, other: Self) {
        for fact in other.facts {
            let is_plain = matches!(&fact, Fact::File(file) if file.sensitive.is_none());
            if self.facts.len() < if is_plain { FACT_LIMIT / 2 } else { FACT_LIMIT } {
                self.facts.insert(fact);
            } else if !self.facts.contains(&fact) {
                self.gaps.insert(observe::limit("facts").during(Phase::Running));
            }
        }
        self.gaps.extend(other.gaps);
        self.from_start |= other.from_start;
    }
}

/// It is shared with the thread that merges, so that judging never waits for a manifest.
#[derive(Clone, Default)]
pub(super) struct Learner(Arc<Mutex<BTreeMap<Server, Lesson>>>);

impl Learner {
    pub(super) fn add(&self, server: Server, lesson: Lesson) {
        self.lessons().entry(server).or_default().merge(lesson);
    }

    /// Answers root's [`Merge`]s until the channel fails.
    pub(super) fn serve(&self, channel: &Channel) -> io::Result<Infallible> {
        loop {
            let (Merge { learnt_of, server, stored }, _) = channel.receive()?;
            let lesson = self.lessons().remove(&learnt_of);
            let manifest = lesson.as_ref().map(|lesson| merged(stored.clone(), &server, lesson));
            channel.send(&manifest.filter(|manifest| Some(manifest) != stored.as_ref()), &[])?;
            let (is_saved, _): (bool, _) = channel.receive()?;
            if let Some(lesson) = lesson.filter(|_| !is_saved) {
                self.add(learnt_of, lesson);
            }
        }
    }

    fn lessons(&self) -> MutexGuard<'_, BTreeMap<Server, Lesson>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn merged(stored: Option<Manifest>, server: &Server, lesson: &Lesson) -> Manifest {
    let late = Gap::new(GapCode::AttachedLate, "no container of this server was seen from its start");
    // What older rules wrote stays in it, so it is as old as they are.
    let rules = stored.as_ref().map_or(RULES, |stored| stored.conditions.rules.min(RULES));
    let mut manifest = stored
        .unwrap_or_else(|| Manifest { gaps: [late.during(Phase::Running)].into(), ..Manifest::default() });
    let Facts { files, network, programs, lookups, listening, privileged, folded, .. } =
        manifest.phases.remove(&Phase::Running).unwrap_or_default();
    let summaries: Vec<FileFact> = files.iter().filter(|file| file.path.ends_with('*')).cloned().collect();
    let is_new = |fact: &&Fact| !matches!(fact, Fact::File(file) if summaries.iter().any(|summary| covers(summary, file)));
    let mut seen: BTreeSet<Fact> = lesson.facts.iter().filter(is_new).cloned().collect();
    seen.extend(files.into_iter().map(Fact::File).chain(network.into_iter().map(Fact::Contact)));
    seen.extend(programs.into_iter().map(Fact::Program).chain(lookups.into_iter().map(Fact::Lookup)));
    seen.extend(
        listening.into_iter().map(Fact::Listening).chain(privileged.into_iter().map(Fact::Privileged)),
    );
    let (mut facts, cuts) = observe::gather(&Phase::Running, seen);
    facts.folded.extend(folded);

    let mut gaps = manifest.gaps;
    gaps.retain(|gap| !(gap.code == GapCode::AttachedLate && lesson.from_start));
    gaps.extend(cuts.into_iter().chain(lesson.gaps.iter().cloned()));
    Manifest {
        schema: SCHEMA,
        server: server.clone(),
        status: if gaps.is_empty() { Status::Complete } else { Status::Incomplete },
        gaps,
        conditions: Conditions {
            network: NetworkMode::Live,
            phases: vec![Phase::Running.to_string()],
            runtime: "image".into(),
            rules,
            ..Conditions::default()
        },
        phases: [(Phase::Running, facts)].into(),
        ..Manifest::default()
    }
}

/// Whether a line such as `FOLDER/*` says it already.
fn covers(summary: &FileFact, file: &FileFact) -> bool {
    let rest = file.path.strip_prefix(summary.path.trim_end_matches('*'));
    rest.is_some_and(|rest| summary.path.ends_with("**") || !rest.contains('/'))
        && (summary.access, summary.outcome, &summary.origin) == (file.access, file.outcome, &file.origin)
        && file.sensitive.is_none()
}
