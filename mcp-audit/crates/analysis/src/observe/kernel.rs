//! Folds kernel events into facts, one at a time. It needs no gateway, driver or canaries.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};

use mcp_audit_model::evidence::{Action, Address, Event, Exec, FileId, OWN_ADDRESSES, SocketOperation};
use mcp_audit_model::manifest::{
    Access, Contact, FileFact, Origin, Outcome, Privilege, PrivilegedTry, Program, SocketKind,
};

use super::normalize::{Normalizer, bare_name};
use super::processes::{self, Processes};
use super::sensitive::{is_sensitive, sensitivity};
use super::{Fact, Noise, pids, routine};

/// The most arguments of one program that a manifest quotes.
const ARGUMENT_LIMIT: usize = 100;
const DNS_PORT: u16 = 53;
/// C libraries connect a UDP socket to these ports, and send nothing, to sort a name's addresses.
const SORTING_PORTS: [u16; 2] = [0, 65535];
/// What must be remembered from one event of a container to the next.
#[derive(Debug, Default)]
pub struct KernelFacts {
    processes: Processes,
    /// The true path of each sensitive file, whatever it is called now.
    identities: HashMap<FileId, String>,
    /// Paths that have been given a second name.
    linked: HashSet<String>,
    names: HashMap<IpAddr, String>,
    resolvers: HashSet<IpAddr>,
    /// Ports that a `bind` asked for by number.
    asked_ports: HashSet<u16>,
    /// Ports that the kernel chose, and that so differ in every run.
    chosen_ports: HashSet<u16>,
}

impl KernelFacts {
    /// Says that the next exec is an entry point's, which is no fact.
    pub fn launch(&mut self) {
        self.processes.launch();
    }

    /// Lets a file be recognised under any name, if it is sensitive.
    pub fn know_file(&mut self, id: FileId, path: &str, normalizer: &Normalizer<'_>) {
        if is_sensitive(&normalizer.rooted(path)) {
            self.identities.insert(id, path.to_owned());
        }
    }

    /// Says which name the container was given an address for.
    pub fn know_name(&mut self, address: IpAddr, name: &str) {
        self.names.insert(address.to_canonical(), name.to_owned());
    }

    /// Says that DNS questions to this address are lookups, not contacts.
    pub fn know_resolver(&mut self, address: IpAddr) {
        self.resolvers.insert(address);
    }

    pub fn name_of(&self, address: IpAddr) -> Option<&str> {
        self.names.get(&address.to_canonical()).map(String::as_str)
    }

    /// The program that a process runs, unless it is the server's own.
    pub fn program_of(&self, pid: u32) -> Option<String> {
        self.processes.get(pid).and_then(|process| process.program.clone())
    }

    /// What an event says about the server's behaviour, which is often nothing.
    pub fn fold(&mut self, event: &Event, normalizer: &Normalizer<'_>) -> Vec<Fact> {
        let told = |part: Result<Fact, Noise>| part.map_or_else(|rule| rule.word().map(Fact::Folded), Some);
        self.explain(event, normalizer).into_iter().filter_map(told).collect()
    }

    /// For each thing that an event did, and so at least once: the fact, or the rule that leaves it out.
    pub(super) fn explain(&mut self, event: &Event, normalizer: &Normalizer<'_>) -> Vec<Result<Fact, Noise>> {
        let is_browser = self.processes.get(event.pid).is_some_and(|process| process.is_browser);
        let heeded = |fact: Fact| {
            if is_browser && is_browsers_own(&fact, event) { Err(Noise::Browser) } else { Ok(fact) }
        };
        self.parts(event, normalizer).into_iter().map(|part| part.and_then(heeded)).collect()
    }

    fn parts(&mut self, event: &Event, normalizer: &Normalizer<'_>) -> Vec<Result<Fact, Noise>> {
        vec![match &event.action {
            Action::Fork { child } => {
                self.processes.fork(event.pid, *child);
                Err(Noise::ProcessLifetime)
            }
            Action::Exit => {
                self.processes.exit(event.pid);
                Err(Noise::ProcessLifetime)
            }
            Action::Exec(exec) => self.exec(event, exec, normalizer).map(Fact::Program),
            Action::File { path, access, id, to } => {
                self.follow_names(path, *access, to.as_deref(), event.outcome);
                let path = id.and_then(|id| self.identities.get(&id)).unwrap_or(path);
                // A rename or a link writes its new name, which is how most files are replaced.
                let made = to.iter().map(|to| self.file(event, to, Access::Write, normalizer));
                return std::iter::once(self.file(event, path, *access, normalizer)).chain(made).collect();
            }
            Action::Socket { operation, transport, address } => {
                self.socket(event.pid, *operation, *transport, address, normalizer)
            }
            Action::Privileged(Privilege::IoUring) => Err(Noise::IoUringSetup),
            Action::Privileged(action) => {
                let origin = Origin { by: self.program_of(event.pid), ..Origin::default() };
                Ok(Fact::Privileged(PrivilegedTry { action: *action, outcome: event.outcome, origin }))
            }
        }]
    }

