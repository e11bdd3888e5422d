//! A target as a package: what is ordered from an installer, and what comes back.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Ecosystem, InstallScript, Server};
use mcp_audit_model::program::{Command, Language};
use serde::{Deserialize, Serialize};

use crate::local::stem;
use crate::target::{AsOf, Entry, Published, Target};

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
        None => (Ecosystem::Local, stem(target.to_string().as_ref()), "unknown".into()),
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
