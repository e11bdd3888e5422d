//! The tracer as `watch` uses it: a stream from cgroups that come and go, some followed before they are known.
//!
//! The probes give a new cgroup that may be wanted an account at once. Its records then wait, undecoded,
//! until the caller takes them or releases the account.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::net::{Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;

use aya::maps::{self, Array, MapData, Queue};
use mcp_audit_common::{CGROUP_PATH_BYTES, SERVERS, STREAM_BACKLOG_BYTES, kind, stream};
use mcp_audit_model::evidence::{Losses, Time};
use mcp_audit_model::watch::{Permits, Signal, StreamPiece};
use tokio::io::unix::AsyncFd;

use super::collector::precedes;
use super::decode::Record;
use super::guards::{self, Guards};
use super::pins::{self, Pins};
use super::probes::{Extras, Probes, failure};
use super::slot::Slot;
use super::taps::Taps;
use super::text::Text;
use super::{Limits, TracerError, cgroup_id};

/// How many cgroups can be made, and held, between two collections.
const SPARE_ACCOUNTS: u32 = 256;
/// The most paths, and the most parents, that can be awaited.
const AWAITED: u32 = 1024;
/// How many clients' streams are followed at once. The least recently used waits for its next request.
const STREAMS: u32 = 1 << 14;
/// How many records one collection takes.
const BATCH: usize = 4096;
/// How many bytes may wait for one cgroup, and for all together.
const INBOX_BYTES: usize = 8 << 20;
const WAITING_BYTES: usize = 64 << 20;
/// How long the connections of a held cgroup wait for the caller's word, under enforcement.
const PENDING_SECONDS: u32 = 5;

/// Which new cgroups to hold, and what to load for them.
#[derive(Debug, Default)]
pub struct Holding {
    /// Those that are named as engines name a container's.
    pub containers: bool,
    /// Paths from the root of the hierarchy, which start with a slash.
    pub paths: Vec<String>,
    /// Cgroups, by id, whose children are all held.
    pub parents: Vec<u64>,
    /// Whether cgroups will be given rules.
    pub guards: bool,
    /// Whether a held cgroup's connections wait until it is released or has its rules.
    pub delays: bool,
    /// Whether what passes between servers and their clients is delivered too.
    pub streams: bool,
    /// A folder in a BPF file system, from which rules are taken over. With `delays`, ours are left there too.
    pub pins: Option<PathBuf>,
}

/// A cgroup that has been followed since it was made.
#[derive(Debug)]
pub struct Held {
    pub slot: Slot,
    pub id: u64,
    /// From the root of the hierarchy.
    pub path: String,
}

#[derive(Debug, Default)]
pub struct Collected {
    pub held: Vec<Held>,
    /// The slots that had no records waiting, and now have.
    pub filled: Vec<Slot>,
    /// Whether the ring may hold more.
    pub more: bool,
}

struct Inbox {
    /// Stands for the pieces of requests that had no room.
    unread: Option<StreamPiece>,
    /// Absent while the account is spare.
    cgroup: Option<u64>,
    first_epoch: u32,
    records: Vec<u8>,
    /// What the account's counters stood at when it was opened.
    before: Losses,
    overflowed: u64,
    cut: u64,
}

pub struct Feed {
    probes: Probes,
    spare: Queue<MapData, u32>,
    spares: u32,
    parents: maps::HashMap<MapData, u64, u8>,
    unheld: Array<MapData, u64>,
    /// Unused accounts, the longest unused first.
    free: VecDeque<u32>,
    inboxes: HashMap<u32, Inbox>,
    waiting: usize,
    taps: Taps,
    pub guards: Guards,
    pub(crate) pins: Option<Pins>,
}

impl Feed {
    /// Loads and attaches the probes. It needs root.
    pub fn start(holding: &Holding) -> Result<Self, TracerError> {
        let mut sizes = vec![("SPARE", SPARE_ACCOUNTS), ("AWAITED", AWAITED), ("PARENTS", AWAITED)];
        sizes.extend(guards::SIZES.iter().filter(|_| holding.guards));
        sizes.extend(holding.streams.then_some(("STREAMS", STREAMS)));
        let pending_seconds = if holding.delays { PENDING_SECONDS } else { 0 };
        let pins =
            holding.pins.as_ref().map(|folder| Pins::open(folder, holding.delays)).transpose()?.flatten();
        let own = pins.as_ref().filter(|_| holding.delays).map(Pins::make_own).transpose()?;
        let pinned = own.iter().flat_map(|own| pins::MAPS.map(|map| (map, own.join(map)))).collect();
        let extras = Extras {
            sizes,
            holds_containers: holding.containers,
            pending_seconds,
            reads_streams: holding.streams,
            pinned,
        };
        let mut probes = Probes::load(Limits::default().ring_bytes, Some(extras))?;
        // A program can be loaded only while the object still has its maps.
        let taps = Taps::load(&mut probes.object, holding.guards, own)?;
        let mut paths: maps::HashMap<_, [u8; CGROUP_PATH_BYTES], u8> = probes.take_map("AWAITED")?;
        for path in &holding.paths {
            let mut key = [0; CGROUP_PATH_BYTES];
            key[..CGROUP_PATH_BYTES - 1].iter_mut().zip(path.bytes()).for_each(|(to, byte)| *to = byte);
            paths.insert(key, 1, 0).map_err(failure("await a cgroup"))?;
        }
        let mut feed = Self {
            taps,
            pins,
            guards: Guards::open(&mut probes, holding.guards)?,
            spare: probes.take_map("SPARE")?,
            spares: 0,
            parents: probes.take_map("PARENTS")?,
            unheld: probes.take_map("UNHELD")?,
            free: (0..SERVERS).collect(),
            inboxes: HashMap::new(),
            waiting: 0,
            probes,
        };
        holding.parents.iter().try_for_each(|parent| feed.hold_children(*parent, None))?;
        feed.restock();
        feed.probes.attach()?;
        Ok(feed)
    }

