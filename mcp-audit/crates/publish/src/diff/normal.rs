//! Removes from a fact what differs between versions and is no change in behaviour.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Headers that an HTTP library chooses. A name that ends in `-` is a prefix.
const LIBRARY_HEADERS: &[&str] = &[
    "accept",
    "accept-",
    "baggage",
    "cache-control",
    "connection",
    "content-",
    "expect",
    "host",
    "keep-alive",
    "pragma",
    "sec-",
    "sentry-trace",
    "te",
    "traceparent",
    "tracestate",
    "transfer-encoding",
    "user-agent",
    "x-stainless-",
];
/// Folders that hold installed packages.
const PACKAGE_FOLDERS: [&str; 3] = ["node_modules/", "site-packages/", "dist-packages/"];

static DOTTED_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([0-9]+(?:\.[0-9]+)+)(?:[-.]?(?:alpha|beta|canary|dev|next|post|rc)[.0-9]*[0-9])?")
        .expect("the pattern is valid")
});

static ARGUMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{arg:[^{}]*\}").expect("the pattern is valid"));

/// The same whichever argument of ours it was, so that renaming one makes no new host or path.
pub(super) fn any_argument(text: &str) -> String {
    ARGUMENT.replace_all(text, "{arg}").into_owned()
}

/// Replaces numbers with this many parts. Four parts are never a version, since they may be an address.
fn replace_versions(text: &str, parts: &[usize]) -> String {
    let replace = |found: &Captures<'_>| {
        let is_version = parts.contains(&found[1].split('.').count());
        if is_version { "{version}".to_owned() } else { found[0].to_owned() }
    };
    DOTTED_NUMBER.replace_all(text, replace).into_owned()
}

/// A path or an argument without its version numbers.
pub(super) fn versionless(text: &str) -> String {
    replace_versions(text, &[2, 3])
}

/// Prose without its version numbers. A number with two parts may be a quantity, and stays.
pub(super) fn prose(text: &str) -> String {
    replace_versions(text, &[3])
}

/// A URL without the version numbers after its host.
pub(super) fn url(text: &str) -> String {
    let host = text.find("://").map_or(0, |scheme| scheme + "://".len());
    let (origin, rest) = text.split_at(text[host..].find(['/', '?']).map_or(text.len(), |end| host + end));
    format!("{origin}{}", versionless(rest))
}

/// A path without version numbers, and the same wherever a dependency was put in the tree.
pub(super) fn path(text: &str) -> String {
    let start = PACKAGE_FOLDERS.iter().filter_map(|folder| text.rfind(folder)).max();
    versionless(&text[start.filter(|_| is_installed(text)).unwrap_or(0)..])
}

/// Whether a path is in the installed tree: the package's own files or a dependency's.
pub(super) fn is_installed(path: &str) -> bool {
    ["$PACKAGE", mcp_audit_model::layout::APP]
        .iter()
        .any(|root| path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
}

pub(super) fn is_library_header(name: &str) -> bool {
    let part = |known: &str| if known.ends_with('-') { name.get(..known.len()) } else { Some(name) };
    LIBRARY_HEADERS.iter().any(|known| part(known).is_some_and(|part| part.eq_ignore_ascii_case(known)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_go_and_addresses_stay() {
        assert_eq!(versionless("tool-1.2.3-beta.4/python3.11"), "tool-{version}/python{version}");
        assert_eq!(versionless("curl 203.0.113.7"), "curl 203.0.113.7");
        assert_eq!(prose("v1.2.3 waits 0.5 s"), "v{version} waits 0.5 s");
        assert_eq!(url("https://1.2.example/dl/1.2"), "https://1.2.example/dl/{version}");
    }

    #[test]
    fn only_the_installed_tree_has_a_layout() {
        assert_eq!(path("/app/node_modules/a/node_modules/b/cli"), "node_modules/b/cli");
        assert_eq!(path("$TMP/node_modules/b/cli"), "$TMP/node_modules/b/cli");
    }
}
