//! Reads what a local target's archive says that it is.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use flate2::read::GzDecoder;
use mcp_audit_model::program::Language;
use mcp_audit_targets::package::Project;
use mcp_audit_targets::target::Entry;
use serde_json::Value;

/// How much of an archive is unpacked in search of its description.
const SEARCH_LIMIT: u64 = 2 << 30;
const DESCRIPTION_LIMIT: u64 = 4 << 20;

/// Reads an archive's description. The archive may be a stranger's, so root does not call this.
pub fn identify(file: File, fallback_name: &str, entry: Option<&Entry>) -> Result<Project> {
    identify_member(file, fallback_name, entry, "")
}

/// The same for the project that lies at `folder` inside it.
pub(crate) fn identify_member(
    mut file: File,
    fallback_name: &str,
    entry: Option<&Entry>,
    folder: &str,
) -> Result<Project> {
    let mut archive = Vec::new();
    file.read_to_end(&mut archive)?;
    let tar: Box<dyn Read> = if archive.starts_with(b"\x1f\x8b") {
        Box::new(GzDecoder::new(&archive[..]))
    } else {
        Box::new(&archive[..])
    };
    let mut found = std::collections::BTreeMap::new();
    for member in tar::Archive::new(tar.take(SEARCH_LIMIT)).entries()? {
        let member = member.context("it is not a tar archive, or is damaged")?;
        let path = member.path()?.to_string_lossy().into_owned();
        let inside =
            path.split_once('/').and_then(|(_, rest)| Path::new(rest).strip_prefix(folder).ok()?.to_str());
        if let Some(name @ ("package.json" | "pyproject.toml" | "setup.py" | "PKG-INFO")) = inside {
            let mut bytes = Vec::new();
            member.take(DESCRIPTION_LIMIT).read_to_end(&mut bytes)?;
            found.insert(name.to_owned(), encoding_rs::UTF_8.decode(&bytes).0.into_owned());
        }
    }
    // A Python project may have a `package.json` for its pages or its tools.
    let says = |file: &str, word: &str| found.get(file).is_some_and(|text| text.contains(word));
    let wants_python = match entry {
        Some(Entry::Module(_)) => true,
        Some(Entry::Script(file)) => file.ends_with(".py"),
        Some(Entry::Bin(name)) => says("pyproject.toml", name) && !says("package.json", "\"bin\""),
        None => !says("package.json", "\"bin\"") && !says("package.json", "\"main\""),
    };
    let (language, about) = match (found.remove("package.json"), found.get("pyproject.toml")) {
        (Some(json), _) if found.is_empty() || !wants_python && !found.contains_key("PKG-INFO") => {
            (Language::Node, serde_json::from_str::<Value>(&json).context("its package.json is not JSON")?)
        }
        (_, Some(toml)) => {
            let mut about: Value = toml::from_str(toml).context("its pyproject.toml is not TOML")?;
            (Language::Python, about["project"].take())
        }
        _ if !found.is_empty() => (Language::Python, Value::Null),
        _ => bail!(
            "it has no package.json or pyproject.toml in its top folder; make it with `npm pack` or `uv build --sdist`"
        ),
    };
    Ok(Project {
        language,
        name: about["name"].as_str().filter(|name| is_plain_name(name)).unwrap_or(fallback_name).into(),
        version: about["version"].as_str().unwrap_or("0.0.0").into(),
        integrity: integrity(&archive),
    })
}

pub(super) fn integrity(file: &[u8]) -> String {
    format!(
        "sha512-{}",
        data_encoding::BASE64.encode(ring::digest::digest(&ring::digest::SHA512, file).as_ref())
    )
}

/// Whether a name is safe as a folder and as an installer's argument.
pub(super) fn is_plain_name(name: &str) -> bool {
    let plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let scoped = name.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    name.len() <= 214 && scoped.map_or(plain(name), |(scope, rest)| plain(scope) && plain(rest))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::{Seek, Write};

    use mcp_audit_targets::local::pack;

    use super::*;

    fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            fs::write(folder.path().join(name), text).unwrap();
        }
        folder
    }

    fn identified(archive: &[u8]) -> Result<Project> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(archive).and_then(|()| file.rewind()).unwrap();
        identify(file, "fallback", None)
    }

    #[test]
    fn secrets_and_installed_files_change_nothing() {
        let project = [
            ("package.json", r#"{"name": "a", "version": "1.2.3"}"#),
            (".env.example", "A="),
            ("src/a.js", ""),
        ];
        let secrets = [
            (".env", "A=1"),
            ("src/.env.local", "A=1"),
            ("node_modules/b/index.js", ""),
            ("deploy/id", "-----BEGIN OPENSSH PRIVATE KEY-----\n"),
            ("account.json", r#"{"private_key": "-----BEGIN PRIVATE KEY-----"}"#),
            ("manifests/local/a/1.2.3.json", "{}"),
        ];
        let clean = pack(folder(&project).path(), None).unwrap();
        assert_eq!(pack(folder(&[&project[..], &secrets].concat()).path(), None).unwrap(), clean);
        let Project { language, name, version, .. } = identified(&clean).unwrap();
        assert_eq!((language, name.as_str(), version.as_str()), (Language::Node, "a", "1.2.3"));
    }

    #[test]
    fn a_name_that_is_a_path_or_a_flag_is_not_used() {
        for name in ["../../x", "--global", "@a/../b", "a b", "\\u001b[2J"] {
            let project = folder(&[("package.json", &format!(r#"{{"name": "{name}"}}"#))]);
            assert_eq!(identified(&pack(project.path(), None).unwrap()).unwrap().name, "fallback");
        }
    }

    #[test]
    fn what_is_no_project_says_so() {
        assert!(
            pack(folder(&[("a.txt", "")]).path(), None).unwrap_err().to_string().contains("no package.json")
        );
        assert!(identified(&[7; 2000]).unwrap_err().to_string().contains("not a tar archive"));
    }
}
