//! `mcp-audit run`, so that a wrapped entry is audited as it was before.

use super::command::{Command, Host, Step};
use super::launchers::{Launcher, launcher};
use super::refusal::Refusal;
use super::shell::split_command;
use crate::target::parse::target_in;
use crate::target::scrub::placeholder;

/// Every other flag of `run` takes a value.
const SWITCHES: [&str; 5] = ["--prepare", "--strict", "--dry-run", "--verbose", "-v"];

/// What the words after `run` say.
#[derive(Default)]
pub(in crate::target) struct Confined {
    /// Each with its value, or with none.
    pub flags: Vec<(String, String)>,
    pub target: Option<String>,
    /// How many words come before the server's command, or before the target's arguments.
    pub length: usize,
}

impl Confined {
    /// Nothing if the command is not ours.
    pub(in crate::target) fn of(command: &[String]) -> Option<Self> {
        let (_, length) = launcher(command).filter(|(it, _)| matches!(it, Launcher::Confined))?;
        Some(Self::read(&command[length..]))
    }

    fn read(words: &[String]) -> Self {
        let (mut read, mut rest) = (Self::default(), words.iter());
        while let Some(word) = rest.next().filter(|word| *word != "--") {
            match word.split_once('=') {
                _ if !word.starts_with('-') => read.target = Some(word.clone()),
                Some((flag, value)) => read.flags.push((flag.into(), value.into())),
                None if SWITCHES.contains(&word.as_str()) => read.flags.push((word.clone(), String::new())),
                None => read.flags.push((word.clone(), rest.next().cloned().unwrap_or_default())),
            }
        }
        Self { length: words.len() - rest.len(), ..read }
    }
}

pub(super) fn run(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let Confined { flags, target, length } = Confined::read(&command.words);
    for (_, name) in flags.iter().filter(|(flag, _)| flag == "--env") {
        if !command.env.contains_key(name) {
            command.set(name, &placeholder(name))?;
        }
    }
    let rest = command.words.split_off(length);
    if let Some(target) = target {
        let target = target_in(&target, command.folder.as_ref().unwrap_or(&host.project))?;
        return command.runs(target, None, rest).map(Step::Runs);
    }
    let program = rest.first().map(|first| split_command(first)).transpose()?.unwrap_or_default();
    Ok(command.then([program, rest.into_iter().skip(1).collect()].concat()))
}
