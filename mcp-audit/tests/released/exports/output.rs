//! The exports for what is printed and published.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use mcp_audit::{cli, diff, disk, manifest, policy, render, report, target};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[rustfmt::skip]
fn paths() {
    { use mcp_audit::cli::{Cli, Command, ExitStatus, Interrupted, note, print}; }
    { use mcp_audit::diff::{Change, Diff, Direction, Edit, Kind, MovedDependency, Side, Version, Words,
        checked, chronicle, compare, compare_versions, lock, markdown, sarif, terminal, timeline, versions}; }
    { use mcp_audit::diff::checked::{Checked, Judgement}; }
    { use mcp_audit::diff::chronicle::{for_markdown, for_terminal}; }
    { use mcp_audit::diff::lock::{FOLDER, Lock}; }
    { use mcp_audit::diff::markdown::{code, render}; }
    { use mcp_audit::diff::sarif::{render}; }
    { use mcp_audit::diff::terminal::{Length, render}; }
    { use mcp_audit::diff::timeline::{First, Release, Timeline}; }
    { use mcp_audit::diff::versions::{is_prerelease, version_order}; }
    { use mcp_audit::policy::{Choices, Endpoint, Format, InvalidEndpoint, Policy, write}; }
    { use mcp_audit::render::{detail, facts, overview, style, summary, table}; }
    { use mcp_audit::render::facts::{Line, conditions, joined, lines}; }
    { use mcp_audit::render::overview::{Reached, Repeated, Verb, Verdict, coverage, phases, reach, repeated,
        tool_of, when}; }
    { use mcp_audit::render::style::{FAINT, Page, STRONG, WARNING, clipped, of_severity, of_verdict, paint,
        plain, width}; }
    { use mcp_audit::report::{Listed, Publication, ReportError, feed, publish, results}; }
    { use mcp_audit::report::feed::{Entry, Feed, FeedError, Location, hash_digests, keys}; }
    { use mcp_audit::report::feed::keys::{KeyError, PublicKey, SigningKey}; }
}

