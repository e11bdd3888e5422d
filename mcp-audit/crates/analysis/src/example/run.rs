//! Writes a record by hand.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;

use mcp_audit_model::evidence::*;
use mcp_audit_model::manifest::{Access, Outcome, Phase, Protocol, SocketKind};
use serde_json::{Value, json};

use crate::canary::Canaries;
use crate::observe::{Observations, observe};

pub const PACKAGE: &str = "/app/node_modules/server";
/// The server's pid on the host.
pub const SERVER: u32 = 1000;
pub const MILLISECOND: u64 = 1_000_000;

/// Builds a record in the order in which things happen. Each step takes a millisecond.
pub struct Run {
    pub record: Record,
    pub canaries: Canaries,
    pub now: u64,
    /// The process that acts next.
    pid: u32,
    names: Vec<String>,
}

impl Run {
    pub fn unstarted() -> Self {
        static CANARIES: LazyLock<Canaries> = LazyLock::new(|| {
            let canaries = Canaries::from_seed(7);
            // Clones then share the index.
            canaries.scanner();
            canaries
        });
        let mut record = Record::default();
        record.subject.package_path = PACKAGE.into();
        Self { record, canaries: CANARIES.clone(), now: 0, pid: SERVER, names: Vec::new() }
    }

    /// A server that has been launched, and is in its start-up window.
    pub fn started() -> Self {
        let mut run = Self::unstarted();
        run.record.session.protocol = Some(Protocol::default());
        run.window(Phase::Startup, Purpose::Start)
            .exec("/usr/bin/node", &["node", "/app/node_modules/.bin/server"]);
        run
    }

    pub fn value(&self, label: &str) -> String {
        self.canaries.get(label).unwrap().value().unwrap().to_owned()
    }

