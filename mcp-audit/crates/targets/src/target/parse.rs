//! Targets, dates and variables as people type them.
//!
//! Names and versions end up as arguments of npm, uv and Docker, so each is held to a grammar in which
//! nothing can be a flag, a path, a URL or a git address.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use super::error::{InputError, Result, mention};
use super::pattern::pattern;
use super::{AsOf, EnvValue, Target, addresses, invoking_user_home, secrets};

/// The longest target, which is also the longest path.
const TARGET_LIMIT: usize = 4096;
const FORMS: &str = "npm:NAME[@VERSION], pypi:NAME[==VERSION], oci:IMAGE, git+URL[#REF], registry:NAME, remote:URL, \
    or the path of a local project or an .mcpb bundle";
/// Prefixes that people try, and the ones that they mean.
const NEAR_PREFIXES: [(&str, &[&str]); 3] = [
    ("npm", &["npx", "node", "npmjs", "nmp"]),
    ("pypi", &["pip", "pipx", "uv", "uvx", "python", "py", "pipy", "pypy"]),
    ("oci", &["docker", "image", "podman", "container"]),
];

pattern!(NPM_NAME, r"^(@[A-Za-z0-9][A-Za-z0-9._-]*/_?)?[A-Za-z0-9][A-Za-z0-9._-]{0,213}$");
pattern!(
    NPM_VERSION,
    r"^[A-Za-z0-9^~<>=*][A-Za-z0-9^~<>=*|.+_-]*(( - | \|\| | [<>]=?)[0-9^~<>=][A-Za-z0-9^~<>=*.+-]*)*$"
);
// npm leaves the dot in `tar.gz` unescaped when it decides that a name is a file.
pattern!(ARCHIVE, r"(?i)\.(tgz|tar.gz|tar|whl|zip|tar\.(bz2|xz|zst))$");
pattern!(REQUIREMENT, r"^([A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?) *(?:\[([A-Za-z0-9._, -]*)\])?(.*)$");
pattern!(SPECIFIER, r"^(===|==|~=|!=|<=|>=|<|>)v?[0-9][A-Za-z0-9.*+!_-]*$");
pattern!(
    IMAGE,
    r"(?x)^([A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?/)? [a-z0-9]+([._-]+[a-z0-9]+)* (/[a-z0-9]+([._-]+[a-z0-9]+)*)*
      (:[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})? (@sha(256|512):[a-f0-9]{64,128})?$"
);
pattern!(VARIABLE, r"^[A-Za-z_][A-Za-z0-9_.-]{0,255}$");
// Redacting one of these would blank out half of a manifest, and hide nothing.
pattern!(NO_SECRET, r"^(?i:true|false|yes|no|on|off|[0-9]{0,3})$|^\$(WORK|HOME|TMP)(/|$)|\{canary:");

impl FromStr for Target {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self> {
        target_in(text, Path::new(""))
    }
}

/// A target whose path, if it has one, starts from `folder`.
pub(super) fn target_in(text: &str, folder: &Path) -> Result<Target> {
    let text = text.trim();
    if text.is_empty() || text.len() > TARGET_LIMIT {
        return Err(InputError::new(format!("the target is empty or too long; write {FORMS}")));
    }
    let (prefix, rest) = text.split_once(':').unwrap_or_default();
    match prefix.trim_end().to_ascii_lowercase().as_str() {
        "npm" => return npm(rest.trim_start()),
        "pypi" => return pypi(rest.trim_start()),
        "oci" => return oci(rest.trim_start().trim_start_matches("//")),
        "archive" => return addresses::archive(rest.trim_start()),
        "mcpb" => return addresses::bundle(rest.trim_start()),
        "registry" => return addresses::in_registry(rest.trim_start()),
        "remote" => return addresses::remote(rest.trim_start()),
        _ if addresses::is_git(text) => return addresses::git(text),
        _ => {}
    }
    let path = resolve(text, folder);
    if path.exists() {
        Ok(Target::Local { path })
    } else if text.starts_with(['.', '/', '~'])
        || (prefix.is_empty() && (ARCHIVE.is_match(text) || text.ends_with(".mcpb")))
    {
        let cause = format!("there is no file or folder at {}", mention(&path.to_string_lossy()));
        Err(InputError::new(cause))
    } else {
        unprefixed(text)
    }
}

/// A name that only one ecosystem spells this way is taken as meant. Any other could be two strangers'
/// packages, and a verdict on the wrong one is worse than none.
fn unprefixed(text: &str) -> Result<Target> {
    let (prefix, rest) = text.split_once(':').unwrap_or_default();
    let near = NEAR_PREFIXES.iter().find(|(_, tried)| tried.contains(&prefix));
    let cure = if let Some((meant, _)) = near {
        format!("write {}", mention(&format!("{meant}:{}", rest.trim_start_matches(['/', ' ']))))
    } else if text.contains("://") {
        let cure = "write git+URL for a repository, mcpb:URL or archive:URL for a file, or remote:URL for a server that runs elsewhere";
        return Err(InputError::new(format!("a URL is not a target; {cure}")));
    } else if text.starts_with('@') {
        return npm(text);
    } else if text.contains("==") && pypi(text).is_ok() {
        return pypi(text);
    } else if secrets::holds_token(text) {
        format!("write {FORMS}")
    } else if npm(text).is_ok() && pypi(text).is_ok() {
        format!("say where it is published: `npm:{text}` or `{}`", pypi(text)?)
    } else if let Ok(target) = npm(text).or_else(|_| pypi(text)).or_else(|_| oci(text)) {
        format!("write `{target}`, or the path of a local project that exists")
    } else {
        format!("write {FORMS}")
    };
    Err(InputError::new(format!("{} is not a target; {cure}", mention(text))))
}

