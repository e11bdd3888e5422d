//! Each way in which a manifest breaks a rule, before any exception.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use mcp_audit_model::acceptance::{Acceptance, acceptance_of_gap};
use mcp_audit_model::manifest::{Ecosystem, FindingCode, Flaw, Manifest, Phase, Power, Status, spelling};
use mcp_audit_targets::target::Target;
use mcp_audit_targets::target::rules::{Denied, HOSTS, MIN_COVERAGE, REQUIRE_PINNED, Rules};
use serde::Serialize;

use crate::render::probing::Probing;
use crate::render::{coverage, flaw, hosts, powers};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Breach {
    /// A denied code or power, `hosts`, `min_coverage` or `require_pinned`. An exception names it.
    pub rule: String,
    /// The rule's line in its file.
    pub line: usize,
    /// The rule in words, such as "denies shell-injection".
    pub says: String,
    /// The host, the tool or the finding's subject. An exception may name it.
    pub subject: String,
    pub evidence: String,
    pub phases: Vec<Phase>,
    /// Of a broken rule, one that has expired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<Excuse>,
}

/// The exception that covers a breach, or once did.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Excuse {
    pub line: usize,
    pub reason: String,
    pub expires: Date,
}

impl Breach {
    fn new(rule: impl ToString, line: usize, says: String, evidence: String) -> Self {
        let (rule, subject) = (rule.to_string(), String::new());
        Self { rule, line, says, subject, evidence, phases: Vec::new(), exception: None }
    }

    fn about<'a>(self, subject: &str, phases: impl IntoIterator<Item = &'a Phase>) -> Self {
        Self { subject: subject.into(), phases: phases.into_iter().cloned().collect(), ..self }
    }
}

/// In the order of the rules' lines.
pub(super) fn find(manifest: &Manifest, target: Option<&Target>, rules: &Rules) -> Vec<Breach> {
    let mut found = of_hosts(manifest, rules);
    let (powers, mut seen) = (powers::by_power(manifest), BTreeSet::new());
    for denied in &rules.denied {
        match denied.value {
            Denied::Finding(code) if seen.insert(code.to_string()) => {
                found.extend(of_finding(manifest, code, denied.line));
            }
            Denied::Power(power) if seen.insert(power.to_string()) => {
                found.extend(
                    powers.get(&power).into_iter().flatten().map(|it| of_power(power, it, denied.line)),
                );
            }
            _ => {}
        }
    }
    if let Some(least) = &rules.min_coverage
        && manifest.status != Status::Failed
        && coverage::is_under(manifest, least.value)
    {
        let says = format!("requires that {}% of tools work or reach their service", least.value);
        found.push(Breach::new(MIN_COVERAGE, least.line, says, coverage::sentence(manifest)));
    }
    // An entry of the MCP registry has a version, but the image that it names may have only a tag.
    let is_tagged =
        manifest.server.ecosystem == Ecosystem::Oci && !manifest.server.version.starts_with("sha256");
    let floats =
        |target: &&Target| !target.is_pinned() || (is_tagged && matches!(target, Target::Registry { .. }));
    if let Some((line, target)) = rules.require_pinned.zip(target.filter(floats)) {
        let evidence = match target {
            // An address may hold a token.
            Target::Remote { .. } | Target::Archive { .. } | Target::Bundle { .. } => {
                "what is at its address can change at any time".into()
            }
            Target::Git { .. } => "its target names no commit".into(),
            _ if is_tagged => format!("{target} names no digest"),
            _ => {
                format!("{target} names no exact version; pin it in the list, to {}", manifest.server.version)
            }
        };
        found.push(Breach::new(REQUIRE_PINNED, line, "requires a pinned version".into(), evidence));
    }
    found.sort_by_key(|breach| breach.line);
    found
}

