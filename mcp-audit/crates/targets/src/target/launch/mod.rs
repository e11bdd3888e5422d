//! Works out which package a command runs. The command itself is never run.

mod command;
mod container;
mod distributions;
mod installed;
mod launchers;
mod local;
mod options;
mod packages;
mod refusal;
mod shell;
#[cfg(test)]
mod tests;

use self::command::Step;
use self::launchers::{Launcher, is_assignment, launcher};
use self::refusal::other_registry;
use super::Target;
use super::error::InputError;
use super::pattern::pattern;

pub(super) use command::{Command, Host, Launch};
pub(super) use container::pass_into_container;
pub(super) use launchers::is_command;
pub(super) use packages::remote;
pub(super) use refusal::Refusal;
pub(super) use shell::{split, split_command};

/// How many launchers may wrap one another.
const WRAPPING_LIMIT: usize = 8;

pattern!(PRELOAD, r"(^|\s)(-r|--require|--import|--(experimental-)?loader)\b");
pattern!(REGISTRY, r"(?i)^(npm_config_registry|(uv|pip)_(default_|extra_)?index(_url)?)$");

pub(super) fn resolve(mut command: Command, host: &Host) -> Result<Launch, Refusal> {
    for _ in 0..WRAPPING_LIMIT {
        let step = match (launcher(&command.words), command.words.first()) {
            (_, None) => return Err(InputError::new("its command is empty").into()),
            (_, Some(first)) if is_assignment(first) => shell::env(command, host),
            (Some((launcher, length)), _) => {
                command.launcher = installed::find(&command, host);
                command.words.drain(..length);
                unwrap_launcher(launcher, command, host)
            }
            (None, Some(_)) => installed::run(command, host),
        };
        match step? {
            Step::Then(inner) => command = inner,
            Step::Runs(launch) => return checked(launch),
        }
    }
    Err(Refusal::unsupported("its command has too many launchers inside one another"))
}

/// Reads the words that follow a launcher's name.
fn unwrap_launcher(launcher: Launcher, command: Command, host: &Host) -> Result<Step, Refusal> {
    match launcher {
        Launcher::Npx => packages::npx(command, host),
        Launcher::NpmExec => packages::npm_exec(command, host),
        Launcher::Uvx => packages::uvx(command, host),
        Launcher::Container => container::run(command, host),
        Launcher::Node => local::node(command, host),
        Launcher::Python => local::python(command, host),
        Launcher::Uv => local::uv(command, host),
        Launcher::Cmd => shell::cmd(command, host),
        Launcher::Sh => shell::sh(command, host),
        Launcher::Env => shell::env(command, host),
        Launcher::Wsl => shell::wsl(command, host),
    }
}

/// Looks for variables that change which code runs.
fn checked(mut launch: Launch) -> Result<Launch, Refusal> {
    if launch.env.keys().any(|name| REGISTRY.is_match(name))
        && matches!(launch.target, Target::Npm { .. } | Target::Pypi { .. })
    {
        return Err(other_registry(&launch.target));
    }
    let preloads = |(name, value): &(&String, &String)| match name.as_str() {
        "LD_PRELOAD" | "DYLD_INSERT_LIBRARIES" => !value.is_empty(),
        name => name == "NODE_OPTIONS" && PRELOAD.is_match(value),
    };
    let preloaded: Vec<_> =
        launch.env.iter().filter(preloads).map(|(name, _)| format!("the code that {name} loads")).collect();
    launch.extras.extend(preloaded);
    Ok(launch)
}
