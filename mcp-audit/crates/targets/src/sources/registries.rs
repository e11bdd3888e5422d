//! The registries that a fetch may reach, and how.

use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registries {
    pub list: Vec<Registry>,
    pub proxy: Option<String>,
    /// Hosts reached without the proxy, written as in `NO_PROXY`.
    pub no_proxy: Option<String>,
    /// PEM certificates trusted beside the system's.
    pub certificates: Vec<String>,
    /// Accepts any certificate, as npm's `strict-ssl=false` does.
    pub insecure: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registry {
    pub url: Url,
    /// The `authorization` header added to requests under `url`.
    pub authorization: Option<String>,
    /// Also reach the hosts that this Python index's pages link their files to.
    pub follow_file_links: bool,
}

/// Leaves the token out.
impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Registry({}{})", self.url.origin().ascii_serialization(), self.url.path())
    }
}
