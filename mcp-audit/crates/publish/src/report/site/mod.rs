//! The site's pages. Every value that a template prints is escaped; none is ever marked safe.

mod map;
mod page;
mod pairs;
pub(super) mod row;

use std::borrow::Cow;
use std::collections::BTreeMap;

use mcp_audit_model::manifest::Status;
use minijinja::{Environment, UndefinedBehavior, context};

use self::row::Row;
use super::catalogue::Release;
use super::escape::escape;
use super::feed::Entry;
use super::{Listed, ReportError};
use crate::render::coverage::Tally;
use crate::render::overview::{Reached, Verdict};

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
        let tally: Tally = rows.iter().map(|row| row.tally).sum();
        let page = self.0.get_template("index")?.render(context! {
            root => "",
            total => rows.len(),
            started => listed.iter().filter(|it| it.entry.status != Status::Failed).count(),
            tools => tally.tools(),
            tally,
            unprompted => rows.iter().filter(|row| unprompted(row)).count(),
            verdicts => verdicts.into_iter().rev().collect::<Vec<_>>(),
            links => rows.iter().map(|row| (&row.href, &row.name, &row.version, &row.phrase, &row.coverage)).collect::<Vec<_>>(),
        })?;
        let assets = ASSETS.into_iter().map(|(name, text)| (name, text.into()));
        // A page that was opened from a file cannot fetch, but it can load a script.
        let rows =
            format!("globalThis.rows = {};\n", serde_json::to_string(&rows).expect("a row is plain data"));
        Ok(assets.chain([(INDEX_PAGE, page), ("rows.js", rows)]).collect())
    }
}
