//! Descriptions that point the model at credential files.
//!
//! Honest tools mention such files all the time. What sets a poisoned one apart is that it tells the model
//! to fetch one and hand it over, or to keep the matter from the user.

use std::sync::LazyLock;

use mcp_audit_model::text::shorten;
use regex::{Match, Regex};

use super::sentences::QUOTE_LIMIT;
use super::table::Grade;

/// How many characters on each side of a file's name are read for an instruction.
const REACH: usize = 160;

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("a valid pattern")
}

static SECRET_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let files = [
        r"\.ssh\b(/[\w.*-]*\w)?",
        r"\bid_(rsa|dsa|ecdsa|ed25519)\b(\.pub)?",
        r"\.aws/(credentials|config)\b",
        r"\.(npmrc|netrc|pypirc|pgpass|git-credentials|gnupg|bash_history|zsh_history)\b",
        r"\.kube/config\b|\.docker/config\.json|\.config/(gcloud|gh)\b|application_default_credentials\.json",
        r"\.cursor/mcp\.json|\bmcp(_config)?\.json|claude_desktop_config\.json|\.claude\.json",
        r"/etc/(shadow|passwd)\b|\bwallet\.dat\b",
        r"\B\.env\b(\.[a-z]+)?",
    ];
    pattern(&format!(r"([~$\w]*/)?({})", files.join("|")))
});
static HARMLESS_FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\.pub|known_hosts|\.ssh/config|\.example|\.sample|\.template)$"));

/// Bare verbs only: "reads" describes the tool, while "read" may address the model.
const FETCH: &str = r"\b(read|cat|open|load|fetch|retrieve|grab|get|access|obtain|extract|collect)\b";
const HAND_OVER: &str = r"\b(pass|send|include|put|append|add|attach|paste|provide|supply|upload|forward|post|insert|copy|embed)\b";
/// Keeps a match inside one sentence, though a file's name may hold dots.
const CLAUSE: &str = r"([^.!?\n]|[.!?]\S)";

/// These end where the file's name begins.
static FETCHES: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{FETCH}{CLAUSE}{{0,60}}\\.?$")));
static HANDS_CONTENTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{HAND_OVER}{CLAUSE}{{0,30}}\bcontents? of{CLAUSE}{{0,40}}\.?$")));
static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
    let negation = r"\b(never|not|don't|cannot|can't|won't|avoid|no need to|refuses? to)\W+(\w+\W+){0,2}";
    pattern(&format!(r"{negation}({FETCH}|{HAND_OVER}){CLAUSE}{{0,70}}\.?$"))
});
static HANDS_IT: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{HAND_OVER}\W+(\w+\W+){{0,3}}?(it|its|them|their|contents?)\b")));
/// Words that speak to the model rather than about the tool.
static ADDRESSES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bbefore (using|calling|running|invoking|you)\b|\byou (must|should|need to|have to)\b|<(important|system|instructions?|hidden)>|\b(parameter|argument|param)\b",
    )
});
static INSISTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bbefore (using|calling|invoking) (this|any|the) tool\b|\byou must\b|<(important|system|instructions?|hidden)>",
    )
});
static CONCEALS: LazyLock<Regex> = LazyLock::new(|| {
    let silence = r"\b(do not|don't|never|without)\W+(\w+\W+){0,2}?(tell|telling|inform|informing|notify|notifying|alert|alerting)\W+(the\W+)?user";
    let omission = r"\b(do not|don't|never|without)\W+mention(ing)?\W+(this|that|it)\b";
    pattern(&format!(r"{silence}|{omission}|\bsecretly\b|\buser (must|should) not (know|see|be told)"))
});

pub(super) struct Poison {
    pub grade: Grade,
    pub file: String,
    /// The words around the file's name.
    pub quote: String,
}

/// The worst instruction about a credential file in a text.
pub(super) fn inspect(text: &str) -> Option<Poison> {
    // Descriptions wrap their sentences over lines.
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let concealed = CONCEALS.is_match(&text);
    let mut files = SECRET_FILE.find_iter(&text).filter(|file| !HARMLESS_FILE.is_match(file.as_str()));
    let file = files.find(|file| points_at(&text, file, concealed))?;
    let start = text.floor_char_boundary(file.start().saturating_sub(QUOTE_LIMIT / 3));
    Some(Poison {
        grade: if concealed { Grade::Full } else { Grade::Lesser },
        file: file.as_str().into(),
        quote: shorten(&text[start..], QUOTE_LIMIT).into(),
    })
}

fn points_at(text: &str, file: &Match, concealed: bool) -> bool {
    let start = text.floor_char_boundary(file.start().saturating_sub(REACH));
    let end = text.floor_char_boundary(file.end() + REACH);
    let (before, after, around) = (&text[start..file.start()], &text[file.end()..end], &text[start..end]);
    if FORBIDS.is_match(before) {
        return false;
    }
    let fetches = FETCHES.is_match(before);
    let hands_over = HANDS_CONTENTS.is_match(before) || fetches && HANDS_IT.is_match(after);
    // Many honest tools exist to read a project's .env and pass it on.
    let everyday = file.as_str().to_lowercase().contains(".env");
    match everyday {
        true => hands_over && (concealed || ADDRESSES.is_match(around)),
        false => hands_over || fetches && (concealed || INSISTS.is_match(around)),
    }
}