    /// Whom traffic to this address reaches, or nothing if it is the name server.
    pub fn contact(
        &self,
        address: SocketAddr,
        transport: SocketKind,
        normalizer: &Normalizer<'_>,
    ) -> Option<Contact> {
        (!self.is_resolver(address)).then(|| self.endpoint(address, transport, normalizer))
    }

    pub(super) fn is_resolver(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        address.port() == DNS_PORT && (ip.is_loopback() || self.resolvers.contains(&ip))
    }

    pub(super) fn endpoint(
        &self,
        address: SocketAddr,
        transport: SocketKind,
        normalizer: &Normalizer<'_>,
    ) -> Contact {
        let (ip, port) = (address.ip().to_canonical(), address.port());
        let is_local = ip.is_loopback() || ip.is_unspecified() || OWN_ADDRESSES.contains(&ip);
        let host = match self.name_of(ip) {
            _ if is_local => "127.0.0.1".into(),
            Some(name) => name.to_owned(),
            None => ip.to_string(),
        };
        let port = if is_local && self.chosen_ports.contains(&port) { 0 } else { port };
        Contact { host: normalizer.host(&host), port, transport, origin: normalizer.origin_of_host(&host) }
    }

    fn exec(&mut self, event: &Event, exec: &Exec, normalizer: &Normalizer<'_>) -> Result<Program, Noise> {
        let is_start_up = self.processes.is_start_up(event.pid, exec);
        let caller = self.processes.caller(event.pid, exec);
        if event.outcome == Outcome::Allowed {
            self.processes.exec(event.pid, exec, normalizer);
        }
        if is_start_up {
            return Err(Noise::EntryPoint);
        }
        if processes::continues_browser(&caller, exec) {
            return Err(Noise::Browser);
        }
        let searched = event.outcome != Outcome::Allowed && exec.path.contains("bin/");
        let program =
            if searched { normalizer.text(&bare_name(&exec.path)) } else { normalizer.program(&exec.path) };
        let given = processes::arguments(exec);
        let mut args: Vec<_> = given.iter().take(ARGUMENT_LIMIT).map(|arg| normalizer.text(arg)).collect();
        pids::in_arguments(&program, &mut args, &caller);
        args.extend((given.len() > ARGUMENT_LIMIT).then(|| "…".to_owned()));
        let argument = normalizer.arguments_in(&exec.path).into_iter().next();
        Ok(Program {
            program,
            args,
            outcome: event.outcome,
            origin: Origin { by: caller.program, argument, ..Origin::default() },
        })
    }

    /// Forgets the identity of a file that is gone, since a new file may be given its inode.
    fn follow_names(&mut self, path: &str, access: Access, to: Option<&str>, outcome: Outcome) {
        let gone = match (access, outcome) {
            (Access::Delete, Outcome::Allowed) => Some(path),
            (Access::Rename, Outcome::Allowed) => to,
            (Access::Link, Outcome::Allowed) if self.identities.values().any(|known| known == path) => {
                self.linked.insert(path.to_owned());
                None
            }
            _ => None,
        };
        if let Some(gone) = gone.filter(|gone| !self.linked.contains(*gone)) {
            self.identities.retain(|_, known| known != gone);
        }
    }

    fn file(
        &self,
        event: &Event,
        path: &str,
        access: Access,
        normalizer: &Normalizer<'_>,
    ) -> Result<Fact, Noise> {
        if access == Access::Mkdir && matches!(event.outcome, Outcome::Failed | Outcome::Missing) {
            return Err(Noise::FolderNotMade);
        }
        let process = self.processes.get(event.pid);
        let own = process.and_then(|process| pids::as_own_proc_path(path, process));
        let path = own.as_deref().unwrap_or(path);
        if let Some(rule) =
            routine::rule(path, access, event.outcome, || normalizer.rooted(path).starts_with("$PACKAGE"))
            && !is_secret_at_home(path, access, normalizer)
        {
            return Err(rule);
        }
        let rooted = normalizer.rooted(path);
        let sensitive = sensitivity(&rooted, access);
        if access == Access::Check && sensitive.is_none() {
            return Err(Noise::ExistenceCheck);
        }
        let folded = match process {
            Some(process) if sensitive.is_none() => pids::in_path(normalizer.path(path), process),
            _ => normalizer.path(path),
        };
        // Whether another process is still there, and whose it is, is a matter of timing.
        let racy = folded.starts_with("/proc/{pid}") && !access.changes();
        let outcome = if racy { Outcome::Allowed } else { event.outcome };
        let origin = Origin { by: self.program_of(event.pid), ..normalizer.origin_of_path(&rooted) };
        Ok(Fact::File(FileFact { path: folded, access, outcome, sensitive, origin }))
    }

