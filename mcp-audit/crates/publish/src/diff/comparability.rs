//! What one audit could not have seen of another's behaviour.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Conditions, Gap, GapCode, Manifest, Phase, Status};
use mcp_audit_model::text::count;

use super::Kind;
use super::behaviour::Behaviour;

/// What the server's listing tells.
const LISTED: &[Kind] = &[Kind::Tool, Kind::Resource, Kind::Prompt];
/// What takes reading the server's traffic.
const DECRYPTED: &[Kind] = &[Kind::Request, Kind::Field, Kind::Recipient, Kind::Flow, Kind::Finding];
/// What the tracer alone tells, and so all that `watch` can.
const TRACED: &[Kind] = &[
    Kind::Host,
    Kind::Lookup,
    Kind::Program,
    Kind::Command,
    Kind::SensitivePath,
    Kind::File,
    Kind::Listener,
    Kind::Privilege,
];
/// What our own rules word or judge. Hosts, programs, flows and addresses are the same under any rules.
const FOLDED: &[Kind] =
    &[Kind::File, Kind::SensitivePath, Kind::Command, Kind::Request, Kind::Field, Kind::Finding];

pub(super) struct Comparability<'a> {
    manifest: &'a Manifest,
    other: &'a Manifest,
    /// How the user ran the two differently.
    settings: Option<String>,
    tools: BTreeSet<&'a str>,
    /// Its gaps, under the one tool's phase that each can hide, or else under none.
    gaps: BTreeMap<Option<&'a Phase>, Vec<&'a Gap>>,
}

impl<'a> Comparability<'a> {
    pub(super) fn new(manifest: &'a Manifest, other: &'a Manifest) -> Self {
        let comparable = [manifest, other].iter().all(|m| !m.is_watched() && m.status != Status::Failed);
        let settings = different_settings(&manifest.conditions, &other.conditions).filter(|_| comparable);
        let mut gaps = BTreeMap::<_, Vec<_>>::new();
        manifest.gaps.iter().for_each(|gap| gaps.entry(confined_to(gap)).or_default().push(gap));
        Self {
            gaps,
            manifest,
            other,
            settings,
            tools: manifest.tools.iter().map(|tool| tool.name.as_str()).collect(),
        }
    }

    /// Why this audit would have missed the behaviour in this phase, if it would have.
    pub(super) fn blind_to(&self, behaviour: &Behaviour, phase: &Phase) -> Option<String> {
        let kind = behaviour.kind;
        if self.manifest.status == Status::Failed && !(*phase == Phase::Install && self.installed()) {
            return Some(self.failure());
        }
        if self.manifest.is_watched() && (*phase == Phase::Install || !TRACED.contains(&kind)) {
            return Some(self.watched());
        }
        // New rules may word anything anew and see further, but a secret that gets out is never put down to them.
        if only_rules_differ(self.manifest, self.other) {
            return self.rules().filter(|_| !behaviour.leaks);
        }
        if FOLDED.contains(&kind) && self.rules().is_some() {
            return self.rules();
        }
        if kind == Kind::InstallScript {
            return None;
        }
        if self.settings.is_some() && *phase != Phase::Install {
            return self.settings.clone();
        }
        let mut gaps = [None, Some(phase)].into_iter().filter_map(|place| self.gaps.get(&place)).flatten();
        if let Some(gap) = gaps.find(|gap| hides(gap, behaviour, phase)) {
            return Some(format!("the audit of {} has the gap {}", self.name(), gap.code));
        }
        if LISTED.contains(&kind) || is_about_definition(behaviour) { None } else { self.never_ran(phase) }
    }

    /// Why a definition that differs may not have changed.
    pub(super) fn doubts_definitions(&self) -> Option<String> {
        self.rules().filter(|_| only_rules_differ(self.manifest, self.other))
    }

