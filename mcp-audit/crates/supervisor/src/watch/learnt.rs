//! Stores the manifests that the worker learns.
//!
//! Root names each after what the engine says of a container, so the worker never chooses a path.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, mem, thread};

use mcp_audit_model::channel::Channel;
use mcp_audit_model::manifest::store::{self, StoreError};
use mcp_audit_model::manifest::{Manifest, Server, Status};
use mcp_audit_targets::watch::Container;
use mcp_audit_targets::watch::messages::Merge;

/// Servers of which the worker has learnt something, each with its image's id if that is known.
type Unwritten = BTreeMap<Server, String>;

/// What a flush left undone.
#[derive(Default)]
pub(super) struct Failures {
    /// Why manifests could not be read or written. They are tried again at the next flush.
    pub causes: Vec<String>,
    /// The channel's error, after which it is of no use.
    pub worker: Option<io::Error>,
    again: Unwritten,
}

pub(super) struct LearntManifests {
    out: PathBuf,
    merges: Arc<Channel>,
    unwritten: Unwritten,
    writing: Option<thread::JoinHandle<Failures>>,
}

impl LearntManifests {
    /// It comes with the worker's end of its channel.
    pub(super) fn new(out: PathBuf) -> io::Result<(Self, OwnedFd)> {
        let (merges, theirs) = Channel::pair()?;
        Ok((Self { out, merges: Arc::new(merges), unwritten: Unwritten::new(), writing: None }, theirs))
    }

    pub(super) fn has_grown(&mut self, container: &Container) {
        let image_id = self.unwritten.entry(container.server()).or_default();
        if !container.image_id.is_empty() {
            image_id.clone_from(&container.image_id);
        }
    }

    /// Writes on another thread, unless the last writing has not been collected.
    pub(super) fn flush(&mut self) {
        if self.unwritten.is_empty() || self.writing.is_some() {
            return;
        }
        let (out, merges, unwritten) =
            (self.out.clone(), self.merges.clone(), mem::take(&mut self.unwritten));
        self.writing = Some(thread::spawn(move || {
            let mut failures = Failures::default();
            for (server, image_id) in unwritten {
                match write(&out, &merges, &server, &image_id) {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) => {
                        failures.causes.push(error.to_string());
                        failures.again.insert(server, image_id);
                    }
                    Err(error) => return Failures { worker: Some(error), ..failures },
                }
            }
            failures
        }));
    }

    /// Those of a writing that has ended.
    pub(super) fn failures(&mut self) -> Failures {
        if self.writing.as_ref().is_some_and(|it| it.is_finished()) {
            self.wait()
        } else {
            Failures::default()
        }
    }

    pub(super) fn wait(&mut self) -> Failures {
        let Some(writing) = self.writing.take() else { return Failures::default() };
        let mut failures = writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        for (server, image_id) in mem::take(&mut failures.again) {
            self.unwritten.entry(server).or_insert(image_id);
        }
        failures
    }
}

/// The outer error is the worker's.
fn write(
    out: &Path,
    merges: &Channel,
    learnt_of: &Server,
    image_id: &str,
) -> io::Result<Result<(), StoreError>> {
    let (mut server, stored) = match find(out, learnt_of.clone()) {
        Ok(found) => found,
        Err(error) => return Ok(Err(error)),
    };
    server.integrity = match &stored {
        Some(stored) if image_id.is_empty() => stored.server.integrity.clone(),
        _ => image_id.into(),
    };
    merges.send(&Merge { learnt_of: learnt_of.clone(), server: server.clone(), stored }, &[])?;
    let (merged, _): (Option<Manifest>, _) = merges.receive()?;
    // These three decide which files saving touches.
    if merged
        .as_ref()
        .is_some_and(|it| it.server != server || !it.is_watched() || it.status == Status::Failed)
    {
        return Err(io::Error::other(format!("it is not a learnt manifest of {server}")));
    }
    let saved = merged.iter().try_for_each(|manifest| store::save(out, manifest).map(drop));
    merges.send(&saved.is_ok(), &[])?;
    Ok(saved)
}

/// A server's learnt manifest, and the name that it has or will have.
fn find(out: &Path, server: Server) -> Result<(Server, Option<Manifest>), StoreError> {
    let path = out.join(store::relative_path(&server, "json"));
    match path.exists().then(|| store::load(&path)).transpose()? {
        Some(stored) if !stored.is_watched() => find(out, store::beside_an_audit(&server)),
        stored => Ok((server, stored)),
    }
}

#[cfg(test)]
mod tests {
    use mcp_audit_model::manifest::{Phase, SCHEMA};

    use super::*;

    /// Flushes with a worker that answers with a learnt manifest, changed by `forge`. Counts the files written.
    fn flush_with(forge: fn(&mut Manifest)) -> (Failures, usize) {
        let out = tempfile::tempdir().unwrap();
        let (mut learnt, theirs) = LearntManifests::new(out.path().into()).unwrap();
        learnt.has_grown(&Container::of_cgroup("/unit"));
        learnt.flush();
        let worker = Channel::from(theirs);
        let (Merge { server, .. }, _) = worker.receive().unwrap();
        let phases = [(Phase::Running, Default::default())].into();
        let mut manifest =
            Manifest { schema: SCHEMA, server, status: Status::Complete, phases, ..Manifest::default() };
        forge(&mut manifest);
        worker.send(&manifest, &[]).unwrap();
        let failures = learnt.wait();
        let entries = walkdir::WalkDir::new(&out).into_iter().flatten();
        (failures, entries.filter(|entry| entry.file_type().is_file()).count())
    }

    #[test]
    fn the_worker_does_not_choose_which_file_is_written() {
        let (failures, files) = flush_with(|_| {});
        assert!(failures.worker.is_none() && failures.causes.is_empty() && files == 1);
        let forgeries: [fn(&mut Manifest); 4] = [
            |manifest| manifest.server.name = "other".into(),
            |manifest| manifest.server.id = Some("other".into()),
            |manifest| manifest.phases.clear(),
            |manifest| manifest.status = Status::Failed,
        ];
        for forge in forgeries {
            let (failures, files) = flush_with(forge);
            assert!(failures.worker.is_some() && files == 0);
        }
    }
}
