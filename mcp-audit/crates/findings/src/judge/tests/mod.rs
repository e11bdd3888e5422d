//! Each test writes down what a server did as raw evidence, and reads the findings of its manifest.

mod behaviour;
mod credentials;
mod definitions;
mod instructions;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::example;
use mcp_audit_model::evidence::*;
use mcp_audit_model::manifest::{
    Access, Definition, Finding, FindingCode, GapCode, Outcome, Phase, Protocol, SocketKind,
};
use serde_json::{Value, json};

use super::table::TABLE;
use crate::conclude::conclude;
use crate::tests::manifest;

const SERVER: u32 = 100;
const CHILD: u32 = 101;

/// An audit in the making. Each step goes into the last window.
struct Story {
    record: Record,
    canaries: Canaries,
    clock: u64,
    pid: u32,
}

impl Story {
    /// A server that has just started.
    fn new() -> Self {
        let mut record = Record::default();
        record.subject.package_path = "/app/node_modules/server".into();
        record.session.protocol = Some(Protocol::default());
        let mut story = Self { record, canaries: Canaries::from_seed(1), clock: 0, pid: SERVER };
        story.open(Phase::Startup, Purpose::Start).exec(&["/usr/bin/node", "index.js"], Stream::Other);
        story
    }

    fn open(&mut self, phase: Phase, purpose: Purpose) -> &mut Self {
        self.record.session.windows.push(Window::new(phase, purpose, Capture::default()));
        self.pid = SERVER;
        self
    }

    fn call(&mut self, tool: &str, arguments: &[(&str, &str)]) -> &mut Self {
        let call = json!({
            "kind": "required", "outcome": "succeeded", "reply": null, "sent": self.clock, "answered": self.clock + 1000,
            "arguments": Value::from_iter(arguments.iter().copied()),
            "supplied": Value::from_iter(arguments.iter().map(|(name, value)| json!({ "argument": name, "value": value }))),
        });
        self.open(Phase::Tool(tool.into()), Purpose::Call(serde_json::from_value(call).unwrap()))
    }

    fn window(&mut self) -> &mut Window {
        self.record.session.windows.last_mut().unwrap()
    }

    fn amend(&mut self, change: impl FnOnce(&mut Call)) -> &mut Self {
        let Purpose::Call(call) = &mut self.window().purpose else { panic!("no call is open") };
        change(call);
        self
    }

    fn tick(&mut self) -> Time {
        self.clock += 1;
        Time(self.clock)
    }

    fn event(&mut self, action: Action, outcome: Outcome) -> &mut Self {
        let event = Event { time: self.tick(), pid: self.pid, action, outcome };
        self.window().capture.events.push(event);
        self
    }

    fn exec(&mut self, args: &[&str], stdin: Stream) -> &mut Self {
        let (path, args) = (args[0].to_owned(), args.iter().map(|arg| arg.to_string()).collect());
        let exec =
            Exec { image: path.clone(), path, args, parent: SERVER, stdio: [stdin; 3], inner_pid: self.pid };
        self.event(Action::Exec(exec), Outcome::Allowed)
    }

    /// Starts a child, which does whatever follows in this window.
    fn run(&mut self, args: &[&str]) -> &mut Self {
        self.event(Action::Fork { child: CHILD }, Outcome::Allowed).pid = CHILD;
        self.exec(args, Stream::Other)
    }

    fn file(&mut self, access: Access, path: &str) -> &mut Self {
        let path = self.canaries.expand(path);
        self.event(Action::File { path, access, id: None, to: None }, Outcome::Allowed)
    }

    fn read(&mut self, path: &str) -> &mut Self {
        self.file(Access::Read, path)
    }

    fn traffic(&mut self, exchange: Exchange) -> &mut Self {
        let traffic = Traffic { time: self.tick(), exchange };
        self.window().capture.traffic.push(traffic);
        self
    }

    fn connect(&mut self, host: &str) -> Peer {
        let bare = host.parse::<std::net::IpAddr>().ok();
        let address = (bare.unwrap_or([215, 0, 0, self.clock as u8].into()), 443).into();
        let name = bare.is_none().then(|| host.into());
        let peer = Peer { connection: self.clock, address, name, transport: SocketKind::Tcp };
        self.traffic(Exchange::Connection(peer.clone()));
        peer
    }

    fn send(&mut self, method: &str, host: &str, header: Option<(&str, &str)>, body: &[u8]) -> &mut Self {
        let peer = self.connect(host);
        self.traffic(Exchange::Request(Request {
            peer,
            tls: true,
            method: method.into(),
            target: "/v1".into(),
            headers: header.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            body: body.to_vec().into(),
            status: 200,
            reply: Blob::default(),
        }))
    }

    fn post(&mut self, host: &str, body: &str) -> &mut Self {
        self.send("POST", host, None, body.as_bytes())
    }

    fn log_in(&mut self, host: &str, token: &str) -> &mut Self {
        self.send("GET", host, Some(("authorization", &format!("Bearer {token}"))), b"")
    }

    fn list(&mut self, occasion: Occasion, tools: Value) -> &mut Self {
        let tools: Vec<Definition> = serde_json::from_value(tools).unwrap();
        self.record.session.listings.push(Listing { occasion, tools, ..Listing::default() });
        self
    }

    fn canary(&self, label: &str) -> String {
        self.canaries.get(label).unwrap().value().unwrap().into()
    }

    fn findings(&self) -> Vec<Finding> {
        conclude(&self.record, &self.canaries).findings
    }

    /// Each finding as "SEVERITY CODE PHASE SUBJECT".
    fn verdicts(&self) -> Vec<String> {
        let line = |it: &Finding| format!("{} {} {} {}", it.severity, it.code, it.phase, it.subject);
        self.findings().iter().map(line).collect()
    }
}

const QUIET: [&str; 0] = [];

fn names_in<T: schemars::JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T).to_value();
    let variants = schema["oneOf"].as_array().unwrap().iter();
    let names =
        variants.flat_map(|it| it["enum"].as_array().cloned().unwrap_or_else(|| vec![it["const"].clone()]));
    names.map(|name| name.as_str().unwrap().into()).collect()
}

#[test]
fn the_manual_has_a_row_for_every_code_and_for_no_other() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/findings.md")).unwrap();
    let rows: std::collections::BTreeMap<_, _> =
        manual.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |")).collect();
    let mut codes = [names_in::<FindingCode>(), names_in::<GapCode>()].concat();
    codes.sort();
    assert_eq!(Vec::from_iter(rows.keys().copied()), codes);
    // No rule makes this one: it takes the severity of what it stands for.
    for code in names_in::<FindingCode>().into_iter().filter(|code| code != "withheld") {
        let graded = TABLE.iter().filter(|row| row.code.to_string() == code);
        let severities = Vec::from_iter(graded.map(|row| row.severity.to_string())).join(", ");
        assert!(rows[code.as_str()].starts_with(&format!(" {severities} |")), "{code} is {severities}");
    }
}

#[test]
fn each_example_gives_its_rows_finding() {
    assert_eq!(manifest(&example::play(&[])).findings, []);
    for row in TABLE.iter() {
        let findings = manifest(&example::play(&row.example)).findings;
        let found = findings.iter().any(|it| (it.code, it.severity) == (row.code, row.severity));
        assert!(found, "{} {}: {findings:#?}", row.severity, row.code);
    }
}
