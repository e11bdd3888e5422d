//! The feed: an index of manifests, statements signed about them, and news of what changed.

pub(super) mod atom;
mod attestation;
mod envelope;
pub mod keys;
mod location;
pub(super) mod news;
mod publisher;
mod reader;

pub use attestation::hash_digests;
pub use location::Location;

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Ecosystem, Manifest, Server, Status};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::paths::manifest_path;
use crate::render::coverage::Tally;
use crate::render::overview::Verdict;

pub(super) use publisher::Publisher;
pub use reader::{Feed, FeedError};

const INDEX_FILE: &str = "index.json";
/// Signs the index and every page.
const INDEX_ENVELOPE: &str = "index.dsse.json";
/// The format of the index.
const INDEX_SCHEMA: u32 = 1;
const PURL_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b':');

#[derive(Debug, Serialize, Deserialize)]
struct Index {
    schema: u32,
    servers: Vec<Entry>,
}

/// One manifest, as the index lists it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub purl: String,
    #[serde(flatten)]
    pub server: Server,
    pub verdict: Verdict,
    pub status: Status,
    pub tools: usize,
    /// The tools that worked or reached their service.
    pub exercised: usize,
    /// Absent from the feeds of release 0.1.0.
    #[serde(flatten)]
    pub tally: Option<Tally>,
    /// The manifest's path in the feed.
    pub manifest: String,
    /// `sha256:` and the manifest's digest in hex.
    pub manifest_digest: String,
}

impl Entry {
    pub fn of(manifest: &Manifest, bytes: &[u8]) -> Self {
        Self {
            purl: purl(&manifest.server),
            server: manifest.server.clone(),
            verdict: Verdict::of(manifest, &[]),
            status: manifest.earned_status(),
            tools: manifest.tools.len().max(manifest.coverage.tools.len()),
            exercised: manifest.coverage.exercised(),
            tally: Some(Tally::of(manifest)),
            manifest: manifest_path(&manifest.server),
            manifest_digest: format!("sha256:{}", sha256(bytes)),
        }
    }

    /// Whether it is true to this manifest. An entry without a tally took no account of coverage.
    fn describes(&self, manifest: &Manifest, bytes: &[u8]) -> bool {
        let (expected, status) = (Self::of(manifest, bytes), manifest.status);
        match self.tally {
            Some(_) => *self == expected,
            None => {
                *self
                    == Self {
                        verdict: Verdict::by_findings(manifest, &[], status),
                        status,
                        tally: None,
                        ..expected
                    }
            }
        }
    }
}

/// The server's package URL.
fn purl(server: &Server) -> String {
    let escape = |part: &str| utf8_percent_encode(part, PURL_ESCAPED).to_string();
    let path = |name: &str| name.split('/').map(escape).collect::<Vec<_>>().join("/");
    let (name, version) = (server.name.as_str(), escape(&server.version));
    match server.ecosystem {
        Ecosystem::Npm => format!("pkg:npm/{}@{version}", path(name)),
        Ecosystem::Pypi => format!("pkg:pypi/{}@{version}", escape(&name.to_lowercase().replace('_', "-"))),
        Ecosystem::Oci => match name.split_once('/').filter(|(host, _)| host.contains(['.', ':'])) {
            Some((host, rest)) => {
                format!("pkg:docker/{}@{version}?repository_url={}", path(rest), escape(host))
            }
            None => format!("pkg:docker/{}@{version}", path(name)),
        },
        _ => format!("pkg:generic/{}@{version}", path(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_urls_follow_each_type() {
        for (ecosystem, name, version, expected) in [
            (Ecosystem::Npm, "@scope/name", "1.0.0+b", "pkg:npm/%40scope/name@1.0.0%2Bb"),
            (Ecosystem::Pypi, "Mcp_Time", "2.0", "pkg:pypi/mcp-time@2.0"),
            (Ecosystem::Oci, "reg.test:5000/a/b", "v1", "pkg:docker/a/b@v1?repository_url=reg.test:5000"),
            (Ecosystem::Local, "a b", "0", "pkg:generic/a%20b@0"),
        ] {
            let server =
                Server { ecosystem, name: name.into(), version: version.into(), ..Server::default() };
            assert_eq!(purl(&server), expected);
        }
    }
}
