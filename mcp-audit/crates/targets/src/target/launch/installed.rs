//! Programs that are already installed, traced back to their packages by reading files.

use std::env;
use std::path::PathBuf;

use super::command::{Command, Host, Step, existing};
use super::distributions::distribution;
use super::launchers::program;
use super::local::{self, NODE_PROJECT, NODE_SCRIPT, PYTHON_PROJECT};
use super::refusal::Refusal;
use super::relays;
use crate::target::Entry;
use crate::target::error::mention;

/// These are Node scripts too, but they are not the server.
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "corepack"];

/// A command that is no launcher: a script, a link to one, or a Python package's program.
pub(super) fn run(command: Command, host: &Host) -> Result<Step, Refusal> {
    let (name, args) = (program(&command.words[0]), command.words[1..].to_vec());
    if let Some(relayed) = relays::relayed(&name, &args)? {
        return Ok(command.then(relayed));
    }
    let unknown = || {
        Refusal::unsupported(format!(
            "mcp-audit cannot tell which package {} runs; name it as npm:NAME, pypi:NAME, oci:IMAGE or a folder",
            mention(&name).replace("this value", "its command")
        ))
    };
    let place = find(&command, host).filter(|_| !PACKAGE_MANAGERS.contains(&name.as_str()));
    let path = place.and_then(|place| existing(&place).ok()).ok_or_else(unknown)?;
    if NODE_SCRIPT.is_match(&path.to_string_lossy()) {
        return local::script(command, path, NODE_PROJECT, args, host);
    }
    if path.extension().is_some_and(|extension| extension == "py") {
        return local::script(command, path, PYTHON_PROJECT, args, host);
    }
    let in_record = format!("/bin/{name}");
    let target =
        path.ancestors().nth(2).and_then(|prefix| distribution(prefix, |file| file.ends_with(&in_record)));
    command.runs(target.ok_or_else(unknown)?, Some(Entry::Bin(name.clone())), args).map(Step::Runs)
}

/// The file that a command's first word names. Links are not followed, as a virtual environment's Python is one.
pub(super) fn find(command: &Command, host: &Host) -> Option<PathBuf> {
    let first = command.words.first()?;
    if first.contains('/') {
        return Some(command.locate(first, host));
    }
    // Under sudo, PATH has lost the folder that pipx and uv install into.
    let folders =
        env::split_paths(&env::var_os("PATH")?).chain([host.locate("$HOME/.local/bin")]).collect::<Vec<_>>();
    folders.into_iter().map(|folder| folder.join(first)).find(|path| path.is_file())
}
