//! Finds example values in descriptions and error messages.

use std::sync::LazyLock;

use regex::Regex;

use crate::driver::tokenize::pattern;

/// The value after "e.g.", "one of" and the like, or else the first that is quoted.
pub(super) fn example(text: &str) -> Option<&str> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:^|[\s(\[:])["'`]([^"'`\s][^"'`\n]{0,79})["'`]"#));
    introduced(text).or_else(|| Some(QUOTED.captures(text)?.get(1)?.as_str()))
}

/// The first value that `text` offers in so many words.
pub(super) fn introduced(text: &str) -> Option<&str> {
    static INTRODUCED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u:\be\.g\.?|\bfor example|\bexamples?:|\bsuch as|\blike:|\bone of(?: the following)?",
            r"|\b(?:valid|available|supported|allowed|possible|known)(?: [a-z_]+){0,3}(?::| are| include))",
            r#"[:,\s\[(*-]*(?:["'`]([^"'`\n]{1,80})["'`]|([A-Za-z0-9@#/][^\s,;|)\]"']{0,79}))"#,
        ))
    });
    let found = INTRODUCED.captures(text)?;
    found.get(1).map(|quoted| quoted.as_str()).or_else(|| Some(found.get(2)?.as_str().trim_end_matches('.')))
}
