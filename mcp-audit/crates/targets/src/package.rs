//! A target as a package: what is ordered from an installer, and what comes back.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Ecosystem, Gap, InstallScript, Server};
use mcp_audit_model::program::{Command, Language};
use serde::{Deserialize, Serialize};

use crate::local::{is_bundle, stem};
use crate::target::{AsOf, Entry, EnvValue, InputError, Install, Kind, Published, Target};

/// Where a fetching sandbox has the downloads that all fetches share.
pub const DOWNLOADS: &str = "/var/cache/downloads";
/// Where it has a local target's archive.
pub const ARCHIVE: &str = "/tmp/package.tar.gz";

/// All that decides what a fetch yields, apart from the registry's own state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub package: Package,
    pub as_of: Option<AsOf>,
    pub entry: Option<Entry>,
    #[serde(default)]
    pub install: Install,
    /// For a folder, where in the archive the project is: nothing, unless it is a member of a workspace.
    #[serde(default)]
    pub member: Option<String>,
    /// For a bundle that holds all that it needs, the command that starts it.
    #[serde(default)]
    pub prebuilt: Option<Command>,
    /// The versions to which dependencies are held, so that an audited tree is installed again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pins: BTreeMap<String, BTreeSet<String>>,
}

impl Order {
    /// A date or a resolver's option asks for versions to be chosen anew, which a lockfile would prevent.
    pub fn keeps_lockfile(&self) -> bool {
        let has_date = matches!(self.as_of, Some(AsOf::Date(_) | AsOf::Moment(_)));
        !self.install.ignores_lockfile && !has_date && self.install.resolver.is_empty()
    }

    /// Fails if it says something about installing that its package has no use for.
    pub fn check(&self) -> Result<(), InputError> {
        let kind = match self.package.language() {
            _ if self.prebuilt.is_some() => Kind::Prebuilt,
            Language::Node => Kind::Node,
            Language::Python => Kind::Python,
        };
        self.install.check(kind)
    }
}

/// What an `.mcpb` file says of itself, with its settings filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    pub project: Project,
    pub start: Start,
    pub args: Vec<String>,
    pub env: BTreeMap<String, EnvValue>,
    pub files: BTreeMap<String, String>,
    /// Absent if it does not claim to name them all.
    pub tools: Option<BTreeSet<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Start {
    Prebuilt(Command),
    /// It is a Python project, whose dependencies uv installs.
    Project(Entry),
}

/// An image that was pulled with no engine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulled {
    /// The digest that its registry knows it by.
    pub digest: String,
    pub entry_point: Vec<String>,
    pub command: Vec<String>,
    pub folder: String,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Package {
    /// An `npm:` or `pypi:` target.
    Published(Target),
    /// What is at [`ARCHIVE`].
    Local(Project),
}

impl Package {
    pub fn language(&self) -> Language {
        match self {
            Self::Published(Target::Pypi { .. }) => Language::Python,
            Self::Published(_) => Language::Node,
            Self::Local(project) => project.language,
        }
    }

    /// What a manifest calls the server, as far as is known before it is fetched.
    pub fn server(&self) -> Server {
        match self {
            Self::Published(target) => unresolved(target),
            Self::Local(project) => Server {
                ecosystem: Ecosystem::Local,
                name: project.name.clone(),
                version: project.version.clone(),
                integrity: project.integrity.clone(),
                id: None,
            },
        }
    }
}

/// What an archive says that it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub language: Language,
    pub name: String,
    pub version: String,
    pub integrity: String,
}

/// What a manifest calls a target that was never fetched.
pub fn unresolved(target: &Target) -> Server {
    let (ecosystem, name, version) = match Published::of(target) {
        Some(Published { ecosystem, name, version }) => (ecosystem, name, version.unwrap_or("latest".into())),
        None => {
            let written = target.to_string();
            let place = written.split(['#', '?']).next().unwrap_or_default().as_ref();
            let is_bundle = matches!(target, Target::Bundle { .. }) || is_bundle(place);
            (if is_bundle { Ecosystem::Mcpb } else { Ecosystem::Local }, stem(place), "unknown".into())
        }
    };
    Server { ecosystem, name, version, ..Server::default() }
}

/// A package under `/app`, and how to run it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    pub server: Server,
    pub package_path: String,
    /// The server's own arguments go after these.
    pub entry: Command,
    /// Such as `node 22`.
    pub runtime: String,
    /// In the order to run them.
    pub scripts: Vec<Script>,
    /// Each dependency's name, version and hash.
    pub dependencies: BTreeSet<(String, String, String)>,
    /// Registry hosts, and what a manifest writes for each.
    pub registries: BTreeMap<String, String>,
    /// Bundled trust stores, which ignore the environment and so get the gateway's authority appended.
    pub trust_stores: Vec<String>,
    /// The name of the project's lockfile, if it was installed from that.
    #[serde(default)]
    pub lockfile: Option<String>,
    /// How it may differ from what the user has.
    #[serde(default)]
    pub gaps: Vec<Gap>,
    /// The tools that its bundle declares.
    #[serde(default)]
    pub declared_tools: Option<BTreeSet<String>>,
    /// Present if the tree is an image's whole root.
    #[serde(default)]
    pub pulled: Option<Pulled>,
}

impl Installed {
    pub fn dependency_digest(&self) -> String {
        let lines: String = self
            .dependencies
            .iter()
            .map(|(name, version, hash)| format!("{name} {version} {hash}\n"))
            .collect();
        format!("sha256-{}", sha256(lines.as_bytes()))
    }
}

/// Package code that runs at install time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub script: InstallScript,
    pub command: Command,
    /// Our own step that follows it and runs no package code, such as unpacking the wheel that it built.
    pub then: Option<Command>,
}
