//! What a server has put in files, so that a canary can be followed into them.
//!
//! A file stays under watch once opened for writing, since a log is opened once and written in many phases.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::{FileExt, MetadataExt};

use mcp_audit_model::evidence::{Action, Event, WrittenFile};
use mcp_audit_model::layout::{Content, Furnishing};
use mcp_audit_model::manifest::{Access, Gap, GapCode, Outcome};

/// Files newly written in one window.
const FILE_LIMIT: usize = 20_000;
/// Files that stay under watch after their window: those changed last.
const WATCH_LIMIT: usize = 1000;
/// Of a larger file, this much of its end is read.
const SIZE_LIMIT: u64 = 1 << 20;
/// For a whole audit.
const TOTAL_LIMIT: u64 = 64 << 20;

#[derive(Default)]
pub(super) struct WrittenFiles {
    /// Each watched file's change time and size when it was last read.
    watched: BTreeMap<String, (i64, i64, u64)>,
    /// The length and hash of what each file was last known to hold.
    known: HashMap<String, (usize, u64)>,
    hasher: RandomState,
    total: u64,
    overflowed: bool,
}

impl WrittenFiles {
    /// What we put in a file is not the server's writing.
    pub(super) fn furnished(&mut self, furnishing: &Furnishing) {
        if let Content::File { data, .. } = &furnishing.content {
            self.known.insert(furnishing.path.clone(), (data.len(), self.hasher.hash_one(&data[..])));
        }
    }

    /// What is new in each file: all of it, or the added part if it has only grown.
    pub(super) fn changes(
        &mut self,
        events: &[Event],
        open: impl Fn(&str) -> Option<File>,
    ) -> Vec<WrittenFile> {
        events
            .iter()
            .filter(|event| event.outcome == Outcome::Allowed)
            .for_each(|event| self.watch(&event.action));
        let mut changes = Vec::new();
        for (path, seen) in &mut self.watched {
            let Some((metadata, file)) = open(path).and_then(|file| Some((file.metadata().ok()?, file)))
            else {
                continue;
            };
            let now = (metadata.ctime(), metadata.ctime_nsec(), metadata.len());
            if std::mem::replace(seen, now) == now {
                continue;
            }
            if self.total > TOTAL_LIMIT {
                self.overflowed = true;
                continue;
            }
            let mut data = vec![0; metadata.len().min(SIZE_LIMIT) as usize];
            let start = metadata.len() - data.len() as u64;
            if file.read_exact_at(&mut data, start).is_err() {
                continue;
            }
            let before = self.known.insert(path.clone(), (data.len(), self.hasher.hash_one(&data[..])));
            let kept = before.filter(|&(length, hash)| {
                data.get(..length).is_some_and(|old| self.hasher.hash_one(old) == hash)
            });
            data.drain(..kept.map_or(0, |(length, _)| length));
            if !data.is_empty() {
                self.total += data.len() as u64;
                changes.push(WrittenFile { path: path.clone(), data: data.into() });
            }
        }
        let mut newest: Vec<_> = std::mem::take(&mut self.watched).into_iter().collect();
        newest.sort_by_key(|(_, seen)| std::cmp::Reverse(*seen));
        self.watched.extend(newest.into_iter().take(WATCH_LIMIT));
        changes
    }

    pub(super) fn gap(&self) -> Option<Gap> {
        let summary = "the server wrote too much for all of it to be searched for canaries";
        self.overflowed.then(|| Gap::new(GapCode::LimitReached, summary).about("written files"))
    }

    fn watch(&mut self, action: &Action) {
        let path = match action {
            Action::File { path, access: Access::Write, .. } => path,
            Action::File { path, access: Access::Rename, to: Some(to), .. }
                if self.watched.remove(path).is_some() =>
            {
                to
            }
            _ => return,
        };
        // Python writes a compiled copy of every module that it loads.
        if path.contains("/__pycache__/") && path.contains(".pyc") {
            return;
        }
        if self.watched.len() < WATCH_LIMIT + FILE_LIMIT {
            self.watched.entry(path.clone()).or_default();
        } else {
            self.overflowed = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use mcp_audit_model::evidence::Time;

    fn opening(path: String) -> Event {
        let action = Action::File { path, access: Access::Write, id: None, to: None };
        Event { time: Time(0), pid: 1, action, outcome: Outcome::Allowed }
    }

    #[test]
    fn a_build_does_not_end_the_search_and_a_flood_is_a_gap() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "loot").unwrap();
        let open = |path: &str| File::open(&file).ok().filter(|_| path == "/stash");
        let many = |count: usize| Vec::from_iter((0..count).map(|number| opening(format!("/{number}.o"))));
        let mut written = WrittenFiles::default();
        written.changes(&many(FILE_LIMIT), open);
        assert_eq!((written.changes(&[opening("/stash".into())], open).len(), written.gap()), (1, None));
        written.changes(&many(2 * FILE_LIMIT), open);
        assert_eq!(written.gap().unwrap().code, GapCode::LimitReached);
    }

    #[test]
    fn only_what_the_server_added_is_reported_and_only_once() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let opened = [opening("/log".into())];
        let mut written = WrittenFiles::default();
        written.furnished(&Furnishing::file("/log", "ours ", 0o644));
        let mut after = |text: &str, events: &[Event]| {
            fs::write(&file, text).unwrap();
            let changes = written.changes(events, |_| File::open(&file).ok());
            changes.iter().map(|change| change.data.text().into_owned()).collect::<String>()
        };
        assert_eq!(after("ours one ", &opened), "one ");
        assert_eq!(after("ours one ", &[]), "");
        assert_eq!(after("ours one two", &[]), "two");
        assert_eq!(after("replaced wholly", &[]), "replaced wholly");
    }
}
