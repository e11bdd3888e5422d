//! The pages that gather servers by host, and by the code of a finding or a gap.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{FindingCode, Flaw, advice, glossary};
use mcp_audit_model::text::count;
use mcp_audit_targets::target::rules;
use minijinja::{Value, context};

use crate::query::profile::Feature;
use crate::query::table::Table;
use crate::render::hosts;
use crate::report::Listed;
use crate::report::paths::{FINDINGS_PAGE, HOST_LIMIT, HOSTS_PAGE, code_path, host_path, href};

/// The most versions that one page lists, and the most lines for each.
const ROW_LIMIT: usize = 500;
const LINE_LIMIT: usize = 8;

/// A page's path, its template and what fills it.
pub(super) type Page = (String, &'static str, Value);
/// For each of the table's rows that a topic is true of, the features that say so.
type Members<'a> = BTreeMap<usize, Vec<&'a Feature>>;

/// `listed` is in the order of the table's rows.
pub(super) fn pages(listed: &[Listed], table: &Table) -> Vec<Page> {
    let (mut by_host, mut by_code) = (BTreeMap::<_, Members>::new(), BTreeMap::<_, Members>::new());
    let mut with_a_page = BTreeSet::new();
    for (place, row) in table.rows.iter().enumerate() {
        let mut own = BTreeSet::new();
        for feature in row.has.iter().map(|place| &table.features[*place]) {
            let members = match feature {
                Feature::Host { host, .. } => {
                    own.insert(host.as_str());
                    by_host.entry(host.as_str()).or_default()
                }
                Feature::Finding { code, .. } => by_code.entry(code.to_string()).or_default(),
                Feature::Gap { code, .. } => by_code.entry(code.to_string()).or_default(),
                Feature::Power { .. } | Feature::Package { .. } => continue,
            };
            members.entry(place).or_default().push(feature);
        }
        with_a_page.extend(own.into_iter().take(HOST_LIMIT));
    }
    let unlisted = by_host.len() - with_a_page.len();
    by_host.retain(|host, _| with_a_page.contains(host));
    let hosts = by_host.iter().map(|(host, members)| {
        let meaning = hosts::meaning(host).unwrap_or("These servers contacted this host, or looked it up.");
        (host_path(host), "topic", topic("host", host, meaning, members, listed))
    });
    let codes = by_code.iter().map(|(code, members)| {
        let kind = if finding_code(members).is_some() { "finding" } else { "gap" };
        (
            code_path(code),
            "topic",
            topic(kind, code, glossary::meaning(code).unwrap_or_default(), members, listed),
        )
    });
    let lists = [
        (HOSTS_PAGE.into(), "hosts", host_list(&by_host, unlisted)),
        (FINDINGS_PAGE.into(), "findings", code_list(&by_code)),
    ];
    hosts.chain(codes).chain(lists).collect()
}

fn finding_code(members: &Members) -> Option<FindingCode> {
    match members.values().flatten().next()? {
        Feature::Finding { code, .. } => Some(*code),
        _ => None,
    }
}

fn topic(kind: &str, name: &str, meaning: &str, members: &Members, listed: &[Listed]) -> Value {
    let mut worst_first =
        Vec::from_iter(members.iter().map(|(place, features)| (&listed[*place].row, features)));
    worst_first.sort_by_key(|(row, _)| (row.superseded, Reverse(row.verdict)));
    let rows = worst_first.into_iter().take(ROW_LIMIT).map(|(row, features)| {
        let lines = features.iter().take(LINE_LIMIT).map(|feature| match feature {
            Feature::Finding { severity, summary, when, .. } => format!("{severity}: {summary}, in {when}"),
            Feature::Gap { summary, .. } => summary.clone(),
            other => other.sentence(),
        });
        context! { server => row.heading(), lines => Vec::from_iter(lines), more => features.len().saturating_sub(LINE_LIMIT) }
    });
    context! {
        root => "../",
        kind,
        name,
        meaning,
        advice => finding_code(members).map(advice),
        number => count(members.len(), "audited version"),
        rows => rows.collect::<Value>(),
        more => members.len().saturating_sub(ROW_LIMIT),
    }
}

fn host_list(by_host: &BTreeMap<&str, Members>, unlisted: usize) -> Value {
    let mut hosts = Vec::from_iter(by_host);
    hosts.sort_by_key(|(_, members)| Reverse(members.len()));
    let line = |(host, members): (&&str, &Members)| {
        (host.to_string(), href(&host_path(host)), members.len(), hosts::meaning(host))
    };
    context! { root => "", hosts => Vec::from_iter(hosts.into_iter().map(line)), unlisted }
}

fn code_list(by_code: &BTreeMap<String, Members>) -> Value {
    let lines = |terms: &'static [glossary::Term]| {
        let seen = terms.iter().filter_map(|term| Some((term, by_code.get(&term.name)?.len())));
        let mut lines = Vec::from_iter(
            seen.map(|(term, number)| (&term.name, code_path(&term.name), number, &term.meaning)),
        );
        lines.sort_by_key(|(_, _, number, _)| Reverse(*number));
        lines
    };
    let withholds = by_code.contains_key(&FindingCode::Withheld.to_string());
    let may_be_withheld =
        |name| withholds && rules::finding_code(name).is_ok_and(|code| Flaw::of(code).is_some());
    let unseen = glossary::FINDINGS.iter().filter(|term| !by_code.contains_key(&term.name));
    let unseen = Vec::from_iter(unseen.filter(|term| !may_be_withheld(&term.name)));
    context! { root => "", findings => lines(&glossary::FINDINGS), gaps => lines(&glossary::GAPS), unseen }
}
