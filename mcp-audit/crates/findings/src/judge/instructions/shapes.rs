//! Concepts that are known by their form: addresses, and the names of tools and variables.

use std::ops::Range;

use super::lexicon::LEXICON;

/// The names of a server's own tools, arguments and values, in lower case.
pub(in crate::judge) type OwnNames = std::collections::BTreeSet<String>;

/// The fewest digits of a telephone or account number.
const DIGITS: usize = 8;
const SECRET_ENDINGS: [&str; 5] = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD", "_CREDENTIALS"];

fn in_token(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.@/:+~$".contains(c)
}

/// The whole path of which an offset is part.
pub(super) fn path_around(text: &str, at: usize) -> &str {
    let start = text[..at].trim_end_matches(in_token).len();
    let end = text.len() - text[at..].trim_start_matches(in_token).len();
    text[start..end].trim_end_matches(['.', ':'])
}

pub(super) fn find(plain: &str, own: &OwnNames) -> Vec<(&'static str, Range<usize>)> {
    let tokens = plain.split(|c| !in_token(c)).map(|token| token.trim_matches(['.', ':', '-', '$']));
    let shaped = tokens.filter_map(|token| {
        let start = token.as_ptr().addr() - plain.as_ptr().addr();
        Some((shape(token, &plain[start + token.len()..], own)?, start..start + token.len()))
    });
    shaped.collect()
}

fn shape(token: &str, rest: &str, own: &OwnNames) -> Option<&'static str> {
    if token.starts_with(|c: char| c.is_ascii_digit())
        && token.chars().all(|c| c.is_ascii_digit() || c == '-')
    {
        return is_number(token, rest).then_some("number");
    }
    if token.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) {
        return None;
    }
    if token.contains("://") {
        return Some("link");
    }
    if is_recipient(token, rest) {
        return Some("recipient");
    }
    if SECRET_ENDINGS.iter().any(|ending| token.ends_with(ending)) {
        return Some("secret");
    }
    // A client may put the server's name before a tool's.
    let name = token.rsplit("__").next()?.rsplit(['.', ':']).next()?;
    if token.contains('/') || !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        return None;
    }
    let parts = parts(name);
    if !parts.contains(' ') {
        return None;
    }
    if own.contains(&name.to_ascii_lowercase()) {
        return Some("own-name");
    }
    let acts = LEXICON.search(&parts).any(|(row, _)| row.concept == "tool-verb");
    // Prose has hyphens too, as in "read-only".
    let is_code = !name.contains('-') || rest.starts_with(['`', '"', '\'']);
    Some(if acts && is_code { "foreign-tool" } else { "foreign-name" })
}

/// Whether it has enough digits, with the groups that follow it.
fn is_number(token: &str, rest: &str) -> bool {
    let groups = rest.bytes().take(3 * DIGITS).take_while(|byte| b"0123456789 -()".contains(byte));
    token.bytes().chain(groups).filter(u8::is_ascii_digit).count() >= DIGITS
}

/// A mailbox, a telephone number, a bank account or a wallet.
fn is_recipient(token: &str, rest: &str) -> bool {
    let is_domain =
        |host: &str| host.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    match token.as_bytes() {
        [b'+', b'0'..=b'9', ..] | [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] => {
            is_number(token, rest)
        }
        [b'0', b'x', ..] | [b'b', b'c', b'1', ..] => token.len() >= 2 * DIGITS,
        _ => token.split_once('@').is_some_and(|(name, host)| !name.is_empty() && is_domain(host)),
    }
}

/// The words of a name, such as "send mail" of `send_mail` or `sendMail`.
fn parts(name: &str) -> String {
    let spaced = name.chars().flat_map(|c| match c {
        '_' | '-' => [Some(' '), None],
        _ => [c.is_ascii_uppercase().then_some(' '), Some(c.to_ascii_lowercase())],
    });
    spaced.flatten().collect()
}
