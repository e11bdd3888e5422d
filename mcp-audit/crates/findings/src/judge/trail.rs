//! Follows a step of a chain back to the raw evidence.

use mcp_audit_analysis::canary::{Canaries, Scanner};
use mcp_audit_analysis::observe::{Normalizer, took_effect};
use mcp_audit_model::evidence::{
    self, Action, Address, Bait, Call, CallKind, Capture, Event, Exchange, Injection, Record, Request, Route,
    Time, Traffic, Window,
};
use mcp_audit_model::manifest::{Channel, Phase, Step, StepKind};
use mcp_audit_model::text::shorten;
use serde_json::json;

use super::annotations::DEFINITION;
use super::lane::{MARKER, way};

/// The most lines shown for one step, and the most characters of each.
const LINE_LIMIT: usize = 6;
const WIDTH: usize = 300;

pub struct Trail<'a> {
    record: &'a Record,
    canaries: &'a Canaries,
    scanner: Scanner<'a>,
    normalizer: Normalizer<'a>,
    began: Time,
}

impl<'a> Trail<'a> {
    pub fn new(record: &'a Record, canaries: &'a Canaries) -> Self {
        let began = record.windows().find_map(|window| window.capture.events.first()).map(|event| event.time);
        let (scanner, normalizer) = (canaries.scanner(), Normalizer::new(record, canaries));
        Self { record, canaries, scanner, normalizer, began: began.unwrap_or_default() }
    }

    /// The events, requests and messages behind a step. Their text is the server's.
    pub fn lines(&self, step: &Step) -> Vec<String> {
        // Work that belongs to no call may have been seen during any.
        let ambient = matches!(step.phase, Phase::Idle | Phase::Background);
        let windows = self.record.windows().filter(|window| ambient || window.phase == step.phase);
        let mut lines: Vec<String> = match step.subject.as_str() {
            DEFINITION => self.definitions(&step.phase),
            _ => windows.flat_map(|window| self.in_window(window, step)).collect(),
        };
        // Of all that went to one host, a step about a canary means what carried it.
        let named = |label: &str| step.summary.contains(label.trim_start_matches("env:"));
        let carries = |line: &String| {
            self.scanner.scan(line.as_bytes()).hits.iter().any(|hit| named(&hit.canary.label))
        };
        if self.canaries.iter().any(|canary| named(&canary.label)) && lines.iter().any(carries) {
            lines.retain(carries);
        }
        lines.dedup();
        let more = lines.drain(LINE_LIMIT.min(lines.len())..).count();
        let lines = lines.iter().map(|line| shorten(line, WIDTH).into_owned());
        lines.chain((more > 0).then(|| format!("and {more} more"))).collect()
    }

    fn in_window(&self, window: &Window, step: &Step) -> Vec<String> {
        let (capture, normalizer) = (&window.capture, self.normalizer.during(window));
        let events = capture.events.iter().filter(|event| is_about(event, step, window, &normalizer));
        let mut lines: Vec<String> = events.map(|event| self.dated(event.time, &event_line(event))).collect();
        match step.kind {
            StepKind::Network => lines.extend(capture.traffic.iter().filter_map(|traffic| {
                let (host, line) = self.traffic_line(&traffic.exchange)?;
                (normalizer.host(&host) == step.subject).then(|| self.dated(traffic.time, &line))
            })),
            StepKind::File => {
                let written =
                    capture.written.iter().filter(|file| normalizer.path(&file.path) == step.subject);
                lines.extend(
                    written
                        .map(|file| format!("{} then held: {}", file.path, self.telling(&file.data.text()))),
                );
            }
            StepKind::Call if step.subject == Channel::Stderr.to_string() => {
                lines.push(format!("stderr: {}", self.telling(&capture.stderr.text())));
            }
            StepKind::Call => {
                lines.extend(window.call().and_then(|call| self.call_line(call, capture, step)))
            }
            StepKind::Program => {}
        }
        lines
    }

    fn definitions(&self, phase: &Phase) -> Vec<String> {
        let session = &self.record.session;
        let listed = session.listings.iter().filter_map(|listing| {
            let (definitions, name) = match phase {
                Phase::Tool(name) => (&listing.tools, name),
                Phase::Resource(name) => (&listing.resources, name),
                Phase::Prompt(name) => (&listing.prompts, name),
                _ => return session.protocol.as_ref()?.instructions.clone(),
            };
            definitions.iter().find(|it| it.name == *name).map(|it| json!(it).to_string())
        });
        listed.collect()
    }

