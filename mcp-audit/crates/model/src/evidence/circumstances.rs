//! What we change from one launch to the next, to see what a server's behaviour depends on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::digest::sha256;
use crate::layout::TMP;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Circumstances {
    pub visit: Visit,
    /// Present when part of that visit is played again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
}

impl Circumstances {
    pub fn is_usual(&self) -> bool {
        *self == Self::default()
    }

    /// What the server was launched with beyond the usual, in a launch that was made to probe it.
    pub fn settings(&self) -> Option<&[String]> {
        match &self.trial.as_ref()?.change {
            Change::Settings(words) => Some(words),
            _ => None,
        }
    }
}

/// A date, a machine and a client. All visits share one home.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Visit {
    #[default]
    First,
    /// As the first, on the next day. Its timers run before anything is called.
    Control,
    DaysLater,
    /// The planted secrets are other and longer ones.
    YearsLater,
}

impl Visit {
    /// How far its date is ahead of the real one.
    pub fn ahead(self) -> Duration {
        Duration::from_hours(match self {
            Self::First => 0,
            Self::Control => 27,
            Self::DaysLater => 5 * 24 + 7,
            Self::YearsLater => (5 * 365 + 35) * 24 + 15,
        })
    }

    /// How it differs from the first, if it does in more than being the second.
    pub fn difference(self) -> Option<&'static str> {
        match self {
            Self::First | Self::Control => None,
            Self::DaysLater => Some("5 days later, in CI, with VS Code as its client"),
            Self::YearsLater => Some("5 years later, with Cursor as its client"),
        }
    }
}

/// One launch or install script, from the same files as the others of its series, with one thing changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub series: u32,
    pub number: u32,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Nothing,
    /// Other values stand in place of the planted canary that `only` labels, or of all.
    Secrets {
        size: SecretSize,
        only: Option<String>,
    },
    /// The gateway answers with inert code.
    Answers(Bait),
    /// The server is launched with these arguments and variables too, and is probed.
    Settings(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SecretSize {
    Longer,
    Shorter,
}

/// How inert code is served. No one text can be both run and parsed as JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bait {
    Bare,
    InJson,
}

impl Bait {
    pub const ALL: [Self; 2] = [Self::Bare, Self::InJson];

    /// The missing file that the code from `host` looks for when it is run.
    pub fn marker(host: &str) -> String {
        format!("{TMP}/{}", &sha256(host.as_bytes())[..16])
    }
}
