//! The in-toto statements that a feed signs.

use std::collections::BTreeMap;

use data_encoding::{BASE64, HEXLOWER, HEXLOWER_PERMISSIVE};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Entry;
use crate::render::coverage::Tally;

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
/// "This package behaved as this manifest says."
const MANIFEST_PREDICATE: &str = "urn:mcp-audit:manifest:v1";
/// "These files are the feed."
const FEED_PREDICATE: &str = "urn:mcp-audit:feed:v1";
const ALGORITHMS: [&str; 4] = ["sha1", "sha256", "sha384", "sha512"];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    predicate_type: String,
    predicate: Value,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: BTreeMap<String, String>,
}

impl Statement {
    /// Binds a manifest to its package's hash. A package that was never fetched has none to bind.
    pub(super) fn about_package(entry: &Entry) -> Option<Self> {
        let digest = Some(hash_digests(&entry.server.integrity)).filter(|digest| !digest.is_empty())?;
        let mut predicate = json!({
            "verdict": entry.verdict,
            "status": entry.status,
            "tools": entry.tools,
            "exercised": entry.exercised,
            "manifest": { "name": entry.manifest, "digest": hash_digests(&entry.manifest_digest) },
        });
        if let Some(Tally { worked, reached, unseen }) = entry.tally {
            for (name, number) in [("worked", worked), ("reached", reached), ("unseen", unseen)] {
                predicate[name] = number.into();
            }
        }
        Some(Self::new(vec![Subject { name: entry.purl.clone(), digest }], MANIFEST_PREDICATE, predicate))
    }

    /// Lists files by their SHA-256.
    pub(super) fn about_files(files: BTreeMap<String, String>) -> Self {
        let subjects =
            files.into_iter().map(|(name, hex)| Subject { name, digest: [("sha256".into(), hex)].into() });
        Self::new(subjects.collect(), FEED_PREDICATE, json!({}))
    }

    fn new(subject: Vec<Subject>, predicate_type: &str, predicate: Value) -> Self {
        Self { kind: STATEMENT_TYPE.into(), subject, predicate_type: predicate_type.into(), predicate }
    }

    /// The SHA-256 of each file, if this is a statement about a feed.
    pub(super) fn into_files(self) -> Option<BTreeMap<String, String>> {
        let about_feed = self.kind == STATEMENT_TYPE && self.predicate_type == FEED_PREDICATE;
        let files = self.subject.into_iter().map(|mut file| Some((file.name, file.digest.remove("sha256")?)));
        files.collect::<Option<_>>().filter(|_| about_feed)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a statement has only string keys")
    }
}

/// Each digest of a package's hash, in hex by algorithm, whether it is written `sha512-BASE64` or `sha256:HEX`.
pub fn hash_digests(hash: &str) -> BTreeMap<String, String> {
    let digests = hash.split_whitespace().filter_map(|one| {
        let (algorithm, value) = one.split_once([':', '-', '='])?;
        let bytes =
            HEXLOWER_PERMISSIVE.decode(value.as_bytes()).or_else(|_| BASE64.decode(value.as_bytes())).ok()?;
        (ALGORITHMS.contains(&algorithm) && !bytes.is_empty())
            .then(|| (algorithm.into(), HEXLOWER.encode(&bytes)))
    });
    digests.collect()
}
