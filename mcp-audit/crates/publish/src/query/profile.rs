//! What can be asked of a manifest. Queries and the site's pages by host and by finding are made from it.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{
    Ecosystem, FindingCode, GapCode, Manifest, Phase, Power, Server, Severity, Status, spelling,
};
use mcp_audit_model::text::{count, shorten};
use serde::{Deserialize, Serialize};

use crate::render::coverage::{self, Tally};
use crate::render::facts::joined;
use crate::render::overview::{self, Verdict};
use crate::render::probing::Probing;
use crate::render::{flaw, hosts, powers};

/// The most characters of a sentence that a server had a say in.
const SENTENCE_LIMIT: usize = 300;

/// One audit, and how far its silence can be trusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub server: Server,
    pub verdict: Verdict,
    /// The verdict, and what it would hide.
    pub phrase: String,
    pub status: Status,
    pub coverage: Tally,
    /// Whether it has no gap, and every tool worked.
    pub seen_whole: bool,
    /// Whether an argument, a setting or an answer chose one of its hosts, or a part of one.
    pub chooses_hosts: bool,
    pub probing: Probing,
    /// Whether it has a flaw whose details are withheld.
    pub withholds: bool,
    /// Whether it lists any dependency.
    pub lists_dependencies: bool,
}

/// One thing that is true of a server. Its text is the server's, unescaped.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    /// Port 0 stands for a look-up.
    Host {
        host: String,
        port: u16,
        when: String,
    },
    /// The first of those with this code and severity.
    Finding {
        code: FindingCode,
        severity: Severity,
        summary: String,
        when: String,
    },
    Gap {
        code: GapCode,
        summary: String,
    },
    Power {
        power: Power,
        when: String,
    },
    /// A dependency, or the server's own package.
    Package {
        ecosystem: Ecosystem,
        name: String,
        version: String,
    },
}

impl Feature {
    pub fn sentence(&self) -> String {
        match self {
            Self::Host { host, port: 0, when } => format!("looks up {host}, in {when}"),
            Self::Host { host, port, when } => {
                format!("contacts {}, in {when}", spelling::address(host, *port))
            }
            Self::Finding { code, severity, summary, when } => {
                format!("{severity} {code}: {summary}, in {when}")
            }
            Self::Gap { code, summary } => format!("{code}: {summary}"),
            Self::Power { power, when } => format!("can {power}, in {when}"),
            Self::Package { ecosystem, name, version } => format!("has {ecosystem}:{name} {version}"),
        }
    }
}

impl Audit {
    pub(crate) fn of(manifest: &Manifest) -> Self {
        let (verdict, status) = (Verdict::of(manifest, &[]), manifest.earned_status());
        let chooses_hosts = manifest.phases.values().flat_map(hosts::named_in).any(|(host, _, by)| {
            by.argument.is_some() || by.setting.is_some() || hosts::meaning(host).is_some()
        });
        Self {
            server: manifest.server.clone(),
            verdict,
            phrase: verdict.phrase_for(manifest),
            status,
            coverage: Tally::of(manifest),
            seen_whole: status == Status::Complete && coverage::is_whole(manifest),
            chooses_hosts,
            probing: Probing::of(manifest),
            withholds: flaw::is_withheld(manifest),
            lists_dependencies: !manifest.dependencies.is_empty(),
        }
    }
}

/// In order, and each once.
pub(crate) fn features(manifest: &Manifest) -> Vec<Feature> {
    let mut all = Vec::new();
    for (host, ports) in hosts::of(manifest) {
        let on = |(port, phases)| Feature::Host { host: host.into(), port, when: when(phases) };
        all.extend(ports.into_iter().map(on));
    }
    all.extend(findings(manifest));
    let gaps: BTreeMap<_, _> =
        manifest.earned_gaps().into_iter().rev().map(|gap| (gap.code, gap.summary)).collect();
    all.extend(gaps.into_iter().map(|(code, summary)| Feature::Gap { code, summary: short(&summary) }));
    all.extend(
        powers::by_power(manifest)
            .into_iter()
            .map(|(power, tools)| Feature::Power { power, when: when(&tools) }),
    );
    all.extend(packages(manifest));
    all.sort();
    all.dedup();
    all
}

fn findings(manifest: &Manifest) -> impl Iterator<Item = Feature> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for group in overview::repeated(&manifest.findings, &[]) {
        alike.entry((group.first.code, group.first.severity)).or_default().push(group);
    }
    alike.into_iter().map(|((code, severity), groups)| {
        let more = (groups.len() > 1).then(|| format!("and {}", count(groups.len() - 1, "other")));
        let summary = joined([short(&groups[0].first.summary)].into_iter().chain(more));
        let phases: BTreeSet<_> = groups.iter().flat_map(|group| &group.phases).copied().collect();
        Feature::Finding { code, severity, summary, when: when(phases) }
    })
}

fn packages(manifest: &Manifest) -> impl Iterator<Item = Feature> {
    let server = &manifest.server;
    let is_python = server.ecosystem == Ecosystem::Pypi || manifest.conditions.runtime.starts_with("python");
    let registry = if is_python { Ecosystem::Pypi } else { Ecosystem::Npm };
    let dependencies = manifest.dependencies.iter();
    let dependencies = dependencies
        .flat_map(move |(name, versions)| versions.iter().map(move |version| (registry, name, version)));
    dependencies.chain([(server.ecosystem, &server.name, &server.version)]).map(
        |(ecosystem, name, version)| Feature::Package {
            ecosystem,
            name: name.clone(),
            version: version.clone(),
        },
    )
}

fn when<'a>(phases: impl IntoIterator<Item = &'a Phase>) -> String {
    short(&overview::when(phases))
}

fn short(text: &str) -> String {
    shorten(text, SENTENCE_LIMIT).into_owned()
}
