//! One running container: its signals become facts, and facts that nothing approves become alerts.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::ops::AddAssign;

use mcp_audit_analysis::observe::{Fact, KernelFacts, Normalizer, sensitivity};
use mcp_audit_model::evidence::{Action, Address, Event, Losses, SocketOperation, Time};
use mcp_audit_model::manifest::spelling::{command, endpoint};
use mcp_audit_model::manifest::{Contact, Gap, GapCode, Lookup, Origin, Outcome, Phase, SocketKind};
use mcp_audit_supervisor::tracer::Signal;
use serde::Serialize;

use super::Enforcement;
use super::approval::{Approval, Use};
use super::container::Container;
use super::learn::Lesson;
use super::members::{Members, Role};
use super::names::{DNS_PORT, Names};
use super::notice::{Happening, Kind, Notice};
use super::pattern::is_local;
use super::redact::Secrets;
use super::roster::Place;

/// The most alerts of one kind about one container, so that a flood of one leaves room for the others.
const ALERT_LIMIT: usize = 1000;
/// How long a lookup waits for its connection, a failed exec for the next try, and an address for its name.
const WAIT_NANOSECONDS: u64 = 1_000_000_000;
/// How many of those may wait.
const WAITING_LIMIT: usize = 1024;
/// What `docker run --init` puts before the entry point.
const DOCKER_INIT: &str = "/sbin/docker-init";
/// Go connects a UDP socket to one of these, and sends nothing, to sort a name's addresses.
const SORTING_PORTS: [u16; 2] = [9, DNS_PORT];

/// What has been said of a container.
pub(super) type Alerted = HashMap<(Happening, Kind), HashSet<String>>;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(super) struct Counts {
    pub events: u64,
    /// Distinct things outside the baseline.
    pub drift: u64,
    /// Every refusal, repeats included.
    pub refused: u64,
    #[serde(flatten)]
    pub losses: Losses,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.drift += other.drift;
        self.refused += other.refused;
        self.losses.lost += other.losses.lost;
        self.losses.cut += other.losses.cut;
        self.losses.unreadable += other.losses.unreadable;
        self.losses.undecoded += other.losses.undecoded;
    }
}

/// Something that the next events may explain.
enum Waiting {
    Lookup(String),
    FailedExec(Fact),
    /// Its lookup may have come before we did.
    Unnamed(SocketAddr, Contact),
}

pub(super) struct Watched {
    pub container: Container,
    pub place: Place,
    pub approval: Approval,
    pub names: Names,
    pub alerted: Alerted,
    pub enforcement: Enforcement,
    pub learns: bool,
    pub counts: Counts,
    pub skipped_runs: u64,
    /// What is new since these were last taken.
    pub notices: Vec<Notice>,
    pub lesson: Option<Lesson>,
    members: Members,
    /// Whether the next exec is the real entry point.
    is_under_init: bool,
    secrets: Secrets,
    folder: Normalizer<'static>,
    facts: KernelFacts,
    waiting: VecDeque<(Time, Role, Waiting)>,
    gaps: BTreeSet<GapCode>,
}

impl Watched {
    pub(super) fn new(
        container: Container,
        place: Place,
        approval: Approval,
        members: Members,
        names: Names,
        alerted: Alerted,
    ) -> Self {
        Self {
            lesson: place.late.then(Lesson::default),
            secrets: Secrets::of(&container),
            folder: container.folder(),
            container,
            place,
            approval,
            names,
            alerted,
            members,
            enforcement: Enforcement::Off,
            learns: false,
            is_under_init: false,
            counts: Counts::default(),
            skipped_runs: 0,
            notices: Vec::new(),
            facts: KernelFacts::default(),
            waiting: VecDeque::new(),
            gaps: BTreeSet::new(),
        }
    }

