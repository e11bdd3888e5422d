//! Commands in one string, and the shells and wrappers that people put before a launcher.

use super::command::{Command, Host, Step};
use super::launchers::{is_assignment, launcher};
use super::options::Grammar;
use super::refusal::Refusal;
use crate::target::error::InputError;
use crate::target::pattern::pattern;
use crate::target::scrub;

pattern!(WINDOWS_PATH, r"([A-Za-z]:|\.|%|\$HOME|\$WORK)\\");
pattern!(SCRIPT_OPTION, r"^(-[a-z]*c|(?i:-command))$");
pattern!(REDIRECTION, r"^2>(&1|>?[^&]+)$");
pattern!(OPERATOR, r"^(\|\|?|&|[0-9]?[<>]+)$|;$|\$\(|`");

/// Splits as a shell does, but for the backslashes in Windows paths.
pub(in crate::target) fn split(text: &str) -> Result<Vec<String>, Refusal> {
    let text = if WINDOWS_PATH.is_match(text) { &text.replace('\\', "/") } else { text };
    let words =
        shlex::split(text).ok_or_else(|| InputError::new("the command has a quote that is not closed"))?;
    Ok(words.iter().map(|word| scrub::expand(word)).collect())
}

/// The words of a `command` field, which is a program's path or a whole command line.
pub(in crate::target) fn split_command(text: &str) -> Result<Vec<String>, Refusal> {
    let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
    let starts_path = words.first().is_some_and(|first| {
        first.contains(['/', '\\']) && !first.starts_with(['"', '\'']) && !is_assignment(first)
    });
    let is_one_path = starts_path && launcher(&words).is_none() && !text.contains(" -");
    if is_one_path { Ok(vec![scrub::expand(text.trim())]) } else { split(text) }
}

pub(super) fn cmd(command: Command, host: &Host) -> Result<Step, Refusal> {
    let is_option = |word: &&String| word.len() == 2 && word.starts_with('/');
    let words: Vec<_> = command.words.iter().skip_while(is_option).cloned().collect();
    let words = if let [line] = words.as_slice() { split(line)? } else { words };
    script(command, &words, host)
}

pub(super) fn sh(command: Command, host: &Host) -> Result<Step, Refusal> {
    let mut words = command.words.iter().skip_while(|word| !SCRIPT_OPTION.is_match(word)).skip(1);
    let line = words.next().ok_or_else(|| {
        Refusal::unsupported("it runs a shell script; name the package that the script starts as a target")
    })?;
    // PowerShell joins the words that follow.
    let words =
        if line.contains(' ') { split(line)? } else { std::iter::once(line).chain(words).cloned().collect() };
    script(command, &words, host)
}

/// Follows `cd` and `export` up to the last command of a chain.
fn script(mut command: Command, words: &[String], host: &Host) -> Result<Step, Refusal> {
    let too_complex = || {
        Refusal::unsupported("its shell command does more than start a server; name the server as a target")
    };
    let words: Vec<_> = words.iter().filter(|word| !REDIRECTION.is_match(word)).cloned().collect();
    if words.iter().any(|word| OPERATOR.is_match(word)) {
        return Err(too_complex());
    }
    let mut steps = words.split(|word| word == "&&");
    let last = steps.next_back().unwrap_or_default().to_vec();
    for step in steps {
        match step {
            [cd, .., folder] if cd == "cd" => command.folder = Some(command.locate(folder, host)),
            [export, rest @ ..] if export == "export" || export == "set" => {
                rest.iter()
                    .filter_map(|word| word.split_once('='))
                    .try_for_each(|(name, value)| command.set(name, value))?;
            }
            [source, _] if source == "source" || source == "." => {
                command.extras.push("the script that its shell reads first".into())
            }
            _ => return Err(too_complex()),
        }
    }
    Ok(command.then(last))
}

pub(super) fn env(mut command: Command, _: &Host) -> Result<Step, Refusal> {
    let options =
        Grammar { valued: "-u --unset", switches: "- -i --ignore-environment" }.read(&command.words)?;
    let keeps_none = options.is_on("- -i --ignore-environment");
    command.env.retain(|name, _| !keeps_none && options.all("-u --unset").all(|unset| unset != name));
    let rest = options.rest;
    let (assignments, words) = rest.split_at(rest.iter().take_while(|word| is_assignment(word)).count());
    assignments
        .iter()
        .filter_map(|word| word.split_once('='))
        .try_for_each(|(name, value)| command.set(name, value))?;
    Ok(command.then(words.to_vec()))
}

pub(super) fn wsl(command: Command, _: &Host) -> Result<Step, Refusal> {
    let options = Grammar { valued: "-d --distribution -u --user --cd --shell-type", switches: "-e --exec" }
        .read(&command.words)?;
    // A shell reads what follows, so a quotation may run over several arguments.
    let is_quoted = options.rest.iter().any(|word| word.matches('\'').count() % 2 == 1);
    Ok(command.then(if is_quoted { split(&options.rest.join(" "))? } else { options.rest }))
}