#[rustfmt::skip]
fn signatures<'a>() {
    fields!(cli::Cli { verbose: u8, command: cli::Command });
    implements!(cli::Cli: Debug + clap::Parser);
    variants!(cli::Command { Audit { 0: _ }, Show { 0: _ }, Diff { 0: _ }, History { 0: _ }, Check { 0: _ },
        Policy { 0: _ }, Watch { 0: _ }, Init { 0: _ }, Report { 0: _ }, Verify { 0: _ }, Schema { 0: _ },
        Completions { 0: _ }, Man { 0: _ }, Doctor { 0: _ }, Cache { 0: _ }, Internal { 0: _ } });
    implements!(cli::Command: Debug);
    let _: fn(cli::Command) -> anyhow::Result<cli::ExitStatus> = cli::Command::run;
    variants!(cli::ExitStatus { Clean, Unseen, Found, Usage, Interrupted });
    implements!(cli::ExitStatus: Copy + Debug + Default + Ord);
    let _: fn(cli::ExitStatus) -> u8 = cli::ExitStatus::code;
    implements!(cli::Interrupted: std::error::Error);
    let _: fn(&str) = cli::note;
    let _: fn(&str) -> anyhow::Result<()> = cli::print;
    fields!(diff::Change { direction: diff::Direction, severity: manifest::Severity, kind: diff::Kind, code:
        Option<manifest::FindingCode>, phases: Vec<manifest::Phase>, subject: String, summary: String,
        familiar: bool, details: Vec<String>, words: Vec<diff::Words>, appears: Option<diff::Direction>,
        reason: Option<String>, accepted: Option<String> });
    implements!(diff::Change: Clone + Debug + PartialEq + Serialize);
    let _: fn(&diff::Change) -> String = diff::Change::place;
    let _: fn(&diff::Change) -> Option<String> = diff::Change::remark;
    fields!(diff::Diff { old: diff::Side, new: diff::Side, changes: Vec<diff::Change>, caveats: Vec<String>,
        dependencies: Vec<diff::MovedDependency>, only_rules_differ: bool, is_first: bool });
    implements!(diff::Diff: Clone + Debug + PartialEq + Serialize);
    let _: fn(&diff::Diff) -> Option<manifest::Severity> = diff::Diff::worst;
    let _: fn(&diff::Diff, manifest::Severity) -> bool = diff::Diff::is_in_doubt;
    let _: fn(&diff::Diff) -> String = diff::Diff::headline;
    let _: fn(&diff::Diff) -> String = diff::Diff::coverage;
    variants!(diff::Direction { Gained, Changed, Lost, Unknown });
    implements!(diff::Direction: Copy + Debug + Display + Ord + Serialize);
    variants!(diff::Edit { Same, Removed, Added });
    implements!(diff::Edit: Copy + Debug + Eq + Serialize);
    variants!(diff::Kind { Recipient, Finding, Flow, InstallScript, Package, Host, Lookup, Program,
        SensitivePath, Tool, Description, Listener, Privilege, ClientRequest, Request, Field, Command, File,
        Resource, Prompt, Schema });
    implements!(diff::Kind: Copy + Debug + Display + Ord + Serialize);
    fields!(diff::MovedDependency { name: String, old: BTreeSet<String>, new: BTreeSet<String> });
    implements!(diff::MovedDependency: Clone + Debug + Display + Eq + Serialize);
    fields!(diff::Side { server: manifest::Server, status: manifest::Status, tools: usize, exercised: usize
        });
    implements!(diff::Side: Clone + Debug + PartialEq + Serialize);
    fields!(diff::Version { manifest: &manifest::Manifest });
    let _: fn(&'a manifest::Manifest) -> diff::Version<'a> = diff::Version::of;
    fields!(diff::Words { edit: diff::Edit, text: String });
    implements!(diff::Words: Clone + Debug + Eq + Serialize);
    let _: fn(&diff::Words) -> String = diff::Words::abridged;
    fields!(diff::checked::Checked { server: manifest::Server, status: manifest::Status, result:
        diff::checked::Judgement, approved: bool, gaps: Vec<manifest::Gap>, diff: diff::Diff });
    implements!(diff::checked::Checked: Debug + Serialize);
    let _: fn(Option<&manifest::Manifest>, &manifest::Manifest, &[target::Acceptance], manifest::Severity) ->
        diff::checked::Checked = diff::checked::Checked::new;
    variants!(diff::checked::Judgement { Passed, Changed, Unapproved, Unknown });
    implements!(diff::checked::Judgement: Copy + Debug + Eq + Serialize);
    let _: fn(&diff::timeline::Timeline) -> String = diff::chronicle::for_markdown;
    let _: fn(&diff::timeline::Timeline, diff::terminal::Length) -> String = diff::chronicle::for_terminal;
    let _: fn(&manifest::Manifest, &manifest::Manifest) -> diff::Diff = diff::compare;
    let _: fn(&diff::Version<'_>, &diff::Version<'_>) -> diff::Diff = diff::compare_versions;
    let _: &str = diff::lock::FOLDER;
    fields!(diff::lock::Lock { 0: PathBuf });
    let _: fn(&diff::lock::Lock, &manifest::Server) -> PathBuf = diff::lock::Lock::path;
    let _: fn(&diff::lock::Lock, &manifest::Server) -> Result<Option<manifest::Manifest>,
        manifest::store::StoreError> = diff::lock::Lock::approval;
    let _: fn(&diff::lock::Lock, &manifest::Manifest) -> Result<(), disk::DiskError> =
        diff::lock::Lock::approve;
    let _: fn(&diff::lock::Lock) -> Vec<PathBuf> = diff::lock::Lock::approvals;
    let _: fn(&str) -> String = diff::markdown::code;
    let _: fn(&diff::Diff) -> String = diff::markdown::render;
    fn _diff_sarif_render<'a>(list: &'a str, servers: impl IntoIterator<Item = (&'a diff::checked::Checked,
        usize)>) -> String { diff::sarif::render(list, servers) }
    variants!(diff::terminal::Length { Abridged, Full });
    implements!(diff::terminal::Length: Copy + Debug + Eq);
    let _: fn(&diff::Diff, diff::terminal::Length) -> String = diff::terminal::render;
    fields!(diff::timeline::First { version: String, absent_in: Option<String>, unknown_in: Vec<String>,
        last_seen: String, severity: manifest::Severity, kind: diff::Kind, phases: Vec<manifest::Phase>,
        subject: String, summary: String });
    implements!(diff::timeline::First: Clone + Debug + PartialEq + Serialize);
    fields!(diff::timeline::Release { server: manifest::Server, status: manifest::Status, failure:
        Option<String>, diff: Option<diff::Diff> });
    implements!(diff::timeline::Release: Clone + Debug + PartialEq + Serialize);
    fields!(diff::timeline::Timeline { releases: Vec<diff::timeline::Release>, firsts:
        Vec<diff::timeline::First> });
    implements!(diff::timeline::Timeline: Clone + Debug + PartialEq + Serialize);
    let _: fn(&[manifest::Manifest]) -> diff::timeline::Timeline = diff::timeline::Timeline::of;
    let _: fn(&diff::timeline::Timeline, manifest::Severity) -> bool = diff::timeline::Timeline::is_in_doubt;
    let _: fn(&diff::timeline::Timeline) -> Option<manifest::Severity> = diff::timeline::Timeline::worst;
    let _: fn(&str) -> bool = diff::versions::is_prerelease;
    let _: fn(&str, &str) -> Ordering = diff::versions::version_order;
    fields!(policy::Choices { condemn: manifest::Severity, hosts: Vec<policy::Endpoint>, read: Vec<String>,
        write: Vec<String>, work: Option<String>, package: Option<String> });
    implements!(policy::Choices: Clone + Debug + Default);
    implements!(policy::Endpoint: Clone + Debug + Display + FromStr + Ord);
    variants!(policy::Format { Toolhive, Docker, SandboxRuntime });
    implements!(policy::Format: Copy + Debug + Eq + clap::ValueEnum);
    implements!(policy::InvalidEndpoint: std::error::Error);
    fields!(policy::Policy { text: String, notes: Vec<String> });
    implements!(policy::Policy: Debug);
    let _: fn(&manifest::Manifest, policy::Format, &policy::Choices) -> policy::Policy = policy::write;
    let _: fn(&manifest::Manifest, &[target::Acceptance], &dyn Fn(&manifest::Step) -> Vec<String>) -> String =
        render::detail;
    fields!(render::facts::Line { label: String, text: String, remarks: String, details: Vec<String> });
    implements!(render::facts::Line: Debug);
    let _: fn(&manifest::Manifest) -> Vec<(&'static str, String)> = render::facts::conditions;
    fn _render_facts_joined<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
        render::facts::joined(words) }
    let _: fn(&manifest::Facts) -> Vec<render::facts::Line> = render::facts::lines;
    fields!(render::overview::Reached { verb: render::overview::Verb, name: String, phases:
        BTreeSet<&manifest::Phase>, sensitive: bool });
    implements!(render::overview::Reached<'_>: Debug);
    fields!(render::overview::Repeated { first: &manifest::Finding, phases: BTreeSet<&manifest::Phase>,
        accepted: Option<&target::Acceptance> });
    variants!(render::overview::Verb { Contacts, Resolves, Listens, Reads, Writes, Tries, Runs });
    implements!(render::overview::Verb: Copy + Debug + Ord + Serialize);
    let _: [render::overview::Verb; 7] = render::overview::Verb::ALL;
    let _: fn(render::overview::Verb) -> &'static str = render::overview::Verb::word;
    variants!(render::overview::Verdict { Clean, Accepted, Low, Incomplete, Failed, Medium, High });
    implements!(render::overview::Verdict: Copy + Debug + DeserializeOwned + Ord + Serialize);
    let _: fn(&manifest::Manifest, &[target::Acceptance]) -> render::overview::Verdict =
        render::overview::Verdict::of;
    let _: fn(render::overview::Verdict) -> &'static str = render::overview::Verdict::word;
    let _: fn(render::overview::Verdict, manifest::Status) -> String = render::overview::Verdict::phrase;
    let _: fn(&manifest::Manifest) -> String = render::overview::coverage;
    let _: fn(&manifest::Manifest) -> BTreeSet<manifest::Phase> = render::overview::phases;
    let _: fn(&'a manifest::Manifest) -> Vec<render::overview::Reached<'a>> = render::overview::reach;
    let _: fn(&'a [manifest::Finding], &'a [target::Acceptance]) -> Vec<render::overview::Repeated<'a>> =
        render::overview::repeated;
    let _: fn(&'a manifest::Manifest, &'a manifest::Phase) -> (Option<&'a manifest::Definition>,
        Option<manifest::ToolOutcome>) = render::overview::tool_of;
    fn _render_overview_when<'a>(phases: impl IntoIterator<Item = &'a manifest::Phase>) -> String {
        render::overview::when(phases) }
    let _: anstyle::Style = render::style::FAINT;
    fields!(render::style::Page { 0: String });
    implements!(render::style::Page: Default);
    fn _render_style_page_line(it: &mut render::style::Page, indent: usize, text: impl Display) {
        render::style::Page::line(it, indent, text) }
    fn _render_style_page_heading(it: &mut render::style::Page, text: impl Display) {
        render::style::Page::heading(it, text) }
    fn _render_style_page_labelled(it: &mut render::style::Page, label: &str, text: impl Display) {
        render::style::Page::labelled(it, label, text) }
    let _: anstyle::Style = render::style::STRONG;
    let _: anstyle::Style = render::style::WARNING;
    fn _render_style_clipped(text: impl Display, limit: usize) -> String { render::style::clipped(text, limit)
        }
    let _: fn(manifest::Severity) -> anstyle::Style = render::style::of_severity;
    let _: fn(render::overview::Verdict) -> anstyle::Style = render::style::of_verdict;
    fn _render_style_paint(style: anstyle::Style, text: impl Display) -> String { render::style::paint(style,
        text) }
    fn _render_style_plain(text: impl Display) -> String { render::style::plain(text) }
    fn _render_style_width<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
        render::style::width(texts) }
    let _: fn(&manifest::Manifest, &[target::Acceptance]) -> String = render::summary;
    let _: fn(&[manifest::Manifest]) -> String = render::table;
    fields!(report::Publication { out: &Path, title: &str, url: Option<&url::Url>, keys:
        &[report::feed::keys::SigningKey], now: jiff::Timestamp });
    variants!(report::ReportError { Store { 0: manifest::store::StoreError }, Disk { 0: disk::DiskError },
        Empty { 0: PathBuf }, Twice { 0: PathBuf, 1: PathBuf }, Occupied { 0: PathBuf, 1: PathBuf }, Template
        { 0: _ } });
    implements!(report::ReportError: From<disk::DiskError> + From<manifest::store::StoreError> +
        std::error::Error);
    fields!(report::feed::Entry { purl: String, server: manifest::Server, verdict: render::overview::Verdict,
        status: manifest::Status, tools: usize, exercised: usize, manifest: String, manifest_digest: String
        });
    implements!(report::feed::Entry: Clone + Debug + DeserializeOwned + PartialEq + Serialize);
    let _: fn(&manifest::Manifest, &[u8]) -> report::feed::Entry = report::feed::Entry::of;
    let _: fn(report::feed::Location, Vec<report::feed::keys::PublicKey>) -> Result<report::feed::Feed,
        report::feed::FeedError> = report::feed::Feed::open;
    let _: fn(&report::feed::Feed) -> bool = report::feed::Feed::is_verified;
    let _: fn(&'a report::feed::Feed) -> &'a [report::feed::Entry] = report::feed::Feed::entries;
    let _: fn(&'a report::feed::Feed, manifest::Ecosystem, &'a str) -> Vec<&'a report::feed::Entry> =
        report::feed::Feed::versions;
    let _: fn(&report::feed::Feed, &report::feed::Entry) -> Result<manifest::Manifest,
        report::feed::FeedError> = report::feed::Feed::manifest;
    fn _report_feed_feed_faults<'a>(it: &'a report::feed::Feed) -> impl Iterator<Item =
        report::feed::FeedError> { report::feed::Feed::faults(it) }
    variants!(report::feed::FeedError { NoFeed { 0: String }, Newer { 0: u32 }, Unreadable { path: String,
        cause: std::io::Error }, Invalid { path: String, fault: String } });
    implements!(report::feed::FeedError: std::error::Error);
    variants!(report::feed::Location { Folder { 0: PathBuf }, Web { base: url::Url, client: _, runtime:
        tokio::runtime::Runtime } });
    implements!(report::feed::Location: Display);
    let _: fn(&str) -> std::io::Result<report::feed::Location> = report::feed::Location::new;
    let _: fn(&str) -> BTreeMap<String, String> = report::feed::hash_digests;
    variants!(report::feed::keys::KeyError { Unreadable { path: PathBuf, cause: std::io::Error }, NotPrivate {
        0: PathBuf }, NotPublic { 0: PathBuf } });
    implements!(report::feed::keys::KeyError: std::error::Error);
    let _: fn(&Path) -> Result<report::feed::keys::PublicKey, report::feed::keys::KeyError> =
        report::feed::keys::PublicKey::read;
    let _: fn(&report::feed::keys::PublicKey) -> String = report::feed::keys::PublicKey::id;
    let _: fn(&Path) -> Result<report::feed::keys::SigningKey, report::feed::keys::KeyError> =
        report::feed::keys::SigningKey::read;
    let _: fn(&report::feed::keys::SigningKey) -> report::feed::keys::PublicKey =
        report::feed::keys::SigningKey::public;
    let _: fn(&Path, &report::Publication<'_>) -> Result<usize, report::ReportError> = report::publish;
    let _: fn(&Path, &Path, Option<&Path>) -> Result<String, report::ReportError> = report::results;
}
