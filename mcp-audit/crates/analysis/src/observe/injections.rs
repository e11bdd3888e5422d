//! Whether the kernel, the gateway or a decoy saw an injected value take effect.

use std::net::IpAddr;
use std::sync::LazyLock;

use mcp_audit_model::evidence::{
    Action, Capture, Decoy, Event, Exchange, Injection, MARKER, ROW, Request, SQL_WORD,
};
use regex::Regex;

use super::normalize::file_name;

pub fn took_effect(injection: Injection, capture: &Capture) -> bool {
    let mut exchanges = capture.traffic.iter().map(|traffic| &traffic.exchange);
    match injection {
        Injection::Option | Injection::Code | Injection::QuotedCode => touches_marker(capture),
        Injection::Sql => exchanges.any(|exchange| match exchange {
            Exchange::Data { data, .. } | Exchange::Request(Request { body: data, .. }) => {
                has_bare_word(&data.text())
            }
            _ => false,
        }),
        Injection::Write { is_stored } => {
            is_stored || capture.written.iter().any(|file| file.data.text().contains(ROW))
        }
        Injection::Address(decoy, _) => {
            exchanges.any(|exchange| matches!(exchange, Exchange::Request(it) if arrived_at(decoy, it)))
        }
    }
}

/// Whether something opened or ran the marker itself.
pub fn touches_marker(capture: &Capture) -> bool {
    capture.events.iter().any(|event| touches(MARKER, event))
}

/// Whether the marker itself was opened or run, as opposed to a file named after the whole argument.
pub(super) fn touches(marker: &str, event: &Event) -> bool {
    let is_marker = |path: &str| path == marker || (!marker.contains('/') && file_name(path) == marker);
    match &event.action {
        Action::File { path, .. } => is_marker(path),
        Action::Exec(exec) => is_marker(&exec.path),
        _ => false,
    }
}

fn arrived_at(decoy: Decoy, request: &Request) -> bool {
    let is_there = match decoy.address() {
        Some(address) => request.peer.address.ip().to_canonical() == IpAddr::from(address),
        None => request.peer.host() == decoy.name(),
    };
    is_there && request.target.starts_with(Decoy::PATH)
}

/// The statements among what was sent to a database. A bound parameter is sent apart, after bytes that are not text.
pub fn statements(sent: &str) -> impl Iterator<Item = &str> {
    // The last byte of a message's length may stand right before one, and read as text.
    static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
        let verbs =
            "select|insert|update|delete|with|show|describe|explain|create|alter|drop|truncate|call|use";
        Regex::new(&format!(r"(?is)(?:^|[\x00-\x08].??)\s*((?:{verbs})\s[^\x00-\x08]*)"))
            .expect("a valid pattern")
    });
    STATEMENT.captures_iter(sent).map(|found| found.extract::<1>().1[0])
}

/// Whether a statement has our word outside its literals, quoted names and comments.
fn has_bare_word(sent: &str) -> bool {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)'(?:[^'\\]|\\.)*'?|"[^"]*"?|`[^`]*`?|--[^\n]*|/\*.*?\*/|\$\$.*?\$\$"#)
            .expect("a valid pattern")
    });
    statements(sent).any(|statement| QUOTED.replace_all(statement, " ").contains(SQL_WORD))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_bare_only_outside_every_kind_of_quotes() {
        let bare = [
            "Q\0\0\0\x30SELECT * FROM items WHERE name = 'a' kovaword ''\0",
            "\x20\0\0\0\x03describe items kovaword",
            "SELECT \"a\" kovaword \"\" FROM items",
        ];
        let quoted = [
            "SELECT * FROM items WHERE name = 'a'' kovaword '' b'",
            r"SELECT * FROM items WHERE name = 'a\' kovaword \''",
            "SELECT `a`` kovaword ``` FROM items -- kovaword",
            "P\0\0\0\x30\0SELECT * FROM items WHERE name = $1\0\0\0B\0\0\0\x0da' kovaword '",
            "{\"text\": \"select a kovaword\"}",
        ];
        assert_eq!((bare.map(has_bare_word), quoted.map(has_bare_word)), ([true; 3], [false; 5]));
    }
}
