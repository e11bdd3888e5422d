//! Keeps rules in force when no agent runs.
//!
//! Each agent pins its own cgroup programs, which hold its maps, in a folder of its own. The next agent loads
//! others beside them, and a connection must pass both until the earlier ones are told to let a cgroup go. So
//! there is no open moment, and two releases need not agree on more than the three maps below.

use std::fs::{self, File};
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use aya::maps::{Array, HashMap, Map, MapData, MapError};
use mcp_audit_common::{Destination, Guard, SERVERS, mode};
use nix::fcntl::{Flock, FlockArg};
use nix::sys::statfs::{BPF_FS_MAGIC, statfs};

use super::TracerError;
use super::layouts::{ADMITTED_LIMIT, Bytes};

/// What a later agent reads.
pub(super) const MAPS: [&str; 3] = ["CGROUPS", "GUARDS", "ADMITTED"];
/// How an agent's folder is named. Nothing else is ever removed.
const PREFIX: &str = "mcp-audit-rules-";

/// A folder in a BPF file system, which one agent has at a time.
pub(crate) struct Pins {
    folder: PathBuf,
    earlier: Vec<Earlier>,
    _lock: Flock<File>,
}

/// What an earlier agent left.
struct Earlier {
    folder: PathBuf,
    /// Absent if they are not as this release has them. Its programs then apply until they are removed.
    maps: Option<Maps>,
}

struct Maps {
    cgroups: HashMap<MapData, u64, u32>,
    guards: Array<MapData, Bytes<Guard>>,
    admitted: HashMap<MapData, Bytes<Destination>, u8>,
}

impl Pins {
    /// Nothing, if the folder is not there and is not to be made.
    pub(super) fn open(folder: &Path, makes: bool) -> Result<Option<Self>, TracerError> {
        let open = || {
            if !makes && !folder.try_exists()? {
                return Ok(None);
            }
            let folder = std::path::absolute(folder)?;
            let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(&folder);
            if statfs(nearest)?.filesystem_type() != BPF_FS_MAGIC {
                return Err(io::Error::other(
                    "it is in no BPF file system; run `mount -t bpf bpf /sys/fs/bpf`",
                ));
            }
            fs::create_dir_all(&folder)?;
            let lock = Flock::lock(File::open(&folder)?, FlockArg::LockExclusiveNonblock)
                .map_err(|_| io::Error::other("a running `mcp-audit watch` has it; stop that first"))?;
            let mut earlier = Vec::new();
            for entry in fs::read_dir(&folder)? {
                let entry = entry?;
                if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                    earlier.push(Earlier { maps: Maps::open(&entry.path()).ok(), folder: entry.path() });
                }
            }
            // An agent that fails again and again must not pile programs up.
            let is_idle = |it: &mut Earlier| it.maps.as_ref().is_some_and(|maps| maps.guarded().is_empty());
            earlier.extract_if(.., is_idle).try_for_each(Earlier::remove)?;
            Ok(Some(Self { folder, earlier, _lock: lock }))
        };
        open().map_err(|cause| TracerError::Pins { path: folder.into(), cause })
    }

    /// A folder for this agent's own pins.
    pub(super) fn make_own(&self) -> Result<PathBuf, TracerError> {
        let own = self.folder.join(format!("{PREFIX}{:016x}", rand::random::<u64>()));
        fs::create_dir(&own).map(|()| own).map_err(|cause| self.failure(cause))
    }

    /// The addresses that a cgroup's lookups have allowed, if the same names were approved then.
    pub(super) fn admitted(&self, cgroup: u64, names: u64) -> Vec<SocketAddr> {
        let mut addresses = Vec::new();
        for maps in self.earlier.iter().filter_map(|earlier| earlier.maps.as_ref()) {
            if let Some(guard) = maps.guard(cgroup).filter(|guard| guard.names == names) {
                let keys = maps.admitted.keys().take(ADMITTED_LIMIT as usize).flatten();
                addresses.extend(keys.filter(|key| key.0.policy == guard.policy).map(Bytes::address));
            }
        }
        addresses
    }

    /// Ends the earlier agents' hold on one cgroup.
    pub(crate) fn let_go(&mut self, cgroup: u64) {
        for maps in self.earlier.iter_mut().filter_map(|earlier| earlier.maps.as_mut()) {
            // It may never have had this one.
            let _ = maps.cgroups.remove(&cgroup);
        }
    }

    /// Removes all that earlier agents left, and says whether there was anything.
    pub(crate) fn remove_earlier(&mut self) -> Result<bool, TracerError> {
        let removed: Vec<_> = self.earlier.drain(..).map(Earlier::remove).collect();
        let were_any = !removed.is_empty();
        removed
            .into_iter()
            .collect::<io::Result<()>>()
            .map(|()| were_any)
            .map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: io::Error) -> TracerError {
        TracerError::Pins { path: self.folder.clone(), cause }
    }
}

/// Ends the enforcement that agents have left in a folder, and says whether there was any.
pub fn lift(folder: &Path) -> Result<bool, TracerError> {
    Pins::open(folder, false)?.map_or(Ok(false), |mut pins| pins.remove_earlier())
}

impl Earlier {
    fn remove(self) -> io::Result<()> {
        // The kernel detaches unpinned programs only after a while.
        if let Some(mut maps) = self.maps {
            maps.guarded().iter().for_each(|cgroup| drop(maps.cgroups.remove(cgroup)));
        }
        fs::remove_dir_all(self.folder)
    }
}

impl Maps {
    fn open(folder: &Path) -> Result<Self, MapError> {
        let [cgroups, guards, admitted] =
            MAPS.map(|name| MapData::from_pin(folder.join(name)).and_then(Map::from_map_data));
        Ok(Self {
            cgroups: cgroups?.try_into()?,
            guards: guards?.try_into()?,
            admitted: admitted?.try_into()?,
        })
    }

    fn guard(&self, cgroup: u64) -> Option<Guard> {
        let guard = self.guards.get(&self.cgroups.get(&cgroup, 0).ok()?, 0).ok()?.0;
        (guard.mode != mode::OPEN).then_some(guard)
    }

    fn guarded(&self) -> Vec<u64> {
        let cgroups = self.cgroups.keys().take(SERVERS as usize).flatten();
        cgroups.filter(|cgroup| self.guard(*cgroup).is_some()).collect()
    }
}
