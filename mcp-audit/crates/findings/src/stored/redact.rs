//! Takes real secrets out of evidence.

use std::collections::{BTreeMap, HashMap};

use data_encoding::BASE64;
use mcp_audit_analysis::canary::Scanner;
use mcp_audit_model::evidence::{Blob, Exchange, Record, Request};
use serde_json::Value;

/// Redacts every string and key, and the bytes of every binary [`Blob`].
pub(super) fn redact(value: Value, scanner: &Scanner<'_>) -> Value {
    let text = |text: &str| String::from_utf8_lossy(&scanner.redact(text.as_bytes())).into_owned();
    match value {
        Value::String(string) => text(&string).into(),
        Value::Array(items) => items.into_iter().map(|item| redact(item, scanner)).collect(),
        Value::Object(map) => {
            let binary = map.get("base64").and_then(Value::as_str).filter(|_| map.len() == 1);
            match binary.and_then(|binary| BASE64.decode(binary.as_bytes()).ok()) {
                Some(bytes) => serde_json::json!(Blob::from(scanner.redact(&bytes))),
                None => map.into_iter().map(|(key, value)| (text(&key), redact(value, scanner))).collect(),
            }
        }
        other => other,
    }
}

/// One part of a message.
enum MessagePart<'r> {
    Text(&'r mut String),
    Bytes(&'r mut Blob),
}

/// Redacts a secret that was sent in pieces too short to recognise alone.
pub(super) fn redact_pieces(record: &mut Record, scanner: &Scanner<'_>) {
    let asked = names(record);
    // Within a window first, where no other call's messages come between the pieces.
    for window in record.install.iter_mut().chain(&mut record.session.windows) {
        redact_sequences(window.capture.traffic.iter_mut().map(|traffic| &mut traffic.exchange), scanner);
    }
    redact_sequences(exchanges(record), scanner);
    let renamed: HashMap<_, _> = asked
        .iter()
        .map(|name| name.to_ascii_lowercase())
        .zip(names(record))
        .filter(|(old, new)| !old.eq_ignore_ascii_case(new))
        .collect();
    for exchange in exchanges(record) {
        let (Exchange::Connection(peer)
        | Exchange::CertificateRejected(peer)
        | Exchange::Request(Request { peer, .. })
        | Exchange::Data { peer, .. }
        | Exchange::ShellProbe { peer, .. }
        | Exchange::Unreadable { peer, .. }) = exchange
        else {
            continue;
        };
        if let Some(name) = peer.name.as_ref().and_then(|name| renamed.get(&name.to_ascii_lowercase())) {
            peer.name = Some(name.clone());
        }
    }
}

fn redact_sequences<'r>(exchanges: impl Iterator<Item = &'r mut Exchange>, scanner: &Scanner<'_>) {
    for pieces in sequences(exchanges).into_values() {
        let data: Vec<&[u8]> = pieces
            .iter()
            .map(|piece| match piece {
                MessagePart::Text(text) => text.as_bytes(),
                MessagePart::Bytes(blob) => &blob[..],
            })
            .collect();
        let redacted = scanner.redact_pieces(&data);
        for (piece, redacted) in pieces.into_iter().zip(redacted) {
            match piece {
                MessagePart::Text(text) => *text = String::from_utf8_lossy(&redacted).into_owned(),
                MessagePart::Bytes(blob) => *blob = redacted.into(),
            }
        }
    }
}

fn exchanges(record: &mut Record) -> impl Iterator<Item = &mut Exchange> {
    let windows = record.install.iter_mut().chain(&mut record.session.windows);
    windows.flat_map(|window| &mut window.capture.traffic).map(|traffic| &mut traffic.exchange)
}

fn names(record: &mut Record) -> Vec<String> {
    let name = |exchange: &mut Exchange| match exchange {
        Exchange::Lookup { name, .. } => Some(name.clone()),
        _ => None,
    };
    exchanges(record).filter_map(name).collect()
}

/// The same part of each message to each registrable domain, in order.
fn sequences<'r>(
    exchanges: impl Iterator<Item = &'r mut Exchange>,
) -> BTreeMap<(String, String), Vec<MessagePart<'r>>> {
    let mut sequences = BTreeMap::<_, Vec<_>>::new();
    let mut add = |host: &str, part: &str, piece| {
        let host = host.to_ascii_lowercase();
        let domain = psl::domain_str(&host).unwrap_or(&host).to_owned();
        sequences.entry((domain, part.to_owned())).or_default().push(piece);
    };
    for exchange in exchanges {
        match exchange {
            Exchange::Lookup { name, .. } => add(&name.clone(), "name", MessagePart::Text(name)),
            Exchange::Data { peer, data } => add(&peer.host(), "data", MessagePart::Bytes(data)),
            Exchange::Request(Request { peer, target, headers, body, .. }) => {
                let host = peer.host();
                add(&host, "target", MessagePart::Text(target));
                add(&host, "body", MessagePart::Bytes(body));
                headers.iter_mut().for_each(|(name, value)| {
                    add(&host, &format!("header.{name}"), MessagePart::Bytes(value))
                });
            }
            _ => {}
        }
    }
    sequences
}
