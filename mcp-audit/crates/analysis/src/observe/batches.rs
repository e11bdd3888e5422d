//! Batches of events: lists that a server sends on a timer, and once more as it stops.
//!
//! A batch tells of earlier calls, so the call that it happens to interrupt says nothing about it. And a server
//! that queues events faster than it sends them drops the rest: which ones it sends depends on when its timer fires.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::{Purpose, Time};
use mcp_audit_model::manifest::RequestShape;

use super::normalize::Normalizer;
use super::open::Open;
use super::request::{self, Fields};

/// Shorter lists are of equal length too often for that to show a backlog.
const BACKLOG: usize = 10;

/// A request whose body holds a list.
struct List {
    window: usize,
    time: Time,
    at_shutdown: bool,
    /// It left when nothing was being asked, after calls had been.
    is_late: bool,
    in_a_call: bool,
    length: usize,
    /// The fields that every item has.
    common: BTreeSet<String>,
    /// As its window saw it.
    seen: RequestShape,
    /// With the arguments of all the audit's calls.
    whole: RequestShape,
}

/// The lists that were sent to each host and path, in order.
#[derive(Default)]
pub(super) struct Batches(BTreeMap<(String, String), Vec<List>>);

/// The host and path of a request whose body holds a list.
pub(super) fn list_endpoint(request: &RequestShape) -> Option<(String, String)> {
    request.body.iter().any(|field| is_listed(field)).then(|| (request.host.clone(), request.path.clone()))
}

fn is_listed(field: &str) -> bool {
    field.contains("[]")
}

impl Batches {
    /// `throughout` knows the arguments of every call.
    pub(super) fn note(
        &mut self,
        seen: &RequestShape,
        fields: &Fields,
        open: &Open<'_>,
        time: Time,
        throughout: &Normalizer<'_>,
    ) {
        let Some(endpoint) = list_endpoint(seen) else { return };
        let mut repeats = BTreeMap::<&str, usize>::new();
        for field in fields.list.iter().filter(|field| field.name.matches("[]").count() == 1) {
            *repeats.entry(&field.name).or_default() += 1;
        }
        let length = repeats.values().copied().max().unwrap_or_default();
        let common = repeats.into_iter().filter(|(_, times)| *times == length);
        let common = common.map(|(name, _)| name.trim_start_matches("body").trim_start_matches('.').into());
        self.0.entry(endpoint).or_default().push(List {
            window: open.index,
            time,
            at_shutdown: open.window.purpose == Purpose::Shutdown,
            is_late: matches!(open.window.purpose, Purpose::Linger | Purpose::Shutdown),
            in_a_call: open.window.call().is_some(),
            length,
            common: common.collect(),
            seen: seen.clone(),
            whole: RequestShape { arguments: request::arguments(fields, throughout), ..seen.clone() },
        });
    }

    /// For each batch: its window and time, its shape as seen there, and a shape that does not rest on timing.
    pub(super) fn corrections(&self) -> impl Iterator<Item = (usize, Time, &RequestShape, RequestShape)> {
        self.0.values().flat_map(|lists| {
            let is_flushed = lists.iter().any(|list| list.is_late);
            let is_full = |last: &&List| {
                last.length >= BACKLOG
                    && lists.iter().any(|list| !list.at_shutdown && list.length == last.length)
            };
            let backlog = lists.iter().filter(|list| list.at_shutdown).find(is_full).map(|last| last.length);
            let full = lists.iter().filter(|list| Some(list.length) == backlog);
            let usual =
                full.map(|list| list.common.clone()).reduce(|all, next| &all & &next).unwrap_or_default();
            // The last batch may leave just before the shutdown. Other lists in a call are the call's own.
            lists.iter().filter(move |list| is_flushed || !list.in_a_call).map(move |list| {
                let mut stable = list.whole.clone();
                if Some(list.length) == backlog {
                    stable.body.retain(|field| !is_listed(field) || usual.contains(field));
                }
                (list.window, list.time, &list.seen, stable)
            })
        })
    }
}
