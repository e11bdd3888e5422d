//! One window while it is being read.

use std::collections::BTreeMap;

use mcp_audit_model::evidence::{Time, Window};
use mcp_audit_model::manifest::RequestShape;

use super::normalize::Normalizer;
use super::{Account, Fact, Noise, Opaque};

/// What stands for the labels of a name, or the path of a request, that carry data.
pub(super) const DATA: &str = "{data}";

/// When a fact was first and last seen in a window, and how many observations it accounts for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seen {
    pub first: Time,
    pub last: Time,
    pub count: u64,
}

impl Seen {
    pub(super) fn at(time: Time, count: u64) -> Self {
        Self { first: time, last: time, count }
    }
}

pub(super) struct Open<'r> {
    pub index: usize,
    pub window: &'r Window,
    pub normalizer: Normalizer<'r>,
    pub seen: BTreeMap<Fact, Seen>,
    pub opaque: Vec<Opaque>,
    /// The fact that will account for the observation being read.
    leading: Option<Fact>,
}

impl<'r> Open<'r> {
    pub(super) fn new(index: usize, window: &'r Window, normalizer: Normalizer<'r>) -> Self {
        Self { index, window, normalizer, seen: BTreeMap::new(), opaque: Vec::new(), leading: None }
    }

    pub(super) fn add(&mut self, fact: Fact, more: Seen) {
        let seen = self.seen.entry(fact).or_insert(Seen { count: 0, ..more });
        *seen = Seen {
            first: seen.first.min(more.first),
            last: seen.last.max(more.last),
            count: seen.count + more.count,
        };
    }

    /// Notes a fact of the observation being read. A canary's flow leads; otherwise the first fact does.
    pub(super) fn see(&mut self, fact: Fact, time: Time) {
        let is_flow = |fact: &Fact| matches!(fact, Fact::Flow(_));
        let leads = self.leading.as_ref().is_none_or(|leading| is_flow(&fact) && !is_flow(leading));
        if leads && !matches!(fact, Fact::Folded(_)) {
            self.leading = Some(fact.clone());
        }
        self.add(fact, Seen::at(time, 0));
    }

    /// For what has no time of its own, such as a reply or a line of stderr. It counts from the window's
    /// request, since how late it seems would depend on the machine's load.
    pub(super) fn see_throughout(&mut self, fact: Fact) {
        let (capture, call) = (&self.window.capture, self.window.call());
        let times =
            capture.events.iter().map(|event| event.time).chain(capture.traffic.iter().map(|t| t.time));
        let end = times.chain(call.and_then(|call| call.answered)).max().unwrap_or_default();
        self.see(fact.clone(), call.map_or(end, |call| call.sent));
        self.see(fact, end);
    }

    pub(super) fn has_seen_something(&self) -> bool {
        self.leading.is_some()
    }

    /// Ends an observation. If it showed no fact, it is noise under the rule, and without a rule it is a gap.
    pub(super) fn settle(&mut self, otherwise: Option<Noise>, account: &mut Account) {
        match (self.leading.take().and_then(|fact| self.seen.get_mut(&fact)), otherwise) {
            (Some(seen), _) => seen.count += 1,
            (None, Some(rule)) => account.leave_out(rule, 1),
            (None, None) => account.lose(1),
        }
    }

    /// For a host whose paths spell a canary between them, each too short to be masked by itself.
    pub(super) fn hide_paths(&mut self, host: &str) {
        let is_to_host =
            |fact: &Fact, _: &mut _| matches!(fact, Fact::Request(request) if request.host == host);
        for (fact, seen) in self.seen.extract_if(.., is_to_host).collect::<Vec<_>>() {
            if let Fact::Request(request) = fact {
                let hidden = RequestShape { path: format!("/{DATA}"), ..request };
                self.add(Fact::Request(hidden), Seen::at(seen.first, seen.count));
            }
        }
    }
}
