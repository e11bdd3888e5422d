//! Empties the ring into an inbox per server, and keeps the books.

use std::collections::VecDeque;
use std::mem;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use mcp_audit_common::{Account, SERVERS};
use mcp_audit_model::evidence::Losses;
use tokio::io::unix::AsyncFd;

use super::decode::Record;
use super::probes::Probes;
use super::{Limits, TracerError};

/// The probes wake the collector only when the ring starts to fill, so it also comes this often by itself.
const ROUND: Duration = Duration::from_millis(50);
/// How many records it takes before it lets a drain have the lock.
const BATCH: usize = 4096;

/// What has become of one server's records. Each that the probes produce is in exactly one of these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    /// Put into the server's inbox.
    pub delivered: u64,
    /// Dropped in the kernel as repeats.
    pub repeated: u64,
    /// Dropped in the kernel, because the server had used up its share of the ring.
    pub lost_in_ring: u64,
    /// Dropped by the collector, because the server's inbox was full.
    pub lost_in_inbox: u64,
}

pub(super) struct Collector {
    probes: Probes,
    inbox_bytes: usize,
    /// Indexed as the accounts are.
    inboxes: Vec<Option<Box<Inbox>>>,
    /// Unused accounts, the longest unused first, so that one is not charged for its last owner's stragglers.
    free: VecDeque<u32>,
}

struct Inbox {
    cgroup: u64,
    /// Records from before this epoch are those of the account's last owner.
    first_epoch: u32,
    records: Vec<u8>,
    delivered: u64,
    overflowed: u64,
    /// What the account's counters stood at when it was opened.
    repeated_before: u64,
    lost_before: u64,
    /// The running losses as of the last drain.
    reported: Losses,
}

/// The end of one server's epoch.
pub(super) struct Boundary {
    server: u32,
    next_epoch: u32,
    /// How many bytes the server had sent by then.
    sent: u64,
}

impl Collector {
    pub(super) fn start(limits: Limits) -> Result<Arc<Mutex<Self>>, TracerError> {
        let probes = Probes::load(limits.ring_bytes, None)?;
        let ring = probes.bell()?;
        let collector = Arc::new(Mutex::new(Self {
            probes,
            inbox_bytes: limits.inbox_bytes,
            inboxes: (0..SERVERS).map(|_| None).collect(),
            free: (0..SERVERS).collect(),
        }));
        tokio::spawn(run(Arc::downgrade(&collector), ring));
        Ok(collector)
    }

    pub(super) fn reads_directly(&self) -> bool {
        self.probes.reads_directly
    }

    pub(super) fn follows(&self, cgroup: u64) -> bool {
        self.inboxes.iter().flatten().any(|inbox| inbox.cgroup == cgroup)
    }

    pub(super) fn follow(&mut self, cgroup: u64) -> Result<u32, TracerError> {
        let server = self.free.pop_front().ok_or(TracerError::TooManyServers)?;
        let account = self.account(server);
        let inbox = Inbox {
            cgroup,
            first_epoch: self.close_epoch(server).next_epoch,
            records: Vec::new(),
            delivered: 0,
            overflowed: 0,
            repeated_before: account.repeated.load(Relaxed),
            lost_before: account.lost.load(Relaxed),
            reported: self.running_losses(server, 0),
        };
        self.inboxes[server as usize] = Some(Box::new(inbox));
        self.probes.follow(cgroup, server).inspect_err(|_| self.unfollow(server))?;
        Ok(server)
    }

    pub(super) fn unfollow(&mut self, server: u32) {
        if let Some(inbox) = self.inboxes[server as usize].take() {
            self.probes.unfollow(inbox.cgroup);
            self.free.push_back(server);
        }
        if self.free.len() == self.inboxes.len() {
            self.probes.detach();
        }
    }

    pub(super) fn close_epoch(&self, server: u32) -> Boundary {
        let account = self.account(server);
        let next_epoch = (account.epoch.fetch_add(1, SeqCst) + 1) as u32;
        Boundary { server, next_epoch, sent: account.sent.load(SeqCst) }
    }

