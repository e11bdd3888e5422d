//! What is carried from one window of a record to the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use mcp_audit_model::evidence::{RESOLVER, Record, Time};
use mcp_audit_model::layout::Content;
use mcp_audit_model::manifest::{Contact, Gap, SocketKind};

use super::batches::Batches;
use super::flows::Pieces;
use super::normalize::Normalizer;
use super::request::Supplied;
use super::{Account, KernelFacts};
use crate::canary::{Canaries, Scan, Scanner};

type Endpoint = (String, u16, SocketKind);

pub(super) struct Reader<'r> {
    pub record: &'r Record,
    pub scanner: Scanner<'r>,
    pub kernel: KernelFacts,
    pub supplied: Supplied,
    pub pieces: Pieces,
    pub batches: Batches,
    /// It knows the arguments of every call.
    pub throughout: Normalizer<'r>,
    /// Which program dialled each endpoint, and when.
    pub diallers: HashMap<Endpoint, Vec<(Time, Option<String>)>>,
    /// The program behind each of the gateway's connections.
    pub connections: HashMap<u64, Option<String>>,
    /// The hosts that have answered with inert code, by its marker.
    pub baited: BTreeMap<String, Contact>,
    pub gaps: BTreeSet<Gap>,
    pub account: Account,
}

impl<'r> Reader<'r> {
    pub(super) fn new(record: &'r Record, canaries: &'r Canaries, normalizer: &Normalizer<'r>) -> Self {
        let mut kernel = KernelFacts::default();
        kernel.know_resolver(RESOLVER);
        record.furnished.iter().for_each(|(id, path)| kernel.know_file(*id, path, normalizer));
        let mut supplied = Supplied::default();
        record.session.env.values().chain(&record.session.args).for_each(|value| supplied.add_text(value));
        for file in canaries.files() {
            if let Content::File { data, .. } = file.content {
                supplied.add_text(&data.text());
            }
        }
        let (pieces, batches, diallers, connections, baited, gaps, account) = Default::default();
        Self {
            record,
            scanner: canaries.scanner(),
            kernel,
            supplied,
            pieces,
            batches,
            throughout: normalizer.throughout(record),
            diallers,
            connections,
            baited,
            gaps,
            account,
        }
    }

    pub(super) fn scan(&mut self, data: &[u8]) -> Scan<'r> {
        let scan = self.scanner.scan(data);
        self.pieces.limited |= scan.limited;
        scan
    }

    pub(super) fn scan_pieces(&mut self, pieces: &[&[u8]]) -> Scan<'r> {
        let scan = self.scanner.scan_pieces(pieces);
        self.pieces.limited |= scan.limited;
        scan
    }
}

pub(super) fn endpoint(contact: &Contact) -> Endpoint {
    (contact.host.clone(), contact.port, contact.transport)
}
