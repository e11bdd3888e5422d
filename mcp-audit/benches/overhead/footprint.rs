//! What a running agent holds.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use procfs::process::{MMapPath, Process};
use serde_json::Value;

use crate::engine::output;

#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Footprint {
    /// Resident bytes, its code included, and the BPF maps that it has mapped left out.
    pub memory: u64,
    /// What the kernel charges for its maps.
    pub map_bytes: u64,
    pub descriptors: usize,
}

impl Footprint {
    /// The sum over some processes. Code that they share counts once for each.
    pub(crate) fn of(pids: &[u32]) -> Result<Self> {
        let mut sum = Self::default();
        for &pid in pids {
            let process = Process::new(pid as i32)?;
            let is_own = |path: &MMapPath| !format!("{path:?}").contains("bpf-map");
            let regions = process.smaps()?.into_iter().filter(|region| is_own(&region.pathname));
            sum.memory += regions.filter_map(|region| region.extension.map.get("Rss").copied()).sum::<u64>();
            sum.map_bytes += maps(pid)?.values().map(|(_, bytes)| bytes).sum::<u64>();
            sum.descriptors += process.fd_count()?;
        }
        Ok(sum)
    }
}

/// The type and the size of each map that a process has open, by id.
fn maps(pid: u32) -> Result<std::collections::BTreeMap<u64, (u64, u64)>> {
    let map = |entry: fs::DirEntry| {
        let about = fs::read_to_string(entry.path()).ok()?;
        let field =
            |name: &str| about.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
        Some((field("map_id:")?, (field("map_type:")?, field("memlock:")?)))
    };
    Ok(fs::read_dir(format!("/proc/{pid}/fdinfo"))?.flatten().filter_map(map).collect())
}

/// How many entries its hash tables and tries hold. Its other maps have a fixed number.
pub(crate) fn map_entries(pid: u32) -> Result<usize> {
    const HASH_LRU_AND_TRIE: [u64; 3] = [1, 9, 11];
    let entries = |id: u64| {
        let dump = output(Command::new("bpftool").args(["--json", "map", "dump", "id", &id.to_string()]));
        serde_json::from_str::<Value>(&dump)?.as_array().map(Vec::len).context("bpftool printed no list")
    };
    maps(pid)?
        .into_iter()
        .filter(|(_, (kind, _))| HASH_LRU_AND_TRIE.contains(kind))
        .map(|(id, _)| entries(id))
        .sum()
}