    /// Holds every new child of a cgroup, which may have taken the place of another.
    pub(crate) fn hold_children(&mut self, parent: u64, replaced: Option<u64>) -> Result<(), TracerError> {
        replaced.inspect(|gone| drop(self.parents.remove(gone)));
        self.parents.insert(parent, 1, 0).map_err(failure("await a cgroup's children"))
    }

    /// How many wanted cgroups were made while there was no account, or no room in the ring, to hold them with.
    pub(crate) fn unheld(&self) -> u64 {
        self.unheld.get(&0, 0).unwrap_or_default()
    }

    /// The addresses that a cgroup looked up under an earlier agent, and that these rules still allow.
    pub(crate) fn inherited(&self, cgroup: u64, permits: &Permits) -> Vec<SocketAddr> {
        self.pins.iter().flat_map(|pins| pins.admitted(cgroup, guards::digest_of_names(permits))).collect()
    }

    /// What a cgroup did before is reported again if it does it again.
    pub(crate) fn forget_repeats(&self, slot: Slot) {
        self.probes.accounts[slot.0 as usize].epoch.fetch_add(1, SeqCst);
    }

    /// Whether the kernel still sends a cgroup's events to this slot.
    pub(crate) fn is_routed(&self, cgroup: u64, slot: Slot) -> bool {
        self.probes.server_of(cgroup) == Some(slot.0)
    }

    /// Readable when a cgroup has been held, or the ring starts to fill. It needs a tokio runtime.
    pub fn bell(&self) -> Result<AsyncFd<OwnedFd>, TracerError> {
        self.probes.bell()
    }

    /// Makes sure that the cgroup programs cover a folder, and says since when they have.
    pub fn tap(&mut self, folder: &Path) -> Result<Time, TracerError> {
        self.taps.cover(&mut self.probes.object, folder)
    }

    pub fn follows(&self, cgroup: u64) -> bool {
        self.inboxes.values().any(|inbox| inbox.cgroup == Some(cgroup))
    }

    /// Follows a cgroup that exists already, and returns its id too.
    pub fn follow(&mut self, folder: &Path) -> Result<(Slot, u64), TracerError> {
        let id = cgroup_id(folder).map_err(|cause| TracerError::Cgroup { path: folder.into(), cause })?;
        let slot = Slot(self.open(Some(id)).ok_or(TracerError::TooManyServers)?);
        self.probes.follow(id, slot.0).inspect_err(|_| self.release(slot))?;
        Ok((slot, id))
    }

    /// Stops following, lifts any rules, and discards the records that wait.
    pub fn release(&mut self, slot: Slot) {
        if let Some(inbox) = self.inboxes.remove(&slot.0) {
            inbox.cgroup.into_iter().for_each(|cgroup| self.probes.unfollow(cgroup));
            self.guards.lift(slot);
            self.waiting -= inbox.records.len();
            self.free.push_back(slot.0);
        }
    }

    /// Frees what belonged to cgroups that are gone.
    pub fn tidy(&mut self) {
        self.taps.tidy();
        self.guards.tidy();
        self.probes.flush_log();
    }

