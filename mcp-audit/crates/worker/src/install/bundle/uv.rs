//! A bundle that uv starts. It is installed as a project, so its command may say nothing else about installing.

use anyhow::{Context, Result, bail, ensure};
use mcp_audit_model::layout::PROJECT;
use mcp_audit_model::text::shorten;
use mcp_audit_targets::target::Entry;

const HARMLESS_OPTIONS: [&str; 7] =
    ["-q", "--quiet", "--frozen", "--locked", "--no-dev", "--no-progress", "--native-tls"];
const HARMLESS_VARIABLES: [&str; 6] = [
    "UV_PROJECT_ENVIRONMENT",
    "UV_CACHE_DIR",
    "UV_LINK_MODE",
    "UV_NO_PROGRESS",
    "UV_NATIVE_TLS",
    "UV_HTTP_TIMEOUT",
];

/// What the words after `uv` run, and its arguments. `own_file` gives the bundle's name for a path.
pub(super) fn run<'a>(
    mut words: &'a [String],
    own_file: &dyn Fn(&str) -> Option<String>,
) -> Result<(Entry, &'a [String])> {
    let is_top = |folder: &str| [PROJECT, "."].contains(&folder.trim_end_matches('/'));
    let mut is_run = false;
    loop {
        let (word, rest) = words.split_first().context("its uv command runs no program")?;
        let (option, value) =
            word.split_once('=').map_or((word.as_str(), None), |(option, value)| (option, Some(value)));
        words = match (option, value, rest) {
            ("--directory" | "--project", Some(folder), _) if is_top(folder) => rest,
            ("--directory" | "--project", None, [folder, rest @ ..]) if is_top(folder) => rest,
            _ if HARMLESS_OPTIONS.contains(&option) => rest,
            ("run", ..) if !is_run => {
                is_run = true;
                rest
            }
            ("python" | "python3" | "--", ..) if is_run => rest,
            ("-m" | "--module", None, [module, args @ ..]) if is_run && !module.starts_with('-') => {
                return Ok((Entry::Module(module.clone()), args));
            }
            _ if is_run && !word.starts_with('-') => {
                let program =
                    (!word.contains('/') && !word.ends_with(".py")).then(|| Entry::Bin(word.clone()));
                let entry = own_file(word).map(Entry::Script).or(program);
                return Ok((entry.context("its command runs no file of the bundle")?, rest));
            }
            _ => bail!(
                "its uv command has {:?}, which may change what runs; unpack it, and audit that command",
                shorten(option, 40)
            ),
        };
    }
}

pub(super) fn check_variable(name: &str) -> Result<()> {
    ensure!(
        name != "PYTHONPATH" && (!name.starts_with("UV_") || HARMLESS_VARIABLES.contains(&name)),
        "it sets {:?} for uv, which may change what runs; unpack it, and audit its command",
        shorten(name, 40)
    );
    Ok(())
}
