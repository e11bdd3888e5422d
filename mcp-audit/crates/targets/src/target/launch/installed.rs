//! Programs and Python modules that are already installed, traced back to their packages by reading files.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::local::{self, NODE_PROJECT, NODE_SCRIPT, PYTHON_PROJECT, existing};
use super::{Command, Host, Refusal, Step, packages, program};
use crate::target::document::read_text;
use crate::target::error::mention;
use crate::target::{Entry, Target, parse};

/// These are Node scripts too, but they are not the server.
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "corepack"];

/// A command that is no launcher: a script, a link to one, or a Python package's program.
pub(super) fn run(command: Command, host: &Host) -> Result<Step, Refusal> {
    let (name, args) = (program(&command.words[0]), command.words[1..].to_vec());
    if let Some(relayed) = packages::relayed(&name, &args)? {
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

/// The package that gives `interpreter`, or else the user, a top-level module.
pub(super) fn package_of_module(module: &str, interpreter: Option<&Path>, host: &Host) -> Option<Target> {
    let is_module =
        |file: &str| file.strip_prefix(module).is_some_and(|rest| rest == ".py" || rest.starts_with('/'));
    let prefix = interpreter.and_then(|interpreter| interpreter.ancestors().nth(2));
    prefix
        .into_iter()
        .chain([host.locate("$HOME/.local").as_path()])
        .find_map(|prefix| distribution(prefix, is_module))
}

/// The one distribution under `prefix` whose `RECORD` lists a wanted file.
fn distribution(prefix: &Path, is_wanted: impl Fn(&str) -> bool) -> Option<Target> {
    let children =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path());
    let lists_it = |info: &PathBuf| {
        let record = Some(info.join("RECORD"))
            .filter(|record| record.is_file())
            .and_then(|record| read_text(&record).ok());
        record.is_some_and(|record| record.lines().filter_map(|line| line.split(',').next()).any(&is_wanted))
    };
    let installed = children(prefix.join("lib")).flat_map(|python| children(python.join("site-packages")));
    let [info] = installed.filter(lists_it).collect::<Vec<_>>().try_into().ok()?;
    // A package that did not come from an index says where it did come from (PEP 610).
    let origin = info.join("direct_url.json");
    if origin.is_file() {
        let origin: serde_json::Value = serde_json::from_str(&read_text(&origin).ok()?).ok()?;
        let path = url::Url::parse(origin["url"].as_str()?)
            .ok()
            .filter(|url| url.scheme() == "file")?
            .to_file_path()
            .ok()?;
        return Some(Target::Local { path: existing(&path).ok()? });
    }
    let (name, version) = info.file_name()?.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
    parse::pypi(&format!("{name}=={version}")).ok()
}
