//! The site's pages. Every value that a template prints is escaped; none is ever marked safe.

mod map;
mod page;
mod pairs;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Manifest, Severity, Status};
use mcp_audit_model::text::{printable, shorten};
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

use super::catalogue::Release;
use super::feed::{Entry, page_path};
use super::{Listed, ReportError, href};
use crate::render::overview::{Reached, Verb, Verdict};

pub(super) const INDEX_PAGE: &str = "index.html";
const TEMPLATES: [(&str, &str); 4] = [
    ("base", include_str!("assets/base.html")),
    ("index", include_str!("assets/index.html")),
    ("map", include_str!("assets/map.html")),
    ("server", include_str!("assets/server.html")),
];
const ASSETS: [(&str, &str); 3] = [
    ("site.css", include_str!("assets/site.css")),
    ("index.js", include_str!("assets/index.js")),
    ("map.js", include_str!("assets/map.js")),
];
/// The most hosts or programs of one server that the index can search, and the most characters of each.
const SEARCHABLE: usize = 40;
const WORD_LIMIT: usize = 120;

/// Text that stays text in HTML and XML, in an element or a quoted attribute.
pub(super) fn escape(text: &str) -> Cow<'_, str> {
    let is_plain =
        |byte: u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'<' | b'>' | b'&' | b'"' | b'\'');
    let Some(first) = text.bytes().position(|byte| !is_plain(byte)) else { return text.into() };
    let mut escaped = String::with_capacity(text.len() + 32) + &text[..first];
    for c in printable(&text[first..]).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            // XML has no way to write these.
            '\u{FFFE}' | '\u{FFFF}' => escaped.push(char::REPLACEMENT_CHARACTER),
            c => escaped.push(c),
        }
    }
    escaped.into()
}

/// One line of the index. `index.js` describes the same shape.
#[derive(Debug, Serialize)]
pub(super) struct Row {
    name: String,
    version: String,
    /// Whether a later version was audited too.
    superseded: bool,
    ecosystem: String,
    href: String,
    verdict: Verdict,
    /// The verdict's place from best to worst.
    rank: u8,
    phrase: String,
    tools: usize,
    exercised: usize,
    hosts: Vec<String>,
    programs: Vec<String>,
    /// The codes of its findings above `info`, worst first, and of its gaps.
    codes: Vec<String>,
}

impl Row {
    pub(super) fn of(manifest: &Manifest, entry: &Entry, superseded: bool, reach: &[Reached]) -> Self {
        let word = |text: &str| shorten(&printable(text), WORD_LIMIT).into_owned();
        let reached = |verb| {
            let things = reach.iter().filter(|thing| thing.verb == verb).take(SEARCHABLE);
            things.map(|thing| word(thing.name.trim_end_matches(":443"))).collect()
        };
        let findings = manifest.findings.iter().filter(|finding| finding.severity > Severity::Info);
        let gaps = manifest.gaps.iter().map(|gap| gap.code.to_string());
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
            phrase: entry.verdict.phrase(entry.status),
            tools: entry.tools,
            exercised: entry.exercised,
            hosts: reached(Verb::Contacts),
            programs: reached(Verb::Runs),
            codes: codes.filter(|code| seen.insert(code.clone())).collect(),
        }
    }
}

pub(super) struct Pages(Environment<'static>);

impl Pages {
    pub(super) fn new(title: &str) -> Result<Self, ReportError> {
        let mut templates = Environment::new();
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.set_formatter(|out, _, value| {
            if let Some(pairs) = value.downcast_object_ref::<pairs::Pairs>() {
                return Ok(pairs.write_html(out)?);
            }
            let text = value.as_str().map_or_else(|| value.to_string().into(), Cow::from);
            Ok(out.write_str(&escape(&text))?)
        });
        templates.add_global("site", title);
        TEMPLATES.into_iter().try_for_each(|(name, source)| templates.add_template(name, source))?;
        Ok(Self(templates))
    }

    /// The page of `releases[index]`.
    pub(super) fn server(
        &self,
        releases: &[Release],
        index: usize,
        entry: &Entry,
        signed: bool,
        reach: &[Reached],
    ) -> Result<String, ReportError> {
        Ok(self.0.get_template("server")?.render(page::context(releases, index, entry, signed, reach))?)
    }

    /// The index page and the assets, by name.
    pub(super) fn shared(&self, listed: &[Listed]) -> Result<BTreeMap<&'static str, String>, ReportError> {
        let rows: Vec<&Row> = listed.iter().map(|it| &it.row).collect();
        let mut verdicts: BTreeMap<Verdict, usize> = BTreeMap::new();
        rows.iter().for_each(|row| *verdicts.entry(row.verdict).or_default() += 1);
        let unprompted = |row: &Row| row.codes.iter().any(|code| code.ends_with("-network"));
        let page = self.0.get_template("index")?.render(context! {
            root => "",
            total => rows.len(),
            started => listed.iter().filter(|it| it.entry.status != Status::Failed).count(),
            tools => rows.iter().map(|row| row.tools).sum::<usize>(),
            exercised => rows.iter().map(|row| row.exercised).sum::<usize>(),
            unprompted => rows.iter().filter(|row| unprompted(row)).count(),
            verdicts => verdicts.into_iter().rev().collect::<Vec<_>>(),
            links => rows.iter().map(|row| (&row.href, &row.name, &row.version, &row.phrase)).collect::<Vec<_>>(),
        })?;
        let assets = ASSETS.into_iter().map(|(name, text)| (name, text.into()));
        // A page that was opened from a file cannot fetch, but it can load a script.
        let rows =
            format!("globalThis.rows = {};\n", serde_json::to_string(&rows).expect("a row is plain data"));
        Ok(assets.chain([(INDEX_PAGE, page), ("rows.js", rows)]).collect())
    }
}
