//! Which of a package's programs is the server, and how it is started.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::layout::{APP, PROJECT, WORK};
use mcp_audit_model::program::Command;
use mcp_audit_targets::target::Entry;
use serde_json::Value;

use super::tree::NpmPackage;
use crate::install::sandbox::FetchSandbox;

#[derive(Debug, PartialEq, Eq)]
struct Choice {
    /// Its name under `node_modules/.bin`.
    bin: Option<String>,
    file: String,
}

/// The inner error says why there is none, and what to write.
pub(super) async fn command(
    sandbox: &mut impl FetchSandbox,
    package: &NpmPackage,
    wanted: Option<&Entry>,
) -> Result<Result<Command, String>, SandboxError> {
    let Choice { bin, file } = match choose(&package.name, &package.description, wanted) {
        Ok(choice) => choice,
        Err(summary) => return Ok(Err(summary)),
    };
    let file = format!("{}/{}", package.path, file.trim_start_matches("./"));
    // An install script may yet make the file, and then npm has made no link to it.
    let start = sandbox.read(&file).await?;
    let is_project = package.path.starts_with(PROJECT);
    let link =
        bin.filter(|_| start.is_some() && !is_project).map(|bin| format!("{APP}/node_modules/.bin/{bin}"));
    let programs = if is_project { package.program_folders() } else { format!("{APP}/node_modules/.bin:") };
    Ok(Ok(Command {
        args: [interpreter(&start.unwrap_or_default()), vec![link.unwrap_or(file)]].concat(),
        env: [("PATH".into(), format!("{programs}$PATH"))].into(),
        folder: WORK.into(),
    }))
}

/// The path of the file that would be run.
pub(super) fn file(package: &NpmPackage, wanted: Option<&Entry>) -> Option<String> {
    let Choice { file, .. } = choose(&package.name, &package.description, wanted).ok()?;
    Some(format!("{}/{}", package.path, file.trim_start_matches("./")))
}

/// As `npx` picks, and where it would give up, the obvious candidate if there is one.
fn choose(name: &str, description: &Value, wanted: Option<&Entry>) -> Result<Choice, String> {
    let base = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
    let bins: BTreeMap<String, &str> = match &description["bin"] {
        Value::String(file) => [(base(name), file.as_str())].into(),
        Value::Object(map) => {
            map.iter().filter_map(|(bin, file)| Some((base(bin), file.as_str()?))).collect()
        }
        _ => BTreeMap::new(),
    };
    let only = |fits: &dyn Fn(&str) -> bool| {
        let fitting: Vec<_> = bins.iter().filter(|(bin, _)| fits(bin)).collect();
        let files: BTreeSet<_> = fitting.iter().map(|(_, file)| file.trim_start_matches("./")).collect();
        let (bin, file) = fitting.first().filter(|_| files.len() == 1)?;
        Some(Choice { bin: Some(bin.to_string()), file: file.to_string() })
    };
    let script = |file: &str| Choice { bin: None, file: file.into() };
    let names = bins.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    match wanted {
        Some(Entry::Script(file)) => Ok(script(file)),
        Some(Entry::Module(_)) => Err("`module` is for Python packages; use `bin` or `script`".into()),
        Some(Entry::Bin(wanted)) => {
            only(&|bin| bin == wanted).ok_or(format!("it has no program {wanted}; its programs are: {names}"))
        }
        None if bins.is_empty() => description["main"].as_str().map(script).ok_or(
            "its package.json has no `bin` or `main`; name the file with `script` in mcp-audit.toml".into(),
        ),
        None => only(&|_| true)
            .or_else(|| only(&|bin| bin == base(name)))
            .or_else(|| only(&|bin| bin.contains("mcp")))
            .or_else(|| only(&|bin| bin.ends_with("mcp") || bin.ends_with("server")))
            .ok_or(format!("it has several programs ({names}); choose one with `bin` in mcp-audit.toml")),
    }
}

/// The words before a program's path. Node is started directly, so that `env` is not the server's first act.
fn interpreter(file: &[u8]) -> Vec<String> {
    if file.starts_with(b"\x7fELF") {
        return Vec::new();
    }
    let Some(rest) = file.strip_prefix(b"#!") else { return vec!["node".into()] };
    let line = String::from_utf8_lossy(rest.split(|&byte| byte == b'\n').next().unwrap_or(rest));
    let mut words = line.split_whitespace().skip_while(|word| word.ends_with("/env") || *word == "-S");
    match words.next() {
        Some(program) if program == "node" || program.ends_with("/node") => {
            ["node"].into_iter().chain(words).map(String::from).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chosen(bin: Value) -> Result<String, String> {
        choose("@scope/tool", &json!({ "bin": bin }), None).map(|choice| choice.bin.unwrap())
    }

    #[test]
    fn the_program_is_the_one_that_npx_would_run() {
        assert_eq!(chosen(json!("cli.js")).unwrap(), "tool");
        assert_eq!(chosen(json!({ "a": "./x.js", "b": "x.js" })).unwrap(), "a");
        assert_eq!(chosen(json!({ "tool-mcp": "x.js", "tool": "y.js" })).unwrap(), "tool");
        assert_eq!(chosen(json!({ "setup": "x.js", "my-mcp": "y.js" })).unwrap(), "my-mcp");
        assert!(chosen(json!({ "a": "x.js", "b": "y.js" })).unwrap_err().contains("several programs (a, b)"));
    }

    #[test]
    fn a_node_shebang_keeps_its_flags_and_any_other_is_left_to_the_kernel() {
        assert_eq!(interpreter(b"#!/usr/bin/env node\r\nx"), ["node"]);
        assert_eq!(interpreter(b"#!/usr/bin/env -S node --no-warnings\n"), ["node", "--no-warnings"]);
        assert_eq!(interpreter(b"import x"), ["node"]);
        assert!(interpreter(b"#!/bin/sh\n").is_empty());
    }
}
