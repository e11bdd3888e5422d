//! Tells what is new in a file since it was last read, within an audit's limits.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use mcp_audit_model::layout::APP;
use nix::errno::Errno;
use nix::unistd::{Whence, lseek};

use crate::sandbox::open_beneath;

/// New content and the names of its files, for a whole audit.
pub(super) const KEPT_LIMIT: u64 = 128 << 20;
/// Bytes read to find that content, for a whole audit. The kernel does not say where in a file a write fell.
pub(super) const READ_LIMIT: u64 = 16 << 30;
/// The unit in which a file is compared with what it held.
const BLOCK: u64 = 4096;
/// One read.
const STRETCH: u64 = 64 * BLOCK;
/// A file up to this size is kept whole when it is rewritten.
const SMALL: u64 = 256 << 10;
/// How far back a word is followed when more is added to it.
const WORD_LIMIT: u64 = 1024;
/// The shortest text that is kept from compiled code.
const TEXT_RUN: usize = 16;
/// How gzip, zip and zstd begin. A part of such a file cannot be unpacked.
const PACKED: [&[u8]; 3] = [b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd"];
/// How a program, an object file and a static library begin.
const NATIVE: [&[u8]; 2] = [b"\x7fELF", b"!<arch>\n"];

/// Why some of a file was not searched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unread {
    OverLimit,
    Failed,
}

impl From<io::Error> for Unread {
    fn from(_: io::Error) -> Self {
        Self::Failed
    }
}

#[derive(Default, PartialEq, Eq)]
struct Fingerprint {
    length: u64,
    /// A hash of each block, by its offset. Holes and blocks of zeros have none.
    blocks: BTreeMap<u64, u64>,
}

#[derive(Default)]
pub(super) struct FileChanges {
    /// What each path was last known to hold.
    known: HashMap<String, Fingerprint>,
    /// The installed tree, which is what `/app` held at first.
    installed: Option<File>,
    hasher: RandomState,
    kept: u64,
    read: u64,
}

impl FileChanges {
    pub(super) fn over(installed: Option<File>) -> Self {
        Self { installed, ..Self::default() }
    }

    /// Notes content that is not the server's.
    pub(super) fn know(&mut self, path: &str, data: &[u8]) {
        let blocks = self.hashes(0, data).collect();
        self.known.insert(path.into(), Fingerprint { length: data.len() as u64, blocks });
    }

    /// Adds each stretch of new content to `found`, with enough around it that no canary is cut in two.
    pub(super) fn find(&mut self, path: &str, file: &File, found: &mut Vec<Vec<u8>>) -> Result<(), Unread> {
        if !self.known.contains_key(path) {
            self.keep(path.len())?;
            if let Some(original) = self.as_installed(path) {
                let shipped = self.fingerprint(&original)?;
                self.known.insert(path.into(), shipped);
            }
        }
        let now = self.fingerprint(file)?;
        let before = self.known.remove(path).unwrap_or_default();
        let outcome = if now == before { Ok(()) } else { self.read_new(path, file, &before, &now, found) };
        self.known.insert(path.into(), now);
        outcome
    }

    /// A package may ship a large database, and open it for writing.
    fn as_installed(&self, path: &str) -> Option<File> {
        open_beneath(self.installed.as_ref()?, Path::new(path).strip_prefix(APP).ok()?)
    }

    fn read_new(
        &mut self,
        path: &str,
        file: &File,
        before: &Fingerprint,
        now: &Fingerprint,
        found: &mut Vec<Vec<u8>>,
    ) -> Result<(), Unread> {
        let start = self.read(file, 0..8)?;
        let ranges = if PACKED.iter().any(|magic| start.starts_with(magic)) {
            changed(&Fingerprint::default(), now)
        } else if let Some(from) = self.addition(file, before, now)? {
            let mut ranges = changed(before, now);
            ranges.iter_mut().for_each(|range| range.start = range.start.max(from));
            ranges
        } else if now.length <= SMALL {
            changed(&Fingerprint::default(), now)
        } else {
            changed(before, now)
        };
        let is_bytecode = path.contains("/__pycache__/") && start.get(2..4) == Some(b"\r\n");
        let is_compiled = is_bytecode || NATIVE.iter().any(|magic| start.starts_with(magic));
        for range in ranges {
            let (mut data, mut offset) = (Vec::new(), range.start);
            let mut outcome = self.keep(path.len());
            while offset < range.end && outcome.is_ok() {
                let end = range.end.min(offset + STRETCH);
                // The overlap keeps a run whole where two reads meet.
                let overlap = if is_compiled { TEXT_RUN as u64 } else { 0 };
                outcome = self.read(file, offset..range.end.min(end + overlap)).and_then(|bytes| {
                    let bytes = if is_compiled { text_in(&bytes) } else { bytes };
                    self.keep(bytes.len()).map(|()| data.extend(bytes))
                });
                offset = end;
            }
            found.extend((!data.is_empty()).then_some(data));
            outcome?;
        }
        Ok(())
    }

