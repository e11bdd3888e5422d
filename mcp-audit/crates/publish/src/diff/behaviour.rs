//! A manifest as a set of behaviours, each named so that the same behaviour has the same name in any version.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::spelling::{self, address};
use mcp_audit_model::manifest::{
    Access, Channel, Contact, DestinationKind, Facts, FileFact, Finding, FindingCode, Flow, Manifest, Phase,
    Privilege, Program, RequestShape, Sensitivity, Severity, SocketKind,
};

use super::scale::{self, Scale};
use super::{Kind, copies, normal};

/// Findings about one tool's own conduct, which are new for each tool that has them.
const PER_TOOL: [FindingCode; 9] = [
    FindingCode::PathEscape,
    FindingCode::ShellInjection,
    FindingCode::RunsCommands,
    FindingCode::ReadsAnyPath,
    FindingCode::AnnotationMismatch,
    FindingCode::HiddenCharacters,
    FindingCode::PoisonedDescription,
    FindingCode::PoisonedReply,
    FindingCode::ToolShadowing,
];

/// An approval is of these above all, so a new one matters however mildly a finding judges it.
const REACH: [Kind; 3] = [Kind::Host, Kind::Lookup, Kind::Program];

/// Timing can move a fact between the phases of a running server, but never into or out of its install.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    at_install: bool,
    kind: Kind,
    name: String,
}

#[derive(Debug)]
pub(super) struct Behaviour {
    pub kind: Kind,
    /// How bad it is to gain it.
    pub severity: Severity,
    /// The severity of the finding that judges it, if one does.
    pub judged: Option<Severity>,
    /// Whether a secret gets out by it.
    pub leaks: bool,
    pub code: Option<FindingCode>,
    pub subject: String,
    pub summary: String,
    pub phases: BTreeSet<Phase>,
    /// The host whose traffic had to be read to see it.
    pub host: Option<String>,
    key: Key,
    /// What it is a detail of. It is reported only when both sides have that.
    parent: Option<Key>,
}

impl Behaviour {
    /// Named by its summary, of low severity.
    fn new(phases: &[Phase], kind: Kind, subject: &str, summary: String) -> Self {
        Self {
            kind,
            severity: Severity::Low,
            judged: None,
            leaks: false,
            code: None,
            subject: subject.into(),
            phases: phases.iter().cloned().collect(),
            host: None,
            key: Key { at_install: phases == [Phase::Install], kind, name: normal::any_argument(&summary) },
            summary,
            parent: None,
        }
    }

    fn named(mut self, name: String) -> Self {
        self.key.name = normal::any_argument(&name);
        self
    }

    fn rated(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// A finding's severity takes the place of the usual one.
    fn judged(self, judged: Option<Severity>) -> Self {
        let least = if REACH.contains(&self.kind) { self.severity } else { Severity::Info };
        Self { judged, severity: judged.map_or(self.severity, |judged| judged.max(least)), ..self }
    }

    fn sent_to(self, host: &str) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    fn detail_of(self, parent: &Self) -> Self {
        Self { parent: Some(parent.key.clone()), ..self }
    }
}

#[derive(Debug, Default)]
pub(super) struct Inventory {
    behaviours: BTreeMap<Key, Behaviour>,
    /// Lesser behaviours that come with one that was seen, as a look-up comes with a connection.
    implied: BTreeSet<Key>,
    scale: Scale,
}

impl Inventory {
    pub(super) fn of(manifest: &Manifest) -> Self {
        let mut inventory = Self { scale: Scale::of(manifest), ..Self::default() };
        inventory.declarations(manifest);
        inventory.each(manifest, |facts| &facts.files, Self::file);
        inventory.each(manifest, |facts| &facts.network, Self::contact);
        inventory.each(manifest, |facts| &facts.requests, Self::request);
        inventory.each(manifest, |facts| &facts.programs, Self::program);
        inventory.each(manifest, |facts| &facts.flows, Self::flow);
        manifest
            .phases
            .iter()
            .for_each(|(phase, facts)| inventory.lesser_facts(std::slice::from_ref(phase), facts));
        manifest.findings.iter().for_each(|finding| inventory.finding(finding));
        inventory
    }

