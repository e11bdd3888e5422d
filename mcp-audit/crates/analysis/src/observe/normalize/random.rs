//! Tells names that a person chose from names that a program drew at random.

/// For each letter from `a` to `z`, the letters that commonly follow it in words.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aeilorsuy",
    "acehiklorstu",
    "abdeiorsu",
    "abcdefglmnpqrstvwxy",
    "aefilortuy",
    "aeghilnorsu",
    "aeiortu",
    "abcdefgklmnoprstvxz",
    "aeosu",
    "aeis",
    "adeilostuy",
    "abeimopsu",
    "acdefgiklnopstuvy",
    "abcdfgijklmnoprstuvwx",
    "adehiloprstuy",
    "lu",
    "acdegikmnorstuvy",
    "acehikopqstuy",
    "acehiloprstuy",
    "abcdegilmnprst",
    "aeio",
    "aehinors",
    "eipt",
    "lmnpst",
    "aeio",
];
/// A number of this many digits is an id.
const NUMBER_LENGTH: usize = 6;
/// Tokens shorter than this cannot be told from abbreviations.
const MIXED_LENGTH: usize = 8;
/// From this length, a token may hold separators and still be one random value.
const RUN_LENGTH: usize = 16;

/// Whether a run of letters and digits is an id. It errs towards keeping the token.
pub(super) fn is_id(token: &str) -> bool {
    let bytes = token.as_bytes();
    if bytes.len() < NUMBER_LENGTH {
        return false;
    }
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    if digits == bytes.len() {
        return true;
    }
    if bytes.len() < MIXED_LENGTH {
        return false;
    }
    // An address in memory may follow a short prefix, as in the name of gpg's lock.
    let hex = token.split_once("0x").filter(|(prefix, _)| prefix.len() < 4).map_or(token, |(_, hex)| hex);
    if hex.len() >= MIXED_LENGTH && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return true;
    }
    let switches = bytes.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    match (digits, bytes.len()) {
        (0, ..10) => is_mixed_case(bytes) && natural_percent(bytes) < 45,
        (0, ..RUN_LENGTH) => natural_percent(bytes) < if is_mixed_case(bytes) { 45 } else { 65 },
        (0, _) => natural_percent(bytes) < 65,
        (_, ..10) => switches.count() > 3 || natural_percent(bytes) < 50,
        (_, ..RUN_LENGTH) => switches.count() > 3 || natural_percent(bytes) < 80,
        _ => switches.count() > 3 || natural_percent(bytes) < 70,
    }
}

/// Whether a run that may hold `-`, `_`, `+` and `/` is one random value, as base64 or a nanoid is.
pub(super) fn is_random_run(run: &str) -> bool {
    let bytes = run.as_bytes();
    bytes.len() >= RUN_LENGTH && is_mixed_case(bytes) && natural_percent(bytes) < 55
}

/// Whether part of a temporary file's name is a word. It errs towards calling the part random,
/// since six random characters are all that `mkdtemp` adds.
pub(super) fn is_word(part: &str) -> bool {
    let bytes = part.as_bytes();
    if bytes.len() < 4 {
        return part.is_empty() || !bytes.iter().all(u8::is_ascii_digit);
    }
    let letters = part.strip_suffix(|c: char| c.is_ascii_digit()).unwrap_or(part).as_bytes();
    if letters.iter().any(u8::is_ascii_digit) || (letters.len() < 10 && is_mixed_case(&letters[1..])) {
        return false;
    }
    let odd = |word: &[u8]| word.windows(2).filter(|pair| !is_natural(pair[0], pair[1])).count();
    let abbreviations = if letters.len() == 8 { 0 } else { 4 };
    let words = letters.split(|&byte| byte == b'_').filter(|word| word.len() > abbreviations);
    words.map(odd).sum::<usize>() <= letters.len().saturating_sub(5) / 5
}

fn is_mixed_case(bytes: &[u8]) -> bool {
    bytes.iter().any(u8::is_ascii_uppercase) && bytes.iter().any(u8::is_ascii_lowercase)
}

/// How many of the neighbouring characters could be neighbours in a name. Random text has about a third.
fn natural_percent(bytes: &[u8]) -> usize {
    let pairs = bytes.windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let (natural, all) = pairs
        .fold((0, 0), |(natural, all), pair| (natural + usize::from(is_natural(pair[0], pair[1])), all + 1));
    (natural * 100).checked_div(all).unwrap_or(100)
}

fn is_natural(first: u8, second: u8) -> bool {
    if !(first.is_ascii_alphabetic() && second.is_ascii_alphabetic()) {
        return first.is_ascii_digit() && second.is_ascii_digit();
    }
    let followers = FOLLOWERS[usize::from(first.to_ascii_lowercase() - b'a')];
    !(first.is_ascii_lowercase() && second.is_ascii_uppercase())
        && followers.as_bytes().contains(&second.to_ascii_lowercase())
}
