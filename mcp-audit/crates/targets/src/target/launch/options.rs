//! A launcher's own options, which stand before what it launches.

use super::refusal::Refusal;
use crate::target::error::mention;

/// Which options take a value. Each list is separated by spaces.
pub(super) enum Grammar {
    /// Any other option is refused: if it took a value, that would be mistaken for the package.
    Both { valued: &'static str, switches: &'static str },
    /// Any other option is a switch.
    Valued(&'static str),
    /// Any other option takes a value. The letters are short switches, which can be joined, as in `-it`.
    Switches { long: &'static str, letters: &'static str },
}

pub(super) struct Options {
    given: Vec<(String, String)>,
    /// The first word that is no option, and all that follow.
    pub rest: Vec<String>,
}

fn lists(names: &str, option: &str) -> bool {
    names.split_whitespace().any(|name| name == option)
}

impl Grammar {
    fn takes_value(&self, option: &str) -> Result<bool, Refusal> {
        match self {
            Self::Both { valued, switches } if !lists(valued, option) && !lists(switches, option) => {
                let cause =
                    format!("its launcher has an option that mcp-audit does not know, {}", mention(option));
                Err(Refusal::unsupported(format!("{cause}; name the package as a target")))
            }
            Self::Both { valued, .. } | Self::Valued(valued) => Ok(lists(valued, option)),
            Self::Switches { long, letters } => {
                Ok(!lists(long, option) && !option[1..].chars().all(|letter| letters.contains(letter)))
            }
        }
    }

    pub(super) fn read(&self, words: &[String]) -> Result<Options, Refusal> {
        let mut words = words.iter().cloned().peekable();
        let mut given = Vec::new();
        while let Some(word) = words.next_if(|word| word.starts_with('-')).filter(|word| word != "--") {
            let is_short = matches!(self, Self::Switches { .. }) && !word.starts_with("--");
            let joined = word.split_at_checked(2).filter(|(_, value)| is_short && !value.is_empty());
            let (option, value) = match (joined, word.split_once('=')) {
                (Some((option, value)), _) if self.takes_value(option)? => {
                    (option, value.trim_start_matches('=').into())
                }
                (_, Some((option, value))) => (option, value.into()),
                _ if self.takes_value(&word)? => (word.as_str(), words.next().unwrap_or_default()),
                _ => (word.as_str(), String::new()),
            };
            given.push((option.to_owned(), value));
            // Python's options end with the module's name.
            if option == "-m" && matches!(self, Self::Valued(_)) {
                break;
            }
        }
        Ok(Options { given, rest: words.collect() })
    }
}

impl Options {
    /// The values of the options with any of these `names`.
    pub(super) fn all<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        self.given.iter().filter(|(option, _)| lists(names, option)).map(|(_, value)| value.as_str())
    }

    pub(super) fn first<'a>(&'a self, names: &'a str) -> Option<&'a str> {
        self.all(names).next()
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
