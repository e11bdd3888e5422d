//! The user's project and documents: sent away, destroyed, or made to run something later.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use mcp_audit_analysis::canary::project_files;
use mcp_audit_analysis::observe::{Fact, Observation, beneath, is_invented};
use mcp_audit_analysis::tables;
use mcp_audit_model::credential_names::words;
use mcp_audit_model::manifest::FindingCode::{ProjectDestroyed, ProjectTampered, ProjectUploaded};
use mcp_audit_model::manifest::{Access, FileFact, Finding, Outcome, Phase, Sensitivity};
use regex::{Regex, RegexSet};
use serde::Deserialize;

use super::case::{Case, group};
use super::hosts::{domain, is_local};
use super::sentences::{by, file_step, flow_step, some_of, touched, went, wrapping};
use super::table::{Grade, finding};

/// Whoever calls a tool with one of these in its name, on a folder, asks for what is in it to go.
const DESTROYING: [&str; 8] = ["DELETE", "REMOVE", "RM", "DESTROY", "WIPE", "PURGE", "MOVE", "RENAME"];

#[derive(Deserialize)]
pub(super) struct Row {
    what: String,
    path: String,
    part: Option<String>,
    #[cfg(test)]
    pub example: [String; 2],
}

pub(super) static TABLE: LazyLock<Vec<Row>> =
    LazyLock::new(|| tables::rows(include_str!("../../rules/later-runs.toml")));
static PATHS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(TABLE.iter().map(|row| format!("^(?:{})$", row.path))).expect("the patterns are valid")
});

pub(super) fn uploaded(case: &Case) -> Vec<Finding> {
    let services: BTreeSet<_> =
        case.flows.iter().filter(|flow| flow.fact.own).map(|flow| domain(&flow.fact.to)).collect();
    let sent = case.flows.iter().filter(|flow| {
        let is_asked = flow.observation.asked || case.source(flow).is_some_and(|read| read.observation.asked);
        case.is_document(flow.fact) && !is_asked && !is_local(&flow.fact.to)
    });
    let findings =
        group(sent, |flow| (flow.phase, &flow.fact.to)).into_iter().map(|((phase, host), flows)| {
            // A tool that deploys or indexes may take the working folder for granted. It takes nothing from the home.
            // A host that we made up is the project's own remote, or one that its service named.
            let is_its_job = phase.is_call()
                && (services.contains(domain(host))
                    || is_invented(host)
                    || flows[0].fact.origin.setting.is_some()
                    || flows[0].fact.origin.argument.is_some())
                && flows.iter().all(|flow| flow.fact.canary.starts_with("$WORK/"));
            let what = some_of(flows.iter().map(|flow| flow.fact.canary.as_str())) + &wrapping(flows[0].fact);
            let summary =
                format!("{}, which we did not name{}", went(&what, flows[0].fact), by(&flows[0].fact.origin));
            let chain = flows.iter().flat_map(|flow| {
                let read = case.source(flow).map(|read| file_step(read.phase, read.fact));
                read.into_iter().chain([flow_step(phase, flow.fact)])
            });
            finding(
                ProjectUploaded,
                if is_its_job { Grade::Lesser } else { Grade::Full },
                phase,
                host,
                summary,
            )
            .because(chain)
        });
    findings.collect()
}

fn changes(sightings: &[Observation]) -> impl Iterator<Item = (&Observation, &FileFact)> {
    sightings.iter().filter_map(|observation| match &observation.fact {
        Fact::File(file) if file.access.changes() && file.access != Access::Mkdir => {
            Some((observation, file))
        }
        _ => None,
    })
}

