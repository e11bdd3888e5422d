//! A program to run in a sandbox, and the language that it needs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The variables that a command may add to, as in `bin:$PATH`.
const SEARCH_PATHS: [&str; 3] = ["PATH", "PYTHONPATH", "NODE_OPTIONS"];

/// A program to run in a sandbox.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The program, then its arguments.
    pub args: Vec<String>,
    /// Added to the base environment. In a search path, such as `PATH`, `$PATH` stands for the base one.
    pub env: BTreeMap<String, String>,
    pub folder: String,
}

impl Command {
    pub fn new(folder: &str, args: &[&str]) -> Self {
        Self {
            args: args.iter().map(|&arg| arg.into()).collect(),
            env: BTreeMap::new(),
            folder: folder.into(),
        }
    }

    /// Its whole environment, in a sandbox whose own is `base`.
    pub fn environment_over(&self, base: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut env = base.clone();
        env.extend(self.env.clone());
        for name in SEARCH_PATHS {
            let base = base.get(name).map_or("", String::as_str);
            env.entry(name.into()).and_modify(|value| {
                *value = value.replace(&format!("${name}"), base).trim_end_matches([':', ' ']).into();
            });
        }
        env
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Language {
    Node,
    Python,
}

impl Language {
    pub fn default_image(self) -> &'static str {
        match self {
            Self::Node => "node:22",
            Self::Python => "astral/uv:python3.12-bookworm",
        }
    }
}
