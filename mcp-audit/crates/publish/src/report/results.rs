//! A survey's results as one Markdown page. A server's text appears only in code spans.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mcp_audit_model::manifest::{FindingCode, Manifest, Server, Severity, Status};
use mcp_audit_model::text::count;

use super::paths::href;
use super::{ReportError, catalogue, in_parallel};
use crate::diff::markdown::code;
use crate::render::coverage::{self, Tally};
use crate::render::overview::{self, Verb, Verdict};

/// The most things that one cell names.
const CELL_LIMIT: usize = 6;

/// A table with the same first column, the server, and any number of rows for each.
struct Section {
    title: &'static str,
    /// Follows the number of servers that have a row.
    lead: &'static str,
    columns: &'static [&'static str],
    rows: fn(&Manifest) -> Vec<Vec<String>>,
}

const SECTIONS: [Section; 7] = [
    Section {
        title: "What was not seen",
        lead: "with unseen tools. The commonest cause is given; `mcp-audit show` has each, with its cure.",
        columns: &["Verdict", "Coverage", "Cause", "In its own words"],
        rows: unseen,
    },
    Section {
        title: "Medium and high findings",
        lead: "with a finding of medium or high severity. Each states what was observed, never why.",
        columns: &["Severity", "Finding", "What happened", "When"],
        rows: grave_findings,
    },
    Section {
        title: "Who phones home",
        lead: "reached for the network when no call asked for it.",
        columns: &["What happened", "When"],
        rows: unprompted_traffic,
    },
    Section {
        title: "Who touches what",
        lead: "opened sensitive files unasked, wrote in the home folder, or ran programs.",
        columns: &["Sensitive files", "Writes in the home", "Programs"],
        rows: touches,
    },
    Section {
        title: "Install scripts",
        lead: "ran code at install, from the package itself or from a dependency.",
        columns: &["Packages with scripts"],
        rows: install_scripts,
    },
    Section {
        title: "What could not be audited",
        lead: "never served, or could not be seen whole.",
        columns: &["Status", "Gap", "Why", "Last words on stderr"],
        rows: gaps,
    },
    Section {
        title: "Every server",
        lead: "in all. A verdict holds only for the tools that worked.",
        columns: &["Verdict", "Coverage", "Hosts"],
        rows: overview_row,
    },
];

/// What the page needs of one manifest.
struct Surveyed {
    server: Server,
    path: PathBuf,
    status: Status,
    verdict: Verdict,
    /// The verdict, and what it would hide.
    phrase: String,
    tools: Tally,
    codes: BTreeSet<(Severity, FindingCode)>,
    rows: [Vec<Vec<String>>; SECTIONS.len()],
}

/// The page for the manifests in `folder`, with links from `page`'s folder to those that lie under it.
pub fn results(folder: &Path, page: &Path, site: Option<&Path>) -> Result<String, ReportError> {
    results_withholding(folder, page, site, &[])
}

/// The same, without the details of any flaw in the packages that are named.
pub fn results_withholding(
    folder: &Path,
    page: &Path,
    site: Option<&Path>,
    withheld: &[String],
) -> Result<String, ReportError> {
    Ok(render(&survey(folder, site, withheld)?, page))
}

/// The same, of only the newest version of each server.
pub fn results_of_newest(
    folder: &Path,
    page: &Path,
    site: Option<&Path>,
    withheld: &[String],
) -> Result<String, ReportError> {
    let mut surveyed = survey(folder, site, withheld)?;
    surveyed.reverse();
    surveyed.dedup_by(|a, b| catalogue::lineage(&a.server) == catalogue::lineage(&b.server));
    surveyed.reverse();
    Ok(render(&surveyed, page))
}

