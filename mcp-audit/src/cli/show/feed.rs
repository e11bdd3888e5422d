//! `mcp-audit show TARGET --feed LOCATION`: what someone else's audit saw, before anything is installed.

use std::path::PathBuf;

use anyhow::{Context, bail};
use mcp_audit_model::manifest::Manifest;
use mcp_audit_publish::render::facts::joined;
use mcp_audit_publish::render::overview::Verdict;
use mcp_audit_publish::render::style::{FAINT, WARNING, paint, plain};
use mcp_audit_publish::report::feed::keys::PublicKey;
use mcp_audit_publish::report::feed::{Entry, Feed, FeedError, Location, hash_digests};
use mcp_audit_targets::target::{self, Published};

use super::npm;

/// The most versions that a message lists.
const VERSIONS_SHOWN: usize = 8;

#[derive(Debug, clap::Args)]
#[group(id = "published")]
#[command(next_help_heading = "From a feed")]
pub(super) struct Args {
    /// Look the target up in the feed at this folder or URL
    #[arg(long, value_name = "LOCATION")]
    feed: Option<String>,
    /// The publisher's public key; without one, the answer is unverified
    #[arg(long, value_name = "FILE", requires = "feed")]
    key: Vec<PathBuf>,
    /// The hash of the package that you will install [default: for npm, what `npm view` gives]
    #[arg(long, value_name = "HASH", requires = "feed")]
    integrity: Option<String>,
}

pub(super) struct Found {
    pub manifest: Manifest,
    /// Lines that say how far the answer can be trusted.
    pub provenance: String,
}

impl Args {
    /// Nothing without `--feed`; otherwise the manifest, or why the feed cannot speak for this package.
    pub(super) fn look_up(&self, words: &str) -> anyhow::Result<Option<Result<Found, String>>> {
        let Some(location) = &self.feed else { return Ok(None) };
        let wanted = Published::of(&target::from_words(words)?.target);
        let mut wanted =
            wanted.context("a feed is asked about a published package, such as npm:NAME@VERSION")?;
        let keys = self.key.iter().map(|path| PublicKey::read(path)).collect::<Result<_, _>>()?;
        let mut hash = self.integrity.clone();
        if hash.as_ref().is_some_and(|hash| hash_digests(hash).is_empty()) {
            bail!("--integrity takes a hash such as sha512-BASE64 or sha256:HEX");
        }
        let answer = Feed::open(Location::new(location)?, keys).and_then(|feed| {
            if let Some((version, published)) = hash.is_none().then(|| npm::release(&wanted)).flatten() {
                (wanted.version, hash) = (Some(version), Some(published));
            }
            match choose(&feed, &wanted, hash.as_deref()) {
                Ok(runs) => {
                    // An older feed's index took no account of coverage, so the manifests decide which is worst.
                    let runs =
                        runs.into_iter().map(|entry| feed.manifest(entry)).collect::<Result<Vec<_>, _>>()?;
                    let worst = runs.into_iter().max_by_key(|it| (Verdict::of(it, &[]), it.earned_status()));
                    let provenance = provenance(&feed, &wanted, hash.is_some());
                    Ok(Ok(Found { manifest: worst.expect("there is a run"), provenance }))
                }
                Err(unknown) => Ok(Err(plain(unknown))),
            }
        });
        match answer {
            Err(fault @ FeedError::Invalid { .. }) => {
                Ok(Some(Err(format!("the feed fails verification: {fault}"))))
            }
            answer => Ok(Some(answer?)),
        }
    }
}

/// The entries for a package: one or more runs of one version.
fn choose<'f>(feed: &'f Feed, wanted: &Published, hash: Option<&str>) -> Result<Vec<&'f Entry>, String> {
    let mut entries = feed.versions(wanted.ecosystem, &wanted.name);
    entries.sort_by(|a, b| {
        mcp_audit_publish::diff::versions::version_order(&a.server.version, &b.server.version)
    });
    let name = format!("{}:{}", wanted.ecosystem, wanted.name);
    let newest = entries.last().ok_or_else(|| format!("the feed has no {name}; audit it yourself"))?;
    let version = wanted.version.as_ref().unwrap_or(&newest.server.version);
    let runs: Vec<_> = entries.iter().copied().filter(|entry| entry.server.version == *version).collect();
    let audited = runs.first().map(|entry| &entry.server.integrity).ok_or_else(|| {
        let known = joined(entries.iter().rev().take(VERSIONS_SHOWN).map(|entry| &entry.server.version));
        format!("the feed has no version {version} of {name}; it has {known}")
    })?;
    let Some(hash) = hash else { return Ok(runs) };
    let same: Vec<_> =
        runs.iter().copied().filter(|entry| is_same_hash(hash, &entry.server.integrity)).collect();
    match same.is_empty() {
        true => {
            Err(format!("the feed audited {name} {version} with another hash: {audited:?}, not {hash:?}"))
        }
        false => Ok(same),
    }
}

/// Whether two hashes share an algorithm, and agree in all that they share.
fn is_same_hash(one: &str, other: &str) -> bool {
    let (one, other) = (hash_digests(one), hash_digests(other));
    let agreements: Vec<bool> =
        one.iter().filter_map(|(name, digest)| Some(other.get(name)? == digest)).collect();
    !agreements.is_empty() && !agreements.contains(&false)
}

fn provenance(feed: &Feed, wanted: &Published, hash_matches: bool) -> String {
    let signature = match feed.is_verified() {
        true => paint(FAINT, "verified: the feed was signed with your key"),
        false => paint(WARNING, "unverified: without --key, anyone could have written this"),
    };
    let hash = match (hash_matches, &wanted.version) {
        (true, _) => paint(FAINT, "the package's hash matches"),
        (false, Some(_)) => paint(WARNING, "the package's hash was not compared; give it with --integrity"),
        (false, None) => {
            paint(WARNING, "this is the feed's newest version, which may not be the one that you get")
        }
    };
    format!("{signature}\n{hash}\n\n")
}
