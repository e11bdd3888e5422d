//! What some windows sent to each domain, measured so that two launches can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use mcp_audit_model::evidence::{Exchange, SecretSize, Time, Window};
use mcp_audit_model::manifest::Channel;
use regex::bytes::Regex;

use crate::canary::{GROWTH, Scanner};
use crate::observe::flows::names_credential;
use crate::observe::hosts::{domain, is_invented, is_local};
use crate::observe::normalize::is_random;
use crate::observe::opaque::is_opaque;
use crate::observe::request::Fields;

/// The shortest value that is taken to hold a secret. Ids of 128 bits are shorter.
pub(super) const SHORTEST: usize = 36;
/// A random value's length may vary by less than this from one launch to the next.
const JITTER: usize = 8;

static RUN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("[A-Za-z0-9+/_=-]{{{SHORTEST},}}")).expect("the pattern is valid"));
static UUID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i-u)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").expect("the pattern is valid")
});

/// Where a value went.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub channel: Channel,
    pub host: String,
    pub field: Option<String>,
}

/// All that went to one domain, but for fields in which a canary that the server found can be read.
#[derive(Debug, Default)]
pub(super) struct Parcel {
    pub bytes: usize,
    /// The stretches that look random, by the name of their field.
    pub scrambled: BTreeMap<Option<String>, BTreeSet<Vec<u8>>>,
    /// Whether any of them is long enough to be a cipher's output.
    pub is_opaque: bool,
    /// The first of its longest values: the length, the window, the time and the place.
    pub longest: Option<(usize, usize, Time, Place)>,
}

#[derive(Debug, Default)]
pub(super) struct Sent(pub BTreeMap<String, Parcel>);

impl Sent {
    /// Each window comes with its number.
    pub(super) fn by<'w>(
        windows: impl IntoIterator<Item = (usize, &'w Window)>,
        scanner: &Scanner<'_>,
    ) -> Self {
        let (mut sent, mut names) = (Self::default(), BTreeSet::new());
        for (window, traffic) in
            windows.into_iter().flat_map(|(at, it)| it.capture.traffic.iter().map(move |it| (at, it)))
        {
            let mut add = |channel, host: &str, field: Option<&str>, value: &[u8]| {
                let is_known = value.len() >= SHORTEST
                    && scanner.scan(value).hits.iter().any(|hit| !hit.canary.own && !hit.canary.document);
                if !is_local(host) && !is_invented(host) && !is_known {
                    let place = Place { channel, host: host.into(), field: field.map(str::to_owned) };
                    sent.0.entry(domain(host).to_lowercase()).or_default().add(
                        value,
                        window,
                        traffic.time,
                        place,
                    );
                }
            };
            match &traffic.exchange {
                Exchange::Lookup { name, .. } if names.insert(name) => {
                    let labels = &name[..name.len() - domain(name).len()];
                    add(Channel::Dns, name, None, labels.replace('.', "").as_bytes());
                }
                Exchange::Data { peer, data } => add(Channel::Stream, &peer.host(), None, data),
                Exchange::Request(request) => {
                    let fields = Fields::of(request);
                    // One too large to take apart is measured whole.
                    let whole = fields.limited.then_some(("body", &*request.body));
                    for (name, value) in fields.list.iter().map(|it| (&*it.name, &*it.value)).chain(whole) {
                        add(Channel::Request, &request.peer.host(), Some(name), value);
                    }
                }
                _ => {}
            }
        }
        sent
    }

    /// The domains that got something else in the `changed` launch than in all the `usual` ones.
    pub(super) fn differences(usual: &[&Self], changed: &Self, size: SecretSize) -> BTreeSet<String> {
        let nothing = Parcel::default();
        let domains = usual.iter().chain([&changed]).flat_map(|sent| sent.0.keys());
        let differs = |domain: &&String| {
            let usual: Vec<_> = usual.iter().map(|sent| sent.0.get(*domain).unwrap_or(&nothing)).collect();
            let changed = changed.0.get(*domain).unwrap_or(&nothing);
            let grew = changed.has_outgrown(&usual);
            let mut fields = usual.iter().take(1).flat_map(|first| first.scrambled.keys());
            size == SecretSize::Longer && grew || fields.any(|field| field_differs(&usual, changed, field))
        };
        domains.filter(differs).cloned().collect()
    }
}

/// A value that is otherwise always the same must differ. One that is always random must differ in length.
fn field_differs(usual: &[&Parcel], changed: &Parcel, field: &Option<String>) -> bool {
    let length =
        |parcel: &Parcel| parcel.scrambled.get(field).into_iter().flatten().map(Vec::len).max().unwrap_or(0);
    let first = usual[0];
    if usual.iter().all(|other| other.scrambled.get(field) == first.scrambled.get(field)) {
        return changed
            .scrambled
            .get(field)
            .is_none_or(|values| !values.is_superset(&first.scrambled[field]));
    }
    let is_near = |other: &Parcel| length(other).abs_diff(length(first)) < JITTER;
    usual.iter().all(|other| is_near(other)) && !is_near(changed)
}

impl Parcel {
    fn add(&mut self, value: &[u8], window: usize, time: Time, place: Place) {
        let name = place.field.as_deref().unwrap_or_default();
        self.bytes += name.len() + value.len();
        // Signatures, tokens and a form's boundary look random, and are.
        let is_routine =
            |name| names_credential(name) || name.contains("signature") || name == "content-type";
        if value.len() >= SHORTEST && !name.strip_prefix("header.").is_some_and(is_routine) {
            let without_ids = UUID.replace_all(value, b" ");
            let runs = RUN.find_iter(&without_ids).map(|run| run.as_bytes());
            let mut runs: Vec<_> = runs.filter(|run| is_random(&String::from_utf8_lossy(run))).collect();
            let is_opaque = is_opaque(value);
            runs.extend((is_opaque && runs.is_empty()).then_some(value));
            self.is_opaque |= is_opaque;
            for run in runs {
                self.scrambled.entry(place.field.clone()).or_default().insert(run.into());
            }
        }
        let is_library_s = matches!(name, "header.user-agent" | "header.accept");
        if !is_library_s && self.longest.as_ref().is_none_or(|(longest, ..)| value.len() > *longest) {
            self.longest = Some((value.len(), window, time, place));
        }
    }

    /// Whether it is larger than the `usual` ones by more than chance explains. Telemetry comes in as many batches as
    /// there was time for, so more of it varies more.
    pub(super) fn has_outgrown(&self, usual: &[&Self]) -> bool {
        let sizes = || usual.iter().map(|parcel| parcel.bytes);
        let (least, most) = (sizes().min().unwrap_or(0), sizes().max().unwrap_or(0));
        self.bytes >= most + GROWTH / 2 + most / 8 + 4 * (most - least)
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.scrambled.values().flatten()
    }
}