    fn socket(
        &mut self,
        pid: u32,
        operation: SocketOperation,
        transport: SocketKind,
        address: &Address,
        normalizer: &Normalizer<'_>,
    ) -> Result<Fact, Noise> {
        let outbound = matches!(operation, SocketOperation::Connect | SocketOperation::Send);
        let only_connects_udp = operation == SocketOperation::Connect && transport == SocketKind::Udp;
        let mut contact = match address {
            Address::Unix(path) if outbound && Noise::Resolver.covers(path) => return Err(Noise::Resolver),
            Address::Unix(_) if operation == SocketOperation::Bind => return Err(Noise::Bind),
            Address::Unix(path) => {
                let origin = normalizer.origin_of_path(&normalizer.rooted(path));
                let host = pids::in_path(
                    normalizer.path(path),
                    &self.processes.get(pid).cloned().unwrap_or_default(),
                );
                Contact { host, port: 0, transport: SocketKind::Unix, origin }
            }
            Address::Inet(address) if only_connects_udp && SORTING_PORTS.contains(&address.port()) => {
                return Err(Noise::AddressSorting);
            }
            Address::Inet(address) if outbound => {
                self.contact(*address, transport, normalizer).ok_or(Noise::Resolver)?
            }
            Address::Inet(address) => {
                self.listener(operation, *address, transport, normalizer).ok_or(Noise::Bind)?
            }
        };
        contact.origin.by = self.program_of(pid);
        Ok(if outbound { Fact::Contact(contact) } else { Fact::Listening(contact) })
    }

    fn listener(
        &mut self,
        operation: SocketOperation,
        address: SocketAddr,
        transport: SocketKind,
        normalizer: &Normalizer<'_>,
    ) -> Option<Contact> {
        let port = address.port();
        if operation == SocketOperation::Bind {
            self.asked_ports.insert(port);
            // Clients bind too. Only a UDP socket on a port of its own choosing serves without `listen`.
            if transport != SocketKind::Udp || port == 0 {
                return None;
            }
        }
        if !self.asked_ports.contains(&port) {
            self.chosen_ports.insert(port);
        }
        let port = if self.chosen_ports.contains(&port) { 0 } else { port };
        Some(Contact {
            host: normalizer.host(&address.ip().to_string()),
            port,
            transport,
            origin: Origin::default(),
        })
    }
}

/// What a browser does wherever it is sent. The user's files, what we named, programs and real contacts are not.
fn is_browsers_own(fact: &Fact, event: &Event) -> bool {
    match fact {
        Fact::File(file) => {
            let is_users = file.path.starts_with("$WORK")
                || file.path.strip_prefix("$HOME/").is_some_and(|rest| !rest.starts_with('.'));
            (file.sensitive.is_none() || file.path == "/etc/passwd")
                && file.origin.argument.is_none()
                && !is_users
        }
        // It connects a datagram socket, and sends nothing, to learn whether there is a route.
        Fact::Contact(to) => {
            to.transport == SocketKind::Unix
                || to.transport == SocketKind::Udp
                    && matches!(event.action, Action::Socket { operation: SocketOperation::Connect, .. })
        }
        // Its resolver binds datagram sockets to random ports.
        Fact::Listening(at) => at.transport != SocketKind::Tcp,
        // Its crash reporter tries to attach to a part that is dying.
        Fact::Privileged(tried) => tried.action == Privilege::Ptrace && tried.outcome == Outcome::Denied,
        _ => false,
    }
}

/// An image may have its home in a folder such as `/app`, whose other files are routine.
fn is_secret_at_home(path: &str, access: Access, normalizer: &Normalizer<'_>) -> bool {
    let rooted = normalizer.rooted(path);
    (rooted.starts_with("$HOME/.") || rooted.starts_with("$WORK/.")) && sensitivity(&rooted, access).is_some()
}
