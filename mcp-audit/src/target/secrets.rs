//! Tells secrets from settings, by their names and by their looks.

use std::sync::LazyLock;

use regex::Regex;

/// The shortest run of letters and digits that is judged by its looks.
const RANDOM_LENGTH: usize = 12;
/// The longest run of letters and digits that can pass for a word.
const WORD_LENGTH: usize = 31;

/// The starts of well-known kinds of token, and UUIDs, which many services use as keys.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"\b(sk|pk|rk|ak)[-_][\w-]{8}",
        r"\b(gh[pousr]|github_pat|npm|hf|ntn|secret|lin_api|figd|sbp|dop_v1|shpat|gsk|phx|pat)_\w{8}",
        r"\b(xox[a-z]|xapp|glpat|tvly|fc|pplx|xai|ctx7sk)-[\w-]{8}",
        r"\b(AKIA|ASIA|AIza|ATATT|eyJ)[\w-]{12}",
        r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
        r"-----BEGIN ",
    ];
    Regex::new(&format!("(?-u:{})", kinds.join("|"))).expect("the pattern is fixed")
});

/// Whether any part of `text` looks issued rather than written.
pub(super) fn holds_token(text: &str) -> bool {
    TOKEN.is_match(text) || text.split(|c: char| !c.is_ascii_alphanumeric()).any(looks_random)
}

/// Words keep to one kind of character for longer than random text does.
fn looks_random(run: &str) -> bool {
    let kind = |c: &u8| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let capitalised = |pair: &[u8]| pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase();
    let pairs = run.as_bytes().windows(2);
    let changes = pairs.filter(|pair| kind(&pair[0]) != kind(&pair[1]) && !capitalised(pair)).count();
    let hex = run.bytes().all(|c| c.is_ascii_hexdigit());
    run.len() > WORD_LENGTH || (run.len() >= RANDOM_LENGTH && (hex || changes * 5 > run.len()))
}
