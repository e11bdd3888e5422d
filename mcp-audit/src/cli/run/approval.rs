//! Finds the manifest that a server is held to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mcp_audit_confine::Order;
use mcp_audit_model::manifest::{Manifest, Severity, Status, store};
use mcp_audit_publish::diff::lock;
use mcp_audit_publish::diff::versions::version_order;
use mcp_audit_publish::report::feed::keys::PublicKey;
use mcp_audit_publish::report::feed::{Feed, Location};

#[derive(Debug, clap::Args)]
#[group(id = "approval")]
pub(super) struct Args {
    /// The approvals that `check --update` wrote
    #[arg(long, value_name = "DIR", default_value = lock::FOLDER, conflicts_with_all = ["manifest", "feed"])]
    lock: PathBuf,
    /// Hold it to this manifest
    #[arg(long, value_name = "FILE", conflicts_with = "feed")]
    manifest: Option<PathBuf>,
    /// Hold it to its manifest in the feed at this folder or URL
    #[arg(long, value_name = "LOCATION", requires = "key")]
    feed: Option<String>,
    /// The public key that the feed must be signed with
    #[arg(long, value_name = "FILE", requires = "feed")]
    key: Vec<PathBuf>,
}

impl Args {
    /// Also returns the files that it rests on.
    pub(super) fn find(self, order: &Order) -> Result<(Manifest, Vec<PathBuf>)> {
        Ok(match (self.manifest, self.feed) {
            (Some(path), _) => (store::load(&path)?, vec![path]),
            (_, Some(feed)) => (in_feed(&feed, &self.key, order)?, self.key),
            _ => (in_lock(&self.lock, order)?, vec![self.lock]),
        })
    }
}

/// Every manifest of the package in a folder.
pub(in crate::cli) fn approvals_of(folder: &Path, order: &Order) -> Result<Vec<(PathBuf, Manifest)>> {
    let files = folder.join(store::folder(order.server())).read_dir().into_iter().flatten().flatten();
    let mut paths =
        Vec::from_iter(files.map(|it| it.path()).filter(|it| it.extension().is_some_and(|it| it == "json")));
    paths.sort();
    let all = paths.into_iter().map(|path| store::load(&path).map(|manifest| (path, manifest)));
    Ok(all
        .filter(|it| !it.as_ref().is_ok_and(|(_, it)| it.status == Status::Failed))
        .collect::<Result<_, _>>()?)
}

pub(in crate::cli) fn in_lock(folder: &Path, order: &Order) -> Result<Manifest> {
    let mut all = approvals_of(folder, order)?;
    let filters: [&dyn Fn(&Manifest) -> bool; 2] =
        [&|it| order.may_be(&it.server), &|it| it.server.id.is_none()];
    for fits in filters {
        if all.iter().any(|(_, manifest)| fits(manifest)) {
            all.retain(|(_, manifest)| fits(manifest));
        }
    }
    let (name, shown) = (&order.server().name, folder.display());
    let (path, manifest) =
        all.pop().with_context(|| format!("{shown} holds no approval of {name}; {}", order.cure()))?;
    order.check(&manifest)?;
    ensure!(
        all.is_empty(),
        "{shown} holds several approvals of {name}; choose one, as with --manifest {}",
        path.display()
    );
    Ok(manifest)
}

/// The newest that was asked for. Nobody here has read it, so it must hold nothing grave.
fn in_feed(location: &str, keys: &[PathBuf], order: &Order) -> Result<Manifest> {
    let keys = keys.iter().map(|path| PublicKey::read(path)).collect::<Result<_, _>>()?;
    let (feed, wanted) = (Feed::open(Location::new(location)?, keys)?, order.server());
    let entries =
        feed.versions(wanted.ecosystem, &wanted.name).into_iter().filter(|it| order.may_be(&it.server));
    let newest = entries.max_by(|a, b| {
        version_order(&a.server.version, &b.server.version).then_with(|| b.server.id.cmp(&a.server.id))
    });
    let entry = newest
        .with_context(|| format!("the feed has no such version of {}; {}", wanted.name, order.cure()))?;
    let manifest = feed.manifest(entry)?;
    if let Some(finding) = manifest.findings.iter().find(|finding| finding.severity >= Severity::High) {
        bail!(
            "the feed's audit found {}; to run it all the same, save it with `mcp-audit show --feed --json`, and give it with --manifest",
            finding.code
        );
    }
    Ok(manifest)
}
