//! The grammar of what is added to an installer's command, whether a list or a launcher asks for it.

use super::error::{InputError, Result, mention};
use super::pattern::pattern;
use super::{Target, parse};

pattern!(SCOPE, r"^@[A-Za-z0-9][A-Za-z0-9._-]*$");
pattern!(EXTRA, r"^[A-Za-z0-9][A-Za-z0-9._-]*$");
// uv also takes `python3.12`, `cpython@3.12` and `3.12.4`.
pattern!(PYTHON, r"^(?:c?python[@-]?|==|(>=))?(3\.[0-9]{1,2})(?:\.[0-9]+)?$");
pattern!(
    RESOLVER,
    r"^--(legacy-peer-deps|force|(prerelease|resolution|index-strategy|fork-strategy)=[a-z][a-z-]*)$"
);

pub(super) fn scope(text: &str) -> Result<String> {
    checked(SCOPE.is_match(text), text, "a scope, such as @team")
}

pub(super) fn extra(text: &str) -> Result<String> {
    checked(EXTRA.is_match(text), text, "an extra's name")
}

pub(super) fn resolver(text: &str) -> Result<String> {
    let wanted = "one of --legacy-peer-deps, --force, --prerelease=…, --resolution=…, --index-strategy=… and --fork-strategy=…";
    checked(RESOLVER.is_match(text), text, wanted)
}

pub(super) fn python(text: &str) -> Result<String> {
    let version = PYTHON
        .captures(text)
        .map(|found| format!("{}{}", found.get(1).map_or("", |it| it.as_str()), &found[2]));
    version.ok_or_else(|| {
        InputError::new(format!("{} is not a version of Python, such as 3.12 or >=3.10", mention(text)))
    })
}

/// A package of npm's or of a Python index, with any version.
pub(super) fn package(text: &str) -> Result<String> {
    parse::npm(text).or_else(|_| parse::pypi(text)).map(|_: Target| text.into())
}

fn checked(is_valid: bool, text: &str, wanted: &str) -> Result<String> {
    if is_valid {
        Ok(text.into())
    } else {
        Err(InputError::new(format!("{} is not {wanted}", mention(text))))
    }
}