fn survey(folder: &Path, site: Option<&Path>, withheld: &[String]) -> Result<Vec<Surveyed>, ReportError> {
    let surveyed = in_parallel(&catalogue::find(folder, site)?, |paths| {
        let surveyed = catalogue::load(paths, withheld)?.into_iter().map(
            |catalogue::Stored { path, manifest, .. }| Surveyed {
                status: manifest.earned_status(),
                verdict: Verdict::of(&manifest, &[]),
                phrase: phrase(&manifest),
                tools: Tally::of(&manifest),
                codes: manifest.findings.iter().map(|finding| (finding.severity, finding.code)).collect(),
                rows: SECTIONS.map(|section| (section.rows)(&manifest)),
                server: manifest.server,
                path,
            },
        );
        Ok(surveyed.collect())
    })?;
    catalogue::once_each(surveyed, |it| (&it.server, &it.path))
}

fn render(surveyed: &[Surveyed], page: &Path) -> String {
    let mut text = String::from(
        "# Results\n\n`mcp-audit report --results` writes this page from the manifests; do not edit it. \
         Verdicts and findings come from mcp-audit's rules.\n",
    );
    text += &totals(surveyed);
    for (index, section) in SECTIONS.iter().enumerate() {
        let servers: Vec<_> = surveyed.iter().filter(|it| !it.rows[index].is_empty()).collect();
        let rows = servers
            .iter()
            .flat_map(|it| it.rows[index].iter().map(|row| [&[link(it, page)], &row[..]].concat()));
        let table = table(&[&["Server"], section.columns].concat(), rows);
        text += &format!(
            "\n## {}\n\n{} {}\n{table}",
            section.title,
            count(servers.len(), "server"),
            section.lead
        );
    }
    text
}

fn totals(surveyed: &[Surveyed]) -> String {
    let row = |name: String, group: Vec<&Surveyed>| {
        let started = share(group.iter().filter(|it| it.status != Status::Failed).count(), group.len());
        let tools: Tally = group.iter().map(|it| it.tools).sum();
        let shares = [tools.unseen, tools.reached, tools.worked].map(|part| share(part, tools.tools()));
        [name, started].into_iter().chain(shares).collect::<Vec<_>>()
    };
    let ecosystems = tally(surveyed.iter().map(|it| it.server.ecosystem)).into_keys().map(|ecosystem| {
        row(ecosystem.to_string(), surveyed.iter().filter(|it| it.server.ecosystem == ecosystem).collect())
    });
    let rows = ecosystems.chain([row("**all**".into(), surveyed.iter().collect())]);
    let verdicts = tally(surveyed.iter().map(|it| (it.verdict, &it.phrase))).into_iter().rev();
    let codes = tally(surveyed.iter().flat_map(|it| &it.codes)).into_iter().rev();
    [
        table(&["Ecosystem", "Started", "Tools unseen", "Reached", "Worked"], rows),
        table(&["Verdict", "Servers"], verdicts.map(|(it, n)| vec![it.1.clone(), n.to_string()])),
        table(
            &["Finding", "Severity", "Servers"],
            codes.map(|(it, n)| vec![it.1.to_string(), it.0.to_string(), n.to_string()]),
        ),
    ]
    .concat()
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut tally = BTreeMap::new();
    items.for_each(|item| *tally.entry(item).or_default() += 1);
    tally
}

/// Rounded down, so that 100% means all.
fn share(part: usize, whole: usize) -> String {
    (part * 100).checked_div(whole).map_or("none".into(), |percent| format!("{part} of {whole} ({percent}%)"))
}

fn table(columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        // A table is cut into cells before code spans are read, and a backslash would undo the pipe's escape.
        let cells: Vec<_> =
            cells.iter().map(|cell| cell.replace("\\|", "\\ |").replace('|', "\\|")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let body: String = rows.map(line).collect();
    if body.is_empty() {
        return body;
    }
    format!("\n| {} |\n|{}\n{body}", columns.join(" | "), "---|".repeat(columns.len()))
}

fn link(surveyed: &Surveyed, page: &Path) -> String {
    let name = code(&surveyed.server.to_string());
    let relative = page.parent().and_then(|folder| surveyed.path.strip_prefix(folder).ok());
    let relative = relative.and_then(Path::to_str).map(|path| path.replace('\\', "/"));
    let is_plain = |path: &String| path.chars().all(|c| c.is_ascii_alphanumeric() || "/.-_@+~%=".contains(c));
    relative.filter(is_plain).map_or(name.clone(), |path| format!("[{name}]({})", href(&path)))
}

fn cell<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: BTreeSet<&str> = names.into_iter().collect();
    let more =
        names.len().checked_sub(CELL_LIMIT).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    names.iter().take(CELL_LIMIT).map(|name| code(name)).chain(more).collect::<Vec<_>>().join(", ")
}

