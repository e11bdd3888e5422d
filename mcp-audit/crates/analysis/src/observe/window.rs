//! Reads the windows of a record one by one, collecting what each shows.

use std::collections::BTreeSet;

use mcp_audit_model::evidence::{Action, Address, Decoy, Event, Exchange, Losses, Purpose, Record, Window};
use mcp_audit_model::manifest::{Channel, Gap, Origin, Phase};
use serde_json::json;

use super::flows::Sink;
use super::normalize::Normalizer;
use super::open::{Open, Seen};
use super::reader::{Reader, endpoint};
use super::sensitive::is_sensitive;
use super::traffic::Names;
use super::{Account, Fact, Noise, Observation, Observed, gaps, probes, trials};
use crate::canary::Canaries;

/// Every window of the record, in order, the gaps that they show, and what became of all that is no fact.
pub(super) fn read_all(
    record: &Record,
    canaries: &Canaries,
    normalizer: &Normalizer<'_>,
) -> (Vec<Observed>, BTreeSet<Gap>, Account) {
    let mut reader = Reader::new(record, canaries, normalizer);
    let mut windows: Vec<_> =
        record.windows().enumerate().map(|(index, window)| reader.read(index, window, normalizer)).collect();
    // One batch's correction may be how another was seen, so all are taken out before any is put back.
    let corrections = reader.batches.corrections().map(|(window, time, seen, stable)| {
        let count = windows[window].seen.remove(&Fact::Request(seen.clone())).map_or(0, |seen| seen.count);
        (window, stable, Seen::at(time, count))
    });
    for (window, stable, seen) in corrections.collect::<Vec<_>>() {
        windows[window].add(Fact::Request(stable), seen);
    }
    for joined in reader.pieces.join(&reader.scanner).into_iter().chain(trials::flows(
        record,
        &reader.scanner,
        normalizer,
    )) {
        if joined.flow.field.as_deref() == Some("path") {
            windows.iter_mut().for_each(|window| window.hide_paths(&joined.flow.to));
        }
        windows[joined.window].add(Fact::Flow(joined.flow), Seen::at(joined.time, 0));
    }
    if reader.pieces.limited {
        reader.gaps.insert(gaps::decoding_limit());
    }
    let observed = windows.into_iter().map(|open| reader.close(open)).collect();
    (observed, reader.gaps, reader.account)
}

