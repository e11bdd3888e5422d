//! Turns a target into an installed tree, without running any of its code.
//!
//! npm or uv runs in a sandbox whose gateway relays to the configured registries and nowhere else. What a
//! package wants run at install time is only noted here, as scripts for the traced `install` phase.

pub mod archive;
pub mod image;
mod npm;
mod pypi;

use mcp_audit_model::choices::Release;
use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::manifest::{Gap, GapCode, Server};
use mcp_audit_model::program::{Command, Language};
use mcp_audit_targets::package::{Installed, Order};
use mcp_audit_targets::sources::Sources;
use mcp_audit_targets::target::{AsOf, Target};

/// Under `--as-of release`: packages released together are published over some minutes.
const RELEASE_SLACK: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);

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

impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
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
pub struct ProgramOutput {
    /// None if it was stopped at its time limit.
    pub exit: Option<Exit>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl ProgramOutput {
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
pub trait FetchSandbox {
    async fn run(&mut self, command: &Command) -> Result<ProgramOutput, SandboxError>;
    async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, SandboxError>;
    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), SandboxError>;
    /// Lets the sandbox reach these registries.
    fn allow(&mut self, sources: &Sources);
    /// What the gateway refused or could not relay, a sentence each.
    fn refusals(&mut self) -> Vec<String>;
}

/// Installs the package under `/app`. `sources` gains the default registry if it names none.
pub async fn fetch(
    sandbox: &mut impl FetchSandbox,
    order: &Order,
    sources: &mut Sources,
) -> Result<Installed, Failure> {
    let installed = match order.package.language() {
        Language::Node => npm::fetch(sandbox, order, sources).await?,
        Language::Python => pypi::fetch(sandbox, order, sources).await?,
    };
    Ok(Installed { registries: sources.placeholders(), ..installed })
}

/// A published package's releases, oldest first.
pub async fn releases(
    sandbox: &mut impl FetchSandbox,
    target: &Target,
    sources: &mut Sources,
) -> Result<Vec<Release>, Failure> {
    match target {
        Target::Npm { name, .. } => npm::releases(sandbox, name, sources).await,
        Target::Pypi { name, .. } => pypi::releases(sandbox, name, sources).await,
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
fn tool_failure(sandbox: &mut impl FetchSandbox, summary: String, output: &ProgramOutput) -> Failure {
    let summary = [vec![summary], sandbox.refusals()].concat().join("; ");
    // npm's last line names a log file, by its time, in a sandbox that is gone.
    let stderr = String::from_utf8_lossy(&output.stderr);
    let said: Vec<&str> = stderr.lines().filter(|line| !line.to_lowercase().contains(" log")).collect();
    Gap {
        stderr: mcp_audit_model::text::last_lines(&said.join("\n")),
        ..Gap::new(GapCode::FetchFailed, summary)
    }
    .into()
}
