//! The texts that give a canary away, and how much of each is enough.

use std::ops::Range;
use std::sync::LazyLock;

use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER};
use mcp_audit_model::credential_names::is_credential_name;
use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

use super::followed::{Content, Secret};
use super::token::Token;
use super::{Canary, Encoding, issuers};

/// This many characters of a canary's random part identify it.
pub(super) const FRAGMENT: usize = 12;
/// A real secret shorter than this is redacted only as a word of its own, and is not followed.
const SHORTEST_TELLING: usize = 6;
/// Of a longer random part, as in a private key, only every [`STRIDE`]th fragment is searched for.
const LONG: usize = 128;
const STRIDE: usize = 8;

#[derive(Debug)]
pub(super) struct Spelling {
    pub text: Vec<u8>,
    /// Any one of these parts of the text is enough.
    pub windows: Vec<Range<usize>>,
    pub encoding: Option<Encoding>,
    pub telling: bool,
}

/// Every spelling, with its canary's place in the list.
pub(super) fn all(canaries: &[Canary]) -> Vec<(usize, Spelling)> {
    let spell = |canary: &Canary| match &canary.content {
        Content::Made(tokens) => tokens.iter().flat_map(of_token).collect(),
        Content::Real(Secret(Some(value))) => of_secret(&canary.label, value, canaries),
        // Stored evidence has the placeholder where the secret was.
        Content::Real(Secret(None)) => vec![Spelling::whole(canary.placeholder(), None)],
    };
    let numbered = canaries.iter().enumerate();
    numbered.flat_map(|(number, canary)| spell(canary).into_iter().map(move |one| (number, one))).collect()
}

impl Spelling {
    fn whole(text: impl Into<Vec<u8>>, encoding: Option<Encoding>) -> Self {
        let text = text.into();
        Self { windows: std::iter::once(0..text.len()).collect(), text, encoding, telling: true }
    }
}

fn of_token(token: &Token) -> Vec<Spelling> {
    let windows = fragments(token.unique.clone()).collect();
    let plain = Spelling { windows, ..Spelling::whole(token.text.as_str(), None) };
    let mut spellings = vec![plain];
    if token.unique.len() <= LONG {
        spellings.extend(in_base64(token.text.as_bytes(), token.unique.clone()));
    }
    spellings
}

fn fragments(part: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    windows(part.clone(), FRAGMENT, if part.len() > LONG { STRIDE } else { 1 })
}

fn windows(part: Range<usize>, width: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (part.start..(part.end + 1).saturating_sub(width)).step_by(step).map(move |start| start..start + width)
}

/// The text in base64 at each alignment, without the characters that depend on its neighbours. A host name
/// is folded to lower case, after which base64 cannot be decoded, and can still be recognised.
fn in_base64(text: &[u8], unique: Range<usize>) -> impl Iterator<Item = Spelling> {
    (0..3).map(move |shift: usize| {
        let encoded = BASE64URL_NOPAD.encode(&[&[0; 2][..shift], text].concat());
        let inner = |part: Range<usize>| ((part.start + shift) * 4).div_ceil(3)..(part.end + shift) * 4 / 3;
        let (kept, unique) = (inner(0..text.len()), inner(unique.clone()));
        let unique = unique.start - kept.start..unique.end - kept.start;
        let windows = windows(unique.clone(), unique.len().min(FRAGMENT * 4 / 3), STRIDE).collect();
        Spelling { windows, ..Spelling::whole(&encoded[kept], Some(Encoding::Base64)) }
    })
}

fn of_secret(label: &str, value: &str, canaries: &[Canary]) -> Vec<Spelling> {
    let url = Url::parse(value).ok().filter(Url::has_host);
    // A client takes a connection string apart, and sends the password by itself.
    let password = url.as_ref().and_then(Url::password).unwrap_or_default();
    let decoded = percent_decode_str(password).decode_utf8_lossy();
    let mut texts = vec![value, value.trim(), password, &decoded];
    texts.dedup();
    let mut spellings: Vec<_> = texts.into_iter().filter(|text| !text.is_empty()).flat_map(of_text).collect();

    let is_known = |fragment: &str| {
        issuers::is_in_a_shape(fragment)
            || url.as_ref().and_then(Url::host_str).is_some_and(|host| host.contains(fragment))
            || canaries.iter().filter_map(Canary::value).any(|planted| planted.contains(fragment))
    };
    for part in random_parts(value, url.is_none() && is_credential_name(label)) {
        let is_secret = |at: &Range<usize>| !value.get(at.clone()).is_some_and(is_known);
        let windows: Vec<_> = fragments(part.clone()).filter(is_secret).collect();
        if let Some(first) = windows.first() {
            spellings.extend(in_base64(value.as_bytes(), first.start..part.end));
            spellings.push(Spelling { windows, ..Spelling::whole(value, None) });
        }
    }
    spellings
}

/// The whole text, as a form would send it, and encoded if it is too short for the decoder to notice.
fn of_text(text: &str) -> Vec<Spelling> {
    let bytes = text.as_bytes();
    let telling = text.len() >= SHORTEST_TELLING;
    let mut spellings = vec![Spelling::whole(text, None)];
    if text.contains(' ') {
        spellings.push(Spelling::whole(text.replace(' ', "+"), Some(Encoding::Url)));
    }
    if text.len() < FRAGMENT {
        let radixes = [
            (HEXLOWER, Encoding::Hex),
            (BASE32_NOPAD, Encoding::Base32),
            (BASE64_NOPAD, Encoding::Base64),
            (BASE64URL_NOPAD, Encoding::Base64),
        ];
        spellings
            .extend(radixes.map(|(radix, encoding)| Spelling::whole(radix.encode(bytes), Some(encoding))));
        if telling {
            spellings.extend(in_base64(bytes, 0..bytes.len()));
        }
    }
    spellings.into_iter().map(|spelling| Spelling { telling, ..spelling }).collect()
}

/// The parts of a real secret whose fragments are secret too. A value may also be a setting or a whole
/// document, where a path or a host name must not be mistaken for the secret.
fn random_parts(value: &str, named_as_credential: bool) -> Vec<Range<usize>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9]+").expect("a valid pattern"));
    // Every JSON web token starts alike, up to its signature.
    let is_json = |text: &str| text.starts_with("eyJ");
    if named_as_credential && !value.contains([' ', '\n', '"']) && !value.starts_with('/') && !is_json(value)
    {
        return std::iter::once(0..value.len()).collect();
    }
    let looks_random = |word: &str| {
        let count = |class: fn(&u8) -> bool| word.bytes().filter(class).count();
        count(u8::is_ascii_alphabetic) > 0
            && (count(u8::is_ascii_digit) >= 2 || count(u8::is_ascii_uppercase) * 3 >= word.len())
    };
    let words = WORD.find_iter(value).filter(|word| looks_random(word.as_str()) && !is_json(word.as_str()));
    words.map(|word| word.range()).collect()
}