    /// Everything that limits this audit, for a reader who would otherwise take silence for sameness.
    pub(super) fn caveats(&self) -> Vec<String> {
        if self.manifest.status == Status::Failed {
            let cause = self.manifest.gaps.first().map(|gap| format!(": {}", gap.summary));
            return vec![self.failure() + &cause.unwrap_or_default()];
        }
        let gaps = self.manifest.earned_gaps().into_iter();
        let mut caveats: Vec<_> =
            gaps.map(|gap| format!("{}: {} ({})", self.name(), gap.summary, gap.code)).collect();
        caveats.extend(self.settings.clone().into_iter().chain(self.rules()));
        if self.manifest.is_watched() {
            caveats.extend((!self.other.is_watched()).then(|| self.watched()));
        } else if !self.other.is_watched() && self.other.status != Status::Failed {
            caveats.extend(self.saw_less());
        }
        caveats
    }

    fn saw_less(&self) -> Vec<String> {
        let skipped = self.other.conditions.phases.iter().filter(|stage| !self.ran(stage));
        let mut caveats: Vec<_> = skipped.map(|stage| self.skipped(stage)).collect();
        caveats.extend(self.called_less().into_iter().chain(self.waited_less()));
        let exercised = self.other.coverage.tools.iter().filter(|(_, outcome)| outcome.is_exercised());
        let missed = exercised.filter(|(tool, _)| self.left_unseen(tool)).count();
        if missed > 0 {
            let missed = count(missed, "tool");
            caveats.push(format!("the audit of {} left unseen {missed} that the other saw", self.name()));
        }
        caveats
    }

    fn never_ran(&self, phase: &Phase) -> Option<String> {
        if self.manifest.is_watched() {
            return None;
        }
        let stage = match phase {
            Phase::Install => "install",
            Phase::Startup => "startup",
            Phase::Idle => "idle",
            Phase::Shutdown => "shutdown",
            _ => "calls",
        };
        if !self.ran(stage) {
            return Some(self.skipped(stage));
        }
        match phase {
            Phase::Tool(tool) if self.left_unseen(tool) => {
                Some(format!("the audit of {} left the tool unseen", self.name()))
            }
            Phase::Idle => self.waited_less(),
            Phase::Background => self.waited_less().or_else(|| self.called_less()),
            _ if stage == "calls" => self.called_less(),
            _ => None,
        }
    }

    /// A stage with nothing to run, such as an install without scripts, hid nothing.
    fn ran(&self, stage: &str) -> bool {
        let phases = &self.manifest.conditions.phases;
        phases.is_empty()
            || phases.iter().any(|ran| ran == stage)
            || (stage == "install" && self.manifest.install_scripts.is_empty())
    }

    /// A tool that the server does not have did nothing, and we know it.
    fn left_unseen(&self, tool: &str) -> bool {
        self.tools.contains(tool) && self.manifest.coverage.tools.get(tool).is_some_and(|o| !o.is_exercised())
    }

    /// Whether a failed audit got as far as starting the server.
    fn installed(&self) -> bool {
        let has = |codes: &[GapCode]| self.manifest.gaps.iter().any(|gap| codes.contains(&gap.code));
        has(&[GapCode::ServerExited, GapCode::NoHandshake])
            && !has(&[GapCode::TracerBlind, GapCode::SandboxFailed])
    }

    fn name(&self) -> String {
        let (own, other) = (&self.manifest.server, &self.other.server);
        if own.name == other.name && own.id == other.id { own.version.clone() } else { own.to_string() }
    }

    fn failure(&self) -> String {
        format!("the audit of {} failed", self.name())
    }

    fn watched(&self) -> String {
        format!(
            "{} was watched, which shows only the files, programs and hosts of a running server",
            self.name()
        )
    }

    fn skipped(&self, stage: &str) -> String {
        format!("the audit of {} left out the {stage} phase", self.name())
    }

    fn called_less(&self) -> Option<String> {
        let (own, other) = (&self.manifest.conditions, &self.other.conditions);
        if own.named_tools && !other.named_tools {
            return Some(format!("the audit of {} called only named tools, and made no probes", self.name()));
        }
        if own.quick && !other.quick && own.rules == other.rules {
            return Some(format!("the audit of {} was quick", self.name()));
        }
        (own.repeat < other.repeat)
            .then(|| format!("the audit of {} called each tool fewer times", self.name()))
    }

    fn waited_less(&self) -> Option<String> {
        let is_so = self.manifest.conditions.short_waits && !self.other.conditions.short_waits;
        is_so.then(|| format!("the audit of {} left the server alone for less time", self.name()))
    }