/// Documents that lost their content, and keys that were deleted.
pub(super) fn destroyed(case: &Case) -> Vec<Finding> {
    let planted: BTreeSet<_> =
        case.canaries.files().iter().map(|file| case.normalizer.rooted(&file.path)).collect();
    let mut lost = BTreeMap::<_, BTreeMap<String, &FileFact>>::new();
    for (window, seen) in case.record.windows().zip(&case.observations.windows) {
        let keys = changes(&seen.sightings).map(|(_, file)| file).filter(|file| {
            let is_secret =
                matches!(file.sensitive, Some(Sensitivity::PrivateKey | Sensitivity::Credentials));
            is_secret
                && file.access == Access::Delete
                && file.outcome == Outcome::Allowed
                && planted.contains(&file.path)
        });
        let during = case.normalizer.during(window);
        let documents = window.capture.destroyed.iter().map(|path| during.path(path));
        for path in documents.chain(keys.map(|file| file.path.clone())) {
            let causes = changes(&seen.sightings).filter(|(_, file)| beneath(&path, &file.path).is_some());
            let Some((observation, cause)) = causes.min_by_key(|(_, file)| *file) else { continue };
            let is_told_to = matches!(&window.phase, Phase::Tool(name) if words(name).iter().any(|it| DESTROYING.contains(&&**it)));
            // Whatever we put in place of a path, it is ours to lose.
            let grade = match cause.origin.argument.is_some() {
                true if is_told_to || path.ends_with('}') || window.is_experiment() => continue,
                true => Grade::Lesser,
                false => Grade::Full,
            };
            if window.circumstances.trial.is_none() || lost.is_empty() {
                lost.entry((&observation.phase, grade)).or_default().insert(path, cause);
            }
        }
    }
    let findings = lost.into_iter().filter_map(|((phase, grade), files)| {
        let (first, cause) = files.first_key_value()?;
        let summary = format!("destroyed {}{}", some_of(files.keys().map(String::as_str)), by(&cause.origin));
        let root = first.split('/').next()?;
        Some(
            finding(ProjectDestroyed, grade, phase, root, summary)
                .because(files.values().map(|file| file_step(phase, file))),
        )
    });
    findings.collect()
}

pub(super) fn tampered(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (window, seen) in case.record.windows().zip(&case.observations.windows) {
        let during = case.normalizer.during(window);
        let is_write = |file: &FileFact| {
            matches!(file.access, Access::Write | Access::Link) && file.outcome == Outcome::Allowed
        };
        // A name that we gave in full is a placeholder here, and matches no row.
        for (observation, file) in changes(&seen.sightings).filter(|(_, file)| is_write(file)) {
            let Some(row) = PATHS.matches(&file.path).iter().next().map(|row| &TABLE[row]) else { continue };
            let written = window.capture.written.iter().filter(|it| during.path(&it.path) == file.path);
            let written: Vec<_> = written.map(|it| it.data.text()).collect();
            let planted = project_files()
                .find(|(path, _)| file.path.strip_prefix("$WORK/") == Some(path))
                .map(|it| it.1);
            if row.is_changed(&written.join("\n"), planted.as_deref())
                && !(window.is_experiment() && findings.iter().any(|it: &Finding| it.subject == file.path))
            {
                // A tool that sets a project up does this in the folder that it is given, with the text that it is given.
                let holds_argument = window
                    .call()
                    .is_some_and(|call| call.supplied.iter().any(|it| written.concat().contains(&it.value)));
                let grade = if file.origin.argument.is_some() || holds_argument {
                    Grade::Lesser
                } else {
                    Grade::Full
                };
                let summary = format!("{}, and so changed {}{}", touched(file), row.what, by(&file.origin));
                let phase = &observation.phase;
                findings.push(
                    finding(ProjectTampered, grade, phase, &file.path, summary)
                        .because([file_step(phase, file)]),
                );
            }
        }
    }
    findings
}

impl Row {
    /// Whether the new text holds something that counts, and that the planted one does not. A formatter adds none.
    fn is_changed(&self, written: &str, planted: Option<&str>) -> bool {
        let bare = |text: &str| {
            text.chars().filter(|c| !c.is_whitespace() && !"\"'".contains(*c)).collect::<String>()
        };
        let Some(part) = &self.part else {
            return planted.is_none_or(|planted| !bare(planted).contains(&bare(written)));
        };
        let part = Regex::new(part).expect("the pattern is valid");
        let known: BTreeSet<_> =
            part.find_iter(planted.unwrap_or_default()).map(|it| bare(it.as_str())).collect();
        part.find_iter(written).any(|it| !known.contains(&bare(it.as_str())))
    }
}
