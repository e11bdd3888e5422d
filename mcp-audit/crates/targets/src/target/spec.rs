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
    /// A folder or archive with a `package.json` or `pyproject.toml`, a script, or an `.mcpb` bundle.
    Local {
        path: PathBuf,
    },
    /// `reference` is a branch, a tag or a commit, and `folder` is the project's inside the repository.
    Git {
        url: String,
        reference: Option<String>,
        folder: Option<String>,
    },
    /// An `.mcpb` bundle to download.
    Bundle {
        url: String,
        sha256: Option<String>,
    },
    /// A `.tgz` of a package, to download.
    Archive {
        url: String,
    },
    /// Whatever package the MCP registry has under this name.
    Registry {
        name: String,
        version: Option<String>,
    },
    /// A server that runs elsewhere.
    Remote {
        url: String,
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
            Self::Git { url, reference, folder } => {
                let folder = folder.as_ref().map(|folder| format!("subdirectory={folder}"));
                let parts: Vec<_> = reference.iter().chain(&folder).map(String::as_str).collect();
                write!(f, "git+{url}{}{}", if parts.is_empty() { "" } else { "#" }, parts.join("&"))
            }
            Self::Bundle { url, sha256: None } => write!(f, "mcpb:{url}"),
            Self::Bundle { url, sha256: Some(digest) } => write!(f, "mcpb:{url}#sha256={digest}"),
            Self::Archive { url } => write!(f, "archive:{url}"),
            Self::Registry { name, version: None } => write!(f, "registry:{name}"),
            Self::Registry { name, version: Some(version) } => write!(f, "registry:{name}@{version}"),
            Self::Remote { url } => write!(f, "remote:{url}"),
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
    Moment(jiff::Timestamp),
}

/// How a package is installed, where that is not as the user's own npm or uv would by default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Install {
    /// npm's registry, or uv's default index.
    pub registry: Option<String>,
    /// The registry of each of npm's scopes.
    pub scopes: BTreeMap<String, String>,
    /// Python indexes that are searched first.
    pub indexes: Vec<String>,
    /// Further packages to install beside it.
    pub with: Vec<String>,
    /// A Python project's extras.
    pub extras: Vec<String>,
    /// Such as `3.12`, or `>=3.10`.
    pub python: Option<String>,
    /// Options that change how versions are chosen, such as `--prerelease=allow`.
    pub resolver: Vec<String>,
    /// As npx and uvx do, for a repository.
    pub ignores_lockfile: bool,
    /// A bundle's settings, in place of their defaults.
    pub user_config: BTreeMap<String, Vec<String>>,
}

impl Install {
    /// Both together. Where only one can count, this one does.
    pub fn over(self, other: Self) -> Self {
        Self {
            registry: self.registry.or(other.registry),
            scopes: other.scopes.into_iter().chain(self.scopes).collect(),
            indexes: [self.indexes, other.indexes].concat(),
            with: [other.with, self.with].concat(),
            extras: [other.extras, self.extras].concat(),
            python: self.python.or(other.python),
            resolver: if self.resolver.is_empty() { other.resolver } else { self.resolver },
            ignores_lockfile: self.ignores_lockfile || other.ignores_lockfile,
            user_config: other.user_config.into_iter().chain(self.user_config).collect(),
        }
    }

    /// What a manifest says of it. That names no host.
    pub fn words(&self) -> impl Iterator<Item = String> {
        let has_registry = self.registry.is_some() || !self.scopes.is_empty() || !self.indexes.is_empty();
        let with = self.with.iter().map(|package| format!("with {package}"));
        let extras = self.extras.iter().map(|extra| format!("extra {extra}"));
        let registry = has_registry.then(|| "from a registry of its own".to_owned());
        with.chain(extras).chain(self.resolver.clone()).chain(registry)
    }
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
    #[serde(default)]
    pub install: Install,
    /// What a remote server is sent with each request. `${NAME}` is a variable of the user's.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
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
            install: Install::default(),
            headers: BTreeMap::new(),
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
