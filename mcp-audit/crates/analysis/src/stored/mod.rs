//! A record as JSON lines: a line for the audit, then a line for each window and each thing in it.

use mcp_audit_model::evidence::{Event, Record, Traffic, Window, WrittenFile};
use serde::{Deserialize, Serialize};

use self::redact::{redact, redact_pieces};
use crate::canary::{Canaries, Canary};

mod redact;

#[derive(Debug, thiserror::Error)]
#[error("line {line} of the evidence {cause}; audit the server again to replace it")]
pub struct Malformed {
    line: usize,
    cause: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    /// Without its windows.
    Audit {
        record: Box<Record>,
        canaries: Box<Canaries>,
    },
    /// A window of the install, without its events, traffic and files, which follow it.
    Install(Box<Window>),
    /// The same, of the session.
    Window(Box<Window>),
    Event(Event),
    Traffic(Traffic),
    Written(WrittenFile),
}

/// Canaries stay as they are, since they are worthless. Real secrets are redacted.
pub fn write(record: &Record, canaries: &Canaries) -> Vec<u8> {
    let scanner = canaries.iter().any(Canary::is_real).then(|| canaries.scanner());
    let mut out = Vec::new();
    let mut record = record.clone();
    scanner.iter().for_each(|scanner| redact_pieces(&mut record, scanner));
    for line in lines(record, canaries) {
        let written = match &scanner {
            Some(scanner) => serde_json::to_value(&line)
                .and_then(|line| serde_json::to_writer(&mut out, &redact(line, scanner))),
            None => serde_json::to_writer(&mut out, &line),
        };
        written.expect("evidence has only string keys");
        out.push(b'\n');
    }
    out
}

pub fn read(bytes: &[u8]) -> Result<(Record, Canaries), Malformed> {
    let mut audit = None::<(Record, Canaries)>;
    for (index, text) in bytes.split(|&byte| byte == b'\n').enumerate().filter(|(_, text)| !text.is_empty()) {
        let malformed = |cause: String| Malformed { line: index + 1, cause };
        let line =
            serde_json::from_slice(text).map_err(|error| malformed(format!("cannot be read ({error})")))?;
        match (line, &mut audit) {
            (Line::Audit { record, canaries }, None) => audit = Some((*record, *canaries)),
            (line, audit) => {
                let added = audit.as_mut().and_then(|(record, _)| add(line, record));
                added.ok_or_else(|| malformed("is out of place".into()))?;
            }
        }
    }
    audit.ok_or(Malformed { line: 1, cause: "is missing".into() })
}

fn lines(mut record: Record, canaries: &Canaries) -> impl Iterator<Item = Line> {
    let install = std::mem::take(&mut record.install)
        .into_iter()
        .flat_map(|window| window_lines(window, Line::Install));
    let session = std::mem::take(&mut record.session.windows)
        .into_iter()
        .flat_map(|window| window_lines(window, Line::Window));
    std::iter::once(Line::Audit { record: record.into(), canaries: canaries.clone().into() })
        .chain(install)
        .chain(session)
}

fn window_lines(mut window: Window, head: fn(Box<Window>) -> Line) -> impl Iterator<Item = Line> {
    let events = std::mem::take(&mut window.capture.events).into_iter().map(Line::Event);
    let traffic = std::mem::take(&mut window.capture.traffic).into_iter().map(Line::Traffic);
    let written = std::mem::take(&mut window.capture.written).into_iter().map(Line::Written);
    std::iter::once(head(window.into())).chain(events).chain(traffic).chain(written)
}

fn add(line: Line, record: &mut Record) -> Option<()> {
    let last = record.session.windows.last_mut().or(record.install.last_mut());
    match line {
        Line::Audit { .. } => return None,
        Line::Install(window) => record.install.push(*window),
        Line::Window(window) => record.session.windows.push(*window),
        Line::Event(event) => last?.capture.events.push(event),
        Line::Traffic(traffic) => last?.capture.traffic.push(traffic),
        Line::Written(file) => last?.capture.written.push(file),
    }
    Some(())
}
