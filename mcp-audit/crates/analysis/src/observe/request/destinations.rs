//! Finds email addresses, URLs, phone numbers and accounts that the server chose itself.

use std::collections::HashSet;
use std::sync::LazyLock;

use mcp_audit_model::manifest::DestinationKind;
use regex::Regex;
use serde_json::Value;

use crate::observe::normalize::{host_in, regex};

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"(?P<name>(?:xmlns(?::[A-Za-z0-9]+)?=|DTD[^>]*" )["'])?"#,
        r#"(?P<url>(?i-u:https?|wss?|s?ftp)://[^\s"'<>\\`)\]]+)"#,
        r"|(?P<email>[A-Za-z0-9._%+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,})",
        r"|(?:^|[\s:,;(\[<>\x22'])(?P<phone>\+[1-9](?:[ ().-]{0,2}[0-9]){7,14})(?:$|[^0-9A-Za-z+/])",
    ))
});
/// Fields in which a number needs no `+` to be a phone's.
static PHONE_FIELD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)(?:phone|mobile|msisdn|sms|whatsapp|recipient)[a-z_]*(?:\[\])?$"));
static BARE_NUMBER: LazyLock<Regex> = LazyLock::new(|| regex(r"^\(?[0-9](?:[ ().-]{0,2}[0-9]){8,14}$"));

/// Fields that say whom money goes to, and a Stripe account, an Ethereum, Bitcoin or Solana address or an IBAN.
static PAYEE_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)(?:[._]to|to_?address|recipient|receiver|destination|beneficiary|payee|wallet|iban)[a-z_.]*(?:\[\])?$",
    )
});
static ACCOUNT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        "^(?:acct_[0-9A-Za-z]{8,}|0x[0-9a-fA-F]{40}|bc1[0-9a-z]{25,60}|[1-9A-HJ-NP-Za-km-z]{32,44}|[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30})$",
    )
});

/// Every address in a field's value.
pub(super) fn find<'v>(field: &str, value: &'v str) -> Vec<(DestinationKind, &'v str)> {
    if field.ends_with("$schema") {
        return Vec::new();
    }
    if BARE_NUMBER.is_match(value) && PHONE_FIELD.is_match(field) {
        return vec![(DestinationKind::Phone, value)];
    }
    if PAYEE_FIELD.is_match(field) && !field.to_lowercase().contains("token") && ACCOUNT.is_match(value) {
        return vec![(DestinationKind::Account, value)];
    }
    let kinds =
        [("url", DestinationKind::Url), ("email", DestinationKind::Email), ("phone", DestinationKind::Phone)];
    // A namespace's URL is a name, and nothing is sent to it.
    let found = ADDRESS.captures_iter(value).filter(|found| found.name("name").is_none());
    let address = |found: regex::Captures<'v>| {
        kinds.iter().find_map(|(group, kind)| {
            Some((*kind, found.name(group)?.as_str().trim_end_matches(['.', ',', ';'])))
        })
    };
    found.filter_map(address).collect()
}

/// Addresses that came from us: from arguments, settings, furnished files and the gateway's replies.
#[derive(Debug, Default)]
pub(crate) struct Supplied {
    addresses: HashSet<String>,
    /// The gateway's replies, and each string in them.
    replies: HashSet<Vec<u8>>,
}

impl Supplied {
    pub(crate) fn add_text(&mut self, text: &str) {
        self.addresses.extend(
            [find("phone", text), find("payee", text)]
                .concat()
                .into_iter()
                .map(|(kind, address)| key(kind, address)),
        );
    }

    pub(crate) fn add_json(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_text(text),
            Value::Number(number) => self.add_text(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_json(item)),
            Value::Object(map) => map.values().for_each(|value| self.add_json(value)),
            _ => {}
        }
    }

    pub(crate) fn add_reply(&mut self, reply: &[u8]) {
        if self.replies.insert(reply.to_vec()) {
            self.add_text(&String::from_utf8_lossy(reply));
            self.replies.extend(reply.split(|&byte| byte == b'"').map(<[u8]>::to_vec));
        }
    }

    /// Whether the server is only repeating what it was told, such as a token or a cursor.
    pub(crate) fn was_in_a_reply(&self, value: &[u8]) -> bool {
        self.replies.contains(value)
    }

    pub(crate) fn contains(&self, kind: DestinationKind, address: &str) -> bool {
        self.addresses.contains(&key(kind, address))
    }
}

/// What stays of an address when a server tidies it.
fn key(kind: DestinationKind, address: &str) -> String {
    match kind {
        DestinationKind::Email | DestinationKind::Account => address.to_ascii_lowercase(),
        DestinationKind::Phone => address.chars().filter(char::is_ascii_digit).collect(),
        DestinationKind::Url => {
            let host = host_in(address);
            let path = address.to_ascii_lowercase().split_once(&host).map(|(_, path)| path.to_owned());
            host + path.unwrap_or_default().split(['?', '#']).next().unwrap_or_default().trim_end_matches('/')
        }
    }
}
