//! What the launchers that fetch a package share.

use super::command::{Command, Host, Step, existing};
use super::refusal::Refusal;
use super::relays;
use crate::target::error::{InputError, mention};
use crate::target::pattern::pattern;
use crate::target::{Entry, Target, addresses, install};

pattern!(LOCAL, r"^(file:(//)?)?(?<path>(\.\.?|\$HOME|\$WORK)(/.*)?|/.+|[^:]+\.(tgz|tar\.gz|whl))$");

pub(super) fn extra_package(name: &str) -> String {
    format!("the extra package {}", mention(name).replace("this value", "that it installs"))
}

/// `published` reads the name of a package of the launcher's own kind.
pub(super) fn target(
    text: &str,
    published: fn(&str) -> Result<Target, InputError>,
    command: &mut Command,
    host: &Host,
) -> Result<Target, Refusal> {
    if let Some(found) = LOCAL.captures(text) {
        return Ok(Target::Local { path: existing(&command.locate(&found["path"], host))? });
    }
    if text.contains("{canary:") {
        return Err(Refusal::unsupported(
            "a variable names its package or version; name the package as a target",
        ));
    }
    if addresses::is_git(text) {
        command.install.ignores_lockfile = true;
        return addresses::git(text).map_err(|error| Refusal::unsupported(error.cause));
    }
    if text.contains("://") {
        return addresses::archive(text).map_err(|error| Refusal::unsupported(error.cause));
    }
    Ok(published(text)?)
}

/// Installs a further package beside the server, if it is a published one.
pub(super) fn add_package(command: &mut Command, package: &str) {
    match install::package(package) {
        Ok(package) => command.install.with.push(package),
        Err(_) => command.extras.push(extra_package(package)),
    }
}

pub(super) fn registry(address: &str) -> Result<String, Refusal> {
    addresses::registry(address).map_err(|error| Refusal::unsupported(error.cause))
}

pub(super) fn published(
    mut command: Command,
    target: Target,
    entry: Option<Entry>,
    args: Vec<String>,
) -> Result<Step, Refusal> {
    if let Target::Npm { name, .. } | Target::Pypi { name, .. } = &target
        && let Some(relayed) = relays::relayed(name, &args)?
    {
        command.notes.push(format!("the server behind {name} is audited, not {name} itself"));
        (command.install, command.as_of) = Default::default();
        return Ok(command.then(relayed));
    }
    command.runs(target, entry, args).map(Step::Runs)
}
