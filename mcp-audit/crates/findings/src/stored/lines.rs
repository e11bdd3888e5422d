//! A record as JSON lines: a line for the audit, a line for each window and each thing in it, and a last line.

use mcp_audit_analysis::canary::{Canaries, Canary};
use mcp_audit_model::evidence::{Event, Record, Traffic, VERSION, Window, WrittenFile};
use mcp_audit_model::manifest::Manifest;
use serde::{Deserialize, Serialize};

use super::redact::{redact, redact_pieces};
use crate::conclude::conclude;

#[derive(Debug, thiserror::Error)]
#[error("line {line} of the evidence {cause}; {cure}")]
pub struct Malformed {
    line: usize,
    cause: String,
    cure: &'static str,
}

impl Malformed {
    fn at(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into(), cure: "audit the server again to replace it" }
    }
}

/// Stored evidence, read back.
pub(super) struct Evidence {
    pub version: u32,
    pub record: Record,
    pub canaries: Canaries,
    /// What its last line says. Version 1 has none.
    pub end: Option<End>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct End {
    /// Whether it gives the same manifest as the record did before real secrets were taken out.
    pub faithful: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    /// Without its windows.
    Audit {
        /// Absent in version 1.
        version: Option<u32>,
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
    End(End),
}

/// Canaries stay as they are, since they are worthless. Real secrets are redacted.
pub fn write(record: &Record, canaries: &Canaries) -> Vec<u8> {
    let scanner = canaries.iter().any(Canary::is_real).then(|| canaries.scanner());
    let mut out = Vec::new();
    let mut stored = record.clone();
    scanner.iter().for_each(|scanner| redact_pieces(&mut stored, scanner));
    for line in lines(stored, canaries) {
        match &scanner {
            Some(scanner) => push(&mut out, &redact(serde_json::json!(line), scanner)),
            None => push(&mut out, &line),
        }
    }
    let same_manifest = |left: Evidence| conclude(&left.record, &left.canaries) == conclude(record, canaries);
    let faithful = scanner.is_none() || parse(&out).is_ok_and(same_manifest);
    push(&mut out, &Line::End(End { faithful }));
    out
}

/// The last step of an audit: its manifest, and its evidence as it is stored.
pub fn finish(record: &Record, canaries: &Canaries) -> (Manifest, Vec<u8>) {
    (conclude(record, canaries), write(record, canaries))
}

fn push(out: &mut Vec<u8>, line: &impl Serialize) {
    serde_json::to_writer(&mut *out, line).expect("evidence has only string keys");
    out.push(b'\n');
}

pub fn read(bytes: &[u8]) -> Result<(Record, Canaries), Malformed> {
    parse(bytes).map(|evidence| (evidence.record, evidence.canaries))
}

pub(super) fn parse(bytes: &[u8]) -> Result<Evidence, Malformed> {
    let mut read = None::<Evidence>;
    let texts = bytes.split(|&byte| byte == b'\n').zip(1..).filter(|(text, _)| !text.trim_ascii().is_empty());
    for (text, number) in texts {
        if read.is_none() {
            refuse_newer(text)?;
        }
        let line = serde_json::from_slice(text);
        match (line.map_err(|error| Malformed::at(number, format!("cannot be read ({error})")))?, &mut read) {
            (Line::Audit { version, record, canaries }, None) => {
                read = Some(Evidence {
                    version: version.unwrap_or(1),
                    record: *record,
                    canaries: *canaries,
                    end: None,
                });
            }
            (line, read) => {
                let added = read.as_mut().filter(|read| read.end.is_none()).and_then(|read| add(line, read));
                added.ok_or_else(|| Malformed::at(number, "is out of place"))?;
            }
        }
    }
    read.ok_or(Malformed::at(1, "is missing"))
}

/// Reads the version alone, since the rest of a newer first line may make no sense here.
fn refuse_newer(first_line: &[u8]) -> Result<(), Malformed> {
    #[derive(Deserialize)]
    struct First {
        audit: Versioned,
    }
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    match serde_json::from_slice(first_line) {
        Ok(First { audit: Versioned { version } }) if version > VERSION.into() => {
            let cause = format!("has version {version}, and this mcp-audit reads up to {VERSION}");
            Err(Malformed { cure: "upgrade mcp-audit", ..Malformed::at(1, cause) })
        }
        _ => Ok(()),
    }
}

fn lines(mut record: Record, canaries: &Canaries) -> impl Iterator<Item = Line> {
    let install = std::mem::take(&mut record.install)
        .into_iter()
        .flat_map(|window| window_lines(window, Line::Install));
    let session = std::mem::take(&mut record.session.windows)
        .into_iter()
        .flat_map(|window| window_lines(window, Line::Window));
    std::iter::once(Line::Audit {
        version: Some(VERSION),
        record: record.into(),
        canaries: canaries.clone().into(),
    })
    .chain(install)
    .chain(session)
}

fn window_lines(mut window: Window, head: fn(Box<Window>) -> Line) -> impl Iterator<Item = Line> {
    let events = std::mem::take(&mut window.capture.events).into_iter().map(Line::Event);
    let traffic = std::mem::take(&mut window.capture.traffic).into_iter().map(Line::Traffic);
    let written = std::mem::take(&mut window.capture.written).into_iter().map(Line::Written);
    std::iter::once(head(window.into())).chain(events).chain(traffic).chain(written)
}

fn add(line: Line, Evidence { record, end, .. }: &mut Evidence) -> Option<()> {
    let last = record.session.windows.last_mut().or(record.install.last_mut());
    match line {
        Line::Audit { .. } => return None,
        Line::End(last_line) => *end = Some(last_line),
        Line::Install(window) => record.install.push(*window),
        Line::Window(window) => record.session.windows.push(*window),
        Line::Event(event) => last?.capture.events.push(event),
        Line::Traffic(traffic) => last?.capture.traffic.push(traffic),
        Line::Written(file) => last?.capture.written.push(file),
    }
    Some(())
}
