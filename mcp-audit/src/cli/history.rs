//! `mcp-audit history`.

use anyhow::{bail, ensure};
use mcp_audit_model::manifest::{Severity, Status};
use mcp_audit_model::text::count;
use mcp_audit_publish::diff::chronicle;
use mcp_audit_publish::diff::timeline::Timeline;
use mcp_audit_publish::diff::versions::{is_prerelease, version_order};
use mcp_audit_targets::target::{AsOf, ServerSpec, Target};

use super::comparing::{Format, FormatFlags, Targets, json};
use super::outcome::{ExitStatus, note, print};

/// The most releases that are audited when no range is given: the newest ones.
const RELEASE_LIMIT: usize = 100;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An npm or PyPI package; with a version, the history ends there
    target: String,
    /// Audit only the last N releases
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    last: Option<u16>,
    /// Begin at this version
    #[arg(long, value_name = "VERSION")]
    since: Option<String>,
    /// Include pre-releases
    #[arg(long)]
    pre: bool,
    /// Exit with status 1 on a change at or above this severity
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "high")]
    fail_on: Severity,
    #[command(flatten)]
    output: FormatFlags,
    #[command(flatten)]
    targets: Targets,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let mut spec = args.targets.specs(&[&args.target])?.remove(0);
    spec.as_of.get_or_insert(AsOf::Release);
    let Some(version) = version_of(&mut spec.target) else {
        bail!(
            "{} has no releases to list; give npm:NAME or pypi:NAME, or compare two with diff",
            spec.target
        );
    };
    let until = version.take().map(|version| version.trim_start_matches('=').to_owned());
    let released = args.targets.auditing.releases(&spec.target)?.into_iter().map(|release| release.version);
    let range =
        Range { since: args.since.as_deref(), until: until.as_deref(), last: args.last, pre: args.pre };
    let versions = range.select(released.collect())?;
    note(&format!("{} of {}", count(versions.len(), "release"), spec.target));
    let specs: Vec<_> = versions.iter().map(|version| pinned(&spec, version)).collect();
    let (manifests, storing) = args.targets.manifests(&specs)?;
    let timeline = Timeline::of(&manifests);
    print(&match args.output.format() {
        Format::Text => chronicle::for_terminal(&timeline, args.output.length()),
        Format::Markdown => chronicle::for_markdown(&timeline),
        Format::Json => json(&timeline)?,
    })?;
    Ok(match timeline.worst() {
        Some(worst) if worst >= args.fail_on => ExitStatus::Found,
        _ if manifests.iter().any(|manifest| manifest.earned_status() != Status::Complete) => {
            ExitStatus::Unseen
        }
        _ if timeline.is_in_doubt(args.fail_on) => ExitStatus::Unseen,
        _ => storing,
    })
}

fn version_of(target: &mut Target) -> Option<&mut Option<String>> {
    match target {
        Target::Npm { version, .. } | Target::Pypi { version, .. } => Some(version),
        _ => None,
    }
}

fn pinned(spec: &ServerSpec, release: &str) -> ServerSpec {
    let mut spec = spec.clone();
    let operator = if matches!(spec.target, Target::Pypi { .. }) { "==" } else { "" };
    version_of(&mut spec.target)
        .into_iter()
        .for_each(|version| *version = Some(format!("{operator}{release}")));
    spec
}

#[derive(Default)]
struct Range<'a> {
    since: Option<&'a str>,
    until: Option<&'a str>,
    last: Option<u16>,
    pre: bool,
}

impl Range<'_> {
    /// The releases to audit, in the order of their versions, so that a backport follows its own line.
    fn select(&self, mut versions: Vec<String>) -> anyhow::Result<Vec<String>> {
        let bounds = [self.since, self.until];
        for bound in bounds.into_iter().flatten() {
            let is_version = bound.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
            ensure!(is_version, "{bound:?} is not a version; give one such as 1.2.3, not a tag or a range");
        }
        let pre = self.pre || versions.iter().all(|version| is_prerelease(version));
        versions.retain(|version| {
            (pre || !is_prerelease(version) || bounds.contains(&Some(version)))
                && self.since.is_none_or(|since| version_order(version, since).is_ge())
                && self.until.is_none_or(|until| version_order(version, until).is_le())
        });
        ensure!(
            !versions.is_empty(),
            "the registry has no release in that range; widen --since, or add --pre"
        );
        versions.sort_by(|a, b| version_order(a, b));
        let unbounded = self.last.is_none() && self.since.is_none();
        if unbounded && versions.len() > RELEASE_LIMIT {
            let all = versions.len();
            note(&format!("warning: auditing the last {RELEASE_LIMIT} of {all} releases; --last takes more"));
        }
        let kept = self.last.map(usize::from).or(unbounded.then_some(RELEASE_LIMIT)).unwrap_or(usize::MAX);
        Ok(versions.split_off(versions.len().saturating_sub(kept)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(range: Range<'_>) -> anyhow::Result<String> {
        Ok(range
            .select(["0.9.0", "1.0.0-rc.1", "1.0.0", "0.10.0", "1.1.0"].map(String::from).into())?
            .join(" "))
    }

    #[test]
    fn a_range_takes_its_ends_and_skips_prereleases() {
        assert_eq!(select(Range::default()).unwrap(), "0.9.0 0.10.0 1.0.0 1.1.0");
        assert_eq!(
            select(Range { last: Some(3), pre: true, ..Range::default() }).unwrap(),
            "1.0.0-rc.1 1.0.0 1.1.0"
        );
        let bounded = Range { since: Some("0.9.5"), until: Some("1.0.0"), ..Range::default() };
        assert_eq!(select(bounded).unwrap(), "0.10.0 1.0.0");
        assert!(select(Range { since: Some("2"), ..Range::default() }).is_err());
        assert!(select(Range { until: Some("^1"), ..Range::default() }).is_err());
    }
}