fn findings(
    manifest: &Manifest,
    wanted: fn(Severity, FindingCode) -> bool,
) -> impl Iterator<Item = [String; 4]> {
    let groups = overview::repeated(&manifest.findings, &[]).into_iter();
    groups.filter(move |it| wanted(it.first.severity, it.first.code)).map(|it| {
        let when = code(&overview::when(it.phases));
        [it.first.severity.to_string(), it.first.code.to_string(), code(&it.first.summary), when]
    })
}

fn phrase(manifest: &Manifest) -> String {
    Verdict::of(manifest, &[]).phrase_for(manifest)
}

fn unseen(manifest: &Manifest) -> Vec<Vec<String>> {
    let unseen = coverage::shortfalls(manifest).into_iter().filter(|group| group.word == "unseen");
    let commonest = unseen.rev().max_by_key(|group| group.names.len());
    Vec::from_iter(commonest.map(|group| {
        let said = if group.said.is_empty() { String::new() } else { code(&group.said) };
        vec![
            phrase(manifest),
            overview::coverage(manifest),
            format!("{}: {}", group.what, code(&group.cause)),
            said,
        ]
    }))
}

fn grave_findings(manifest: &Manifest) -> Vec<Vec<String>> {
    findings(manifest, |severity, _| severity >= Severity::Medium).map(Vec::from).collect()
}

fn unprompted_traffic(manifest: &Manifest) -> Vec<Vec<String>> {
    let wanted = |_, code| matches!(code, FindingCode::InstallNetwork | FindingCode::StartupNetwork);
    findings(manifest, wanted).map(|[_, _, summary, when]| vec![summary, when]).collect()
}

fn touches(manifest: &Manifest) -> Vec<Vec<String>> {
    let reach = overview::reach(manifest);
    let those = |wanted: fn(&overview::Reached) -> bool| {
        cell(reach.iter().filter(|it| wanted(it)).map(|it| &*it.name))
    };
    let row = vec![
        those(|it| it.sensitive),
        those(|it| it.verb == Verb::Writes && it.name.starts_with("$HOME")),
        those(|it| it.verb == Verb::Runs),
    ];
    Vec::from_iter(row.iter().any(|cell| !cell.is_empty()).then_some(row))
}

fn install_scripts(manifest: &Manifest) -> Vec<Vec<String>> {
    let packages = cell(manifest.install_scripts.iter().map(|script| &*script.package));
    Vec::from_iter((!packages.is_empty()).then(|| vec![packages]))
}

fn gaps(manifest: &Manifest) -> Vec<Vec<String>> {
    let mut gaps = Vec::from_iter(manifest.earned_gaps());
    gaps.sort_by(|a, b| (a.code, &a.summary).cmp(&(b.code, &b.summary)));
    gaps.dedup_by_key(|gap| (gap.code, gap.summary.clone()));
    let rows = gaps.into_iter().take(CELL_LIMIT).map(|gap| {
        let mut said = gap.stderr.iter().rev().map(|line| line.trim()).filter(|line| !line.is_empty());
        // A stack trace ends far from its message.
        let last =
            said.clone().find(|line| line.to_lowercase().contains("error") && !line.starts_with("at "));
        let last = last.or_else(|| said.next()).map(code).unwrap_or_default();
        vec![manifest.earned_status().to_string(), gap.code.to_string(), code(&gap.summary), last]
    });
    rows.collect()
}

fn overview_row(manifest: &Manifest) -> Vec<Vec<String>> {
    let reach = overview::reach(manifest);
    let hosts =
        reach.iter().filter(|it| it.verb == Verb::Contacts).map(|it| it.name.trim_end_matches(":443"));
    vec![vec![phrase(manifest), overview::coverage(manifest), cell(hosts)]]
}
