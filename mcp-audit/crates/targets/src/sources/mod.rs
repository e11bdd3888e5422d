//! The registries that a fetch may reach, as the user's own npm, pip or uv has them.

mod npm;
mod pypi;
mod registries;
mod settings;

use anyhow::{Context, Result};
use mcp_audit_model::program::Language;

pub use self::npm::add_project_registries;
pub use self::registries::{Registries, Registry};
pub use self::settings::Sources;

impl Sources {
    /// Asks the invoking user's own tools.
    pub fn configured(language: Language) -> Result<Self> {
        let mut sources = Self::new(language);
        let variable = |name: &str| std::env::var(name).or_else(|_| std::env::var(name.to_lowercase())).ok();
        sources.proxy =
            variable("HTTPS_PROXY").or_else(|| variable("ALL_PROXY")).filter(|proxy| !proxy.is_empty());
        sources.no_proxy = variable("NO_PROXY");
        // The process that relays is unprivileged, and may not be able to read these.
        for path in
            ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"].into_iter().filter_map(variable)
        {
            sources.trust_file(&path);
        }
        match language {
            Language::Node => npm::configure(&mut sources).context("cannot read npm's configuration")?,
            Language::Python => {
                pypi::configure(&mut sources).context("cannot read pip's and uv's configuration")?
            }
        }
        Ok(sources)
    }
}
