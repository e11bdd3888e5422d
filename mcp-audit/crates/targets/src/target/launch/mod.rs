//! Works out which package a command runs. The command itself is never run.

mod command;
mod confined;
mod container;
mod distributions;
mod installed;
mod launchers;
mod local;
mod npx;
mod options;
mod packages;
mod refusal;
mod relays;
mod shell;
#[cfg(test)]
mod tests;
mod uvx;

use self::command::Step;
use self::launchers::{Launcher, is_assignment, launcher};
use super::Target;
use super::error::InputError;
use super::pattern::pattern;

pub(super) use command::{Command, Host, Launch};
pub(super) use confined::Confined;
pub(super) use container::pass_into_container;
pub(super) use refusal::Refusal;
pub(super) use shell::{split, split_command};

/// How many launchers may wrap one another.
const WRAPPING_LIMIT: usize = 8;

pattern!(PRELOAD, r"(^|\s)(-r|--require|--import|--(experimental-)?loader)\b");

/// Whether `words` are a command, rather than a target and its arguments.
pub(super) fn is_command(words: &[String]) -> bool {
    let is_relay = |(first, args): (&String, _)| relays::relayed(&launchers::program(first), args).is_err();
    launchers::is_command(words) || words.len() > 1 && words.split_first().is_some_and(is_relay)
}

pub(super) fn resolve(mut command: Command, host: &Host) -> Result<Launch, Refusal> {
    for _ in 0..WRAPPING_LIMIT {
        let step = match (launcher(&command.words), command.words.first()) {
            (_, None) => return Err(InputError::new("its command is empty").into()),
            (_, Some(first)) if is_assignment(first) => shell::env(command, host),
            (Some((launcher, length)), _) => {
                command.launcher = installed::find(&command, host);
                let runtime =
                    ["bun", "deno"].into_iter().find(|name| launchers::program(&command.words[0]) == *name);
                command
                    .notes
                    .extend(runtime.filter(|_| matches!(launcher, Launcher::Node)).map(local::with_node));
                command.words.drain(..length);
                unwrap_launcher(launcher, command, host)
            }
            (None, Some(_)) => installed::run(command, host),
        };
        match step? {
            Step::Then(inner) => command = inner,
            Step::Runs(launch) => return Ok(checked(launch)),
        }
    }
    Err(Refusal::unsupported("its command has too many launchers inside one another"))
}

/// Reads the words that follow a launcher's name.
fn unwrap_launcher(launcher: Launcher, command: Command, host: &Host) -> Result<Step, Refusal> {
    match launcher {
        Launcher::Npx => npx::npx(command, host),
        Launcher::NpmExec => npx::npm_exec(command, host),
        Launcher::Uvx => uvx::uvx(command, host),
        Launcher::Pipx => uvx::pipx(command, host),
        Launcher::Poetry => uvx::poetry(command, host),
        Launcher::Container => container::run(command, host),
        Launcher::Node => local::node(command, host),
        Launcher::Python => local::python(command, host),
        Launcher::Uv => local::uv(command, host),
        Launcher::Cmd => shell::cmd(command, host),
        Launcher::Sh => shell::sh(command, host),
        Launcher::Env => shell::env(command, host),
        Launcher::Wsl => shell::wsl(command, host),
        Launcher::Confined => confined::run(command, host),
    }
}

/// Looks for variables and arguments that bring in other code.
fn checked(mut launch: Launch) -> Launch {
    let is_fetched = matches!(launch.target, Target::Npm { .. } | Target::Pypi { .. } | Target::Git { .. });
    let preloads = |(name, value): &(&String, &String)| match name.as_str() {
        "LD_PRELOAD" | "DYLD_INSERT_LIBRARIES" => !value.is_empty(),
        "PYTHONPATH" => is_fetched && !value.is_empty() && !matches!(launch.target, Target::Npm { .. }),
        name => name == "NODE_OPTIONS" && PRELOAD.is_match(value),
    };
    let preloaded: Vec<_> =
        launch.env.iter().filter(preloads).map(|(name, _)| format!("the code that {name} loads")).collect();
    launch.extras.extend(preloaded);
    launch
        .extras
        .extend(relays::names_another(&launch.args).then(|| "the server that its arguments start".into()));
    launch
}
