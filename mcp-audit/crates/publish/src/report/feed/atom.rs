//! The Atom feed: an entry for each version that behaves differently from the one before.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use mcp_audit_model::digest::sha256;

use super::news::News;
use crate::report::escape::escape;
use crate::report::paths::{href, page_path};
use crate::report::{Listed, Publication};

pub(crate) const FILE: &str = "feed.xml";

/// The news of a site, with the date on which each first appeared.
pub(crate) struct Dated<'a> {
    /// Newest first.
    pub entries: Vec<(Timestamp, &'a News, &'a Listed)>,
    earlier: HashMap<String, Timestamp>,
}

impl<'a> Dated<'a> {
    pub(crate) fn of(listed: &'a [Listed], publication: &Publication) -> Self {
        let earlier = dates(&publication.out.join(FILE));
        let dated = |it: &'a Listed| {
            let news = it.news.as_ref()?;
            Some((earlier.get(&news.id).copied().unwrap_or(publication.now), news, it))
        };
        let mut entries: Vec<_> = listed.iter().rev().filter_map(dated).collect();
        entries.sort_by_key(|(date, ..)| Reverse(*date));
        Self { entries, earlier }
    }

    pub(crate) fn render(&self, publication: &Publication) -> String {
        let Self { entries, earlier } = self;
        let link = |path: &str| {
            let absolute = publication.url.and_then(|base| base.join(&href(path)).ok());
            escape(&absolute.map_or_else(|| href(path), String::from)).into_owned()
        };
        let identity = publication.url.map_or(publication.title, url::Url::as_str);
        let id = format!("urn:mcp-audit:feed:{}", sha256(identity.as_bytes()));
        let updated = entries.first().map(|(date, ..)| date).or(earlier.get(&id)).unwrap_or(&publication.now);
        let title = escape(publication.title);
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<feed xmlns=\"http://www.w3.org/2005/Atom\">\n\
         <id>{id}</id><updated>{updated}</updated>\n<title>{title}: behaviour changes</title>\n\
         <author><name>{title}</name></author>\n<link href=\"{}\"/>\n<link rel=\"self\" href=\"{}\"/>\n",
            link(crate::report::site::INDEX_PAGE),
            link(FILE),
        );
        for (date, News { id, title, severity, lines, .. }, listed) in entries {
            let lines: Vec<_> = lines.iter().map(|line| escape(line)).collect();
            xml += &format!(
                "<entry>\n<id>{id}</id><updated>{date}</updated>\n<title>{}</title>\n<link href=\"{}\"/>\n\
             <category term=\"{severity}\"/>\n<summary type=\"text\">{}</summary>\n</entry>\n",
                escape(title),
                link(&page_path(&listed.entry.server)),
                lines.join("\n"),
            );
        }
        xml + "</feed>\n"
    }
}

/// The dates in the feed that we wrote last time. Manifests hold none, and an entry must keep its own.
fn dates(path: &Path) -> HashMap<String, Timestamp> {
    let xml = fs::read_to_string(path).unwrap_or_default();
    let dated = xml.lines().filter_map(|line| {
        let (id, date) =
            line.strip_prefix("<id>")?.strip_suffix("</updated>")?.split_once("</id><updated>")?;
        Some((id.into(), date.parse().ok()?))
    });
    dated.collect()
}
