//! What a server has put in files, so that a canary can be followed into them.
//!
//! A file stays under watch once opened for writing, since a log is opened once and written in many phases.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::{FileExt, MetadataExt};

use crate::evidence::{Action, Event, WrittenFile};
use crate::layout::{Content, Furnishing};
use crate::manifest::{Access, Outcome};

const FILE_LIMIT: usize = 1000;
/// Of a larger file, this much of its end is read.
const SIZE_LIMIT: u64 = 1 << 20;
/// For a whole audit.
const TOTAL_LIMIT: u64 = 64 << 20;

#[derive(Default)]
pub struct WrittenFiles {
    /// Each watched file's size and change time when it was last read.
    watched: BTreeMap<String, (u64, i64, i64)>,
    /// The length and hash of what each file was last known to hold.
    known: HashMap<String, (usize, u64)>,
    hasher: RandomState,
    total: u64,
}

impl WrittenFiles {
    /// What we put in a file is not the server's writing.
    pub fn furnished(&mut self, furnishing: &Furnishing) {
        if let Content::File { data, .. } = &furnishing.content {
            self.known.insert(furnishing.path.clone(), (data.len(), self.hasher.hash_one(&data[..])));
        }
    }

    /// What is new in each file: all of it, or the added part if it has only grown.
    pub fn changes(&mut self, events: &[Event], open: impl Fn(&str) -> Option<File>) -> Vec<WrittenFile> {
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
            let now = (metadata.len(), metadata.ctime(), metadata.ctime_nsec());
            let mut data = vec![0; now.0.min(SIZE_LIMIT) as usize];
            let start = now.0 - data.len() as u64;
            if std::mem::replace(seen, now) == now
                || self.total > TOTAL_LIMIT
                || file.read_exact_at(&mut data, start).is_err()
            {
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
        changes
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
        if self.watched.len() < FILE_LIMIT && !path.contains("/__pycache__/") {
            self.watched.entry(path.clone()).or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::evidence::Time;

    #[test]
    fn only_what_the_server_added_is_reported_and_only_once() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let action = Action::File { path: "/log".into(), access: Access::Write, id: None, to: None };
        let opened = [Event { time: Time(0), pid: 1, action, outcome: Outcome::Allowed }];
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
