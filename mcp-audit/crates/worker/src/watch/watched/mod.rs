//! One running container: its signals become facts, and facts that nothing approves become alerts.

mod hosts;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::net::SocketAddr;

use mcp_audit_analysis::observe::{self, Fact, KernelFacts, Normalizer, sensitivity};
use mcp_audit_model::evidence::{Action, Address, Event, Losses, SocketOperation, Time};
use mcp_audit_model::manifest::spelling::{command, endpoint};
use mcp_audit_model::manifest::{Contact, FileFact, Gap, GapCode, Lookup, Origin, Outcome, Phase};
use mcp_audit_model::watch::{AlertKind, Enforcement, Happening, Notice, Permits, Signal};
use mcp_audit_targets::watch::Container;
use mcp_audit_targets::watch::messages::{RunReport, RunStart};

use super::approval::Approval;
use super::calls::Calls;
use super::configuration::Configuration;
use super::homes;
use super::learn::Lesson;
use super::members::{Members, ProcessRole};
use super::names::{DNS_PORT, Names};
use super::redact::Secrets;
use super::rules::Use;

/// The most alerts of one kind about one container, so that a flood of one leaves room for the others.
const ALERT_LIMIT: usize = 1000;
/// How long a lookup waits for its connection, a failed exec for the next try, and an address for its name.
const WAIT_NANOSECONDS: u64 = 1_000_000_000;
/// How many of those may wait.
const WAITING_LIMIT: usize = 1024;
/// How many calls that overlap an alert names.
const CALLS_SHOWN: usize = 16;
/// What `docker run --init` puts before the entry point.
const DOCKER_INIT: &str = "/sbin/docker-init";

/// What has been said of a container.
pub(super) type Alerted = HashMap<(Happening, AlertKind), HashSet<String>>;

/// Something that the next events may explain.
enum Deferred {
    Lookup(String),
    FailedExec(Fact),
    /// Its lookup may have come before we did.
    Unnamed(SocketAddr, Contact),
}

pub(super) struct Watched {
    pub container: Container,
    pub alerted: Alerted,
    pub enforcement: Enforcement,
    pub learns: bool,
    /// What is new since these were last taken.
    pub report: RunReport,
    pub lesson: Option<Lesson>,
    pub members: Members,
    pub approval: Approval,
    names: Names,
    /// Whether its start went unseen.
    late: bool,
    /// Since when the cgroup programs have covered it.
    tapped: Option<Time>,
    /// Whether the next exec is the real entry point.
    is_under_init: bool,
    calls: Calls,
    secrets: Secrets,
    normalizer: Normalizer<'static>,
    facts: KernelFacts,
    waiting: VecDeque<(Time, ProcessRole, Deferred)>,
    gaps: BTreeSet<(GapCode, String)>,
}

impl Watched {
    pub(super) fn new(start: RunStart, approval: Approval, alerted: Alerted) -> Self {
        Self {
            lesson: start.late.then(Lesson::default),
            members: Members::new(&start.container, &start.processes),
            names: Names::new(&start),
            calls: Calls::default(),
            secrets: Secrets::of(&start.container),
            normalizer: start.container.normalizer(),
            container: start.container,
            late: start.late,
            tapped: start.tapped,
            approval,
            alerted,
            enforcement: Enforcement::Off,
            learns: false,
            is_under_init: false,
            report: RunReport::default(),
            facts: KernelFacts::default(),
            waiting: VecDeque::new(),
            gaps: BTreeSet::new(),
        }
    }

    /// The rules for the kernel, if it is to have any.
    pub(super) fn permits(&self) -> Option<Permits> {
        (self.enforcement != Enforcement::Off).then(|| self.names.permits(&self.approval))
    }

