//! The record of traffic, its budgets, and whether more is on its way.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use mcp_audit_model::evidence::{Blob, Exchange, Peer, Time, Traffic};
use mcp_audit_model::sync::lock;
use tokio::time::timeout;

use super::limits::{self, Limit};

#[derive(Default)]
pub(super) struct Journal {
    pages: Mutex<Pages>,
    activity: AtomicU64,
    in_flight: AtomicU64,
    /// How many of those are recorded, and only wait for a real host.
    relayed: AtomicU64,
    connections: AtomicU64,
}

#[derive(Default)]
struct Pages {
    traffic: Vec<Traffic>,
    counts: HashMap<Limit, usize>,
    bytes: usize,
    reached: HashSet<Limit>,
}

/// Keeps the gateway busy while it lives.
pub(super) struct InFlight(Arc<Journal>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
        self.0.touch();
    }
}

impl Journal {
    pub(super) fn record(&self, exchange: Exchange) {
        self.record_at(Time::now(), exchange);
    }

    pub(super) fn record_at(&self, time: Time, exchange: Exchange) {
        self.touch();
        let budget = match exchange {
            Exchange::Lookup { .. } => Limit::Lookups,
            Exchange::Connection(_) => Limit::Connections,
            Exchange::Request(_) => Limit::Requests,
            _ => Limit::Pieces,
        };
        let mut pages = lock(&self.pages);
        let count = pages.counts.entry(budget).or_default();
        *count += 1;
        if *count > limits::RECORDS {
            pages.reach(budget);
        } else {
            pages.traffic.push(Traffic { time, exchange });
        }
    }

    /// Records bytes that are not an HTTP request.
    pub(super) fn data(&self, peer: &Peer, bytes: &[u8]) {
        let data = self.keep(bytes);
        if !data.is_empty() {
            self.record(Exchange::Data { peer: peer.clone(), data });
        }
    }

    pub(super) fn unreadable(&self, peer: &Peer, cause: impl Into<String>) {
        self.record(Exchange::Unreadable { peer: peer.clone(), cause: cause.into() });
    }

    /// Takes up to `wanted` bytes from the budget, and says how many it got.
    pub(super) fn reserve(&self, wanted: usize) -> usize {
        let mut pages = lock(&self.pages);
        let granted = wanted.min(limits::RECORDED_BYTES - pages.bytes);
        pages.bytes += granted;
        if granted < wanted {
            pages.reach(Limit::Bytes);
        }
        granted
    }

    /// A copy of as much of `bytes` as the budget allows.
    pub(super) fn keep(&self, bytes: &[u8]) -> Blob {
        bytes[..self.reserve(bytes.len())].to_vec().into()
    }

    pub(super) fn limit(&self, limit: Limit) {
        lock(&self.pages).reach(limit);
    }

    pub(super) fn drain(&self) -> Vec<Traffic> {
        let mut traffic = std::mem::take(&mut lock(&self.pages).traffic);
        traffic.sort_by_key(|traffic| traffic.time);
        traffic
    }

    pub(super) fn number_connection(&self) -> u64 {
        self.connections.fetch_add(1, Relaxed) + 1
    }

    pub(super) fn touch(&self) {
        self.activity.fetch_add(1, Relaxed);
    }

    pub(super) fn activity(&self) -> u64 {
        self.activity.load(Relaxed)
    }

    pub(super) fn begin_work(self: &Arc<Self>) -> InFlight {
        self.in_flight.fetch_add(1, Relaxed);
        InFlight(self.clone())
    }

    pub(super) fn is_busy(&self) -> bool {
        self.in_flight.load(Relaxed) > 0
    }

    /// Whether some of the work in flight may not be on record yet.
    pub(super) fn is_recording(&self) -> bool {
        self.in_flight.load(Relaxed) > self.relayed.load(Relaxed)
    }

    /// Waits for a real host's answer to work in flight that is on record.
    pub(super) async fn await_relayed<T>(&self, answer: impl Future<Output = T>) -> T {
        self.relayed.fetch_add(1, Relaxed);
        let answer = answer.await;
        self.relayed.fetch_sub(1, Relaxed);
        answer
    }

    /// Waits for something that the client should do at once, and is busy only for a while if it does not.
    pub(super) async fn expect<T>(self: &Arc<Self>, step: impl Future<Output = T>) -> T {
        let mut step = pin!(step);
        let in_flight = self.begin_work();
        if let Ok(done) = timeout(limits::UNFINISHED_WAIT, &mut step).await {
            return done;
        }
        drop(in_flight);
        step.await
    }
}

impl Pages {
    fn reach(&mut self, limit: Limit) {
        if self.reached.insert(limit) {
            let exchange = Exchange::Limit { limit: limit.to_string() };
            self.traffic.push(Traffic { time: Time::now(), exchange });
        }
    }
}
