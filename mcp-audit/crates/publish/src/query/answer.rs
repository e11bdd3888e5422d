//! A query's answer, and its text for a terminal.

use std::collections::BTreeMap;

use mcp_audit_model::manifest::Server;
use mcp_audit_model::text::count;
use serde::Serialize;

use super::profile::{Audit, Feature};
use crate::render::facts::joined;
use crate::render::style::{FAINT, Page, STRONG, WARNING, clipped, of_verdict, paint};

/// The most lines of evidence for one server, and the most servers that are named for one doubt.
const EVIDENCE_SHOWN: usize = 8;
const NAMED: usize = 3;
const LINE_WIDTH: usize = 400;

#[derive(Debug, Serialize)]
pub struct Answer<'a> {
    /// How many manifests were asked.
    pub searched: usize,
    pub matches: Vec<Match<'a>>,
    /// Those that were not seen to match, and cannot be ruled out.
    pub undecided: Vec<Undecided<'a>>,
}

#[derive(Debug, Serialize)]
pub struct Match<'a> {
    #[serde(flatten)]
    pub audit: &'a Audit,
    pub evidence: Vec<&'a Feature>,
}

#[derive(Debug, Serialize)]
pub struct Undecided<'a> {
    pub server: &'a Server,
    pub doubt: Doubt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    NoDependencies,
    Withheld,
    NotProbed,
    ChosenHosts,
    Failed,
    PartlySeen,
}

impl Doubt {
    fn words(self) -> &'static str {
        match self {
            Self::NoDependencies => "with no dependencies on record, which may be bundled or never fetched",
            Self::Withheld => "with a flaw that is withheld",
            Self::NotProbed => "whose audit made no probe for that",
            Self::ChosenHosts => "in which an argument, a setting or an answer chooses a host",
            Self::Failed => "whose audit failed",
            Self::PartlySeen => "not wholly seen at work",
        }
    }
}

impl Answer<'_> {
    pub fn for_terminal(&self) -> String {
        let mut page = Page::default();
        for Match { audit, evidence } in &self.matches {
            let name = paint(STRONG, clipped(&audit.server, LINE_WIDTH));
            let verdict = paint(of_verdict(audit.verdict), clipped(&audit.phrase, LINE_WIDTH));
            page.line(0, format_args!("{name}  {verdict}  {}", paint(FAINT, audit.coverage)));
            evidence
                .iter()
                .take(EVIDENCE_SHOWN)
                .for_each(|it| page.line(2, clipped(it.sentence(), LINE_WIDTH)));
            if evidence.len() > EVIDENCE_SHOWN {
                page.line(2, paint(FAINT, format_args!("and {} more", evidence.len() - EVIDENCE_SHOWN)));
            }
        }
        let gap = if self.matches.is_empty() { "" } else { "\n" };
        page.line(
            0,
            format_args!("{gap}{} of {} matched.", self.matches.len(), count(self.searched, "manifest")),
        );
        if !self.undecided.is_empty() {
            let label = paint(WARNING, format_args!("{} more cannot be ruled out", self.undecided.len()));
            page.line(0, format_args!("{label} (--json names each):"));
        }
        let mut doubts = BTreeMap::<_, Vec<_>>::new();
        self.undecided.iter().for_each(|it| doubts.entry(it.doubt).or_default().push(it.server));
        for (doubt, servers) in doubts {
            let names = servers.iter().take(NAMED).map(|server| clipped(server, LINE_WIDTH));
            let names = joined(names.chain((servers.len() > NAMED).then(|| "…".into())));
            page.line(2, format_args!("{} {}: {}", servers.len(), doubt.words(), paint(FAINT, names)));
        }
        page.0
    }
}