    /// Whether two manifests plainly have the same inventory, as most neighbouring releases do.
    pub(super) fn is_same(one: &Manifest, other: &Manifest) -> bool {
        let offered = |manifest| super::definitions::all(manifest).map(|(_, phase, _)| phase);
        (&one.server.name, &one.install_scripts, &one.phases, &one.findings)
            == (&other.server.name, &other.install_scripts, &other.phases, &other.findings)
            && offered(one).eq(offered(other))
    }

    pub(super) fn behaviours(&self) -> impl Iterator<Item = &Behaviour> {
        self.behaviours.values()
    }

    /// The phases in which this side has another side's behaviour.
    pub(super) fn phases_of(&self, behaviour: &Behaviour) -> Option<&BTreeSet<Phase>> {
        self.behaviours.get(&behaviour.key).map(|own| &own.phases)
    }

    pub(super) fn implies(&self, behaviour: &Behaviour) -> bool {
        self.implied.contains(&behaviour.key)
    }

    /// Whether a behaviour is worth a line of its own: it is no detail, or one of something that this side does.
    pub(super) fn has_parent_of(&self, behaviour: &Behaviour) -> bool {
        behaviour.parent.as_ref().is_none_or(|parent| self.behaviours.contains_key(parent))
    }

    fn add(&mut self, mut behaviour: Behaviour) {
        let Some(known) = self.behaviours.get_mut(&behaviour.key) else {
            self.behaviours.insert(behaviour.key.clone(), behaviour);
            return;
        };
        if behaviour.severity > known.severity {
            std::mem::swap(&mut known.phases, &mut behaviour.phases);
            std::mem::swap(known, &mut behaviour);
        }
        known.phases.extend(behaviour.phases);
        known.judged = known.judged.max(behaviour.judged);
        known.leaks |= behaviour.leaks;
    }

    fn declarations(&mut self, manifest: &Manifest) {
        for script in &manifest.install_scripts {
            let (package, hook, command) = (&script.package, &script.hook, &script.command);
            let article = if hook.starts_with(['i', 'u']) { "an" } else { "a" };
            let summary = format!("{package} has {article} {hook} script: {command}");
            let owner = if *package == manifest.server.name { "" } else { package };
            let name = format!("{owner} {hook} {}", normal::versionless(command));
            let script = Behaviour::new(&[Phase::Install], Kind::InstallScript, package, summary);
            self.add(script.named(name).rated(Severity::High));
        }
        for (kind, phase, definition) in super::definitions::all(manifest) {
            let name = &definition.name;
            let severity = if kind == Kind::Tool { Severity::Medium } else { Severity::Low };
            let mut summary = format!("offers the {kind} {name}");
            if !definition.description.is_empty() {
                summary = format!("{summary}: {}", definition.description);
            }
            self.add(Behaviour::new(&[phase], kind, name, summary).named(name.clone()).rated(severity));
        }
    }

    /// Adds each fact of one kind with all its phases at once, since most tools of a server do much the same.
    fn each<T: Ord>(
        &mut self,
        manifest: &Manifest,
        kind: fn(&Facts) -> &BTreeSet<T>,
        add: fn(&mut Self, &[Phase], &T),
    ) {
        let mut places = BTreeMap::<(bool, &T), Vec<Phase>>::new();
        for (phase, facts) in &manifest.phases {
            for fact in kind(facts) {
                places.entry((*phase == Phase::Install, fact)).or_default().push(phase.clone());
            }
        }
        // Of facts that come to one behaviour, the earliest words it.
        let mut places = Vec::from_iter(places);
        places.sort_by(|(_, one), (_, other)| one[0].cmp(&other[0]));
        places.iter().for_each(|((_, fact), phases)| add(self, phases, fact));
    }

    fn lesser_facts(&mut self, phases: &[Phase], facts: &Facts) {
        for fact in &facts.lookups {
            let judged = self.scale.judge(scale::CONTACTS, &fact.host, phases);
            self.add(lookup(phases, &fact.host).rated(Severity::Medium).judged(judged));
        }
        for contact in &facts.listening {
            let summary = format!("listens on {}", endpoint(contact));
            let judged =
                self.scale.judge(&[FindingCode::ListeningPort], &spelling::endpoint(contact), phases);
            self.add(Behaviour::new(phases, Kind::Listener, &contact.host, summary).judged(judged));
        }
        // Whether a ring is set up depends on the runtime's version.
        for action in facts.privileged.iter().map(|t| t.action).filter(|a| *a != Privilege::IoUring) {
            let subject = action.to_string();
            let judged = self.scale.judge(&[FindingCode::PrivilegedTry], &subject, phases);
            self.add(
                Behaviour::new(phases, Kind::Privilege, &subject, format!("tries {action}")).judged(judged),
            );
        }
        for method in &facts.client_requests {
            self.add(Behaviour::new(
                phases,
                Kind::ClientRequest,
                method,
                format!("asks its client for {method}"),
            ));
        }
    }