    /// Collects up to a boundary. False if a record that is still being written stands in the way.
    pub(super) fn collect_to(&mut self, boundary: &Boundary) -> bool {
        while !self.has_reached(boundary) && self.collect() > 0 {}
        self.has_reached(boundary)
    }

    fn has_reached(&self, boundary: &Boundary) -> bool {
        self.account(boundary.server).received.load(Relaxed) >= boundary.sent
    }

    /// Takes the records from before a boundary, and the losses since the last time.
    pub(super) fn take(&mut self, boundary: &Boundary) -> (Vec<u8>, Losses) {
        self.probes.flush_log();
        let stuck = u64::from(!self.has_reached(boundary));
        let now = self.running_losses(boundary.server, self.inbox(boundary.server).overflowed);
        let inbox = self.inboxes[boundary.server as usize].as_mut().expect("a trace has an inbox");
        let before = mem::replace(&mut inbox.reported, now);
        let losses = Losses {
            lost: now.lost.saturating_sub(before.lost) + stuck,
            unreadable: now.unreadable - before.unreadable,
            undecoded: now.undecoded - before.undecoded,
            cut: 0,
        };
        // A record of the new epoch must wait for the next drain, which will not see its repeats.
        let mut earlier = Vec::with_capacity(inbox.records.len());
        for record in Record::all(&mem::take(&mut inbox.records)) {
            let is_earlier = precedes(record.header.epoch, boundary.next_epoch);
            if is_earlier { &mut earlier } else { &mut inbox.records }.extend_from_slice(record.bytes);
        }
        (earlier, losses)
    }

    pub(super) fn totals(&self, server: u32) -> Totals {
        let (account, inbox) = (self.account(server), self.inbox(server));
        Totals {
            delivered: inbox.delivered,
            repeated: account.repeated.load(Relaxed) - inbox.repeated_before,
            lost_in_ring: account.lost.load(Relaxed) - inbox.lost_before,
            lost_in_inbox: inbox.overflowed,
        }
    }

    fn running_losses(&self, server: u32, overflowed: u64) -> Losses {
        let counted = self.probes.accounts.losses(server);
        Losses { lost: counted.lost + overflowed + self.probes.skipped_runs(), ..counted }
    }

    fn account(&self, server: u32) -> &Account<AtomicU64> {
        &self.probes.accounts[server as usize]
    }

    fn inbox(&self, server: u32) -> &Inbox {
        self.inboxes[server as usize].as_ref().expect("a trace has an inbox")
    }

    /// Moves up to a batch of records out of the ring, and says how many.
    fn collect(&mut self) -> usize {
        for taken in 0..BATCH {
            let Some(item) = self.probes.ring.next() else { return taken };
            let Some(record) = Record::first(&item) else { continue };
            let server = record.header.server as usize;
            if let Some(inbox) = &mut self.inboxes[server] {
                inbox.accept(&record, self.inbox_bytes);
            }
            self.probes.accounts.receive(record.header.server, item.len());
        }
        BATCH
    }
}

impl Inbox {
    fn accept(&mut self, record: &Record, limit: usize) {
        if precedes(record.header.epoch, self.first_epoch) {
            return;
        }
        let size = self.records.len() + record.bytes.len();
        if size <= limit || (size <= limit + limit / 4 && !record.is_about_a_file()) {
            self.records.extend_from_slice(record.bytes);
            self.delivered += 1;
        } else {
            self.overflowed += 1;
        }
    }
}

/// Epochs wrap round.
pub(super) fn precedes(epoch: u32, other: u32) -> bool {
    (epoch.wrapping_sub(other) as i32) < 0
}

/// Runs until the tracer and its traces are gone.
async fn run(collector: Weak<Mutex<Collector>>, ring: AsyncFd<OwnedFd>) {
    while let Some(taken) = collector.upgrade().map(|collector| lock(&collector).collect()) {
        if taken == BATCH {
            tokio::task::yield_now().await;
        } else if let Ok(Ok(mut woken)) = tokio::time::timeout(ROUND, ring.readable()).await {
            woken.clear_ready();
        }
    }
}

pub(super) fn lock(collector: &Mutex<Collector>) -> MutexGuard<'_, Collector> {
    collector.lock().unwrap_or_else(PoisonError::into_inner)
}
