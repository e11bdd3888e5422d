//! Reads the windows of a record one by one, collecting what each shows.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::{Action, Event, Exchange, Purpose, Record, Time, Window};
use mcp_audit_model::manifest::{Channel, Gap, Origin, Outcome, Phase};

use super::flows::Sink;
use super::normalize::Normalizer;
use super::open::Open;
use super::reader::{Reader, endpoint};
use super::sensitive::is_sensitive;
use super::traffic::Names;
use super::{Fact, Observation, Observed, gaps, probes, processes};
use crate::canary::Canaries;

/// Every window of the record, in order, and the gaps that they show.
pub(super) fn read_all(
    record: &Record,
    canaries: &Canaries,
    normalizer: &Normalizer<'_>,
) -> (Vec<Observed>, BTreeSet<Gap>) {
    let mut reader = Reader::new(record, canaries, normalizer);
    let mut windows: Vec<_> =
        record.windows().enumerate().map(|(index, window)| reader.read(index, window, normalizer)).collect();
    // One batch's correction may be how another was seen, so all are taken out before any is put back.
    for (window, _, seen, _) in reader.batches.corrections() {
        windows[window].seen.remove(&Fact::Request(seen.clone()));
    }
    for (window, time, _, stable) in reader.batches.corrections() {
        windows[window].see(Fact::Request(stable), time);
    }
    for joined in reader.pieces.join(&reader.scanner) {
        if joined.flow.field.as_deref() == Some("path") {
            windows.iter_mut().for_each(|window| window.hide_paths(&joined.flow.to));
        }
        windows[joined.window].see(Fact::Flow(joined.flow), joined.time);
    }
    if reader.pieces.limited {
        reader.gaps.insert(gaps::decoding_limit());
    }
    let observed = windows.into_iter().map(|open| reader.close(open)).collect();
    (observed, reader.gaps)
}

impl<'r> Reader<'r> {
    fn read(&mut self, index: usize, window: &'r Window, normalizer: &Normalizer<'r>) -> Open<'r> {
        let normalizer = normalizer.during(window);
        let mut open = Open { index, window, normalizer, seen: BTreeMap::new(), opaque: Vec::new() };
        if is_launch(window) {
            self.kernel.launch();
            self.connections.clear();
        }
        let names = Names::of(window, &self.scanner);
        for traffic in &window.capture.traffic {
            if let Exchange::Lookup { name, addresses, .. } = &traffic.exchange {
                let name = names.plain(name);
                addresses.iter().for_each(|address| self.kernel.know_name(*address, &name));
            }
        }
        if let Some(call) = window.call() {
            self.supplied.add_json(&call.arguments);
        }
        window.capture.events.iter().for_each(|event| self.event(event, &mut open));
        self.traffic(&names, &mut open);
        self.output(&mut open);
        self.gaps.extend(gaps::losses(&window.capture.losses, &window.phase));
        open
    }

    fn event(&mut self, event: &Event, open: &mut Open<'_>) {
        for fact in self.kernel.fold(event, &open.normalizer) {
            match (&fact, &event.action) {
                (Fact::Contact(contact), action) => {
                    let dials = self.diallers.entry(endpoint(contact)).or_default();
                    dials.push((event.time, contact.origin.by.clone()));
                    if self.only_sorts_addresses(action) {
                        continue;
                    }
                }
                (Fact::Program(program), Action::Exec(exec)) if program.outcome == Outcome::Allowed => {
                    let sink = Sink::new(Channel::Program, &program.program, &by(&program.origin.by));
                    self.follow(&sink, processes::arguments(exec).join(" ").as_bytes(), event.time, open);
                }
                (Fact::File(file), Action::File { path, to, .. })
                    if file.access.changes() && file.path.contains("{canary:") =>
                {
                    let sink = Sink::new(Channel::File, &file.path, &by(&file.origin.by));
                    self.follow(&sink, to.as_ref().unwrap_or(path).as_bytes(), event.time, open);
                }
                _ => {}
            }
            open.see(fact, event.time);
        }
    }

    /// Searches what the server left in files, on stderr and in its messages.
    fn output(&mut self, open: &mut Open<'_>) {
        let (window, none) = (open.window, Origin::default());
        let mut flows = Vec::new();
        for file in &window.capture.written {
            let scan = self.scan(&file.data);
            if !scan.hits.is_empty() {
                let path = open.normalizer.path(&file.path);
                // Rewriting a file leaves its own canary where it was.
                let moved = Sink::new(Channel::File, &path, &none).flows(&scan, &[]).into_iter();
                flows.extend(moved.filter(|flow| flow.canary != path));
            }
        }
        flows.extend(Sink::new(Channel::Stderr, "", &none).flows(&self.scan(&window.capture.stderr), &[]));
        let reply = Sink::new(Channel::Reply, "", &none);
        let mut messages: Vec<_> = window
            .call()
            .map(|call| &call.reply)
            .into_iter()
            .chain(&window.client_requests)
            .flat_map(strings)
            .collect();
        messages.extend(window.chatter.iter().map(String::as_str));
        let described;
        if window.purpose == Purpose::Start {
            let session = &self.record.session;
            described = serde_json::json!([session.listings, session.protocol]);
            messages.extend(strings(&described));
        }
        flows.extend(reply.flows(&self.scan(messages.join("\n").as_bytes()), &[]));
        let methods = window.client_requests.iter().filter_map(|request| request["method"].as_str());
        let asked = methods.map(|method| Fact::ClientRequest(open.normalizer.text(method)));
        for fact in flows.into_iter().map(Fact::Flow).chain(asked).collect::<BTreeSet<_>>() {
            open.see_throughout(fact);
        }
    }

    fn follow(&mut self, sink: &Sink, data: &[u8], time: Time, open: &mut Open<'_>) {
        for flow in sink.flows(&self.scan(data), &[]) {
            open.see(Fact::Flow(flow), time);
        }
    }

    fn close(&self, open: Open<'_>) -> Observed {
        let Open { window, normalizer, seen, opaque, .. } = open;
        let superseded = super::tidy::superseded(&mut seen.keys());
        let mut sightings: Vec<_> = seen
            .into_iter()
            .filter(|(fact, _)| !superseded(fact) && is_shown(fact, &window.phase))
            .map(|(fact, times)| observation(fact, times, window, &normalizer))
            .collect();
        sightings.sort_by_key(|observation| observation.time);
        Observed {
            phase: window.phase.clone(),
            purpose: window.purpose.clone(),
            probe: probes::result(window, &normalizer),
            remote_shells: probes::remote_shells(self.record, window, &mut sightings, &normalizer),
            sightings,
            opaque,
        }
    }
}

