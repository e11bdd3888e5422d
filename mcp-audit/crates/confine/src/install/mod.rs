//! Installs exactly what a manifest approves, into a cache in the user's home.

mod fetching;
mod order;
mod runtime;
mod scripts;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::digest::sha256;
use mcp_audit_model::disk::write_atomically;
use mcp_audit_model::manifest::Manifest;
use mcp_audit_supervisor::sandbox::Toolchain;
use mcp_audit_targets::package::{Bundle, Installed};
use mcp_audit_targets::sources::Sources;
use serde::{Deserialize, Serialize};

use self::fetching::Site;
pub use self::order::Order;
use crate::log::Log;
use crate::places::{Places, private};

/// How many differing dependencies a refusal names.
const NAMED_LIMIT: usize = 5;

pub(crate) struct Ready {
    /// What the jail has at `/app`.
    pub tree: PathBuf,
    pub toolchain: Toolchain,
    pub installed: Installed,
    pub bundle: Option<Bundle>,
}

/// Is written beside a tree once that is whole.
#[derive(Serialize, Deserialize)]
struct Receipt {
    installed: Installed,
    bundle: Option<Bundle>,
    fingerprint: u64,
}

pub(crate) fn install(order: Order, manifest: &Manifest, places: &Places, log: &Log) -> Result<Ready> {
    let toolchain = runtime::find(manifest, places, log)?;
    let (Manifest { server, conditions, .. }, runtime) = (manifest, (&toolchain.version, &toolchain.links));
    let key = (env!("CARGO_PKG_VERSION"), server, &conditions.dependencies, order.choices(), runtime);
    let folder = private(places.cache.join("trees").join(&sha256(&serde_json::to_vec(&key)?)[..32]))?;
    let (tree, file) = (folder.join("app"), folder.join("receipt.json"));
    let stored = || {
        let receipt: Receipt = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
        (fingerprint(&tree).ok()? == receipt.fingerprint).then_some(receipt)
    };
    let install = || {
        let turn = File::open(&folder)?;
        turn.lock()?;
        if let Some(receipt) = stored() {
            return Ok(receipt);
        }
        let cause = if file.exists() { " again, since its cached files were changed" } else { "" };
        log.say(&format!("installing {} {}{cause}", server.name, server.version));
        let site = Site::clear(&folder, &toolchain)?;
        let (installed, bundle) = fetch(order, manifest, &site, places, log)?;
        scripts::run(&installed, manifest, &site, log)?;
        site.tidy()?;
        let receipt = Receipt { installed, bundle, fingerprint: fingerprint(&tree)? };
        write_atomically(&file, &serde_json::to_vec(&receipt)?, 0o600)?;
        anyhow::Ok(receipt)
    };
    let Receipt { installed, bundle, .. } = stored().map_or_else(install, Ok)?;
    Ok(Ready { tree, toolchain, installed, bundle })
}

/// No code of the package has run when its hashes are compared.
fn fetch(
    order: Order,
    manifest: &Manifest,
    site: &Site<'_>,
    places: &Places,
    log: &Log,
) -> Result<(Installed, Option<Bundle>)> {
    let cure = order.cure();
    let wanted = order.pinned_to(manifest, log)?;
    let language = wanted.order.package.language();
    let sources = Sources::configured(language)?.with(&wanted.order.install)?;
    let downloads = private(places.cache.join(format!("downloads/{language:?}").to_lowercase()))?;
    let installed = fetching::fetch(site, &wanted, sources, &downloads).context("cannot install it")?;
    let (got, approved) = (wanted.known_as.as_ref().unwrap_or(&installed.server), &manifest.server);
    ensure!(
        got.integrity == approved.integrity,
        "{} {} has the hash {}, and {} is approved; {cure}",
        got.name,
        got.version,
        got.integrity,
        approved.integrity
    );
    let is_approved =
        |name: &String, version| manifest.dependencies.get(name).is_some_and(|it| it.contains(version));
    let others = installed.dependencies.iter().filter(|(name, version, _)| !is_approved(name, version));
    let others =
        Vec::from_iter(others.take(NAMED_LIMIT).map(|(name, version, _)| format!("{name} {version}")));
    ensure!(
        installed.dependency_digest() == manifest.conditions.dependencies,
        "its dependencies are not the approved ones ({}); {cure}",
        if others.is_empty() { "one is missing, or has another hash".into() } else { others.join(", ") }
    );
    Ok((installed, wanted.bundle))
}

/// Changes when any file does, since no user can set a file's time of change. Hashing every file would slow each start.
fn fingerprint(tree: &Path) -> Result<u64> {
    let (mut sum, mut level) = (0u64, vec![tree.to_owned()]);
    while !level.is_empty() {
        // Each start waits for this, so two threads share the folders of each depth.
        let half = |first: usize| of_entries(level.iter().skip(first).step_by(2));
        let halves = std::thread::scope(|scope| {
            let other = scope.spawn(|| half(1));
            [half(0), other.join().expect("reading a folder does not panic")]
        });
        level.clear();
        for half in halves {
            let (part, folders) = half?;
            sum = sum.wrapping_add(part);
            level.extend(folders);
        }
    }
    Ok(sum)
}

/// The sum of the hashes of what is in these folders, and the folders among that.
fn of_entries<'a>(folders: impl Iterator<Item = &'a PathBuf>) -> Result<(u64, Vec<PathBuf>)> {
    let (mut sum, mut inner) = (0u64, Vec::new());
    for folder in folders {
        for entry in fs::read_dir(folder)? {
            let (entry, mut hasher) = (entry?, DefaultHasher::new());
            let found = entry.metadata()?;
            (entry.file_name(), found.size(), found.ctime(), found.ctime_nsec()).hash(&mut hasher);
            sum = sum.wrapping_add(hasher.finish());
            inner.extend(found.is_dir().then(|| entry.path()));
        }
    }
    Ok((sum, inner))
}