    /// Returns the kernel's rules if they have changed, and then reports the addresses that they allow.
    pub(super) fn renew(&mut self, approval: Approval, enforcement: Enforcement) -> Option<Permits> {
        let before = self.permits();
        (self.approval, self.enforcement) = (approval, enforcement);
        let now = self.permits().filter(|now| Some(now) != before.as_ref())?;
        // Which name each of these stood for is unknown.
        if before.is_some_and(|before| before.names.iter().any(|name| !now.names.contains(name))) {
            self.names.inherited.clear();
        }
        self.report.admitted = self.names.admitted(&self.approval);
        Some(now)
    }

    pub(super) fn inherit(&mut self, addresses: Vec<SocketAddr>) {
        self.report.admitted.extend(addresses.iter().map(|address| (address.ip(), address.port())));
        self.names.inherited.extend(addresses);
    }

    pub(super) fn absorb(&mut self, signal: Signal) {
        match signal {
            Signal::Event(event) => self.event(event),
            Signal::Answer { time, name, address: None, .. } => self.lookup(time, name),
            Signal::Answer { name, address: Some(address), resolver, .. }
                if self.names.believes(resolver, &self.approval) =>
            {
                if self.enforcement != Enforcement::Off {
                    let ports = self.names.approved_ports(&name, &self.approval);
                    self.report.admitted.extend(ports.map(|port| (address, port)));
                }
                self.names.learn(address, &name);
            }
            Signal::Answer { .. } => {}
            Signal::Stream(piece) => {
                if !self.calls.absorb(&piece) {
                    let summary = "some requests or replies went unread, so for a minute no tool is named or held to its own hosts";
                    self.gap(Gap::new(GapCode::LimitReached, summary).about("calls"));
                }
            }
            Signal::Hello { time, name, to } => self.hello(time, &name, to),
            Signal::Refused { time, pid, to } => {
                let host = self.host(self.name_of(to).as_deref(), to.ip());
                let subject = endpoint(&Contact { host, port: to.port(), ..Contact::default() });
                let event = if self.enforcement == Enforcement::DryRun {
                    Happening::WouldRefuse
                } else {
                    Happening::Refused
                };
                let notice = Notice {
                    by: self.facts.program_of(pid),
                    ..self.notice(time, event, AlertKind::Host, subject)
                };
                self.alert(self.with_calls(time, notice).detail(format!("at {}", to.ip())), "");
            }
        }
    }

    fn event(&mut self, mut event: Event) {
        if event.action == Action::Exit {
            self.calls.exit(event.pid, event.time);
        }
        let role = match self.members.role_in(&event) {
            ProcessRole::Runtime => self.members.beyond_set_up(&event, &self.normalizer),
            role => Some(role),
        };
        let Some(role) = role else { return };
        let is_routine = |path: &str, access| {
            let rooted = self.normalizer.rooted(path);
            sensitivity(&rooted, access).is_none()
                && homes::spelling(&rooted, access, event.outcome).is_none()
        };
        match &mut event.action {
            // Folding a path costs several times as much as all else that is done with its event.
            Action::File { path, access, to: None, .. } if !self.learns && is_routine(path, *access) => {
                return;
            }
            Action::Exec(exec) => self.secrets.hide_in_exec(exec),
            Action::File { path, to, .. } => {
                [path].into_iter().chain(to).for_each(|path| self.secrets.hide_in(path))
            }
            _ => {}
        }
        if role == ProcessRole::Entry {
            self.start(event.time);
        }
        if let Action::Exec(exec) = &event.action {
            if std::mem::take(&mut self.is_under_init) {
                self.facts.launch();
            }
            self.is_under_init = role == ProcessRole::Entry && exec.path == DOCKER_INIT;
        }
        let inet = match event.action {
            Action::Socket { operation, address: Address::Inet(address), .. } => Some((operation, address)),
            _ => None,
        };
        if inet.is_some_and(|(operation, address)| {
            operation == SocketOperation::Bind && address.port() == DNS_PORT
        }) {
            self.names.distrust_loopback();
        }
        let respelt = homes::respell(&mut event, &self.normalizer);
        for fact in self.facts.fold(&event, &self.normalizer) {
            match (fact, inet) {
                (Fact::File(file), _) => {
                    let real =
                        respelt.iter().find(|(path, _)| *path == file.path).map(|(_, real)| real.clone());
                    self.file(event.time, role, file, real);
                }
                (Fact::Contact(contact), Some((operation, to))) => {
                    self.contact(event.time, role, operation, to, contact)
                }
                // A health check is the operator's, and no behaviour of the server's.
                (Fact::Program(_), _) if role == ProcessRole::HealthCheck => {}
                (fact @ Fact::Program(_), _) if event.outcome != Outcome::Allowed => {
                    self.put_off(event.time, role, Deferred::FailedExec(fact));
                }
                (fact, _) => self.judge(event.time, role, fact),
            }
        }
    }

