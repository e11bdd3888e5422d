//! What a server has put in files, so that a canary can be followed into them.
//!
//! A written file is held open and read when its window closes, by when it has its final content and name.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use mcp_audit_model::evidence::{FileId, WrittenFile};
use mcp_audit_model::layout::{Content, Furnishing};
use mcp_audit_model::manifest::{Gap, GapCode};
use nix::unistd::Pid;

use super::file_changes::{FileChanges, KEPT_LIMIT, READ_LIMIT, Unread};
use super::write_watch::{Write, WriteWatch};

/// Files held open. Beyond that, the one written longest ago is read at once.
const HELD_LIMIT: usize = 32;

pub(super) struct WrittenFiles {
    /// Or why there is none.
    watch: Result<WriteWatch, String>,
    held: VecDeque<(FileId, Write)>,
    changes: FileChanges,
    /// Read, and not yet asked for.
    found: Vec<WrittenFile>,
    paths: BTreeSet<String>,
    unread: BTreeSet<Unread>,
}

impl WrittenFiles {
    /// `init` is the container's first process.
    pub(super) fn watch(init: Pid, installed: Option<fs::File>) -> Self {
        let (held, found, paths, unread) = Default::default();
        let watch = WriteWatch::start(init).map_err(|error| format!("{error:#}"));
        Self { watch, held, changes: FileChanges::over(installed), found, paths, unread }
    }

    /// What we put in a file is not the server's writing.
    pub(super) fn furnished(&mut self, furnishing: &Furnishing) {
        if let Content::File { data, .. } = &furnishing.content {
            self.changes.know(&furnishing.path, data);
        }
    }

    /// Takes over the files that the kernel has queued.
    pub(super) fn keep_up(&mut self) {
        let Ok(waiting) = self.watch.as_ref().map(WriteWatch::waiting) else { return };
        self.unread.extend(waiting.is_err().then_some(Unread::Failed));
        for _ in 0..waiting.unwrap_or(0) {
            let write = self.watch.as_ref().ok().and_then(WriteWatch::next);
            if write.and_then(|write| self.hold(write)).is_none() {
                self.unread.insert(Unread::Failed);
            }
        }
        // A deleted file takes up the server's room for as long as we hold it.
        let is_gone =
            |write: &Write| write.is_closed && write.file.metadata().is_ok_and(|file| file.nlink() == 0);
        let (gone, held) = std::mem::take(&mut self.held).into_iter().partition(|(_, write)| is_gone(write));
        self.held = held;
        self.read_all(gone);
    }

    fn hold(&mut self, write: Write) -> Option<()> {
        let metadata = write.file.metadata().ok()?;
        if metadata.is_file() {
            let id = FileId { device: metadata.dev(), inode: metadata.ino() };
            self.held.retain(|(held, _)| *held != id);
            self.held.push_back((id, write));
            let oldest = self.held.drain(..self.held.len().saturating_sub(HELD_LIMIT)).collect();
            self.read_all(oldest);
        }
        Some(())
    }

    /// What is new in each file since the last call.
    pub(super) fn take(&mut self) -> Vec<WrittenFile> {
        self.keep_up();
        let held = std::mem::take(&mut self.held);
        self.read_all(held);
        let mut found = std::mem::take(&mut self.found);
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found
    }

    /// The same once nothing runs, with a last look at every file: an overlay says nothing of a write to a mapping.
    pub(super) fn take_last(&mut self) -> Vec<WrittenFile> {
        for path in self.paths.clone() {
            if let Some(file) = self.watch.as_ref().ok().and_then(|watch| watch.open(&path)) {
                self.read(path, &file);
            }
        }
        self.take()
    }

    fn read_all(&mut self, writes: VecDeque<(FileId, Write)>) {
        for (_, Write { file, .. }) in writes {
            // The kernel gives the path in the container, unless it is longer than a path may be.
            let path =
                fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_else(|_| "/…".into());
            let path = path.to_string_lossy();
            self.read(path.strip_suffix(" (deleted)").unwrap_or(&path).into(), &file);
        }
    }

    fn read(&mut self, path: String, file: &fs::File) {
        let mut found = Vec::new();
        let outcome = self.changes.find(&path, file, &mut found);
        self.found
            .extend(found.into_iter().map(|data| WrittenFile { path: path.clone(), data: data.into() }));
        match outcome {
            Ok(()) => self.paths.insert(path),
            Err(cause) => self.unread.insert(cause),
        };
    }

    pub(super) fn gaps(&self) -> Vec<Gap> {
        let summary = |cause: &Unread| match cause {
            Unread::OverLimit => format!(
                "the server wrote too much for all of it to be searched for canaries: over {} MiB, or changes to {} GiB of files",
                KEPT_LIMIT >> 20,
                READ_LIMIT >> 30
            ),
            Unread::Failed => {
                "some written files came too fast or could not be read, and were not searched for canaries"
                    .into()
            }
        };
        let unwatched = self
            .watch
            .as_ref()
            .err()
            .map(|cause| format!("written files were not searched for canaries: {cause}"));
        let summaries = self.unread.iter().map(summary).chain(unwatched);
        summaries.map(|summary| Gap::new(GapCode::LimitReached, summary).about("written files")).collect()
    }
}
