//! What the page of one manifest shows.

use std::collections::BTreeMap;

use mcp_audit_model::manifest::{Definition, Manifest, Phase, Server, ToolOutcome, advice, glossary};
use mcp_audit_model::text::shorten;
use minijinja::{Value, context};

use super::map::Map;
use super::pairs::Pairs;
use crate::diff::{Change, Diff, account};
use crate::render::overview::{self, Reached, Verdict};
use crate::render::{coverage, facts, flaw, hosts, powers};
use crate::report::catalogue::{Release, lineage};
use crate::report::feed::{Entry, hash_digests};
use crate::report::paths::{HOST_LIMIT, attestation_path, code_path, host_path, href, page_path};

/// The most versions on each side of its own that a page's timeline shows.
const NEIGHBOURS: usize = 12;
/// The most findings, changes, or facts of one phase that a page shows. The manifest has them all.
const LIST_LIMIT: usize = 200;
const DESCRIPTION_LIMIT: usize = 4000;

pub(super) fn context(
    releases: &[Release],
    index: usize,
    entry: &Entry,
    signed: bool,
    reach: &[Reached],
) -> Value {
    let release = &releases[index];
    let manifest = &release.stored.manifest;
    let attested = signed && !hash_digests(&manifest.server.integrity).is_empty();
    let findings = overview::repeated(&manifest.findings, &[]);
    context! {
        root => "../".repeat(page_path(&manifest.server).matches('/').count()),
        name => manifest.server.name,
        version => version_label(&manifest.server),
        ecosystem => manifest.server.ecosystem,
        entry,
        phrase => entry.verdict.phrase_for(manifest),
        meaning => entry.verdict.meaning(),
        coverage => overview::coverage(manifest),
        worked => facts::joined(manifest.coverage.tools.iter().filter(|(_, it)| **it == ToolOutcome::Succeeded).map(|(tool, _)| tool)),
        manifest_href => href(&entry.manifest),
        attestation_href => attested.then(|| href(&attestation_path(&manifest.server))),
        findings => findings.iter().take(LIST_LIMIT).map(|group| finding(manifest, group)).collect::<Value>(),
        more_findings => findings.len().saturating_sub(LIST_LIMIT),
        powers => Vec::from_iter(powers::by_power(manifest).into_iter().map(|(power, tools)| {
            (power, glossary::meaning(&power.to_string()), facts::joined(tools.iter().take(LIST_LIMIT).map(|tool| tool.to_string().replacen("tool:", "", 1))))
        })),
        shortfalls => shortfalls(manifest),
        gaps => Vec::from_iter(manifest.earned_gaps().into_iter().map(|gap| (term(gap.code), gap))),
        hosts => Vec::from_iter(hosts::of(manifest).into_keys().take(HOST_LIMIT).map(|host| (host, href(&host_path(host))))),
        map => Map::of(manifest, reach),
        timeline => timeline(releases, index),
        diff => release.diff.as_ref().map(diff),
        phases => overview::phases_with_tools(manifest).map(|(it, tool, outcome)| phase(manifest, &it, tool, outcome)).collect::<Value>(),
        conditions => facts::conditions(manifest),
    }
}

/// The version, and the list entry's id if it has one.
pub(super) fn version_label(server: &Server) -> String {
    server.id.iter().fold(server.version.clone(), |version, id| format!("{version}~{id}"))
}

/// A code, its page and its meaning.
fn term(code: impl ToString) -> Value {
    let name = code.to_string();
    context! { href => code_path(&name), meaning => glossary::meaning(&name), name }
}

/// The manifest parts tools by their own words too. Here those with one cause and cure stand together.
fn shortfalls(manifest: &Manifest) -> Value {
    let mut causes: Vec<Vec<coverage::Shortfall>> = Vec::new();
    let mut places = BTreeMap::new();
    for group in coverage::shortfalls(manifest) {
        let next = causes.len();
        let place = *places.entry((group.word, group.cause.clone(), group.cure.clone())).or_insert(next);
        causes.resize_with(next.max(place + 1), Vec::new);
        causes[place].push(group);
    }
    let causes = causes.iter().map(|groups| {
        context! {
            word => groups[0].word,
            cause => groups[0].cause,
            cure => groups[0].cure,
            number => groups.iter().map(|group| group.names.len()).sum::<usize>(),
            groups => Vec::from_iter(groups.iter().map(|group| (facts::joined(&group.names), &group.said))),
        }
    });
    causes.collect()
}

fn finding(manifest: &Manifest, group: &overview::Repeated) -> Value {
    context! {
        severity => group.first.severity,
        code => term(group.first.code),
        summary => group.first.summary,
        when => overview::when(group.phases.iter().copied()),
        chain => group.first.chain,
        flaw => flaw::lines(manifest, group.first),
        advice => advice(group.first.code),
    }
}

/// The neighbouring versions, newest first.
fn timeline(releases: &[Release], index: usize) -> Value {
    let own = &releases[index].stored.manifest.server;
    let near = releases.iter().take(index + NEIGHBOURS + 1).skip(index.saturating_sub(NEIGHBOURS));
    let versions = near.rev().filter(|it| lineage(&it.stored.manifest.server) == lineage(own)).map(|release| {
        let manifest = &release.stored.manifest;
        let verdict = Verdict::of(manifest, &[]);
        context! {
            version => manifest.server.version,
            href => href(&page_path(&manifest.server)),
            current => manifest.server == *own,
            verdict,
            phrase => verdict.phrase_for(manifest),
            headline => release.diff.as_ref().map(Diff::headline),
            first_change => release.diff.as_ref().and_then(|diff| diff.worst().and(diff.changes.first())).map(change),
        }
    });
    versions.collect()
}

fn diff(diff: &Diff) -> Value {
    let changes = account::folded(&diff.changes);
    context! {
        since => diff.old.server.version,
        headline => diff.headline(),
        changes => changes.iter().take(LIST_LIMIT).map(change).collect::<Value>(),
        more => changes.len().saturating_sub(LIST_LIMIT),
        caveats => diff.caveats,
    }
}

fn change(change: &Change) -> Value {
    context! {
        severity => change.severity,
        direction => change.direction,
        summary => change.summary,
        place => change.place(),
        remark => change.remark(),
        details => Vec::from_iter(change.details.iter().take(LIST_LIMIT)),
        more => change.details.len().saturating_sub(LIST_LIMIT),
        words => change.words.iter().map(|words| (words.edit, words.abridged())).collect::<Vec<_>>(),
    }
}

fn phase(
    manifest: &Manifest,
    phase: &Phase,
    tool: Option<&Definition>,
    outcome: Option<ToolOutcome>,
) -> Value {
    let mut lines = manifest.phases.get(phase).map(facts::lines).unwrap_or_default();
    let more = lines.drain(LIST_LIMIT.min(lines.len())..).count();
    let description = shorten(tool.map_or("", |tool| tool.description.trim()), DESCRIPTION_LIMIT);
    context! {
        name => phase,
        outcome => outcome.map(coverage::word),
        unseen => outcome.is_some_and(|outcome| !outcome.is_exercised()),
        description => description.lines().collect::<Vec<_>>(),
        facts => (!lines.is_empty()).then(|| Value::from_object(Pairs(lines))),
        more,
    }
}
