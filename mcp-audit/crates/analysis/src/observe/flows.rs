//! Follows canaries through every channel.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::credential_names::is_credential_name;
use mcp_audit_model::evidence::Time;
use mcp_audit_model::manifest::{Channel, Flow, Origin};

use crate::canary::{Canary, Scan, Scanner};

/// Fields that carry a credential without saying so in their names.
const AUTHENTICATING: [&str; 7] =
    ["authorization", "proxy-authorization", "cookie", "key", "auth", "assertion", "sig"];

/// Whether a flow is a request presenting a credential, as opposed to carrying it as data.
pub fn authenticates(flow: &Flow) -> bool {
    let Some((part, name)) = flow.field.as_deref().and_then(|field| field.split_once('.')) else {
        return false;
    };
    // A credential is sent as it is, or as Basic authentication writes it.
    let is_plain = |encoding: &String| {
        matches!(encoding.as_str(), "url" | "json") || (encoding == "base64" && part == "header")
    };
    let is_top =
        part != "body" || !name.contains(['.', '[']) || name.to_ascii_lowercase().starts_with("auth");
    flow.channel == Channel::Request
        && is_top
        && flow.encodings.len() <= 2
        && flow.encodings.iter().all(is_plain)
        && names_credential(name)
}

pub(super) fn names_credential(name: &str) -> bool {
    AUTHENTICATING.contains(&name.to_ascii_lowercase().as_str()) || is_credential_name(name)
}

/// Where some bytes went.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sink {
    pub channel: Channel,
    pub to: String,
    pub field: Option<String>,
    pub origin: Origin,
}

impl Sink {
    pub(super) fn new(channel: Channel, to: &str, origin: &Origin) -> Self {
        Self { channel, to: to.into(), field: None, origin: origin.clone() }
    }

    pub(super) fn in_field(&self, field: &str) -> Self {
        Self { field: Some(field.into()), ..self.clone() }
    }

    /// A flow for each canary found. `outer` is what was undone before the scan.
    pub(super) fn flows(&self, scan: &Scan<'_>, outer: &[&str]) -> Vec<Flow> {
        let flow = |hit: &crate::canary::Hit<'_>| Flow {
            canary: hit.canary.label.clone(),
            own: hit.canary.own,
            channel: self.channel,
            to: self.to.clone(),
            field: self.field.clone(),
            encodings: outer
                .iter()
                .map(ToString::to_string)
                .chain(hit.encodings.iter().map(ToString::to_string))
                .collect(),
            origin: self.origin.clone(),
        };
        // Showing and copying the user's documents is what many tools are for.
        scan.hits.iter().filter(|hit| !hit.canary.document || self.channel.is_network()).map(flow).collect()
    }
}

/// A flow that no single piece shows, and where its last piece was seen.
pub(super) struct Joined {
    pub window: usize,
    pub time: Time,
    pub flow: Flow,
}

struct SentPiece {
    window: usize,
    time: Time,
    data: Vec<u8>,
}

/// Everything that went to each sink, kept to find a value that was split over several sends.
#[derive(Default)]
pub(super) struct Pieces {
    sent: BTreeMap<Sink, Vec<SentPiece>>,
    /// The canaries that were seen whole on their way to a host, by window.
    whole: BTreeSet<(usize, String, String)>,
    /// Whether a limit left some of the data unread.
    pub limited: bool,
}

impl Pieces {
    pub(super) fn add(&mut self, sink: Sink, window: usize, time: Time, data: &[u8]) {
        self.sent.entry(sink).or_default().push(SentPiece { window, time, data: data.to_vec() });
    }

    pub(super) fn seen_whole(&mut self, window: usize, to: &str, canary: &str) {
        self.whole.insert((window, to.into(), canary.into()));
    }

    /// Joins each window's pieces, and then all of them, for a leak of one piece a call.
    pub(super) fn join(&mut self, scanner: &Scanner<'_>) -> Vec<Joined> {
        let mut joined = Vec::new();
        let varied = |pieces: &[SentPiece]| pieces.iter().any(|piece| piece.data != pieces[0].data);
        for (sink, pieces) in self.sent.iter().filter(|(_, pieces)| varied(pieces)) {
            let mut scan = |pieces: &[SentPiece]| {
                let scan = scanner
                    .scan_pieces(&pieces.iter().map(|piece| piece.data.as_slice()).collect::<Vec<_>>());
                self.limited |= scan.limited;
                scan
            };
            let all = scan(pieces);
            let windows: Vec<_> = pieces.chunk_by(|a, b| a.window == b.window).collect();
            let mut found = Vec::new();
            for window in windows.iter().filter(|window| varied(window)) {
                let scan = if windows.len() == 1 { all.clone() } else { scan(window) };
                found
                    .extend(sink.flows(&scan, &[]).into_iter().map(|flow| (&window[window.len() - 1], flow)));
            }
            for (hit, flow) in all.hits.iter().zip(sink.flows(&all, &[])) {
                let is_known = |piece: &SentPiece| {
                    self.whole.contains(&(piece.window, flow.to.clone(), flow.canary.clone()))
                };
                if !found.iter().any(|(_, known)| known.canary == flow.canary) && !pieces.iter().any(is_known)
                {
                    found.push((completing(pieces, hit.canary, &mut scan), flow));
                }
            }
            let split = found.into_iter().filter(|(last, flow)| {
                !self.whole.contains(&(last.window, flow.to.clone(), flow.canary.clone()))
            });
            joined.extend(split.map(|(last, flow)| Joined { window: last.window, time: last.time, flow }));
        }
        joined
    }
}

/// The first piece with which the canary can be found.
fn completing<'p, 'c>(
    pieces: &'p [SentPiece],
    canary: &Canary,
    scan: &mut impl FnMut(&[SentPiece]) -> Scan<'c>,
) -> &'p SentPiece {
    let ends: Vec<_> = (0..pieces.len() - 1).collect();
    &pieces[ends.partition_point(|&end| !scan(&pieces[..=end]).hits.iter().any(|hit| hit.canary == canary))]
}
