//! The references that clients fill in, such as `${env:NAME}`. Nothing is read from the real environment.

use regex::Captures;

use crate::target::pattern::pattern;
use crate::target::secrets::{self, Name};

const HOMES: [&str; 3] = ["HOME", "userHome", "USERPROFILE"];
const PROJECTS: [&str; 6] = ["WORK", "workspaceFolder", "workspaceRoot", "cwd", "PWD", "CLAUDE_PROJECT_DIR"];
/// Words in the name of a database's address, and the scheme that it has.
const DATABASES: [(&str, &str); 4] = [
    ("REDIS", "redis"),
    ("MONGO MONGODB", "mongodb"),
    ("MYSQL MARIADB", "mysql"),
    ("PG POSTGRES POSTGRESQL DATABASE DB", "postgresql"),
];
const ADDRESSES: &str = "URL URI ENDPOINT DSN CONNECTION";

pattern!(PLACEHOLDER, r"\{canary:[A-Za-z0-9_.-]+\}");
// A bare `$NAME` or `%NAME%` counts only as a whole word, since passwords hold those signs too.
pattern!(
    REFERENCE,
    r"(?x) \$\{\{\s*(?:\w+\.)?(?<block>[^{}\s]+)\s*\}\}
      | \$\{(?:(?:env|localEnv|input|config):|user_config\.)?(?<braced>[^{}:]+)(?::-(?<default>[^{}]*)|:[^{}]*)?\}
      | \{(?:env|file):(?<bracketed>[^{}]+)\}
      | (?<before>^|[=,\s])(?:\$(?<bare>[A-Z][A-Z0-9_]*)|%(?<windows>[A-Z][A-Z0-9_]*)%|(?<tilde>~))(?<after>$|[/\\])"
);

/// Rewrites a client's references as `$HOME`, `$WORK`, their defaults, or canaries.
pub(in crate::target) fn expand(text: &str) -> String {
    let replace = |found: &Captures| {
        let part = |name| found.name(name).map(|part| part.as_str());
        let name =
            ["block", "braced", "bracketed", "bare", "windows"].into_iter().find_map(part).unwrap_or("HOME");
        let (before, after) = (part("before").unwrap_or_default(), part("after").unwrap_or_default());
        format!(
            "{before}{}{after}",
            meaning(
                name,
                part("default"),
                text[found.get_match().end() - after.len()..].starts_with(['/', '\\'])
            )
        )
    };
    REFERENCE.replace_all(text, replace).into_owned()
}

fn meaning(variable: &str, default: Option<&str>, leads_path: bool) -> String {
    let name = Name::of(variable);
    match (variable, default) {
        _ if HOMES.contains(&variable) => "$HOME".into(),
        _ if PROJECTS.contains(&variable) => "$WORK".into(),
        ("TMP" | "TMPDIR" | "TEMP", _) => "$TMP".into(),
        ("/" | "pathSeparator", _) => "/".into(),
        ("workspaceFolderBasename", _) => "project".into(),
        (_, Some(default)) if !name.is_secret() => default.into(),
        _ if secrets::holds_token(variable) || name.as_str().is_empty() => placeholder("SECRET"),
        _ if name.is_path() || (leads_path && !name.is_setting() && !name.is_sensitive()) => {
            format!("$HOME/{}", name.as_str().to_lowercase())
        }
        _ => placeholder(name.as_str()),
    }
}

pub(in crate::target) fn placeholder(label: &str) -> String {
    format!("{{canary:{label}}}")
}

/// Undoes [`expand`], as far as `value` knows the names.
pub(in crate::target) fn fill_in(text: &str, value: impl Fn(&str) -> Option<String>) -> String {
    pattern!(MARK, r"\$(HOME|WORK)\b|\{canary:([A-Za-z0-9_.-]+)\}");
    MARK.replace_all(text, |found: &Captures| {
        value(found.extract::<1>().1[0]).unwrap_or_else(|| found[0].into())
    })
    .into_owned()
}

/// Whether a value is one canary and nothing else.
pub(in crate::target) fn is_reference(value: &str) -> bool {
    PLACEHOLDER.find(value).is_some_and(|found| found.len() == value.len())
}

/// The name of what a value refers to, if it is a reference and nothing else.
fn referent(value: &str) -> Option<Name> {
    is_reference(value).then(|| Name::of(&value["{canary:".len()..]))
}

/// A made-up URL for a reference to one, since a server would refuse a bare canary there.
pub(super) fn address(name: &Name, value: &str) -> Option<String> {
    let both = Name::of(&format!("{} {}", name.as_str(), referent(value)?.as_str()));
    let database = DATABASES.iter().find(|(words, _)| both.has(words)).map(|(_, scheme)| {
        format!("{scheme}://app:{}@db.example", placeholder(&format!("{}_PASSWORD", scheme.to_uppercase())))
    });
    let service = || (!both.is_sensitive()).then(|| "https://service.example".into());
    database.or_else(service).filter(|_| both.has(ADDRESSES))
}

/// Whether a variable is a setting whose value we cannot know. The server's default is the best guess, and a
/// canary for a log level or a port would only keep it from starting.
pub(super) fn is_unknown_setting(name: &Name, value: &str) -> bool {
    let is_database = address(name, value).is_some_and(|address| address.contains('@'));
    name.is_setting() && !is_database && referent(value).is_some_and(|referent| !referent.is_sensitive())
}