    fn start(&mut self, time: Time) {
        self.facts.launch();
        // The cgroup programs may have come after it, under a parent that was new to us.
        let is_covered = self.tapped.is_none_or(|since| since <= time);
        if !is_covered && !self.late {
            let notice = Notice::new(Happening::AttachedLate);
            self.report
                .notices
                .push(notice.detail("its first host names and connections may have gone unchecked"));
        }
        (self.late, self.report.late) = (!is_covered, Some(!is_covered));
        self.lesson.get_or_insert_default().from_start |= is_covered && self.tapped.is_some();
    }

    /// `real` is its path, if the fact takes one of its folders for a home.
    fn file(&mut self, time: Time, role: ProcessRole, file: FileFact, real: Option<String>) {
        let allows =
            |path: &String| self.approval.allows_file(&FileFact { path: path.clone(), ..file.clone() });
        if !self.approval.allows_file(&file) && !real.as_ref().is_some_and(allows) {
            let notice = Notice {
                access: Some(file.access),
                outcome: Some(file.outcome),
                sensitive: file.sensitive,
                detail: real.as_ref().map(|real| format!("at {real}")),
                ..self.finding(time, role, AlertKind::File, file.path.clone(), &file.origin)
            };
            self.alert(notice, &format!("{:?}{}", Use::from(file.access), real.unwrap_or_default()));
        }
        self.learn(role, Fact::File(file));
    }

    fn judge(&mut self, time: Time, role: ProcessRole, fact: Fact) {
        match &fact {
            Fact::Program(run) if !self.approval.allows_program(&run.program) => {
                let notice = self.finding(time, role, AlertKind::Program, run.program.clone(), &run.origin);
                self.alert(Notice { outcome: Some(run.outcome), ..notice.detail(command(run)) }, "");
            }
            Fact::Contact(socket) if !self.approval.allows_socket(&socket.host) => {
                self.alert(self.finding(time, role, AlertKind::Host, endpoint(socket), &socket.origin), "");
            }
            Fact::Privileged(tried) if !self.approval.allows_privilege(tried.action) => {
                let notice =
                    self.finding(time, role, AlertKind::Privilege, tried.action.to_string(), &tried.origin);
                self.alert(Notice { outcome: Some(tried.outcome), ..notice }, "");
            }
            _ => {}
        }
        self.learn(role, fact);
    }

    /// What an operator does in a container is not approved for its server.
    fn learn(&mut self, role: ProcessRole, fact: Fact) {
        if self.learns && role != ProcessRole::Visitor {
            self.lesson.get_or_insert_default().facts.insert(fact);
        }
    }

    fn put_off(&mut self, time: Time, role: ProcessRole, waiting: Deferred) {
        if self.waiting.len() >= WAITING_LIMIT {
            self.settle_first();
        }
        self.waiting.push_back((time, role, waiting));
    }

    /// When the first thing that was put off has waited long enough.
    pub(super) fn due(&self) -> Option<Time> {
        self.waiting.front().map(|(since, ..)| Time(since.0 + WAIT_NANOSECONDS))
    }

