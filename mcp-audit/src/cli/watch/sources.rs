//! Where baselines and the allow-list come from, and whether they have changed.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use mcp_audit_publish::report::feed::keys::PublicKey;
use mcp_audit_publish::report::feed::{Feed, Location};
use mcp_audit_supervisor::watch::Approvals;
use mcp_audit_targets::watch::{AllowList, Baselines};

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Sources {
    /// Alert on what a container does that its manifest in this folder does not
    #[arg(long, value_name = "DIR", group = "baselines")]
    pub baseline: Option<PathBuf>,
    /// The same, with the manifests of the signed feed at this folder or URL
    #[arg(long, value_name = "LOCATION", group = "baselines", requires = "key")]
    feed: Option<String>,
    /// A public key, one of which must have signed the feed
    #[arg(long, value_name = "FILE", requires = "feed")]
    key: Vec<PathBuf>,
    /// A TOML file of further hosts, paths and programs to approve
    #[arg(long, value_name = "FILE")]
    allow: Option<PathBuf>,
    /// What tells the last good reading from another.
    #[arg(skip)]
    stamps: Vec<String>,
    /// The folders that this agent learns into.
    #[arg(skip)]
    pub learnt: Vec<PathBuf>,
}

impl Sources {
    /// Nothing, if they are as they were at the last good reading.
    pub(super) fn read(&mut self) -> Result<Option<Approvals>> {
        let unusable = "cannot use the feed";
        let feed = self.feed.as_deref().map(|location| self.open(location).context(unusable)).transpose()?;
        let files = self.baseline.as_deref().map(Baselines::files).transpose()?.unwrap_or_default();
        // They are taken first, so that a file that changes while it is read is read again.
        let mut stamps: Vec<_> = files.iter().chain(&self.allow).map(stamp).collect();
        stamps.extend(feed.iter().flat_map(|feed| feed.entries()).map(|entry| entry.manifest_digest.clone()));
        if stamps == self.stamps && (!stamps.is_empty() || (self.baseline.is_none() && feed.is_none())) {
            return Ok(None);
        }
        let is_learnt = |file: &&PathBuf| {
            file.canonicalize().is_ok_and(|file| self.learnt.iter().any(|folder| file.starts_with(folder)))
        };
        if let Some(file) = files.iter().find(is_learnt) {
            bail!("{} is being learnt, and would approve all drift; copy it out of --out", file.display());
        }
        let baselines = match (&self.baseline, &feed) {
            (Some(folder), _) => Some(Baselines::read(folder)?),
            (_, Some(feed)) => {
                let manifests = feed.entries().iter().map(|entry| feed.manifest(entry).context(unusable));
                Some(Baselines::of(manifests, "the feed")?)
            }
            _ => None,
        };
        let allowed = self.allow.as_deref().map(AllowList::read).transpose()?.unwrap_or_default();
        self.stamps = stamps;
        Ok(Some(Approvals { baselines, allowed }))
    }

    /// The keys are read each time, so that one can be replaced without a restart.
    fn open(&self, location: &str) -> Result<Feed> {
        let keys = self.key.iter().map(|path| PublicKey::read(path)).collect::<Result<_, _>>()?;
        Ok(Feed::open(Location::new(location)?, keys)?)
    }
}

fn stamp(path: &PathBuf) -> String {
    format!("{path:?} {:?}", path.metadata().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())).ok())
}
