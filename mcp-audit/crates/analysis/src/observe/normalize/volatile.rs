//! Replaces what differs from run to run with placeholders.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::random;

pub(crate) const ID: &str = "{id}";
/// The ports that Linux chooses from.
const EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;
/// Parts of a file's name that say it is temporary.
const TEMPORARY: [&str; 7] = ["sock", "tmp", "temp", "part", "partial", "swp", "staging"];

/// Patterns, each with what is written instead.
pub(super) struct Rules {
    any: Regex,
    each: Vec<(Regex, &'static str)>,
}

impl Rules {
    fn new(rules: &[(&str, &'static str)]) -> Self {
        let compile = |pattern: &str| regex(&pattern.replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)"));
        let any: Vec<_> = rules.iter().map(|(pattern, _)| format!("(?:{pattern})")).collect();
        let each = rules.iter().map(|(pattern, placeholder)| (compile(pattern), *placeholder));
        Self { any: compile(&any.join("|")), each: each.collect() }
    }

    pub(super) fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        if !self.any.is_match(&text) {
            return text;
        }
        for (pattern, placeholder) in &self.each {
            if pattern.is_match(&text) {
                text = Cow::Owned(pattern.replace_all(&text, *placeholder).into_owned());
            }
        }
        text
    }
}

/// Compiles a pattern that is written in this crate.
pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// What can be recognised by its form alone, and so is safe to fold even in prose.
pub(super) static MOMENTS: LazyLock<Rules> = LazyLock::new(|| {
    const MONTH: &str = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";
    const DAY: &str = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?";
    Rules::new(&[
        ("(?i)[0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}", ID),
        (
            r"20\d\d[-/_.][01]\d[-/_.][0-3]\d(?:[T _-]\d\d(?:[-:_.]|%3A)?\d\d(?:(?:[-:_.]|%3A)?\d\d(?:[-.,_]\d{3,9})?)?(?:Z|\+00:?00)?)?",
            "{date}",
        ),
        (r"20\d\d[01]\d[0-3]\d[T_-]\d{6}Z?", "{date}"),
        (&format!(r"\b{DAY}(?:{MONTH} +\d\d?,?|\d\d? {MONTH}) 20\d\d\b"), "{date}"),
        (r"\b\d\d?/\d\d?/20\d\d\b", "{date}"),
        (r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:\s?[AP]M)?\b", "{time}"),
        // Without its seconds, a time of day is as likely to be an example, unless it follows a date.
        (r"(\{date\},? (?:at )?)\d\d?:\d\d(?:\s?[AP]M)?\b", "$1{time}"),
        // A random number looks like a Unix time now and then, so the two are written alike.
        (r"(^|[^+0-9A-Za-z])1[6-9]\d{8}(?:\d{3}|\.\d+)?\b", "$1{id}"),
    ])
});

/// What logs add to their lines.
pub(super) static LOG_NOISE: LazyLock<Rules> = LazyLock::new(|| {
    Rules::new(&[
        (r#"(?i)(\(node:|\b(?:pid|process)["']?[ :=]+\[?)\d+"#, "$1{pid}"),
        (r"([a-z ]\[)\d+\]", "$1{pid}]"),
        (r"\b\d+(?:\.\d+)? ?(?:ms|µs|s|secs?|seconds|milliseconds)\b", "{duration}"),
        (r"\b0x[0-9a-f]{6,}\b", ID),
    ])
});

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"\{(?:arg|canary):[^{}]*\}"));
/// A count in a URL's query, such as how many calls have been made.
static COUNTER: LazyLock<Regex> = LazyLock::new(|| regex(r"([?&][A-Za-z_]*(?:count|Count)=)[0-9]+(&|$|\W)"));
static RUN: LazyLock<Regex> = LazyLock::new(|| regex("[A-Za-z0-9_+-]{5,}={0,2}"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| regex("[A-Za-z0-9+][A-Za-z0-9+/]{39,}={0,2}"));
static TOKEN: LazyLock<Regex> = LazyLock::new(|| regex("[A-Za-z0-9]{5,}"));
static NAME_PART: LazyLock<Regex> = LazyLock::new(|| regex(r"\{[^{}]*\}|[A-Za-z0-9_]+"));
static IDS: LazyLock<Regex> = LazyLock::new(|| regex(r"\{id\}(?:[-_.]?\{id\})+"));
static FILE_NAME: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(\$TMP|/dev/shm|/var/tmp)?/((?:[A-Za-z0-9_.~-]|\{[^{}/]*\})+)"));

/// Folds dates, times, ids, random names and ephemeral ports.
pub(super) fn fold(text: &str) -> String {
    let text = outside_placeholders(text, |piece| MOMENTS.apply(piece).into_owned());
    let text = outside_placeholders(&COUNTER.replace_all(&text, "$1{id}$2"), random_base64);
    let text = outside_placeholders(&temporary_names(&text), ids);
    if text.contains(ID) { IDS.replace_all(&text, ID).into_owned() } else { text }
}

/// Applies `change` to all but our own placeholders, whose names must stay as they are.
pub(super) fn outside_placeholders(text: &str, change: impl Fn(&str) -> String) -> String {
    if !text.contains('{') {
        return change(text);
    }
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for placeholder in PLACEHOLDER.find_iter(text) {
        out += &change(&text[done..placeholder.start()]);
        out += placeholder.as_str();
        done = placeholder.end();
    }
    out + &change(&text[done..])
}

fn replace(pattern: &Regex, text: &str, change: impl Fn(&str) -> Cow<'_, str>) -> String {
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for found in pattern.find_iter(text) {
        out += &text[done..found.start()];
        out += &change(found.as_str());
        done = found.end();
    }
    out + &text[done..]
}

fn random_base64(text: &str) -> String {
    replace(&BASE64, text, |run| {
        // A path is in the same alphabet, and its words are no part of the value.
        let words = run
            .split_inclusive('/')
            .take_while(|segment| segment.strip_suffix('/').is_some_and(random::is_word));
        let (path, value) = run.split_at(words.map(str::len).sum());
        if random::is_random_run(value) { format!("{path}{ID}").into() } else { run.into() }
    })
}

fn ids(text: &str) -> String {
    replace(&RUN, text, |run| {
        if random::is_random_run(run) {
            return ID.into();
        }
        let folded = replace(&TOKEN, run, |token| match token.parse::<u16>() {
            Ok(port) if token.len() == 5 && EPHEMERAL_PORTS.contains(&port) => "{port}".into(),
            _ if random::is_id(token) => ID.into(),
            _ => token.into(),
        });
        folded.into()
    })
}

/// Where a name is likely to be random, all of it that is not a word is taken to be.
fn temporary_names(text: &str) -> Cow<'_, str> {
    if !text.contains("$TMP") && !text.contains("/shm") && !TEMPORARY.iter().any(|word| text.contains(word)) {
        return text.into();
    }
    FILE_NAME.replace_all(text, |found: &Captures<'_>| {
        let (folder, name) = (found.get(1).map_or("", |folder| folder.as_str()), &found[2]);
        let marked = name.trim_start_matches('.').starts_with("tmp")
            || name.split(['.', '-', '_']).skip(1).any(|part| TEMPORARY.contains(&part));
        if folder.is_empty() && !marked {
            return found[0].to_owned();
        }
        let keep = |part: &str| part.starts_with('{') || random::is_word(part);
        format!("{folder}/{}", replace(&NAME_PART, name, |part| if keep(part) { part } else { ID }.into()))
    })
}