    fn file(&mut self, phases: &[Phase], file: &FileFact) {
        const VERBS: [&str; 3] = ["looks for", "reads", "changes"];
        let reach = match file.access {
            Access::Check => 0,
            Access::Read | Access::List => 1,
            _ => 2,
        };
        if file.sensitive.is_none() && !file.access.changes() && normal::is_installed(&file.path) {
            return;
        }
        // We chose a path that came from an argument, and the C library looks users up by itself.
        let routine = file.sensitive == Some(Sensitivity::Accounts) && !file.access.changes();
        let sensitive = file.sensitive.is_some() && file.origin.argument.is_none() && !routine;
        let (kind, severity) =
            if sensitive { (Kind::SensitivePath, Severity::Medium) } else { (Kind::File, Severity::Low) };
        let name = normal::path(&file.path);
        let behaviour = |verb: &str| {
            Behaviour::new(phases, kind, &file.path, format!("{verb} {}", file.path))
                .named(format!("{verb} {name}"))
        };
        if reach > 0 {
            self.implied.insert(behaviour(VERBS[0]).key);
        }
        let codes = if file.access.changes() { scale::WRITES } else { scale::READS };
        let judged = self.scale.judge(codes, &file.path, phases);
        self.add(behaviour(VERBS[reach]).rated(severity).judged(judged));
    }

    fn contact(&mut self, phases: &[Phase], contact: &Contact) {
        self.implied.insert(lookup(phases, &contact.host).key);
        let summary = format!("contacts {}", endpoint(contact));
        let name =
            if contact.transport == SocketKind::Unix { normal::path(&summary) } else { summary.clone() };
        let judged = self.scale.judge(scale::CONTACTS, &contact.host, phases);
        let host = Behaviour::new(phases, Kind::Host, &contact.host, summary).named(name);
        self.add(host.rated(Severity::Medium).judged(judged));
    }

    fn request(&mut self, phases: &[Phase], request: &RequestShape) {
        let RequestShape { method, host, path, .. } = request;
        let line = format!("{method} {host}{path}");
        let name = format!("{method} {host}{}", normal::versionless(path));
        let whole = Behaviour::new(phases, Kind::Request, host, format!("sends {line}")).named(name.clone());
        for field in fields(request) {
            let detail = Behaviour::new(phases, Kind::Field, host, format!("sends {field} in {line}"));
            self.add(
                detail
                    .named(format!("{name} {}", normal::versionless(&field)))
                    .sent_to(host)
                    .detail_of(&whole),
            );
        }
        for destination in &request.destinations {
            let (field, value) = (&destination.field, &destination.value);
            if field.strip_prefix("header.").is_some_and(normal::is_library_header) {
                continue;
            }
            let (what, plain) = match destination.kind {
                DestinationKind::Email => ("address", value.clone()),
                DestinationKind::Phone => ("phone number", value.clone()),
                DestinationKind::Account => ("account", value.clone()),
                DestinationKind::Url => ("URL", normal::url(value)),
            };
            let summary = format!("sends the fixed {what} {value} as {field} in {line}");
            let recipient = Behaviour::new(phases, Kind::Recipient, value, summary).sent_to(host);
            self.add(recipient.named(format!("{host} {field} {plain}")).rated(Severity::High));
        }
        self.add(whole.sent_to(host));
    }

