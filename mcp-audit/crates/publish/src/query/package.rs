//! The package that a query names.

use std::str::FromStr;

use mcp_audit_model::manifest::Ecosystem;

/// `[npm:|pypi:]NAME[@VERSION]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Package {
    ecosystem: Option<Ecosystem>,
    name: String,
    version: Option<String>,
}

impl Package {
    pub(super) fn is(&self, ecosystem: Ecosystem, name: &str, version: &str) -> bool {
        let same_name = match ecosystem {
            Ecosystem::Pypi => python_words(name).eq(python_words(&self.name)),
            _ => name.eq_ignore_ascii_case(&self.name),
        };
        same_name
            && self.ecosystem.is_none_or(|wanted| wanted == ecosystem)
            && self.version.as_ref().is_none_or(|wanted| begins_with(version, wanted))
    }
}

/// PyPI takes no account of case, or of which mark parts the words.
fn python_words(name: &str) -> impl Iterator<Item = String> {
    name.split(['-', '_', '.']).filter(|word| !word.is_empty()).map(str::to_ascii_lowercase)
}

/// 4.17.21 begins with 4.17 and not with 4.1. PyPI's 2.0 is 2.0.0, and a build's `+label` does not count.
fn begins_with(version: &str, wanted: &str) -> bool {
    let mut parts = version.split('+').next().unwrap_or_default().split('.').chain(std::iter::repeat("0"));
    version == wanted || wanted.split('.').all(|part| parts.next() == Some(part))
}

impl FromStr for Package {
    type Err = &'static str;

    /// A range would match nothing, which reads as good news, so it is refused.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (ecosystem, text) = match text.trim().split_once(':') {
            Some(("npm", rest)) => (Some(Ecosystem::Npm), rest),
            Some(("pypi", rest)) => (Some(Ecosystem::Pypi), rest),
            _ => (None, text.trim()),
        };
        let parts =
            text.split_once("==").or_else(|| text.rsplit_once('@').filter(|(name, _)| !name.is_empty()));
        let (name, version) =
            parts.map_or((text, None), |(name, version)| (name, Some(version.trim_start_matches('v'))));
        let only =
            |text: &str, marks: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
        let is_exact = |version: &str| {
            version.starts_with(|c: char| c.is_ascii_digit())
                && only(version, ".-+_!")
                && !version.split('.').any(|part| matches!(part, "" | "x" | "X"))
        };
        let bare = name.strip_prefix('@').map_or(Some(name), |scoped| Some(scoped.split_once('/')?.1));
        if bare.is_none_or(str::is_empty)
            || !only(name.trim_start_matches('@'), "/.-_")
            || !version.is_none_or(is_exact)
        {
            return Err(
                "write NAME or NAME@VERSION, with a version such as 4.17.21 or 4.17, and no range or tag",
            );
        }
        Ok(Self { ecosystem, name: name.into(), version: version.map(String::from) })
    }
}
