//! Reads the text of a record: the strings, walks and names that `mcp_audit_common` describes.

use std::borrow::Cow;

use mcp_audit_common::CUT;

/// Stands for the part of a path that the probes did not reach.
const ELLIPSIS: &str = "…";

pub(super) struct Text<'a> {
    rest: &'a [u8],
    /// Whether any walk so far stopped short of the root.
    pub cut: bool,
}

impl<'a> Text<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, cut: false }
    }

    pub(super) fn bytes(&mut self, count: usize) -> &'a [u8] {
        let (bytes, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        bytes
    }

    fn raw_string(&mut self) -> &'a [u8] {
        let string = self.bytes(self.rest.iter().position(|&byte| byte == 0).unwrap_or(self.rest.len()));
        self.bytes(1);
        string
    }

    pub(super) fn string(&mut self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.raw_string())
    }

    /// All the strings that remain.
    pub(super) fn strings(&mut self) -> Vec<String> {
        std::iter::from_fn(|| (!self.rest.is_empty()).then(|| self.string().into_owned())).collect()
    }

    pub(super) fn walk(&mut self) -> String {
        let components = std::iter::from_fn(|| Some(self.raw_string()).filter(|name| !name.is_empty()));
        let mut path = Vec::new();
        for component in components.collect::<Vec<_>>().into_iter().rev() {
            self.cut |= component == CUT;
            path.push(b'/');
            path.extend_from_slice(if component == CUT { ELLIPSIS.as_bytes() } else { component });
        }
        if path.is_empty() { "/".to_owned() } else { String::from_utf8_lossy(&path).into_owned() }
    }

    /// A name, as an absolute path.
    pub(super) fn name(&mut self) -> String {
        let string = self.string();
        resolve(self.walk(), &string)
    }
}

/// Follows `path` from `folder`, taking `.` and `..` at their word.
pub(super) fn resolve(mut folder: String, path: &str) -> String {
    if path.starts_with('/') || folder == "/" {
        folder.clear();
    }
    for component in path.split('/').filter(|component| !matches!(*component, "" | ".")) {
        if is_link_to_root(&folder) {
            folder.clear();
        }
        match component {
            ".." => folder.truncate(folder.rfind('/').unwrap_or(0)),
            name => folder.extend(["/", name]),
        }
    }
    if folder.is_empty() { "/".to_owned() } else { folder }
}

/// `/proc/PID/root` or `/proc/PID/task/TID/root`, by which any path could be spelled another way.
fn is_link_to_root(path: &str) -> bool {
    let process = path.strip_prefix("/proc/").and_then(|rest| rest.strip_suffix("/root"));
    process.is_some_and(|process| matches!(process.split('/').collect::<Vec<_>>()[..], [_] | [_, "task", _]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_made_absolute() {
        for (folder, path, expected) in [
            ("/a/b", "c", "/a/b/c"),
            ("/a/b", "", "/a/b"),
            ("/a/b", "./../c//d/", "/a/c/d"),
            ("/a", "../../..", "/"),
            ("/", "x", "/x"),
            ("/proc", "self/root/proc/1/task/1/root/../x", "/x"),
            ("/", "proc/self/root/", "/proc/self/root"),
            ("/a", "/usr/../home/./x", "/home/x"),
        ] {
            assert_eq!(resolve(folder.to_owned(), path), expected);
        }
    }

    #[test]
    fn a_cut_walk_is_no_plausible_path() {
        let mut text = Text::new(b"x\0b\0a\0\0\0c\0/\0\0");
        assert_eq!((text.name(), text.cut), ("/a/b/x".to_owned(), false));
        assert_eq!((text.name(), text.cut), ("/…/c".to_owned(), true));
    }

    #[test]
    fn empty_and_unfinished_arguments_are_kept() {
        assert_eq!(Text::new(b"sh\0\0\xffa").strings(), ["sh", "", "\u{fffd}a"]);
    }
}