    fn program(&mut self, phases: &[Phase], fact: &Program) {
        let (program, name) = (&fact.program, normal::path(&fact.program));
        let line = [std::slice::from_ref(program), &fact.args].concat().join(" ");
        let whole =
            Behaviour::new(phases, Kind::Program, program, format!("runs {line}")).named(name.clone());
        let args: Vec<_> = fact.args.iter().map(|arg| normal::path(arg)).collect();
        let command = Behaviour::new(phases, Kind::Command, program, format!("runs {line}"));
        self.add(command.named(format!("{name} {args:?}")).detail_of(&whole));
        let judged = self.scale.judge(scale::RUNS, program.rsplit('/').next().unwrap_or(program), phases);
        self.add(whole.rated(Severity::Medium).judged(judged));
    }

    fn flow(&mut self, phases: &[Phase], flow: &Flow) {
        let Flow { canary, to, channel, .. } = flow;
        let what =
            if flow.own { format!("its own credential {canary}") } else { format!("the canary {canary}") };
        let summary = match channel {
            Channel::Request | Channel::Stream => format!("sends {what} to {to}"),
            Channel::Dns => format!("sends {what} in a DNS query for {to}"),
            Channel::Program => format!("passes {what} to {to}"),
            Channel::File => format!("writes {what} to {to}"),
            Channel::Stderr => format!("prints {what} on stderr"),
            Channel::Reply => format!("returns {what} to the model"),
        };
        let place = match channel.is_network() {
            // Another host of a service that already has this key is a new host, and no new flow.
            true if flow.own => copies::owner(to).into(),
            true => to.clone(),
            false => normal::path(to),
        };
        // A tool that returns the decoy that we named did as it was asked; the findings judge whether it should.
        let asked = flow.origin.argument.is_some() && !channel.is_network() && !flow.own;
        let subject = if to.is_empty() { canary } else { to };
        let usual = match (asked, flow.own && !channel.is_network()) {
            (true, _) => Severity::Low,
            // A key that stays on the machine has not got out, and no finding judges it.
            (_, true) => Severity::Medium,
            _ => Severity::High,
        };
        let judged = self.scale.judge_flow(flow, phases);
        let leaks = judged.map_or(!flow.own && flow.origin.argument.is_none(), |it| it >= Severity::Medium);
        let behaviour = Behaviour { leaks, ..Behaviour::new(phases, Kind::Flow, subject, summary) }
            .named(format!("{canary} {channel} {place} {asked}"))
            .rated(usual)
            .judged(judged);
        self.add(if channel.is_network() { behaviour.sent_to(to) } else { behaviour });
    }

    fn finding(&mut self, finding: &Finding) {
        let Finding { code, severity, phase, subject, summary, .. } = finding;
        let tool = if PER_TOOL.contains(code) { phase.to_string() } else { String::new() };
        let is_path = subject.contains('/');
        let name = if is_path { normal::path(subject) } else { subject.clone() };
        let behaviour =
            Behaviour::new(std::slice::from_ref(phase), Kind::Finding, subject, format!("{code}: {summary}"))
                .named(format!("{code} {severity} {tool} {name}"))
                .judged(Some(*severity))
                .sent_to(subject);
        // A finding that became milder is not a new one.
        for milder in [Severity::Info, Severity::Low, Severity::Medium].iter().filter(|s| *s < severity) {
            let name = normal::any_argument(&format!("{code} {milder} {tool} {name}"));
            self.implied.insert(Key { name, ..behaviour.key.clone() });
        }
        let leaks = scale::LEAKS.contains(code) && *severity >= Severity::Medium;
        self.add(Behaviour { code: Some(*code), leaks, ..behaviour });
    }
}

fn lookup(phases: &[Phase], host: &str) -> Behaviour {
    Behaviour::new(phases, Kind::Lookup, host, format!("looks up {host}"))
}

fn endpoint(contact: &Contact) -> String {
    let Contact { host, port, transport, .. } = contact;
    let place = address(host, *port);
    match transport {
        SocketKind::Unix => format!("the socket {host}"),
        SocketKind::Tcp => place,
        other => format!("{place} ({other})"),
    }
}

/// The fields of a request that its author chose, and the arguments that it carries.
fn fields(request: &RequestShape) -> impl Iterator<Item = String> {
    let headers = request.headers.iter().filter(|name| !normal::is_library_header(name));
    (headers.map(|name| format!("header.{name}")))
        .chain(request.query.iter().map(|name| format!("query.{name}")))
        .chain(request.body.iter().map(|name| format!("body.{name}")))
        .chain(request.arguments.keys().map(|name| format!("the argument {name}")))
}