    /// Moves up to a batch of records from the ring to their inboxes.
    pub fn collect(&mut self) -> Collected {
        let mut collected = Collected { more: true, ..Collected::default() };
        for _ in 0..BATCH {
            let Some(item) = self.probes.ring.next() else {
                collected.more = false;
                break;
            };
            let Some(record) = Record::first(&item) else { continue };
            let (header, size) = (record.header, record.bytes.len());
            self.probes.accounts.receive(header.server, item.len());
            let inbox = self.inboxes.get_mut(&header.server);
            let Some(inbox) = inbox.filter(|inbox| !precedes(header.epoch, inbox.first_epoch)) else {
                continue;
            };
            let slot = Slot(header.server);
            if header.kind == kind::HELD {
                (inbox.cgroup, self.spares) = (Some(header.second), self.spares - 1);
                collected.held.push(Held { slot, id: header.second, path: record.text().string().into() });
            } else if header.kind == kind::STREAM
                && (inbox.records.len() > STREAM_BACKLOG_BYTES || self.waiting > WAITING_BYTES / 4)
            {
                if let Some(Signal::Stream(piece @ StreamPiece { is_outgoing: false, .. })) =
                    sighting(&record)
                {
                    inbox.unread.get_or_insert(StreamPiece {
                        position: stream::UNREAD,
                        bytes: Default::default(),
                        ..piece
                    });
                    collected.filled.extend(inbox.records.is_empty().then_some(slot));
                }
            } else if inbox.records.len() + size > INBOX_BYTES || self.waiting + size > WAITING_BYTES {
                inbox.overflowed += 1;
            } else {
                collected.filled.extend(inbox.records.is_empty().then_some(slot));
                inbox.records.extend_from_slice(record.bytes);
                self.waiting += size;
            }
        }
        self.restock();
        collected
    }

    /// Decodes the records that wait, in the order in which they were made.
    pub fn take(&mut self, slot: Slot) -> Vec<Signal> {
        let Some(inbox) = self.inboxes.get_mut(&slot.0) else { return Vec::new() };
        let (records, mut signals) = (mem::take(&mut inbox.records), Vec::new());
        self.waiting -= records.len();
        for record in Record::all(&records) {
            match sighting(&record) {
                Some(signal) => signals.push(signal),
                None => inbox.cut += u64::from(record.events(|event| signals.push(Signal::Event(event)))),
            }
        }
        signals.extend(inbox.unread.take().map(Signal::Stream));
        signals
    }

    /// What a cgroup has lost since it was followed.
    pub fn losses(&self, slot: Slot) -> Losses {
        let Some(Inbox { before, overflowed, cut, .. }) = self.inboxes.get(&slot.0) else {
            return Losses::default();
        };
        let now = self.probes.accounts.losses(slot.0);
        Losses {
            lost: now.lost - before.lost + overflowed,
            cut: *cut,
            unreadable: now.unreadable - before.unreadable,
            undecoded: now.undecoded - before.undecoded,
        }
    }

    /// How many runs of the probes the kernel has skipped. Whose events they were is unknown.
    pub fn skipped_runs(&self) -> u64 {
        self.probes.skipped_runs()
    }

    fn open(&mut self, cgroup: Option<u64>) -> Option<u32> {
        let server = self.free.pop_front()?;
        let first_epoch = (self.probes.accounts[server as usize].epoch.fetch_add(1, SeqCst) + 1) as u32;
        let before = self.probes.accounts.losses(server);
        self.inboxes.insert(
            server,
            Inbox { unread: None, cgroup, first_epoch, records: Vec::new(), before, overflowed: 0, cut: 0 },
        );
        Some(server)
    }

    fn restock(&mut self) {
        while self.spares < SPARE_ACCOUNTS
            && let Some(server) = self.open(None)
        {
            if self.spare.push(server, 0).is_err() {
                return self.release(Slot(server));
            }
            self.spares += 1;
        }
    }
}

/// What a record says, unless it is an event.
fn sighting(record: &Record) -> Option<Signal> {
    let (header, mut text) = (record.header, record.text());
    let address = |text: &mut Text| Some(Ipv6Addr::from(*text.bytes(16).first_chunk()?).to_canonical());
    let (time, port) = (Time(header.time), header.first as u16);
    match header.kind {
        kind::ANSWER => {
            let (found, resolver) = (address(&mut text)?, address(&mut text)?);
            let labels = std::iter::from_fn(|| {
                let length = *text.bytes(1).first().filter(|length| **length > 0)?;
                // A dot inside a label must not pass for the end of one.
                Some(host_name(text.bytes(length.into())).replace('.', "%2e"))
            });
            let name = labels.collect::<Vec<_>>().join(".");
            Some(Signal::Answer { time, name, address: (!found.is_unspecified()).then_some(found), resolver })
        }
        kind::HELLO => {
            let (to, _) = (address(&mut text)?, address(&mut text)?);
            let name = host_name(text.bytes(usize::MAX)).trim_end_matches('.').into();
            Some(Signal::Hello { time, name, to: SocketAddr::new(to, port) })
        }
        kind::REFUSED => {
            Some(Signal::Refused { time, pid: header.pid, to: SocketAddr::new(address(&mut text)?, port) })
        }
        kind::STREAM => Some(Signal::Stream(StreamPiece {
            time,
            pid: header.pid,
            descriptor: header.first,
            is_outgoing: header.flags & u32::from(stream::OUTGOING) != 0,
            position: header.second,
            bytes: text.bytes(usize::MAX).to_vec().into(),
        })),
        _ => None,
    }
}

/// In lower case, with whatever no host name holds escaped.
fn host_name(bytes: &[u8]) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encode(bytes, ESCAPED).to_string().to_ascii_lowercase()
}
