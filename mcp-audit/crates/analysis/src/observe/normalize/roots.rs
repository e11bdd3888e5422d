//! Writes paths from `$HOME`, `$WORK`, `$TMP` and `$PACKAGE`.

use std::sync::LazyLock;

use mcp_audit_model::layout;
use regex::{Captures, Regex};

use super::volatile::regex;

/// Where a dependency lives, however deep the installer put it and whatever Python's version.
static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r#"(?:\$PACKAGE|(^|[^\w.$-]){})(?:/[^\s"':;]*)?/(node_modules|site-packages)/"#,
        layout::APP
    ))
});
static VERSIONED_RUNTIME: LazyLock<Regex> = LazyLock::new(|| regex(r"^(python|pip|node)(?:[0-9.]+|js)$"));
/// A program in one of these, or in a `bin` folder of the runtime's, goes by its bare name.
const SYSTEM_FOLDERS: [&str; 5] = ["/usr/", "/bin/", "/sbin/", "/opt/runtime/", "/app/venv/bin/"];

/// The folders that paths are written from.
#[derive(Debug, Clone)]
pub(super) struct Roots(Vec<(String, &'static str)>);

impl Roots {
    /// An empty folder, or `/`, is no root.
    pub(super) fn new(home: &str, work: &str, package: &str) -> Self {
        let roots = [(package, "$PACKAGE"), (work, "$WORK"), (home, "$HOME"), (layout::TMP, "$TMP")];
        let roots = roots.into_iter().map(|(folder, name)| (folder.trim_end_matches('/').to_owned(), name));
        let mut roots: Vec<_> = roots.filter(|(folder, _)| !folder.is_empty()).collect();
        roots.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
        Self(roots)
    }

    pub(super) fn path(&self, path: &str) -> String {
        let rooted =
            self.0.iter().find_map(|(folder, name)| Some(format!("{name}{}", beneath(path, folder)?)));
        flatten_dependencies(rooted.unwrap_or_else(|| path.to_owned()))
    }

    /// Folds every path in some text.
    pub(super) fn text(&self, text: &str) -> String {
        let in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
        let mut text = text.to_owned();
        for (folder, name) in &self.0 {
            text = replace_between(&text, folder, name, |before, after| {
                !before.ends_with(|c| in_name(c) || c == '.') && !after.starts_with(in_name)
            });
        }
        flatten_dependencies(text)
    }
}

/// Replaces each `from` whose surroundings, the text before it and after it, pass `fits`.
pub(super) fn replace_between(text: &str, from: &str, to: &str, fits: impl Fn(&str, &str) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for (start, _) in text.match_indices(from) {
        if fits(&text[..start], &text[start + from.len()..]) {
            out += &text[done..start];
            out += to;
            done = start + from.len();
        }
    }
    out + &text[done..]
}

fn flatten_dependencies(text: String) -> String {
    if !text.contains("/node_modules/") && !text.contains("/site-packages/") {
        return text;
    }
    let flat = |found: &Captures<'_>| {
        format!("{}$PACKAGE/{}/", found.get(1).map_or("", |before| before.as_str()), &found[2])
    };
    DEPENDENCY.replace_all(&text, flat).into_owned()
}

/// What follows `folder` in `path`, if `path` is that folder or is inside it.
pub fn beneath<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    path.strip_prefix(folder).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The name of a program that the system or the language runtime provides, wherever this host keeps it.
pub(super) fn system_program(path: &str) -> Option<String> {
    let is_system = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    // An image may keep the server itself under /usr/src or /usr/local/lib.
    let is_program = path.contains("bin/") || path.contains("/libexec/") || path.contains("/git-core/");
    (is_system && is_program).then(|| bare_name(path))
}

/// A program's name without its folder or its runtime's version.
pub fn bare_name(path: &str) -> String {
    VERSIONED_RUNTIME.replace(file_name(path), "$1").into_owned()
}

/// An absolute path without `.` and `..`. A relative one starts in the working folder.
pub(super) fn absolute(path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { layout::WORK };
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}