/// `NAME[@VERSION]`.
pub(super) fn npm(text: &str) -> Result<Target> {
    let at = text.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
    let (name, version) = at.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])));
    if !NPM_NAME.is_match(name) || ARCHIVE.is_match(name) {
        let cure = "write npm:NAME or npm:NAME@VERSION; for a git repository, git+URL";
        return Err(InputError::new(format!("{} is not an npm package's name; {cure}", mention(name))));
    }
    if let Some(bad) = version.filter(|version| !NPM_VERSION.is_match(version) || ARCHIVE.is_match(version)) {
        let cure = format!("write a version, range or tag, as in npm:{name}@1.2.3");
        return Err(InputError::new(format!("{} is not a version; {cure}", mention(bad))));
    }
    Ok(Target::Npm { name: name.into(), version: version.filter(|tag| *tag != "latest").map(Into::into) })
}

/// `NAME[EXTRAS]SPECIFIER`, or `NAME@VERSION` as uvx has it.
pub(super) fn pypi(text: &str) -> Result<Target> {
    let refused = || {
        let cure = "write pypi:NAME or pypi:NAME==VERSION; for a git repository, git+URL";
        InputError::new(format!("{} is not a Python package and version; {cure}", mention(text)))
    };
    let parts =
        REQUIREMENT.captures(text).filter(|parts| !ARCHIVE.is_match(&parts[1])).ok_or_else(refused)?;
    let version = match parts[3].replace(' ', "").as_str() {
        "" | "@latest" => None,
        rest => Some(rest.strip_prefix('@').map_or_else(|| rest.into(), |version| format!("=={version}"))),
    };
    if version
        .iter()
        .flat_map(|all| all.split(','))
        .any(|one| !SPECIFIER.is_match(one) || ARCHIVE.is_match(one))
    {
        return Err(refused());
    }
    let extras = parts.get(2).map_or("", |extras| extras.as_str()).split(',').map(normalised);
    let extras = extras.filter(|extra| !extra.is_empty()).collect();
    Ok(Target::Pypi { name: normalised(&parts[1]), extras, version })
}

/// A Python name in the one spelling that PEP 503 gives it.
pub(super) fn normalised(name: &str) -> String {
    let words: Vec<_> = name.split(['-', '_', '.', ' ']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase()
}

pub(super) fn oci(image: &str) -> Result<Target> {
    if !IMAGE.is_match(image) {
        let cure = "write oci:NAME, oci:NAME:TAG or oci:NAME@sha256:DIGEST, with the name in lower case";
        return Err(InputError::new(format!("{} is not an image; {cure}", mention(image))));
    }
    Ok(Target::Oci { image: image.into() })
}

/// Where a path that the user wrote leads from `folder`.
pub(super) fn resolve(text: &str, folder: &Path) -> PathBuf {
    let from_home = text.strip_prefix("~/").and_then(|rest| Some(invoking_user_home()?.join(rest)));
    let path = from_home.unwrap_or_else(|| folder.join(text));
    // This drops every `.` but a leading one, which keeps the path from reading as a package's name.
    let explicit = path.has_root() || path.components().next() == Some(Component::ParentDir);
    if explicit { path } else { Path::new(".").join(path) }.components().collect()
}

impl FromStr for AsOf {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("release") {
            return Ok(Self::Release);
        }
        if let Ok(moment) = text.parse() {
            return Ok(Self::Moment(moment));
        }
        // jiff would also take a time and drop it, which would move the cut-off silently.
        let date = jiff::civil::Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() >= 1000);
        date.map(Self::Date).ok_or_else(|| {
            InputError::new(format!(
                "{} is not a date; write YYYY-MM-DD, a time such as 2026-01-31T12:00:00Z, or `release`",
                mention(text)
            ))
        })
    }
}

impl fmt::Display for AsOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release => f.write_str("release"),
            Self::Date(date) => date.fmt(f),
            Self::Moment(moment) => moment.fmt(f),
        }
    }
}

/// `NAME` for a canary, or `NAME=VALUE` for a real secret.
pub fn parse_env(text: &str) -> Result<(String, EnvValue)> {
    let (name, value) = match text.split_once('=') {
        None if secrets::holds_token(text) && text.contains(|c: char| c.is_ascii_lowercase()) => {
            let cure = "write NAME for a canary, or NAME=VALUE for a real secret";
            return Err(InputError::new(format!("a secret stands where a variable's name should; {cure}")));
        }
        None => (text, EnvValue::Canary),
        Some((name, value)) if NO_SECRET.is_match(value) => (name, EnvValue::Plain(value.into())),
        Some((name, value)) => (name, EnvValue::Secret(value.into())),
    };
    Ok((variable_name(name.trim())?, value))
}

pub(super) fn variable_name(name: &str) -> Result<String> {
    if VARIABLE.is_match(name) {
        return Ok(name.into());
    }
    // It is not quoted: with a colon or a space in place of `=`, the value is part of it.
    Err(InputError::new(
        "a variable's name has only letters, digits and `_`, and starts with no digit; write NAME or NAME=VALUE",
    ))
}