    pub(super) fn absorb(&mut self, signal: Signal) {
        self.counts.events += 1;
        match signal {
            Signal::Event(event) => self.event(event),
            Signal::Answer { time, name, address: None, .. } => self.lookup(time, name),
            Signal::Answer { name, address: Some(address), resolver, .. }
                if self.names.believes(resolver) =>
            {
                self.names.learn(address, &name);
            }
            Signal::Answer { .. } => {}
            Signal::Hello { time, name, to } => self.hello(time, &name, to),
            Signal::Refused { time, pid, to } => {
                self.counts.refused += 1;
                let host = self.host(self.name_of(to).as_deref(), to.ip());
                let subject = endpoint(&Contact { host, port: to.port(), ..Contact::default() });
                let event = if self.enforcement == Enforcement::DryRun {
                    Happening::WouldRefuse
                } else {
                    Happening::Refused
                };
                let notice = Notice {
                    by: self.facts.program_of(pid),
                    ..self.notice(time, event, Kind::Host, subject)
                };
                self.alert(notice.detail(format!("at {}", to.ip())), "");
            }
        }
    }

    fn event(&mut self, mut event: Event) {
        let role = self.members.role_in(&event);
        match (role, &mut event.action) {
            // No runtime uses the network from inside, so this is judged whoever does it.
            (Role::Runtime, Action::Socket { address: Address::Inet(_), .. }) => {}
            (Role::Runtime, _) => return,
            // Folding a path costs several times as much as all else that is done with its event.
            (_, Action::File { path, access, to: None, .. })
                if !self.learns && sensitivity(&self.folder.rooted(path), *access).is_none() =>
            {
                return;
            }
            (_, Action::Exec(exec)) => self.secrets.hide_in_exec(exec),
            (_, Action::File { path, to, .. }) => {
                [path].into_iter().chain(to).for_each(|path| self.secrets.hide_in(path))
            }
            _ => {}
        }
        if role == Role::Entry {
            self.start(event.time);
        }
        if let Action::Exec(exec) = &event.action {
            if std::mem::take(&mut self.is_under_init) {
                self.facts.launch();
            }
            self.is_under_init = role == Role::Entry && exec.path == DOCKER_INIT;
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
        for fact in self.facts.fold(&event, &self.folder) {
            match (fact, inet) {
                (Fact::Contact(contact), Some((operation, to))) => {
                    self.contact(event.time, role, operation, to, contact)
                }
                // A health check is the operator's, and no behaviour of the server's.
                (Fact::Program(_), _) if role == Role::HealthCheck => {}
                (fact @ Fact::Program(_), _) if event.outcome != Outcome::Allowed => {
                    self.put_off(event.time, role, Waiting::FailedExec(fact));
                }
                (fact, _) => self.judge(event.time, role, fact),
            }
        }
    }

    fn start(&mut self, time: Time) {
        self.facts.launch();
        // The cgroup programs may have come after it, under a parent that was new to us.
        let is_covered = !self.place.tapped.as_ref().is_ok_and(|since| *since > time);
        if !is_covered && !self.place.late {
            let notice = Notice::about(&self.container, Happening::AttachedLate);
            self.notices.push(notice.detail("its first host names and connections may have gone unchecked"));
        }
        self.place.late = !is_covered;
        self.lesson.get_or_insert_default().from_start |= is_covered && self.place.tapped.is_ok();
    }

    fn lookup(&mut self, time: Time, name: String) {
        // Reverse lookups and its own host name lead to no one new.
        let is_noise = name.ends_with(".in-addr.arpa")
            || name.ends_with(".ip6.arpa")
            || name.is_empty()
            || self.container.id.get(..12) == Some(self.names.as_asked(&name));
        if !is_noise
            && !self.waiting.iter().any(|(.., it)| matches!(it, Waiting::Lookup(other) if *other == name))
        {
            self.put_off(time, Role::Server, Waiting::Lookup(name));
        }
    }

    /// An address can have several names. The latest counts, unless it is approved on other ports only.
    fn name_of(&self, to: SocketAddr) -> Option<String> {
        let latest = self.names.of(to.ip()).next().filter(|_| !is_local(to.ip()))?;
        let is_familiar = self.names.approved_ports(latest, &self.approval).next().is_some();
        let fitting = self.names.of(to.ip()).find(|name| is_familiar && self.allows_name(name, to.port()));
        Some(fitting.unwrap_or(latest).into())
    }

    fn allows_name(&self, name: &str, port: u16) -> bool {
        self.names.approved_ports(name, &self.approval).any(|approved| approved == 0 || approved == port)
    }

    fn host(&self, name: Option<&str>, address: IpAddr) -> String {
        match name {
            Some(name) => self.folder.host(&self.secrets.hide_in_name(name)),
            None if is_local(address) => "localhost".into(),
            None => address.to_string(),
        }
    }

    fn contact(
        &mut self,
        time: Time,
        role: Role,
        operation: SocketOperation,
        to: SocketAddr,
        contact: Contact,
    ) {
        let name = self.name_of(to);
        let sorts = operation == SocketOperation::Connect
            && contact.transport == SocketKind::Udp
            && SORTING_PORTS.contains(&to.port());
        if (sorts && name.is_some()) || (to.port() == DNS_PORT && self.names.believes(to.ip())) {
            return;
        }
        if name.is_none() && self.place.late && contact.transport == SocketKind::Tcp && !is_local(to.ip()) {
            return self.put_off(time, role, Waiting::Unnamed(to, contact));
        }
        self.reach(time, role, name.as_deref(), to, contact);
    }

    /// A client chooses what it says in its hello. So that can accuse, but excuses only where we came late.
    fn hello(&mut self, time: Time, name: &str, to: SocketAddr) {
        if name.is_empty()
            || name.parse::<IpAddr>().is_ok()
            || (is_local(to.ip()) && self.container.has_own_network)
        {
            return;
        }
        let is_it = |(.., it): &(_, _, Waiting)| matches!(it, Waiting::Unnamed(address, _) if *address == to);
        let (mut role, mut contact) = (Role::Server, Contact { port: to.port(), ..Contact::default() });
        if let Some((_, its_role, Waiting::Unnamed(_, unnamed))) =
            self.waiting.iter().position(is_it).and_then(|at| self.waiting.remove(at))
        {
            (role, contact) = (its_role, unnamed);
            self.waiting.retain(|entry| !is_it(entry));
            self.names.learn(to.ip(), name);
        } else if self.name_of(to).is_some_and(|known| known == name || self.names.as_asked(&known) == name) {
            return;
        }
        self.reach(time, role, Some(name), to, contact);
    }

    fn reach(&mut self, time: Time, role: Role, name: Option<&str>, to: SocketAddr, mut contact: Contact) {
        if let Some(asked) = name.map(|name| self.names.as_asked(name)) {
            self.waiting.retain(
                |(.., it)| !matches!(it, Waiting::Lookup(other) if self.names.as_asked(other) == asked),
            );
        }
        let is_allowed = name.is_some_and(|name| self.allows_name(name, to.port()))
            || self.approval.hosts().any(|rule| rule.has_address(to.ip()) && rule.has_port(to.port()));
        if is_allowed && !self.learns {
            return;
        }
        contact.host = self.host(name, to.ip());
        if !is_allowed {
            let notice = self.finding(time, role, Kind::Host, endpoint(&contact), &contact.origin);
            self.alert(if name.is_some() { notice.detail(format!("at {}", to.ip())) } else { notice }, "");
            // Its next lookup may find no new connection to explain it, as the kernel drops repeats.
            let lookups = self.alerted.entry((self.verdict(), Kind::Lookup)).or_default();
            lookups.extend((lookups.len() < ALERT_LIMIT).then(|| contact.host.clone()));
        }
        let asked = name.map_or(&*contact.host, |name| self.names.as_asked(name));
        let variable =
            [&*contact.host, asked].into_iter().find_map(|host| self.container.variable_naming(host));
        contact.origin.setting = variable.filter(|_| !is_local(to.ip())).map(String::from);
        self.learn(role, Fact::Contact(contact));
    }

    fn judge(&mut self, time: Time, role: Role, fact: Fact) {
        match &fact {
            Fact::File(file) if !self.approval.allows_file(file) => {
                let notice = self.finding(time, role, Kind::File, file.path.clone(), &file.origin);
                let notice = Notice {
                    access: Some(file.access),
                    outcome: Some(file.outcome),
                    sensitive: file.sensitive,
                    ..notice
                };
                self.alert(notice, &format!("{:?}", Use::from(file.access)));
            }
            Fact::Program(run) if !self.approval.allows_program(&run.program) => {
                let notice = self.finding(time, role, Kind::Program, run.program.clone(), &run.origin);
                self.alert(Notice { outcome: Some(run.outcome), ..notice.detail(command(run)) }, "");
            }
            Fact::Contact(socket) if !self.approval.allows_socket(&socket.host) => {
                self.alert(self.finding(time, role, Kind::Host, endpoint(socket), &socket.origin), "");
            }
            Fact::Privileged(tried) if !self.approval.allows_privilege(tried.action) => {
                let notice =
                    self.finding(time, role, Kind::Privilege, tried.action.to_string(), &tried.origin);
                self.alert(Notice { outcome: Some(tried.outcome), ..notice }, "");
            }
            _ => {}
        }
        self.learn(role, fact);
    }

    /// What an operator does in a container is not approved for its server.
    fn learn(&mut self, role: Role, fact: Fact) {
        if self.learns && role != Role::Visitor {
            self.lesson.get_or_insert_default().facts.insert(fact);
        }
    }

    fn put_off(&mut self, time: Time, role: Role, waiting: Waiting) {
        if self.waiting.len() >= WAITING_LIMIT {
            self.settle_first();
        }
        self.waiting.push_back((time, role, waiting));
    }

    pub(super) fn is_unsettled(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Judges what has waited long enough.
    pub(super) fn settle(&mut self, now: Time) {
        while self.waiting.front().is_some_and(|(since, ..)| since.0 + WAIT_NANOSECONDS <= now.0) {
            self.settle_first();
        }
    }

    fn settle_first(&mut self) {
        match self.waiting.pop_front() {
            Some((time, role, Waiting::FailedExec(fact))) => self.judge(time, role, fact),
            Some((time, role, Waiting::Unnamed(to, contact))) => self.reach(time, role, None, to, contact),
            Some((time, role, Waiting::Lookup(name))) => {
                let asked = self.names.as_asked(&name);
                let shown = if asked.contains('.') { asked } else { &name };
                let (host, origin) = (self.folder.host(&self.secrets.hide_in_name(shown)), Origin::default());
                // A service's records are kept under labels such as `_mongodb._tcp`.
                let owner =
                    shown.split('.').skip_while(|label| label.starts_with('_')).collect::<Vec<_>>().join(".");
                if ![&name, asked, &owner].iter().any(|name| self.approval.allows_lookup(name)) {
                    self.alert(self.finding(time, role, Kind::Lookup, host.clone(), &origin), "");
                }
                self.learn(role, Fact::Lookup(Lookup { host, origin }));
            }
            None => {}
        }
    }

    /// Takes note of losses that have grown.
    pub(super) fn lose(&mut self, losses: Losses, gaps: Vec<Gap>) {
        if losses.lost > self.counts.losses.lost {
            self.members.recount(&self.place.folder);
        }
        self.counts.losses = losses;
        gaps.into_iter().for_each(|gap| self.gap(gap));
    }

    fn gap(&mut self, gap: Gap) {
        if self.gaps.insert(gap.code) {
            let notice = Notice {
                subject: Some(gap.code.to_string()),
                ..Notice::about(&self.container, Happening::Gap)
            };
            self.notices.push(notice.detail(&gap.summary));
            self.lesson.get_or_insert_default().gaps.insert(gap.during(Phase::Running));
        }
    }

    fn verdict(&self) -> Happening {
        if self.approval.baseline.is_some() { Happening::Drift } else { Happening::Seen }
    }

    fn notice(&self, time: Time, event: Happening, kind: Kind, subject: String) -> Notice {
        let baseline = self.approval.baseline.clone();
        Notice {
            kind: Some(kind),
            subject: Some(subject),
            baseline,
            ..Notice::about(&self.container, event).at(time)
        }
    }

    fn finding(&self, time: Time, role: Role, kind: Kind, subject: String, origin: &Origin) -> Notice {
        Notice {
            by: origin.by.clone(),
            from_outside: role == Role::Visitor,
            ..self.notice(time, self.verdict(), kind, subject)
        }
    }

    /// Says something once. `aspect` tells apart things to be said of one subject.
    fn alert(&mut self, notice: Notice, aspect: &str) {
        let subject = format!("{}{aspect}", notice.subject.as_deref().unwrap_or_default());
        let said = self.alerted.entry((notice.event, notice.kind.unwrap_or(Kind::Host))).or_default();
        if said.contains(&subject) {
            return;
        }
        if said.len() >= ALERT_LIMIT {
            return self.gap(mcp_audit_analysis::observe::limit("alerts"));
        }
        said.insert(subject);
        self.counts.drift += u64::from(notice.event == Happening::Drift);
        self.notices.push(notice);
    }
}