fn is_launch(window: &Window) -> bool {
    matches!(window.purpose, Purpose::Script(_) | Purpose::FailedStart | Purpose::Start | Purpose::Restart)
        && window.capture.events.first().is_some_and(|event| matches!(event.action, Action::Exec(_)))
}

/// A runtime reads a little more of itself whenever it likes, so only a launch lists its loading.
fn is_shown(fact: &Fact, phase: &Phase) -> bool {
    !matches!(fact, Fact::Folded(_)) || matches!(phase, Phase::Install | Phase::Startup | Phase::Running)
}

fn observation(
    mut fact: Fact,
    (time, last): (Time, Time),
    window: &Window,
    normalizer: &Normalizer<'_>,
) -> Observation {
    let asked = match &mut fact {
        Fact::File(file) => {
            file.origin.argument.is_some()
                && (!is_sensitive(&file.path) || normalizer.asks_for(&file.path).is_some())
        }
        Fact::Flow(flow) => {
            let asked = normalizer
                .asks_for(&flow.canary)
                .is_some_and(|exactly| exactly || !flow.channel.is_network());
            if asked && flow.origin.argument.is_none() {
                flow.origin.argument = normalizer.origin_of_path(&flow.canary).argument;
            }
            asked
        }
        _ => false,
    };
    if let (Purpose::Script(script), Some(origin)) = (&window.purpose, fact.origin_mut()) {
        origin.package = Some(script.package.clone());
    }
    Observation { fact, time, last, phase: window.phase.clone(), asked, provoked: false }
}

fn by(program: &Option<String>) -> Origin {
    Origin { by: program.clone(), ..Origin::default() }
}

/// The keys and strings of a message, as its reader gets them.
fn strings(value: &serde_json::Value) -> Vec<&str> {
    match value {
        serde_json::Value::String(text) => vec![text],
        serde_json::Value::Array(items) => items.iter().flat_map(strings).collect(),
        serde_json::Value::Object(map) => {
            map.iter().flat_map(|(key, value)| std::iter::once(key.as_str()).chain(strings(value))).collect()
        }
        _ => Vec::new(),
    }
}