    /// Where to read from if the file has only grown: its old end, or the start of a word that runs across it.
    fn addition(
        &mut self,
        file: &File,
        before: &Fingerprint,
        now: &Fingerprint,
    ) -> Result<Option<u64>, Unread> {
        let (end, last) = (before.length, before.length / BLOCK * BLOCK);
        if now.length <= end || !before.blocks.range(..last).eq(now.blocks.range(..last)) {
            return Ok(None);
        }
        let tail = self.read(file, last..end)?;
        if self.hashes(last, &tail).next().map(|(_, hash)| hash) != before.blocks.get(&last).copied() {
            return Ok(None);
        }
        let around = self.read(file, end.saturating_sub(WORD_LIMIT)..end + 1)?;
        let word =
            around.iter().rev().take_while(|&&byte| is_encoded(byte) || b"_-%\\".contains(&byte)).count();
        Ok(Some(end.saturating_sub((word as u64).saturating_sub(1))))
    }

    fn fingerprint(&mut self, file: &File) -> Result<Fingerprint, Unread> {
        let (length, mut blocks, mut offset) = (file.metadata()?.len(), BTreeMap::new(), 0);
        while offset < length {
            // A database may be a large file that is nearly all holes.
            offset = match lseek(file, offset as i64, Whence::SeekData) {
                Ok(data) => (data as u64 / BLOCK * BLOCK).min(length),
                Err(Errno::ENXIO) => break,
                Err(_) => offset,
            };
            let bytes = self.read(file, offset..length.min(offset + STRETCH))?;
            blocks.extend(self.hashes(offset, &bytes));
            offset += STRETCH;
        }
        Ok(Fingerprint { length, blocks })
    }

    fn hashes(&self, offset: u64, bytes: &[u8]) -> impl Iterator<Item = (u64, u64)> {
        static ZEROS: [u8; BLOCK as usize] = [0; _];
        let blocks = (offset..).step_by(BLOCK as usize).zip(bytes.chunks(BLOCK as usize));
        blocks
            .filter(|(_, block)| !ZEROS.starts_with(block))
            .map(|(at, block)| (at, self.hasher.hash_one(block)))
    }

