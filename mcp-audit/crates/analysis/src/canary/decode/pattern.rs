//! Patterns over bytes that need not be text.

use regex::bytes::{Regex, RegexBuilder};

/// A pattern over bytes, not characters.
pub(in crate::canary) fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).unicode(false).build().expect("a valid pattern")
}
