//! Adds what containers are seen to do to their manifests. Those of one image and label share one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use mcp_audit_analysis::observe::{self, Fact};
use mcp_audit_model::manifest::store::{self, StoreError};
use mcp_audit_model::manifest::{
    Conditions, Facts, FileFact, Gap, GapCode, Manifest, NetworkMode, Phase, RULES, SCHEMA, Server, Status,
};
use tokio::task::JoinHandle;

use super::container::Container;

/// The most facts of a server that wait to be written. Ordinary files may take half of that.
const FACT_LIMIT: usize = 20_000;

/// What has been seen of one server, and not written yet.
#[derive(Default)]
pub(super) struct Lesson {
    pub facts: BTreeSet<Fact>,
    pub gaps: BTreeSet<Gap>,
    /// Whether a container was seen from its first instruction.
    pub from_start: bool,
    image_id: String,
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
        if !other.image_id.is_empty() {
            self.image_id = other.image_id;
        }
    }
}

/// A lesson that could not be written, and why.
type Failure = (Server, Lesson, String);

pub(super) struct Learner {
    out: PathBuf,
    lessons: BTreeMap<Server, Lesson>,
    writing: Option<JoinHandle<()>>,
    failed: (mpsc::Sender<Failure>, mpsc::Receiver<Failure>),
}

impl Learner {
    pub(super) fn new(out: PathBuf) -> Self {
        Self { out, lessons: BTreeMap::new(), writing: None, failed: mpsc::channel() }
    }

    pub(super) fn add(&mut self, container: &Container, lesson: Lesson) {
        self.lessons
            .entry(container.server())
            .or_default()
            .merge(Lesson { image_id: container.image_id.clone(), ..lesson });
    }

    /// Writes on another thread, unless the last writing is still going on.
    pub(super) fn flush(&mut self) {
        if self.lessons.is_empty() || self.writing.as_ref().is_some_and(|writing| !writing.is_finished()) {
            return;
        }
        let (out, lessons, failed) =
            (self.out.clone(), std::mem::take(&mut self.lessons), self.failed.0.clone());
        self.writing = Some(tokio::task::spawn_blocking(move || {
            for (server, lesson) in lessons {
                if let Err(error) = write(&out, &server, &lesson) {
                    // The learner outlives its writing.
                    let _ = failed.send((server, lesson, error.to_string()));
                }
            }
        }));
    }

    /// Why lessons could not be written. They are tried again at the next flush.
    pub(super) fn failures(&mut self) -> Vec<String> {
        let retry = |(server, lesson, cause)| {
            self.lessons.entry(server).or_default().merge(lesson);
            cause
        };
        self.failed.1.try_iter().map(retry).collect()
    }

    pub(super) async fn finish(&mut self) {
        self.wait().await;
        self.failures();
        self.flush();
        self.wait().await;
    }

    async fn wait(&mut self) {
        if let Some(writing) = self.writing.take()
            && let Err(error) = writing.await
        {
            std::panic::resume_unwind(error.into_panic());
        }
    }
}

fn write(out: &Path, server: &Server, lesson: &Lesson) -> Result<(), StoreError> {
    let path = out.join(store::relative_path(server, "json"));
    let stored = path.exists().then(|| store::load(&path)).transpose()?;
    if stored.as_ref().is_some_and(|stored| !stored.is_watched()) {
        return write(out, &store::beside_an_audit(server), lesson);
    }
    let manifest = merged(stored.clone(), server, lesson);
    if stored.as_ref() == Some(&manifest) { Ok(()) } else { store::save(out, &manifest).map(drop) }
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
    let integrity =
        if lesson.image_id.is_empty() { manifest.server.integrity } else { lesson.image_id.clone() };
    Manifest {
        schema: SCHEMA,
        server: Server { integrity, ..server.clone() },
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
