//! Recognises outbound bytes that look encrypted.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::request::from_base64;

/// Longer than a digest or a key, and shorter than a credential with its nonce and tag.
const SHORTEST: usize = 40;
/// How much of a value is looked at.
const SAMPLE: usize = 4096;
/// Formats that are compressed by nature.
const MEDIA: [&[u8]; 5] = [b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF", b"RIFF"];

static ENCODED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[A-Za-z0-9+/_-]{54,}").expect("the pattern is valid"));

/// Whether the data is, or holds in base64 or hex, a stretch of bytes without any structure.
pub(super) fn is_opaque(data: &[u8]) -> bool {
    is_noise(data) || ENCODED.find_iter(data).any(|run| is_encoded_noise(run.as_bytes()))
}

fn is_encoded_noise(run: &[u8]) -> bool {
    let run = &run[..run.len().min(SAMPLE)];
    if run.iter().all(u8::is_ascii_hexdigit) {
        let hex = data_encoding::HEXLOWER_PERMISSIVE.decode(&run[..run.len() / 2 * 2]);
        return hex.is_ok_and(|bytes| is_noise(&bytes));
    }
    // A long path or identifier is in base64's alphabet too, but is nearly all in one case.
    let share = |class: fn(&u8) -> bool| run.iter().filter(|byte| class(byte)).count() * 100 / run.len();
    let is_base32 = share(|byte| matches!(byte, b'2'..=b'7')) >= 8
        && run.iter().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'2'..=b'7'))
        && (share(u8::is_ascii_uppercase) == 0 || share(u8::is_ascii_lowercase) == 0);
    if is_base32 {
        let base32 = data_encoding::BASE32_NOPAD.decode(&run[..run.len() / 8 * 8].to_ascii_uppercase());
        return base32.is_ok_and(|bytes| is_noise(&bytes));
    }
    let is_mixed = share(u8::is_ascii_uppercase) >= 18 && share(u8::is_ascii_lowercase) >= 18;
    let whole_groups = [run, &b"AAA"[..run.len().next_multiple_of(4) - run.len()]].concat();
    is_mixed && from_base64(&whole_groups).is_some_and(|bytes| is_noise(&bytes))
}

/// Random bytes are mostly not text, and seldom repeat. Binary protocols are text, lengths and zeros.
fn is_noise(bytes: &[u8]) -> bool {
    if bytes.len() < SHORTEST || MEDIA.iter().any(|magic| bytes.starts_with(magic)) {
        return false;
    }
    let sample = &bytes[..bytes.len().min(SAMPLE)];
    let is_text = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    if str::from_utf8(bytes).is_ok_and(|text| !text.bytes().any(|byte| byte.is_ascii() && !is_text(byte))) {
        return false;
    }
    let mut counts = [0_usize; 256];
    sample.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let binary = sample.iter().filter(|&&byte| byte != 0 && !is_text(byte)).count();
    let commonest = counts.into_iter().max().unwrap_or_default();
    binary * 100 >= sample.len() * 30 && commonest * 100 <= sample.len() * 15
}
