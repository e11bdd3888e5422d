//! One server to audit, however it was named: on the command line, in a list, or in a client's configuration.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::Transport;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    /// `version` is a version, a range or a tag.
    Npm {
        name: String,
        version: Option<String>,
    },
    /// `version` is a whole specifier, such as `==1.2` or `>=1`.
    Pypi {
        name: String,
        extras: Vec<String>,
        version: Option<String>,
    },
    Oci {
        image: String,
    },
    /// A folder or archive with a `package.json` or `pyproject.toml`.
    Local {
        path: PathBuf,
    },
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Npm { name, version: None } => write!(f, "npm:{name}"),
            Self::Npm { name, version: Some(version) } => write!(f, "npm:{name}@{version}"),
            Self::Pypi { name, extras, version } => {
                let extras =
                    if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
                write!(f, "pypi:{name}{extras}{}", version.as_deref().unwrap_or_default())
            }
            Self::Oci { image } => write!(f, "oci:{image}"),
            Self::Local { path } => write!(f, "{}", path.display()),
        }
    }
}

/// When dependencies are resolved as of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AsOf {
    /// The package's own release.
    Release,
    /// The end of this day, in UTC.
    Date(jiff::civil::Date),
}

/// What to run, in place of the entry point that `npx` or `uvx` would pick.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entry {
    /// One of the package's programs, or an image's other entry point.
    Bin(String),
    /// A script, relative to the package's folder.
    Script(String),
    /// A Python module, as for `python -m`.
    Module(String),
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EnvValue {
    /// A fresh canary, as the server's own credential.
    Canary,
    /// A harmless setting. It may hold `$WORK`, `$HOME` and `{canary:NAME}`, as an argument may.
    Plain(String),
    /// A real secret, which is redacted from every output.
    Secret(String),
}

impl fmt::Debug for EnvValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Canary => f.write_str("Canary"),
            Self::Plain(value) => write!(f, "Plain({value:?})"),
            Self::Secret(_) => f.write_str("Secret(…)"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ServerSpec {
    pub target: Target,
    pub id: Option<String>,
    pub as_of: Option<AsOf>,
    pub entry: Option<Entry>,
    /// `$WORK` and `$HOME` stand for the sandbox's folders, and `{canary:NAME}` for a fresh own credential.
    pub args: Vec<String>,
    pub env: BTreeMap<String, EnvValue>,
    /// Files to furnish, by a path from `$HOME` or `$WORK`, with the same substitutions. A path that ends
    /// in `/` is a folder.
    pub files: BTreeMap<String, String>,
    /// Where the server listens, if the user knows that it does not use stdio.
    pub listens: Option<Listens>,
    /// Calls to make before any other.
    pub setup: Vec<ToolCall>,
    /// Exact arguments, by tool, in place of generated ones.
    pub arguments: BTreeMap<String, Value>,
    pub accept: Vec<Acceptance>,
}

impl From<Target> for ServerSpec {
    fn from(target: Target) -> Self {
        Self {
            target,
            id: None,
            as_of: None,
            entry: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            files: BTreeMap::new(),
            listens: None,
            setup: Vec::new(),
            arguments: BTreeMap::new(),
            accept: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listens {
    pub transport: Transport,
    pub port: Option<u16>,
    pub path: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub arguments: Value,
}