fn of_finding(manifest: &Manifest, code: FindingCode, line: usize) -> impl Iterator<Item = Breach> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for finding in manifest.findings.iter().filter(|finding| finding.code == code) {
        groups.entry((&finding.subject, &finding.summary)).or_default().insert(&finding.phase);
    }
    groups.into_iter().map(move |((subject, summary), phases)| {
        Breach::new(code, line, format!("denies {code}"), summary.clone()).about(subject, phases)
    })
}

fn of_power(power: Power, phase: &Phase, line: usize) -> Breach {
    let evidence = match power {
        Power::ReadFiles => "reads a file or folder that an argument chooses",
        Power::WriteFiles => "changes a file that an argument chooses",
        Power::RunCommands => "runs what an argument chooses",
        Power::SendAnywhere => "contacts a host that an argument chooses",
    };
    let tool = phase.to_string().replacen("tool:", "", 1);
    Breach::new(power, line, format!("denies {power}"), evidence.into()).about(&tool, [phase])
}

fn of_hosts(manifest: &Manifest, rules: &Rules) -> Vec<Breach> {
    let broken = |host: &str, port: u16| {
        let denied =
            rules.denied_hosts.iter().find(|it| it.value.may_have_host(host) && it.value.has_port(port));
        let unlisted = || {
            let allowed = rules.allowed_hosts.as_ref()?;
            // A name that may be contacted on some port may be looked up.
            let is_listed =
                allowed.value.iter().any(|it| it.has_host(host) && (port == 0 || it.has_port(port)));
            (!is_listed).then(|| (allowed.line, "allows only the listed hosts".into()))
        };
        denied.map(|it| (it.line, format!("denies the host {}", it.value.text))).or_else(unlisted)
    };
    let mut found = Vec::new();
    for (host, ports) in hosts::of(manifest) {
        for (port, phases) in ports {
            let Some((line, says)) = broken(host, port) else { continue };
            let evidence = match (hosts::chosen_by(host), port) {
                (Some(argument), _) => {
                    format!("contacts whichever host its argument {argument} names, written {host}")
                }
                (None, 0) => format!("looks up {host}"),
                (None, _) => format!("contacts {}", spelling::address(host, port)),
            };
            found.push(Breach::new(HOSTS, line, says, evidence).about(host, phases));
        }
    }
    found
}

pub(super) fn undecided(
    manifest: &Manifest,
    target: Option<&Target>,
    accepted: &[Acceptance],
    rules: &Rules,
) -> Vec<String> {
    let denies_a_flaw = rules.denied.iter().any(|it| match it.value {
        Denied::Finding(code) => Flaw::of(code).is_some(),
        // An injection is one way to have this power.
        Denied::Power(power) => power == Power::RunCommands,
    });
    let reasons = [
        (manifest.status == Status::Failed, "the audit failed, so it may break rules unseen"),
        (
            denies_a_flaw && flaw::is_withheld(manifest),
            "it has a flaw that is withheld, and may be a denied one; audit it without --withhold",
        ),
        (
            rules.require_pinned.is_some() && target.is_none(),
            "a manifest does not say whether its target is pinned; name the list that has it with --list",
        ),
    ];
    let mut reasons: BTreeSet<String> =
        reasons.into_iter().filter(|(applies, _)| *applies).map(|(_, reason)| reason.into()).collect();
    if manifest.status != Status::Failed {
        let gaps =
            manifest.earned_gaps().into_iter().filter(|gap| acceptance_of_gap(gap, accepted).is_none());
        reasons.extend(gaps.map(|gap| {
            format!("its gap {} may hide a broken rule; mend it, or accept it in the list", gap.code)
        }));
        // Nothing can probe a remote server, and accepting its gap says so.
        let is_sought = |code| manifest.conditions.is_remote() || Probing::of(manifest).seeks(code);
        reasons.extend(rules.denied.iter().filter_map(|it| match it.value {
            Denied::Finding(code) if !is_sought(code) => Some(format!(
                "this audit made no probe for {code}; audit it again, with every tool and without --quick"
            )),
            _ => None,
        }));
    }
    reasons.into_iter().collect()
}