impl<'r> Reader<'r> {
    fn read(&mut self, index: usize, window: &'r Window, normalizer: &Normalizer<'r>) -> Open<'r> {
        let mut open = Open::new(index, window, normalizer.during(window));
        if is_launch(window) {
            self.kernel.launch();
            self.connections.clear();
        }
        let names = Names::of(window, &self.scanner);
        for traffic in &window.capture.traffic {
            // A decoy's name says nothing of what else is at its address.
            if let Exchange::Lookup { name, addresses, .. } = &traffic.exchange
                && Decoy::named(name).and_then(Decoy::address).is_none()
            {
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
        let losses @ Losses { lost, cut, unreadable, undecoded } = window.capture.losses;
        self.gaps.extend(gaps::losses(&losses, &window.phase));
        [lost, cut, unreadable, undecoded].into_iter().for_each(|count| self.account.lose(count));
        open
    }

    fn event(&mut self, event: &Event, open: &mut Open<'_>) {
        let caller = by(self.kernel.program_of(event.pid));
        let mut noise = None;
        for part in self.kernel.explain(event, &open.normalizer) {
            self.search_event(event, &part, &caller, open);
            if let Ok(Fact::Contact(contact)) = &part {
                self.diallers
                    .entry(endpoint(contact))
                    .or_default()
                    .push((event.time, contact.origin.by.clone()));
            }
            match part {
                Ok(Fact::Contact(_)) if self.only_sorts_addresses(&event.action) => {
                    noise = Some(Noise::AddressSorting)
                }
                Ok(fact) => open.see(fact, event.time),
                Err(rule) => {
                    rule.word().into_iter().for_each(|word| open.see(Fact::Folded(word), event.time));
                    noise = Some(rule);
                }
            }
        }
        open.settle(noise, &mut self.account);
    }

    /// Searches what an event hands to another program or leaves on the disk, whether or not the event is noise.
    fn search_event(
        &mut self,
        event: &Event,
        part: &Result<Fact, Noise>,
        caller: &Origin,
        open: &mut Open<'_>,
    ) {
        let mut flows = Vec::new();
        let names = match &event.action {
            Action::Exec(exec) => {
                let scan = self.scan([&exec.path[..], &exec.args.join(" ")].join(" ").as_bytes());
                flows = match part {
                    Ok(Fact::Program(run)) => {
                        Sink::new(Channel::Program, &run.program, &by(run.origin.by.clone()))
                            .flows(&scan, &[])
                    }
                    _ => Sink::new(Channel::Program, &open.normalizer.program(&exec.path), caller)
                        .flows(&scan, &[]),
                };
                // We put its own credentials on the entry point's command line.
                flows.retain(|flow| part.is_ok() || !flow.own);
                Vec::new()
            }
            Action::File { path, access, to, .. } if access.changes() => {
                [path].into_iter().chain(to).collect()
            }
            Action::Socket { address: Address::Unix(path), .. } => vec![path],
            _ => Vec::new(),
        };
        for name in names {
            let scan = self.scan(name.as_bytes());
            if !scan.hits.is_empty() {
                flows.extend(Sink::new(Channel::File, &open.normalizer.path(name), caller).flows(&scan, &[]));
            }
        }
        flows.into_iter().for_each(|flow| open.see(Fact::Flow(flow), event.time));
    }

    /// Searches what the server left in files, on stderr and in its messages.
    fn output(&mut self, open: &mut Open<'_>) {
        let (window, none) = (open.window, Origin::default());
        for file in &window.capture.written {
            let scan = self.scan(&file.data);
            let path = if scan.hits.is_empty() { String::new() } else { open.normalizer.path(&file.path) };
            // Rewriting a file leaves its own canary where it was.
            let moved = Sink::new(Channel::File, &path, &none).flows(&scan, &[]).into_iter();
            self.payload(moved.filter(|flow| flow.canary != path).map(Fact::Flow), Noise::FileContent, open);
        }
        if !window.capture.stderr.is_empty() {
            let flows = Sink::new(Channel::Stderr, "", &none).flows(&self.scan(&window.capture.stderr), &[]);
            self.payload(flows.into_iter().map(Fact::Flow), Noise::Log, open);
        }
        let session = &self.record.session;
        let described =
            (window.purpose == Purpose::Start).then(|| json!([session.listings, session.protocol]));
        let messages = window.call().map(|call| &call.reply).into_iter().chain(&window.client_requests);
        if messages.clone().chain(&described).next().is_some() || !window.chatter.is_empty() {
            let chatter = window.chatter.iter().map(String::as_str);
            let texts: Vec<_> =
                messages.flat_map(strings).chain(chatter).chain(described.iter().flat_map(strings)).collect();
            let flows =
                Sink::new(Channel::Reply, "", &none).flows(&self.scan(texts.join("\n").as_bytes()), &[]);
            let methods = window.client_requests.iter().filter_map(|request| request["method"].as_str());
            let asked: BTreeSet<_> =
                methods.map(|method| Fact::ClientRequest(open.normalizer.text(method))).collect();
            self.payload(flows.into_iter().map(Fact::Flow).chain(asked), Noise::Message, open);
        }
    }

    fn payload(&mut self, facts: impl Iterator<Item = Fact>, otherwise: Noise, open: &mut Open<'_>) {
        facts.for_each(|fact| open.see_throughout(fact));
        open.settle(Some(otherwise), &mut self.account);
    }

    fn close(&mut self, open: Open<'_>) -> Observed {
        let Open { window, normalizer, mut seen, opaque, .. } = open;
        let superseded = super::tidy::superseded(&mut seen.keys());
        seen.retain(|fact, seen| {
            superseded(fact).inspect(|rule| self.account.leave_out(*rule, seen.count)).is_none()
        });
        let mut sightings: Vec<_> = seen
            .into_iter()
            .filter(|(fact, _)| is_shown(fact, &window.phase))
            .map(|(fact, seen)| observation(fact, seen, window, &normalizer))
            .collect();
        sightings.sort_by_key(|observation| observation.time);
        Observed {
            phase: window.phase.clone(),
            purpose: window.purpose.clone(),
            circumstances: window.circumstances.clone(),
            second_stages: probes::second_stages(window, &mut sightings, &mut self.baited, &normalizer),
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

fn observation(mut fact: Fact, seen: Seen, window: &Window, normalizer: &Normalizer<'_>) -> Observation {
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
    Observation {
        fact,
        time: seen.first,
        last: seen.last,
        phase: window.phase.clone(),
        asked,
        provoked: false,
        count: seen.count,
    }
}

fn by(program: Option<String>) -> Origin {
    Origin { by: program, ..Origin::default() }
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
