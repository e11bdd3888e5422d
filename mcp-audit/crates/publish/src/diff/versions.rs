//! The order of releases.

use std::cmp::Ordering;

/// Orders versions as npm and PyPI mostly agree to: by their numbers, a pre-release before its release.
pub fn version_order(a: &str, b: &str) -> Ordering {
    fn key(version: &str) -> impl Ord {
        let (release, suffix) = split_release(version);
        let mut numbers: Vec<u64> = release.split('.').filter_map(|part| part.parse().ok()).collect();
        while numbers.pop_if(|last| *last == 0).is_some() {}
        let pieces = suffix.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        // A longer run of digits is a larger number.
        let pieces = pieces.map(|piece| (if piece[0].is_ascii_digit() { piece.len() } else { 0 }, piece));
        (numbers, !is_prerelease(version), Vec::from_iter(pieces), version)
    }
    key(a).cmp(&key(b))
}

pub fn is_prerelease(version: &str) -> bool {
    let suffix = split_release(version).1;
    !(suffix.is_empty() || suffix.starts_with('+') || (suffix.starts_with("post") && !suffix.contains("dev")))
}

fn split_release(version: &str) -> (&str, &str) {
    let version = version.strip_prefix('v').unwrap_or(version);
    version.split_at(version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len()))
}
