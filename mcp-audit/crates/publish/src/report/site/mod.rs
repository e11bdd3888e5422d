//! The site's pages. Every value that a template prints is escaped; none is ever marked safe.

mod map;
mod page;
mod pairs;
pub(super) mod row;
mod topics;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use mcp_audit_model::manifest::{Status, glossary};
use minijinja::{Environment, UndefinedBehavior, Value, context};

use self::row::Row;
use super::catalogue::Release;
use super::escape::escape;
use super::feed::Entry;
use super::feed::news::News;
use super::paths::CHANGES_PAGE;
use super::{Listed, ReportError};
use crate::query::table::Table;
use crate::render::coverage::Tally;
use crate::render::overview::Verdict::{Clean, Failed, High, Incomplete, Low, Medium, Partial};
use crate::render::overview::{Reached, Verdict};

pub(super) const INDEX_PAGE: &str = "index.html";
/// The most versions on the page of changes.
const NEWS_LIMIT: usize = 200;
/// Shared parts are included. A macro's result is a value, and would be escaped.
const TEMPLATES: [(&str, &str); 12] = [
    ("changes", include_str!("assets/changes.html")),
    ("findings", include_str!("assets/findings.html")),
    ("hosts", include_str!("assets/hosts.html")),
    ("counts", include_str!("assets/counts.html")),
    ("heading", include_str!("assets/heading.html")),
    ("legend", include_str!("assets/legend.html")),
    ("tools", include_str!("assets/tools.html")),
    ("topic", include_str!("assets/topic.html")),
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
        let verdicts = [High, Medium, Failed, Incomplete, Low, Partial, Clean].map(|it| (it, it.meaning()));
        templates.add_global("verdict_meanings", Value::from_serialize(verdicts));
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

    /// The assets, and every page that is not about one manifest, by path.
    pub(super) fn shared(
        &self,
        listed: &[Listed],
        table: &Table,
        news: &[(Timestamp, &News, &Listed)],
    ) -> Result<BTreeMap<String, String>, ReportError> {
        let mut files: BTreeMap<_, _> =
            self.index(listed)?.map(|(name, text)| (name.to_owned(), text)).collect();
        let changes = (CHANGES_PAGE.into(), "changes", changes(listed, news));
        for (path, template, context) in topics::pages(listed, table).into_iter().chain([changes]) {
            files.insert(path, self.0.get_template(template)?.render(context)?);
        }
        Ok(files)
    }

    fn index(&self, listed: &[Listed]) -> Result<impl Iterator<Item = (&'static str, String)>, ReportError> {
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
            powers => &*glossary::POWERS,
            unprompted => rows.iter().filter(|row| unprompted(row)).count(),
            verdicts => verdicts.into_iter().rev().collect::<Vec<_>>(),
            links => rows.iter().map(|row| (&row.href, &row.name, &row.version, &row.phrase, &row.coverage)).collect::<Vec<_>>(),
        })?;
        let assets = ASSETS.into_iter().map(|(name, text)| (name, text.into()));
        // A page that was opened from a file cannot fetch, but it can load a script.
        let names = rows.iter().flat_map(|row| &row.codes).chain(glossary::POWERS.iter().map(|it| &it.name));
        let mut meanings: BTreeMap<_, _> =
            names.filter_map(|name| Some((name.as_str(), glossary::meaning(name)?))).collect();
        meanings.extend(rows.iter().map(|row| (row.verdict.word(), row.verdict.meaning())));
        let rows = format!(
            "globalThis.rows = {};\nglobalThis.meanings = {};\n",
            serde_json::to_string(&rows).expect("a row is plain data"),
            serde_json::json!(meanings),
        );
        Ok(assets.chain([(INDEX_PAGE, page), ("rows.js", rows)]))
    }
}

fn changes(listed: &[Listed], news: &[(Timestamp, &News, &Listed)]) -> Value {
    let mut news = news.to_vec();
    news.sort_by_key(|(date, news, _)| Reverse((*date, news.account.worst)));
    let entries = news.iter().take(NEWS_LIMIT).map(|(date, news, it)| {
        context! { date => date.strftime("%Y-%m-%d").to_string(), server => it.row.heading(), account => news.account }
    });
    context! {
        root => "",
        entries => entries.collect::<Value>(),
        more => news.len().saturating_sub(NEWS_LIMIT),
        compared => listed.iter().any(|it| it.row.superseded),
    }
}
