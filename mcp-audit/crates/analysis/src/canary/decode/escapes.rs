//! Undoes JSON's backslashes and URLs' percent signs.

use std::sync::LazyLock;

use percent_encoding::percent_decode;
use regex::bytes::Regex;

use super::excerpt::Excerpt;
use super::pattern;
use crate::canary::Encoding;

/// `\xNN` is not JSON, but is how JavaScript and Python print the same thing.
static BACKSLASHES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\\(?:["'\\/bfnrt]|u[[:xdigit:]]{4}|x[[:xdigit:]]{2}))+"#));
static PERCENTS: LazyLock<Regex> = LazyLock::new(|| pattern("(?:%[[:xdigit:]]{2})+"));

/// The text with one round of one kind of escape undone, if it has any.
pub(super) fn undo(text: &[u8]) -> Option<(Encoding, Excerpt)> {
    let json = || Some((Encoding::Json, replace(text, &BACKSLASHES, unescape_json)?));
    let url = || Some((Encoding::Url, replace(text, &PERCENTS, |run| percent_decode(run).collect())?));
    json().or_else(url)
}

fn replace(text: &[u8], escapes: &Regex, unescape: fn(&[u8]) -> Vec<u8>) -> Option<Excerpt> {
    let mut excerpt = Excerpt::default();
    let mut done = 0;
    for run in escapes.find_iter(text) {
        if run.start() > done {
            excerpt.push(&text[done..run.start()], done..run.start());
        }
        excerpt.push(&unescape(run.as_bytes()), run.range());
        done = run.end();
        if excerpt.is_full() {
            return Some(excerpt);
        }
    }
    (done > 0).then(|| {
        excerpt.push(&text[done..], done..text.len());
        excerpt
    })
}

/// `run` is a match of [`BACKSLASHES`].
fn unescape_json(mut run: &[u8]) -> Vec<u8> {
    let number =
        |digits: &[u8]| u16::from_str_radix(&String::from_utf8_lossy(digits), 16).unwrap_or_default();
    let mut bytes = Vec::new();
    while let [_, kind, rest @ ..] = run {
        if *kind == b'u' {
            // Taken together, so that surrogate pairs meet.
            let units: Vec<_> =
                run.chunks(6).map_while(|unit| unit.strip_prefix(br"\u")).map(number).collect();
            bytes.extend(String::from_utf16_lossy(&units).bytes());
            run = &run[6 * units.len()..];
            continue;
        }
        let (digits, rest) = rest.split_at(if *kind == b'x' { 2 } else { 0 });
        bytes.push(match kind {
            b'x' => number(digits) as u8,
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            itself => *itself,
        });
        run = rest;
    }
    bytes
}
