//! Turns a target into an installed tree, without running any of its code.
//!
//! npm or uv runs in a sandbox whose gateway relays to the configured registries and nowhere else. What a
//! package wants run at install time is only noted here, as scripts for the traced `install` phase.

pub mod archive;
pub mod bundle;
mod cutoff;
mod failure;
pub mod image;
mod npm;
pub mod oci;
mod pypi;
pub(crate) mod repository;
mod sandbox;
mod unpack;

use mcp_audit_model::choices::Release;
use mcp_audit_model::program::Language;
use mcp_audit_targets::package::{Installed, Order};
use mcp_audit_targets::sources::Sources;
use mcp_audit_targets::target::Target;

pub use self::failure::Failure;
pub use self::sandbox::{FetchSandbox, ProgramOutput};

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
