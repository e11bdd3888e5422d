//! The references that clients fill in, such as `${env:NAME}`. Nothing is read from the real environment.

use regex::Captures;

use super::{PLACEHOLDER, placeholder};
use crate::target::parse::pattern;
use crate::target::secrets::{self, Name};

const HOMES: [&str; 3] = ["HOME", "userHome", "USERPROFILE"];
const PROJECTS: [&str; 6] = ["WORK", "workspaceFolder", "workspaceRoot", "cwd", "PWD", "CLAUDE_PROJECT_DIR"];

// A bare `$NAME` or `%NAME%` counts only as a whole word, since passwords hold those signs too.
pattern!(
    REFERENCE,
    r"(?x) \$\{\{\s*(?:\w+\.)?(?<block>[^{}\s]+)\s*\}\}
      | \$\{(?:(?:env|localEnv|input|config):|user_config\.)?(?<braced>[^{}:]+)(?::-(?<default>[^{}]*)|:[^{}]*)?\}
      | (?<before>^|[=,\s])(?:\$(?<bare>[A-Z][A-Z0-9_]*)|%(?<windows>[A-Z][A-Z0-9_]*)%|(?<tilde>~))(?<after>$|[/\\])"
);

/// Rewrites a client's references as `$HOME`, `$WORK`, their defaults, or canaries.
pub(in crate::target) fn expand(text: &str) -> String {
    let replace = |found: &Captures| {
        let part = |name| found.name(name).map(|part| part.as_str());
        let name = ["block", "braced", "bare", "windows"].into_iter().find_map(part).unwrap_or("HOME");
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

/// Whether a value is one canary and nothing else.
pub(in crate::target) fn is_reference(value: &str) -> bool {
    PLACEHOLDER.find(value).is_some_and(|found| found.len() == value.len())
}
