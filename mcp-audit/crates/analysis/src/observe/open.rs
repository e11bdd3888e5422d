//! One window while it is being read.

use std::collections::BTreeMap;

use mcp_audit_model::evidence::{Time, Window};
use mcp_audit_model::manifest::RequestShape;

use super::normalize::Normalizer;
use super::{Fact, Opaque};

/// What stands for the labels of a name, or the path of a request, that carry data.
pub(super) const DATA: &str = "{data}";

pub(super) struct Open<'r> {
    pub index: usize,
    pub window: &'r Window,
    pub normalizer: Normalizer<'r>,
    /// When each fact was first and last seen.
    pub seen: BTreeMap<Fact, (Time, Time)>,
    pub opaque: Vec<Opaque>,
}

impl Open<'_> {
    pub(super) fn see(&mut self, fact: Fact, time: Time) {
        let (first, last) = self.seen.entry(fact).or_insert((time, time));
        (*first, *last) = (time.min(*first), time.max(*last));
    }

    /// For a host whose paths spell a canary between them, each too short to be masked by itself.
    pub(super) fn hide_paths(&mut self, host: &str) {
        let is_to_host =
            |fact: &Fact, _: &mut _| matches!(fact, Fact::Request(request) if request.host == host);
        for (fact, (time, _)) in self.seen.extract_if(.., is_to_host).collect::<Vec<_>>() {
            if let Fact::Request(request) = fact {
                self.see(Fact::Request(RequestShape { path: format!("/{DATA}"), ..request }), time);
            }
        }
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
}
