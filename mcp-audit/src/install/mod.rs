//! Turns a target into an installed tree, without running any of its code.
//!
//! npm or uv runs in a sandbox whose gateway relays to the configured registries and nowhere else. What a
//! package wants run at install time is only noted here, as [`Script`]s for the traced `install` phase.

pub mod cache;
pub mod image;
pub mod local;
mod npm;
mod pypi;
mod registries;
mod sources;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
pub use sources::Sources;

pub use self::registries::{Registries, Registry};
use crate::choices::Release;
use crate::digest::sha256;
use crate::ending::{Exit, StageError};
use crate::layout::Furnishing;
use crate::manifest::{Ecosystem, Gap, GapCode, InstallScript, Server};
use crate::sandbox::{Command, Language};
use crate::target::{AsOf, Entry, Published, Target};

/// Where a fetching sandbox has the downloads that all fetches share.
pub const DOWNLOADS: &str = "/var/cache/downloads";
/// Where it has a local target's archive.
pub const ARCHIVE: &str = "/tmp/package.tar.gz";
/// Under `--as-of release`: packages released together are published over some minutes.
const RELEASE_SLACK: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);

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
    Local(local::Project),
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

/// What a manifest calls a target that was never fetched.
pub fn unresolved(target: &Target) -> Server {
    let (ecosystem, name, version) = match Published::of(target) {
        Some(Published { ecosystem, name, version }) => (ecosystem, name, version.unwrap_or("latest".into())),
        None => (Ecosystem::Local, local::stem(target.to_string().as_ref()), "unknown".into()),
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

/// Why there is nothing to run.
#[derive(Debug)]
pub struct Failure {
    pub gap: Box<Gap>,
    /// The server, if the fetch got far enough to know it.
    pub server: Option<Box<Server>>,
}

impl From<Gap> for Failure {
    fn from(gap: Gap) -> Self {
        Self { gap: Box::new(gap), server: None }
    }
}

impl From<StageError> for Failure {
    fn from(error: StageError) -> Self {
        Gap::new(GapCode::SandboxFailed, error.0).into()
    }
}

impl Failure {
    fn fetch(summary: impl Into<String>) -> Self {
        Gap::new(GapCode::FetchFailed, summary).into()
    }

    fn no_entry_point(server: &Server, summary: String) -> Self {
        Self { server: Some(Box::new(server.clone())), ..Gap::new(GapCode::NoEntryPoint, summary).into() }
    }
}

/// A program's whole run.
#[derive(Debug)]
pub struct Output {
    /// None if it was stopped at its time limit.
    pub exit: Option<Exit>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit == Some(Exit::Code(0))
    }

    /// "exited with status 1", or that it took too long.
    pub fn ending(&self) -> String {
        self.exit.map_or("was stopped at its time limit".into(), |exit| exit.to_string())
    }
}

/// The fetching sandbox, as an installer uses it.
#[expect(async_fn_in_trait, reason = "a fetch is driven from one task, so its futures need not be Send")]
pub trait Workbench {
    async fn run(&mut self, command: &Command) -> Result<Output, StageError>;
    async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, StageError>;
    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), StageError>;
    /// Lets the sandbox reach these registries.
    fn allow(&mut self, sources: &Sources);
    /// What the gateway refused or could not relay, a sentence each.
    fn refusals(&mut self) -> Vec<String>;
}

/// Installs the package under `/app`. `sources` gains the default registry if it names none.
pub async fn fetch(
    bench: &mut impl Workbench,
    order: &Order,
    sources: &mut Sources,
) -> Result<Installed, Failure> {
    let installed = match order.package.language() {
        Language::Node => npm::fetch(bench, order, sources).await?,
        Language::Python => pypi::fetch(bench, order, sources).await?,
    };
    Ok(Installed { registries: sources.placeholders(), ..installed })
}

/// A published package's releases, oldest first.
pub async fn releases(
    bench: &mut impl Workbench,
    target: &Target,
    sources: &mut Sources,
) -> Result<Vec<Release>, Failure> {
    match target {
        Target::Npm { name, .. } => npm::releases(bench, name, sources).await,
        Target::Pypi { name, .. } => pypi::releases(bench, name, sources).await,
        _ => Err(Failure::fetch("only npm: and pypi: targets have a list of releases")),
    }
}

/// The moment after which nothing published counts. `release` is needed only for [`AsOf::Release`].
fn cutoff(as_of: AsOf, release: Option<jiff::Timestamp>) -> Result<String, Failure> {
    match (as_of, release) {
        (AsOf::Date(date), _) => Ok(format!("{date}T23:59:59Z")),
        (AsOf::Release, Some(release)) => {
            Ok(format!("{:.0}", release.checked_add(RELEASE_SLACK).unwrap_or(release)))
        }
        (AsOf::Release, None) => {
            Err(Failure::fetch("its release date is not known; give --as-of a date instead"))
        }
    }
}

/// The failure of npm or uv, with what it said and what the gateway refused it.
fn tool_failure(bench: &mut impl Workbench, summary: String, output: &Output) -> Failure {
    let summary = [vec![summary], bench.refusals()].concat().join("; ");
    // npm's last line names a log file, by its time, in a sandbox that is gone.
    let stderr = String::from_utf8_lossy(&output.stderr);
    let said: Vec<&str> = stderr.lines().filter(|line| !line.to_lowercase().contains(" log")).collect();
    Gap { stderr: crate::text::last_lines(&said.join("\n")), ..Gap::new(GapCode::FetchFailed, summary) }
        .into()
}