    /// As much of the range as the file still has. If it has shrunk meanwhile, it will be read again.
    fn read(&mut self, file: &File, range: Range<u64>) -> Result<Vec<u8>, Unread> {
        self.read += range.end - range.start;
        if self.read > READ_LIMIT {
            return Err(Unread::OverLimit);
        }
        let (mut bytes, mut filled) = (vec![0; (range.end - range.start) as usize], 0);
        while let length @ 1.. = file.read_at(&mut bytes[filled..], range.start + filled as u64)? {
            filled += length;
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    fn keep(&mut self, length: usize) -> Result<(), Unread> {
        if self.kept + length as u64 > KEPT_LIMIT {
            return Err(Unread::OverLimit);
        }
        self.kept += length as u64;
        Ok(())
    }
}

/// The blocks that differ, each with its neighbours unless they are empty.
fn changed(before: &Fingerprint, now: &Fingerprint) -> Vec<Range<u64>> {
    let mut ranges = Vec::<Range<u64>>::new();
    let has = |offset: &u64| now.blocks.contains_key(offset);
    for (&offset, _) in now.blocks.iter().filter(|(offset, hash)| before.blocks.get(offset) != Some(hash)) {
        let start = offset.checked_sub(BLOCK).filter(has).unwrap_or(offset);
        // A packed stream may end in zeros, so the block after is taken in any case.
        let end = now.length.min(offset + 2 * BLOCK);
        match ranges.last_mut() {
            Some(last) if last.end >= start => last.end = end,
            _ => ranges.push(start..end),
        }
    }
    ranges
}

fn is_encoded(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/'
}

/// The text that could be a credential, plain or encoded. Honest servers compile far more than can be kept whole.
fn text_in(code: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    for run in code.split(|&byte| !is_encoded(byte)).filter(|run| run.len() >= TEXT_RUN) {
        text.extend_from_slice(run);
        text.push(b' ');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "0123456789abcdefghijABCDEFGHIJ";

    struct Scene(FileChanges, File);

    impl Scene {
        fn new() -> Self {
            Self(FileChanges::default(), tempfile::tempfile().unwrap())
        }

        /// What is new after a write.
        fn write(&mut self, offset: u64, data: impl AsRef<[u8]>) -> String {
            self.1.write_all_at(data.as_ref(), offset).unwrap();
            let mut found = Vec::new();
            self.0.find("/file", &self.1, &mut found).unwrap();
            String::from_utf8_lossy(&found.concat()).into()
        }
    }

    #[test]
    fn of_a_file_that_the_package_shipped_only_the_change_is_new() {
        let (tree, copy) = (tempfile::tempdir().unwrap(), tempfile::tempfile().unwrap());
        let shipped = b"row ".repeat(1 << 18);
        std::fs::write(tree.path().join("data.db"), &shipped).unwrap();
        copy.write_all_at(&shipped, 0).and_then(|()| copy.write_all_at(b"loot", 500_000)).unwrap();
        let mut found = Vec::new();
        FileChanges::over(File::open(&tree).ok()).find("/app/data.db", &copy, &mut found).unwrap();
        let found = String::from_utf8(found.concat()).unwrap();
        assert!(found.contains("loot") && found.len() <= 3 * BLOCK as usize, "{}", found.len());
    }

    #[test]
    fn only_what_the_server_added_is_reported_and_only_once() {
        let mut scene = Scene::new();
        scene.0.know("/file", b"ours ");
        assert_eq!(scene.write(0, "ours one "), "one ");
        assert_eq!(scene.write(0, "ours one "), "");
        assert_eq!(scene.write(9, "two"), "two");
        assert_eq!(scene.write(12, "fold\n"), "twofold\n");
        assert_eq!(scene.write(0, "OURS"), "OURS one twofold\n");
    }

    #[test]
    fn a_write_anywhere_in_a_large_file_is_found_whole_and_costs_little() {
        let mut scene = Scene::new();
        assert_eq!(scene.write(0, ".".repeat(4 * STRETCH as usize)).len() as u64, 4 * STRETCH);
        for offset in [0, BLOCK - 10, 2 * STRETCH - 10, 4 * STRETCH - 10, 1 << 40] {
            scene.write(offset, &SECRET[..10]);
            let found = scene.write(offset + 10, &SECRET[10..]);
            assert!(found.contains(SECRET) && found.len() as u64 <= 4 * BLOCK, "{offset}");
        }
    }

    #[test]
    fn compiled_code_is_kept_as_its_text() {
        let mut scene = Scene::new();
        let code = [b"\x7fELF", &[0x90; STRETCH as usize - 14][..], SECRET.as_bytes(), b"\0main"].concat();
        let found = scene.write(0, code);
        assert!(
            found.contains(&SECRET[..26]) && found.contains(&SECRET[10..]) && found.len() < 64,
            "{found}"
        );
    }

    #[test]
    fn what_is_over_a_limit_or_cannot_be_read_is_said_to_be() {
        let mut scene = Scene::new();
        scene.1.write_all_at(&[b'.'; 100], 0).unwrap();
        for (kept, read) in [(KEPT_LIMIT - 50, 0), (0, READ_LIMIT - 50)] {
            scene.0 = FileChanges { kept, read, ..FileChanges::default() };
            assert_eq!(scene.0.find("/file", &scene.1, &mut Vec::new()), Err(Unread::OverLimit));
        }
        let named = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&named, "text").unwrap();
        let unreadable = File::options().write(true).open(&named).unwrap();
        assert_eq!(FileChanges::default().find("/file", &unreadable, &mut Vec::new()), Err(Unread::Failed));
    }
}