    /// Judges what has waited long enough.
    pub(super) fn settle(&mut self, now: Time) {
        while self.due().is_some_and(|due| due <= now) {
            self.settle_first();
        }
    }

    fn settle_first(&mut self) {
        match self.waiting.pop_front() {
            Some((time, role, Deferred::FailedExec(fact))) => self.judge(time, role, fact),
            Some((time, role, Deferred::Unnamed(to, contact))) => self.reach(time, role, None, to, contact),
            Some((time, role, Deferred::Lookup(name))) => {
                let asked = self.names.as_asked(&name);
                let shown = if asked.contains('.') { asked } else { &name };
                let (host, origin) =
                    (self.normalizer.host(&self.secrets.hide_in_name(shown)), Origin::default());
                // A service's records are kept under labels such as `_mongodb._tcp`.
                let owner =
                    shown.split('.').skip_while(|label| label.starts_with('_')).collect::<Vec<_>>().join(".");
                if ![&name, asked, &owner].iter().any(|name| self.approval.allows_lookup(name)) {
                    self.alert(self.finding(time, role, AlertKind::Lookup, host.clone(), &origin), "");
                }
                self.learn(role, Fact::Lookup(Lookup { host, origin }));
            }
            None => {}
        }
    }

    /// Takes note of losses that have grown.
    pub(super) fn lose(&mut self, losses: &Losses) {
        observe::losses(losses, &Phase::Running).into_iter().for_each(|gap| self.gap(gap));
    }

    pub(super) fn gap(&mut self, gap: Gap) {
        if self.gaps.insert((gap.code, gap.subject.clone())) {
            let notice = Notice { subject: Some(gap.code.to_string()), ..Notice::new(Happening::Gap) };
            self.report.notices.push(notice.detail(&gap.summary));
            self.lesson.get_or_insert_default().gaps.insert(gap.during(Phase::Running));
        }
    }

    fn verdict(&self) -> Happening {
        if self.approval.baseline.is_some() { Happening::Drift } else { Happening::Seen }
    }

    fn notice(&self, time: Time, event: Happening, kind: AlertKind, subject: String) -> Notice {
        let baseline = self.approval.baseline.clone();
        Notice { kind: Some(kind), subject: Some(subject), baseline, ..Notice::new(event).at(time) }
    }

    fn finding(
        &self,
        time: Time,
        role: ProcessRole,
        kind: AlertKind,
        subject: String,
        origin: &Origin,
    ) -> Notice {
        let notice = Notice {
            by: origin.by.clone(),
            from_outside: role == ProcessRole::Visitor,
            ..self.notice(time, self.verdict(), kind, subject)
        };
        if matches!(role, ProcessRole::Visitor | ProcessRole::HealthCheck) {
            notice
        } else {
            self.with_calls(time, notice)
        }
    }

    fn with_calls(&self, time: Time, notice: Notice) -> Notice {
        match Vec::from_iter(self.calls.during(time))[..] {
            [only] => Notice { method: Some(only.method.into()), tool: only.tool.clone(), ..notice },
            ref calls => Notice {
                overlapping: calls.iter().take(CALLS_SHOWN).map(|call| call.name().into()).collect(),
                ..notice
            },
        }
    }

    /// Says something once. `aspect` tells apart things to be said of one subject.
    fn alert(&mut self, notice: Notice, aspect: &str) {
        let subject = format!("{}{aspect}", notice.subject.as_deref().unwrap_or_default());
        let said = self.alerted.entry((notice.event, notice.kind.unwrap_or(AlertKind::Host))).or_default();
        if said.contains(&subject) {
            return;
        }
        if said.len() >= ALERT_LIMIT {
            return self.gap(observe::limit("alerts"));
        }
        said.insert(subject);
        self.report.notices.push(notice);
    }
}