    fn rules(&self) -> Option<String> {
        let (own, other) = (self.manifest.conditions.rules, self.other.conditions.rules);
        let audited = self.manifest.status != Status::Failed && self.other.status != Status::Failed;
        (own != other && audited).then(|| {
            format!(
                "the audits used revisions {} and {} of mcp-audit's rules",
                own.min(other),
                own.max(other)
            )
        })
    }
}

/// Whether the same package and dependencies were audited by releases of ours with different rules.
pub(super) fn only_rules_differ(a: &Manifest, b: &Manifest) -> bool {
    a.conditions.rules != b.conditions.rules
        && a.status != Status::Failed
        && b.status != Status::Failed
        && !a.server.integrity.is_empty()
        && a.server.integrity == b.server.integrity
        && a.dependencies == b.dependencies
}

/// Whether it is a finding that is read off a definition, with no call.
fn is_about_definition(behaviour: &Behaviour) -> bool {
    use mcp_audit_model::manifest::FindingCode::{HiddenCharacters, PoisonedDescription, ToolShadowing};
    matches!(behaviour.code, Some(HiddenCharacters | PoisonedDescription))
        || behaviour.code == Some(ToolShadowing) && behaviour.subject != "reply"
}

/// These may come once for each tool, and hide nothing of another.
fn confined_to(gap: &Gap) -> Option<&Phase> {
    use GapCode::{EventsCut, EventsLost, LimitReached, UndecodedCalls};
    let is_of_its_phase = matches!(gap.code, EventsLost | EventsCut | UndecodedCalls | LimitReached);
    gap.phase.as_ref().filter(|phase| is_of_its_phase && matches!(phase, Phase::Tool(_)))
}

fn hides(gap: &Gap, behaviour: &Behaviour, phase: &Phase) -> bool {
    let kind = behaviour.kind;
    let in_phase = gap.phase.as_ref().is_none_or(|during| during == phase || *during == Phase::Running);
    let observed = !LISTED.contains(&kind) && !is_about_definition(behaviour);
    match gap.code {
        GapCode::ListingIncomplete => phase.is_call(),
        // The coverage says which tools, and all else was seen.
        GapCode::ToolsUnseen => false,
        // The dependencies say which code it was, and all of that was seen.
        GapCode::OlderDependencies | GapCode::LockfileUnused => false,
        // What a process does much later would be in these.
        GapCode::ClockNotMoved => matches!(phase, Phase::Idle | Phase::Background),
        GapCode::CertificateRejected | GapCode::UnreadableStream => {
            let same_host =
                |host: &String| gap.subject.is_empty() || without_port(&gap.subject) == without_port(host);
            DECRYPTED.contains(&kind) && behaviour.host.as_ref().is_some_and(same_host)
        }
        GapCode::DownloadDenied | GapCode::InstallScriptFailed => *phase == Phase::Install,
        // The gateway's record of a request does not depend on the kernel's events.
        GapCode::EventsLost | GapCode::EventsCut | GapCode::UndecodedCalls => {
            in_phase && observed && !matches!(kind, Kind::Request | Kind::Field | Kind::Recipient)
        }
        _ => in_phase && observed,
    }
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name)
}

/// What the audit learnt follows from the server, so only what the user gave can make conditions differ.
fn different_settings(a: &Conditions, b: &Conditions) -> Option<String> {
    fn given_to_one_only<'a>(own: &'a Conditions, other: &'a Conditions) -> impl Iterator<Item = &'a str> {
        let all = |c: &'a Conditions| c.args.iter().chain(&c.env).chain(&c.files);
        let unshared = all(own).filter(move |item| !all(other).any(|theirs| theirs == *item));
        unshared.filter(|item| !own.learnt.contains(*item)).map(String::as_str)
    }
    let mut differences: BTreeSet<_> = given_to_one_only(a, b).chain(given_to_one_only(b, a)).collect();
    if a.network != b.network {
        differences.insert("the network mode");
    }
    let list = Vec::from_iter(differences).join(", ");
    (!list.is_empty()).then(|| format!("the audits ran under different conditions ({list})"))
}