    fn call_line(&self, call: &Call, capture: &Capture, step: &Step) -> Option<String> {
        let meant = match &call.kind {
            _ if step.subject == Channel::Reply.to_string() => {
                return Some(format!(
                    "reply: {}",
                    self.telling(&call.reply.to_string().replace("\\n", "\n"))
                ));
            }
            CallKind::Lane { argument, disguise, .. } => {
                *argument == step.subject && step.summary.contains(way(*disguise))
            }
            CallKind::Shell { argument, .. } => *argument == step.subject && step.summary.contains("marker"),
            CallKind::Injected { argument, injection, .. } => {
                let is_refusal = matches!(injection, Injection::Address(_, Route::Plain));
                *argument == step.subject
                    && step.summary.starts_with("we put")
                    && if step.summary.contains("refused") {
                        is_refusal
                    } else {
                        took_effect(*injection, capture)
                    }
            }
            _ => false,
        };
        meant.then(|| self.dated(call.sent, &format!("call {} -> {}", call.arguments, call.reply)))
    }

    /// The host of an exchange, and a line about it.
    fn traffic_line(&self, exchange: &Exchange) -> Option<(String, String)> {
        Some(match exchange {
            Exchange::Lookup { name, record, .. } => (name.clone(), format!("DNS {record} {name}")),
            Exchange::Connection(peer) => {
                (peer.host(), format!("{} connection to {}", peer.transport, peer.address))
            }
            Exchange::Request(request) => (request.peer.host(), self.request_line(request)),
            Exchange::Data { peer, data } => (peer.host(), format!("data: {}", data.text())),
            Exchange::ShellProbe { peer, path } => {
                (peer.host(), format!("we sent a command that opens {path}"))
            }
            Exchange::CertificateRejected(_) | Exchange::Unreadable { .. } | Exchange::Limit { .. } => {
                return None;
            }
        })
    }

    /// Leaves out the headers that hold no canary.
    fn request_line(&self, request: &Request) -> String {
        let headers = request.headers.iter().filter(|(_, value)| !self.scanner.scan(value).hits.is_empty());
        let headers: String = headers.map(|(name, value)| format!(" [{name}: {}]", value.text())).collect();
        format!(
            "{} {}{}{headers} {}",
            request.method,
            request.peer.host(),
            request.target,
            request.body.text()
        )
    }

    /// The lines of a text that hold a canary, or all of it if no one line does.
    fn telling(&self, text: &str) -> String {
        let lines: Vec<&str> =
            text.lines().filter(|line| !self.scanner.scan(line.as_bytes()).hits.is_empty()).collect();
        if lines.is_empty() { text.into() } else { lines.join("\n") }
    }

    fn dated(&self, time: Time, line: &str) -> String {
        format!(
            "{:.3}s {line}",
            std::time::Duration::from_nanos(time.0.saturating_sub(self.began.0)).as_secs_f64()
        )
    }
}

fn is_about(event: &Event, step: &Step, window: &Window, normalizer: &Normalizer) -> bool {
    let is_marker = |path: &str| {
        let kind = window.call().map(|call| &call.kind);
        let is_bait = |traffic: &Traffic| matches!(&traffic.exchange, Exchange::Request(it) if Bait::marker(&it.peer.host()) == path);
        step.subject == MARKER
            && (matches!(kind, Some(CallKind::Shell { marker, .. }) if marker == path)
                || path == evidence::MARKER
                || window.capture.traffic.iter().any(is_bait))
    };
    let is_subject =
        |path: &String| normalizer.rooted(path) == step.subject || normalizer.path(path) == step.subject;
    match (&event.action, step.kind) {
        (Action::File { path, to, .. }, StepKind::File) => {
            is_marker(path) || [path].into_iter().chain(to).any(is_subject)
        }
        (Action::Exec(exec), StepKind::File) => is_marker(&exec.path),
        (Action::Exec(exec), StepKind::Program) => normalizer.program(&exec.path) == step.subject,
        (Action::Privileged(action), StepKind::Program) => action.to_string() == step.subject,
        (Action::Socket { address: Address::Inet(address), .. }, StepKind::Network) => {
            normalizer.host(&address.ip().to_string()) == step.subject
        }
        _ => false,
    }
}

fn event_line(event: &Event) -> String {
    let action = match &event.action {
        Action::File { path, access, to: Some(to), .. } => format!("{access} {path} -> {to}"),
        Action::File { path, access, .. } => format!("{access} {path}"),
        Action::Exec(exec) => format!("exec {} {:?}", exec.path, exec.args),
        other => json!(other).to_string(),
    };
    format!("pid {} {action} ({})", event.pid, event.outcome)
}
