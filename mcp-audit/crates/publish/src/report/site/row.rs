//! A server's line in the site's index.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::{Manifest, Power, Severity};
use mcp_audit_model::text::{printable, shorten};
use minijinja::{Value, context};
use serde::Serialize;

use super::page;
use crate::render::coverage::{self, Tally};
use crate::render::overview::{Reached, Verb, Verdict};
use crate::render::powers;
use crate::report::feed::Entry;
use crate::report::paths::{href, page_path};

/// The most hosts or programs of one server that the index can search, and the most characters of each.
const SEARCHABLE: usize = 40;
const WORD_LIMIT: usize = 120;

/// One line of the index. `index.js` describes the same shape.
#[derive(Debug, Serialize)]
pub(crate) struct Row {
    pub(super) name: String,
    pub(super) version: String,
    /// Whether a later version was audited too.
    pub(super) superseded: bool,
    ecosystem: String,
    pub(super) href: String,
    pub(super) verdict: Verdict,
    /// The verdict's place from best to worst.
    rank: u8,
    pub(super) phrase: String,
    tools: usize,
    exercised: usize,
    #[serde(flatten)]
    pub(super) tally: Tally,
    /// The tally in words.
    pub(super) coverage: String,
    hosts: Vec<String>,
    programs: Vec<String>,
    powers: Vec<Power>,
    /// The codes of its findings above `info`, worst first, and of its gaps.
    pub(super) codes: Vec<String>,
}

impl Row {
    /// What another page says of the server where it lists it.
    pub(super) fn heading(&self) -> Value {
        let Self { name, version, superseded, ecosystem, href, verdict, phrase, coverage, .. } = self;
        context! { name, version, superseded, ecosystem, href, verdict, phrase, coverage }
    }

    pub(crate) fn of(manifest: &Manifest, entry: &Entry, superseded: bool, reach: &[Reached]) -> Self {
        let word = |text: &str| shorten(&printable(text), WORD_LIMIT).into_owned();
        let reached = |verb| {
            let things = reach.iter().filter(|thing| thing.verb == verb).take(SEARCHABLE);
            things.map(|thing| word(thing.name.trim_end_matches(":443"))).collect()
        };
        let findings = manifest.findings.iter().filter(|finding| finding.severity > Severity::Info);
        let gaps = manifest.earned_gaps().into_iter().map(|gap| gap.code.to_string());
        let mut seen = BTreeSet::new();
        let codes = findings.map(|finding| finding.code.to_string()).chain(gaps);
        Self {
            name: word(&manifest.server.name),
            version: word(&page::version_label(&manifest.server)),
            superseded,
            ecosystem: manifest.server.ecosystem.to_string(),
            href: href(&page_path(&manifest.server)),
            verdict: entry.verdict,
            rank: entry.verdict as u8,
            phrase: entry.verdict.phrase_for(manifest),
            tools: entry.tools,
            exercised: entry.exercised,
            tally: Tally::of(manifest),
            coverage: coverage::sentence(manifest),
            hosts: reached(Verb::Contacts),
            programs: reached(Verb::Runs),
            powers: powers::by_power(manifest).into_keys().collect(),
            codes: codes.filter(|code| seen.insert(code.clone())).collect(),
        }
    }
}
