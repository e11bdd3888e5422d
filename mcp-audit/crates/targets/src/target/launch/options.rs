//! A launcher's own options, which stand before what it launches.

use std::collections::BTreeMap;

use super::refusal::Refusal;
use crate::target::error::mention;

/// The options that are honoured, or are known to change nothing. Any other is refused.
///
/// Each list is separated by spaces, and in a name `*` stands for any text.
pub(super) struct Grammar {
    pub valued: &'static str,
    /// These take a value only after `=`.
    pub switches: &'static str,
}

pub(super) struct Options {
    given: Vec<(String, String)>,
    /// The first word that is no option, and all that follow.
    pub rest: Vec<String>,
}

fn lists(names: &str, option: &str) -> bool {
    names.split_whitespace().any(|name| match name.split_once('*') {
        Some((start, end)) => option.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == option,
    })
}

fn not_followed(what: &str, name: &str) -> Refusal {
    Refusal::unsupported(format!(
        "its launcher's {what} {} may change what runs, and an audit cannot repeat it; \
         remove it, or name the package as a target",
        mention(name)
    ))
}

impl Grammar {
    pub(super) fn read(&self, words: &[String]) -> Result<Options, Refusal> {
        self.read_until("", words)
    }

    /// No option follows one of the `last` ones.
    pub(super) fn read_until(&self, last: &str, words: &[String]) -> Result<Options, Refusal> {
        let mut words = words.iter().cloned().peekable();
        let mut given: Vec<(String, String)> = Vec::new();
        while !given.last().is_some_and(|(option, _)| lists(last, option))
            && let Some(word) = words.next_if(|word| word.starts_with('-')).filter(|word| word != "--")
        {
            let (option, value) = self.without_letters(&word, &mut given);
            let value = match value {
                _ if !self.knows(&option) => return Err(not_followed("option", &option)),
                None if lists(self.valued, &option) => words.next().unwrap_or_default(),
                value => value.unwrap_or_default(),
            };
            given.push((option, value));
        }
        Ok(Options { given, rest: words.collect() })
    }

    fn knows(&self, option: &str) -> bool {
        lists(self.valued, option) || lists(self.switches, option)
    }

    /// A word's last option and any value. Short switches before it, as in `-ite`, are added to `given`.
    fn without_letters(&self, word: &str, given: &mut Vec<(String, String)>) -> (String, Option<String>) {
        let mut word = word.to_owned();
        while !word.starts_with("--")
            && let Some((first, rest)) = word.split_at_checked(2).filter(|(_, rest)| !rest.is_empty())
        {
            if !lists(self.switches, first) || rest.starts_with('=') {
                return (first.into(), Some(rest.strip_prefix('=').unwrap_or(rest).into()));
            }
            given.push((first.into(), String::new()));
            word = format!("-{rest}");
        }
        word.split_once('=')
            .map_or((word.clone(), None), |(option, value)| (option.into(), Some(value.into())))
    }

    /// Adds the variables that begin with `prefix`, each as the option of its name, unless it is `harmless`.
    pub(super) fn add_variables(
        &self,
        options: &mut Options,
        env: &BTreeMap<String, String>,
        prefix: &str,
        harmless: &str,
    ) -> Result<(), Refusal> {
        for (variable, value) in env.iter().filter(|(_, value)| !value.is_empty()) {
            let name = variable.to_lowercase().replace('_', "-");
            let Some(name) = name.strip_prefix(prefix).filter(|name| !lists(harmless, name)) else {
                continue;
            };
            let option = format!("--{name}");
            if !self.knows(&option) {
                return Err(not_followed("variable", variable));
            }
            // The command line comes later, and so wins.
            options.given.insert(0, (option, value.clone()));
        }
        Ok(())
    }
}

impl Options {
    /// The options with any of these `names`, and their values.
    pub(super) fn named<'a>(&'a self, names: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = self.given.iter().map(|(option, value)| (option.as_str(), value.as_str()));
        all.filter(|(option, _)| lists(names, option))
    }

    pub(super) fn all<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        self.named(names).map(|(_, value)| value)
    }

    pub(super) fn last<'a>(&'a self, names: &'a str) -> Option<&'a str> {
        self.all(names).last()
    }

    pub(super) fn is_on(&self, names: &str) -> bool {
        self.last(names).is_some_and(|value| !matches!(value, "false" | "0"))
    }

    /// What is launched, and its arguments. `what` names it if it is absent.
    pub(super) fn operand(&self, what: &str) -> Result<(&str, Vec<String>), Refusal> {
        let (first, rest) = self
            .rest
            .split_first()
            .ok_or_else(|| Refusal::unsupported(format!("its command names no {what}")))?;
        Ok((first, rest.to_vec()))
    }
}
