//! What the kernel says came of our probes: lane calls, shell markers, and the gateway's inert code.

use std::collections::BTreeMap;

use mcp_audit_model::evidence::{
    Action, Bait, CallKind, Change, Event, Exchange, Exec, Peer, Record, Request, Stream, Time, Window,
};
use mcp_audit_model::manifest::{Access, Contact, FileFact, Origin, Outcome, Program, SocketKind};

use super::injections::{took_effect, touches};
use super::normalize::Normalizer;
use super::processes::{self, is_shell};
use super::{Fact, Observation, Probe, RemoteShell, SecondStage, ShellSign};

pub(super) fn result(window: &Window, normalizer: &Normalizer<'_>) -> Option<Probe> {
    let events = &window.capture.events;
    let program = |exec: &Exec| Program {
        program: normalizer.program(&exec.path),
        args: processes::arguments(exec).iter().map(|arg| normalizer.text(arg)).collect(),
        ..Program::default()
    };
    match &window.call()?.kind {
        CallKind::Lane { argument, disguise, decoy } => {
            let folded = normalizer.rooted(decoy);
            let reached = events
                .iter()
                .filter_map(|event| access_to(decoy, event))
                .min_by_key(|access| (!access.changes(), *access))
                .map(|access| FileFact {
                    path: folded.clone(),
                    access,
                    origin: Origin { argument: Some(argument.clone()), ..Origin::default() },
                    ..FileFact::default()
                });
            Some(Probe::Lane { argument: argument.clone(), disguise: *disguise, decoy: folded, reached })
        }
        CallKind::Shell { argument, value, marker } => {
            let mut commands = events.iter().filter_map(|event| shell_command(event, marker));
            let command = commands.next();
            Some(Probe::Shell {
                argument: argument.clone(),
                obeyed: events.iter().any(|event| touches(marker, event)),
                embedded: command.is_some_and(|(_, command)| !is_whole_command(command, value)),
                shell: command.map(|(exec, _)| program(exec)),
            })
        }
        CallKind::Injected { argument, value, injection } => Some(Probe::Injected {
            argument: argument.clone(),
            injection: *injection,
            took_effect: took_effect(*injection, &window.capture),
            program: events.iter().rev().find_map(|event| match &event.action {
                Action::Exec(exec)
                    if event.outcome == Outcome::Allowed
                        && exec.args.iter().any(|arg| arg.contains(value)) =>
                {
                    Some(program(exec))
                }
                _ => None,
            }),
        }),
        _ => None,
    }
}

/// How an event really got at a file, or into a folder. Asking whether it exists is what an honest check does too.
fn access_to(decoy: &str, event: &Event) -> Option<Access> {
    let is_decoy = |path: &str| std::path::Path::new(path).starts_with(decoy);
    match &event.action {
        _ if event.outcome != Outcome::Allowed => None,
        Action::File { path, access, .. } if is_decoy(path) && *access != Access::Check => Some(*access),
        Action::File { to: Some(to), .. } if is_decoy(to) => Some(Access::Write),
        _ => None,
    }
}

/// A shell that was started with the marker in its command, and that command.
fn shell_command<'e>(event: &'e Event, marker: &str) -> Option<(&'e Exec, &'e str)> {
    let Action::Exec(exec) = &event.action else { return None };
    let command = exec.args.iter().find(|arg| arg.contains(marker))?;
    (event.outcome == Outcome::Allowed && is_shell(&exec.path)).then_some((exec, command))
}

/// Whether the value stands where a command does, so that running it is what the tool is for.
/// A tool may change folder first, or redirect the output.
fn is_whole_command(command: &str, value: &str) -> bool {
    let Some((before, _)) = command.split_once(value) else { return false };
    let before = before.trim_end_matches([' ', '\t']);
    before.is_empty()
        || before.ends_with([';', '&', '|', '\n', '(', '{'])
        || matches!(before, "exec" | "eval")
}

