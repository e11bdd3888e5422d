//! `mcp-audit show TARGET --feed LOCATION`: what someone else's audit saw, before anything is installed.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, bail};
use serde_json::Value;

use crate::manifest::{Ecosystem, Manifest, Server};
use crate::render::facts::joined;
use crate::render::style::{FAINT, WARNING, paint, plain};
use crate::report::feed::keys::PublicKey;
use crate::report::feed::{Entry, Feed, FeedError, Location, hash_digests};
use crate::target::{self, Target};

/// The most versions that a message lists.
const VERSIONS_SHOWN: usize = 8;

#[derive(Debug, clap::Args)]
#[group(id = "published")]
#[command(next_help_heading = "From a feed")]
pub struct Args {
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

pub struct Found {
    pub manifest: Manifest,
    /// Lines that say how far the answer can be trusted.
    pub provenance: String,
}

/// A published package, as a target names it.
pub struct Wanted {
    ecosystem: Ecosystem,
    name: String,
    /// A version, a range or a tag.
    version: Option<String>,
}

impl Wanted {
    pub fn of(target: &Target) -> Option<Self> {
        let (ecosystem, name, version) = match target {
            Target::Npm { name, version } => (Ecosystem::Npm, name.as_str(), version.as_deref()),
            Target::Pypi { name, version, .. } => {
                (Ecosystem::Pypi, name.as_str(), version.as_deref().map(|it| it.trim_start_matches('=')))
            }
            Target::Oci { image } => {
                let tagged = image
                    .split_once('@')
                    .or_else(|| image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')));
                tagged.map_or((Ecosystem::Oci, image.as_str(), None), |(name, tag)| {
                    (Ecosystem::Oci, name, Some(tag))
                })
            }
            Target::Local { .. } => return None,
        };
        Some(Self { ecosystem, name: name.into(), version: version.map(String::from) })
    }

    /// Whether it can stand for this server: only an exact version rules out the others.
    pub fn may_be(&self, server: &Server) -> bool {
        let exact = |version: &&String| match self.ecosystem {
            Ecosystem::Npm => semver::Version::parse(version).is_ok(),
            Ecosystem::Pypi => !version.contains(['<', '>', '~', '!', '*']),
            Ecosystem::Oci | Ecosystem::Local => true,
        };
        (self.ecosystem, &self.name) == (server.ecosystem, &server.name)
            && self.version.as_ref().filter(exact).is_none_or(|version| *version == server.version)
    }

    /// The version and hash that the user's own npm would install. `npm view` runs no package's code.
    fn ask_npm(&self) -> Option<(String, String)> {
        if self.ecosystem != Ecosystem::Npm {
            return None;
        }
        let spec = format!("{}@{}", self.name, self.version.as_deref().unwrap_or("latest"));
        let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
        npm.args([
            "view",
            "--json",
            "--fetch-retries=0",
            "--fetch-timeout=15000",
            "--",
            &spec,
            "version",
            "dist",
        ]);
        let said: Value = serde_json::from_slice(&npm.stdin(Stdio::null()).output().ok()?.stdout).ok()?;
        // A range gives a list, in no promised order.
        let version = |it: &&Value| semver::Version::parse(it["version"].as_str().unwrap_or_default()).ok();
        let release = said.as_array().map_or(Some(&said), |all| all.iter().max_by_key(version))?;
        let old_style = || Some(format!("sha1:{}", release["dist"]["shasum"].as_str()?));
        let hash = release["dist"]["integrity"].as_str().map(String::from).or_else(old_style)?;
        Some((release["version"].as_str()?.into(), hash))
    }
}

impl Args {
    /// Nothing without `--feed`; otherwise the manifest, or why the feed cannot speak for this package.
    pub fn look_up(&self, words: &str) -> anyhow::Result<Option<Result<Found, String>>> {
        let Some(location) = &self.feed else { return Ok(None) };
        let wanted = Wanted::of(&target::from_words(words)?.target);
        let mut wanted =
            wanted.context("a feed is asked about a published package, such as npm:NAME@VERSION")?;
        let keys = self.key.iter().map(|path| PublicKey::read(path)).collect::<Result<_, _>>()?;
        let mut hash = self.integrity.clone();
        if hash.as_ref().is_some_and(|hash| hash_digests(hash).is_empty()) {
            bail!("--integrity takes a hash such as sha512-BASE64 or sha256:HEX");
        }
        let answer = Feed::open(Location::new(location)?, keys).and_then(|feed| {
            if let Some((version, published)) = hash.is_none().then(|| wanted.ask_npm()).flatten() {
                (wanted.version, hash) = (Some(version), Some(published));
            }
            match choose(&feed, &wanted, hash.as_deref()) {
                Ok(entry) => {
                    let provenance = provenance(&feed, &wanted, hash.is_some());
                    Ok(Ok(Found { manifest: feed.manifest(entry)?, provenance }))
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

/// The entry for a package. Of several runs of one version, the worst speaks for it.
fn choose<'f>(feed: &'f Feed, wanted: &Wanted, hash: Option<&str>) -> Result<&'f Entry, String> {
    let mut entries = feed.versions(wanted.ecosystem, &wanted.name);
    entries.sort_by(|a, b| crate::diff::versions::version_order(&a.server.version, &b.server.version));
    let name = format!("{}:{}", wanted.ecosystem, wanted.name);
    let newest = entries.last().ok_or_else(|| format!("the feed has no {name}; audit it yourself"))?;
    let version = wanted.version.as_ref().unwrap_or(&newest.server.version);
    let runs = entries.iter().filter(|entry| entry.server.version == *version);
    let worst = runs.clone().max_by_key(|entry| entry.verdict).ok_or_else(|| {
        let known = joined(entries.iter().rev().take(VERSIONS_SHOWN).map(|entry| &entry.server.version));
        format!("the feed has no version {version} of {name}; it has {known}")
    })?;
    let Some(hash) = hash else { return Ok(worst) };
    runs.filter(|entry| is_same_hash(hash, &entry.server.integrity))
        .max_by_key(|entry| entry.verdict)
        .copied()
        .ok_or_else(|| {
            format!(
                "the feed audited {name} {version} with another hash: {:?}, not {hash:?}",
                worst.server.integrity
            )
        })
}

/// Whether two hashes share an algorithm, and agree in all that they share.
fn is_same_hash(one: &str, other: &str) -> bool {
    let (one, other) = (hash_digests(one), hash_digests(other));
    let agreements: Vec<bool> =
        one.iter().filter_map(|(name, digest)| Some(other.get(name)? == digest)).collect();
    !agreements.is_empty() && !agreements.contains(&false)
}

fn provenance(feed: &Feed, wanted: &Wanted, hash_matches: bool) -> String {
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