    pub fn window(&mut self, phase: Phase, purpose: Purpose) -> &mut Self {
        let window = Window::new(phase, purpose, Capture::default());
        match window.purpose {
            Purpose::Script(_) => self.record.install.push(window),
            _ => self.record.session.windows.push(window),
        }
        self.by(SERVER)
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> &mut Self {
        self.call_as(CallKind::Required, tool, arguments)
    }

    /// A call that succeeds, and is answered when [`Self::reply`] says so.
    pub fn call_as(&mut self, kind: CallKind, tool: &str, arguments: Value) -> &mut Self {
        let values = arguments.as_object().unwrap().iter();
        let supplied = values
            .map(|(name, value)| Supplied { argument: name.clone(), value: value.as_str().unwrap().into() });
        let call = Call {
            kind,
            supplied: supplied.collect(),
            arguments,
            outcome: CallOutcome::Succeeded,
            reply: Value::Null,
            sent: self.tick(),
            answered: None,
            unsure_from: None,
        };
        self.window(Phase::Tool(tool.into()), Purpose::Call(call.into()))
    }

    pub fn reply(&mut self, outcome: CallOutcome, text: &str) -> &mut Self {
        let answered = Some(self.tick());
        let call = self.current_call();
        (call.outcome, call.answered, call.reply) = (
            outcome,
            answered,
            json!({ "content": [{ "text": text }], "isError": outcome != CallOutcome::Succeeded }),
        );
        self
    }

    pub fn done(&mut self) -> &mut Self {
        self.reply(CallOutcome::Succeeded, "done")
    }

    /// The server goes idle, so what follows may be an older timer's work.
    pub fn idle_after_reply(&mut self) -> &mut Self {
        self.current_call().unsure_from = Some(self.tick());
        self
    }

    pub fn capture(&mut self) -> &mut Capture {
        &mut self.current().capture
    }

    pub fn by(&mut self, pid: u32) -> &mut Self {
        self.pid = pid;
        self
    }

    pub fn event(&mut self, action: Action, outcome: Outcome) -> &mut Self {
        let event = Event { time: self.tick(), pid: self.pid, action, outcome };
        self.capture().events.push(event);
        self
    }

    pub fn file(&mut self, path: &str, access: Access, outcome: Outcome) -> &mut Self {
        self.event(Action::File { path: path.into(), access, id: None, to: None }, outcome)
    }

    pub fn read(&mut self, path: &str) -> &mut Self {
        self.file(path, Access::Read, Outcome::Allowed)
    }

    pub fn write(&mut self, path: &str) -> &mut Self {
        self.file(path, Access::Write, Outcome::Allowed)
    }

    /// Forks, and goes on as the child.
    pub fn fork(&mut self) -> &mut Self {
        let child = self.pid + 10;
        self.event(Action::Fork { child }, Outcome::Allowed).by(child)
    }

    pub fn exec(&mut self, path: &str, args: &[&str]) -> &mut Self {
        self.exec_with(path, args, Outcome::Allowed, |_| {})
    }

    pub fn exec_with(
        &mut self,
        path: &str,
        args: &[&str],
        outcome: Outcome,
        adjust: impl FnOnce(&mut Exec),
    ) -> &mut Self {
        let mut exec = Exec {
            path: path.into(),
            image: if outcome == Outcome::Allowed { path.into() } else { String::new() },
            args: args.iter().map(ToString::to_string).collect(),
            inner_pid: self.pid - SERVER + 2,
            ..Exec::default()
        };
        adjust(&mut exec);
        self.event(Action::Exec(exec), outcome)
    }

    pub fn socket(&mut self, operation: SocketOperation, transport: SocketKind, address: &str) -> &mut Self {
        let address = address.parse().map_or_else(|_| Address::Unix(address.into()), Address::Inet);
        self.event(Action::Socket { operation, transport, address }, Outcome::Allowed)
    }

    pub fn traffic(&mut self, exchange: Exchange) -> &mut Self {
        let traffic = Traffic { time: self.tick(), exchange };
        self.capture().traffic.push(traffic);
        self
    }

    pub fn lookup(&mut self, name: &str) -> &mut Self {
        let addresses = vec![self.address_of(name)];
        self.traffic(Exchange::Lookup { name: name.into(), record: "A".into(), addresses })
    }

    /// Resolves a name and connects to it, as the kernel and the gateway both see.
    pub fn connect(&mut self, name: &str, port: u16) -> Peer {
        let address = SocketAddr::new(self.address_of(name), port);
        let peer =
            Peer { connection: self.now, address, name: Some(name.into()), transport: SocketKind::Tcp };
        self.lookup(name).socket(SocketOperation::Connect, SocketKind::Tcp, &address.to_string());
        self.traffic(Exchange::Connection(peer.clone()));
        peer
    }

    /// `line` is a method and a target.
    pub fn request(
        &mut self,
        host: &str,
        line: &str,
        headers: &[(&str, &str)],
        body: impl Into<Blob>,
    ) -> &mut Self {
        let (method, target) = line.split_once(' ').unwrap();
        let request = Request {
            peer: self.connect(host, 443),
            tls: true,
            method: method.into(),
            target: target.into(),
            headers: headers.iter().map(|(name, value)| (name.to_string(), Blob::from(*value))).collect(),
            body: body.into(),
            status: if self.record.session.windows.is_empty() { 403 } else { 200 },
            reply: r#"{"next":"https://cursor.test/2"}"#.into(),
        };
        self.traffic(Exchange::Request(request))
    }

    pub fn get(&mut self, host: &str) -> &mut Self {
        self.request(host, "GET /", &[], "")
    }

    pub fn observe(&self) -> Observations {
        observe(&self.record, &self.canaries)
    }

    /// One kind of a phase's facts, as JSON.
    pub fn facts(&self, phase: &str, kind: &str) -> Value {
        let facts = self.observe().phases.remove(&phase.parse().unwrap()).unwrap_or_default();
        json!(facts).get(kind).cloned().unwrap_or(json!([]))
    }

    fn tick(&mut self) -> Time {
        self.now += MILLISECOND;
        Time(self.now)
    }

    pub fn current(&mut self) -> &mut Window {
        self.record.session.windows.last_mut().or(self.record.install.last_mut()).unwrap()
    }

    fn current_call(&mut self) -> &mut Call {
        let Purpose::Call(call) = &mut self.current().purpose else { panic!("no call is under way") };
        call
    }

    fn address_of(&mut self, name: &str) -> IpAddr {
        let known = self.names.iter().position(|known| known == name);
        let index = known.unwrap_or(self.names.len());
        self.names.extend(known.is_none().then(|| name.to_owned()));
        Ipv4Addr::from_bits((u32::from(INVENTED_NETWORK) << 24) + 1 + index as u32).into()
    }
}