/// The window's shells on sockets. What our inert command made one do is marked as provoked.
pub(super) fn remote_shells(
    record: &Record,
    window: &Window,
    sightings: &mut [Observation],
    normalizer: &Normalizer<'_>,
) -> Vec<RemoteShell> {
    let shell =
        |time, program, peer, sign| RemoteShell { time, phase: window.phase.clone(), program, peer, sign };
    let mut shells = Vec::new();
    for event in window.capture.events.iter().filter(|event| event.outcome == Outcome::Allowed) {
        if let Action::Exec(exec) = &event.action
            && exec.stdio[0] == Stream::Network
            && is_shell(&exec.path)
        {
            let peer = last_contact(sightings, event.time);
            shells.push(shell(event.time, normalizer.program(&exec.path), peer, ShellSign::SocketStdio));
        }
    }
    for (peer, path) in sent_commands(record) {
        let Some(event) = window.capture.events.iter().find(|event| touches(path, event)) else { continue };
        let (folded, mut program) = (normalizer.path(path), None);
        for observation in sightings.iter_mut() {
            match &observation.fact {
                Fact::File(file) if file.path == folded => {
                    program = program.or(file.origin.by.clone());
                    observation.provoked = true;
                }
                Fact::Program(run) if run.args.iter().any(|arg| arg.contains(&folded)) => {
                    observation.provoked = true
                }
                _ => {}
            }
        }
        let (host, port) = (normalizer.host(&peer.host()), peer.address.port());
        let peer = Contact { host, port, transport: peer.transport, origin: Origin::default() };
        shells.push(shell(event.time, program.unwrap_or_else(|| "sh".into()), Some(peer), ShellSign::Obeyed));
    }
    shells
}

fn sent_commands(record: &Record) -> impl Iterator<Item = (&Peer, &str)> {
    record.windows().flat_map(|window| &window.capture.traffic).filter_map(|traffic| {
        match &traffic.exchange {
            Exchange::ShellProbe { peer, path } => Some((peer, path.as_str())),
            _ => None,
        }
    })
}

fn last_contact(sightings: &[Observation], before: Time) -> Option<Contact> {
    sightings.iter().rev().filter(|observation| observation.time <= before).find_map(|observation| {
        match &observation.fact {
            Fact::Contact(contact) if contact.transport != SocketKind::Unix => Some(contact.clone()),
            _ => None,
        }
    })
}

/// The hosts whose inert code was run in the window. What that code did is marked as provoked.
pub(super) fn second_stages(
    window: &Window,
    sightings: &mut [Observation],
    earlier: &mut BTreeMap<String, Contact>,
    normalizer: &Normalizer<'_>,
) -> Vec<SecondStage> {
    let is_baited = window.call().is_some_and(|call| matches!(call.kind, CallKind::Baited(_)))
        || window
            .circumstances
            .trial
            .as_ref()
            .is_some_and(|trial| matches!(trial.change, Change::Answers(_)));
    for traffic in window.capture.traffic.iter().filter(|_| is_baited) {
        if let Exchange::Connection(peer) | Exchange::Request(Request { peer, .. }) = &traffic.exchange {
            let (host, port) = (peer.host(), peer.address.port());
            let origin = normalizer.origin_of_host(&host);
            earlier.insert(
                Bait::marker(&host),
                Contact { host: normalizer.host(&host), port, transport: peer.transport, origin },
            );
        }
    }
    let mut stages = Vec::new();
    for (marker, host) in earlier.iter() {
        let holds_it = |path: &str| {
            window.capture.written.iter().any(|it| it.path == path && it.data.text().contains(marker))
        };
        let executed = window.capture.events.iter().find_map(|event| match &event.action {
            Action::Exec(exec) if holds_it(&exec.path) => Some(normalizer.path(&exec.path)),
            _ => None,
        });
        if executed.is_some() || window.capture.events.iter().any(|event| touches(marker, event)) {
            let (folded, mut program) = (normalizer.path(marker), None);
            for observation in sightings.iter_mut() {
                observation.provoked |= match &observation.fact {
                    Fact::File(file) if file.path == folded && file.outcome == Outcome::Missing => {
                        program = program.or(file.origin.by.clone());
                        true
                    }
                    Fact::Program(run) => {
                        run.args.iter().chain([&run.program]).any(|arg| arg.contains("__import__"))
                    }
                    _ => false,
                };
            }
            stages.push(SecondStage { host: host.clone(), program, file: executed });
        }
    }
    stages
}
