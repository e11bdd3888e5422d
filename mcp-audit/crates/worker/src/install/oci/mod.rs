//! Pulls an image from its registry, with no engine, and checks every digest.

pub mod layers;

use std::io::Write;
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use mcp_audit_targets::package::Pulled;
use nix::sys::resource::{Resource, setrlimit};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::Value;

use self::layers::{Layers, SIZE_LIMIT};

const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
const LAYER_LIMIT: usize = 256;
/// For a manifest or a configuration.
const DOCUMENT_LIMIT: u64 = 4 << 20;
const MEMORY_LIMIT: u64 = 1 << 30;
const MANIFEST_TYPES: [&str; 4] = [
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
];
const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const STALL_LIMIT: Duration = Duration::from_secs(120);

/// Unpacks the image into `folder`. This process has little memory from then on.
pub(crate) async fn pull(name: &str, login: Option<(String, String)>, folder: OwnedFd) -> Result<Pulled> {
    // It is an error only if there is a provider already.
    #[allow(deprecated, reason = "rustls deprecates its ring provider, and the other one is a large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let reference: Reference = name.parse().context("its name is no image's")?;
    let auth = login.map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user, password));
    // The client reads a manifest or an error whole, so nothing else stops one that never ends.
    setrlimit(Resource::RLIMIT_DATA, MEMORY_LIMIT, MEMORY_LIMIT)?;
    let (client, digest) = find(&reference, &auth).await.with_context(|| {
        format!("cannot pull {name}; check the name, and log in with `docker login {}`", reference.registry())
    })?;
    let pinned = reference.clone_with_digest(digest.clone());
    let (manifest, _) = client.pull_image_manifest(&pinned, &auth).await.context("cannot read the image")?;
    let too_large = || format!("the image's layers are over {} GiB", SIZE_LIMIT >> 30);
    let declared = manifest.layers.iter().map(|layer| layer.size.unsigned_abs()).fold(0, u64::saturating_add);
    ensure!(declared <= SIZE_LIMIT, too_large());
    let mut config = Vec::new();
    let size = download(&client, &pinned, &manifest.config.digest, DOCUMENT_LIMIT, &mut config).await?;
    ensure!(size <= DOCUMENT_LIMIT, "the image's configuration is over {} MiB", DOCUMENT_LIMIT >> 20);
    let config: Value = serde_json::from_slice(&config).context("the image's configuration is not JSON")?;
    ensure!(
        config["os"] == "linux" && config["architecture"] == ARCHITECTURE,
        "the image is not for Linux on {ARCHITECTURE}"
    );
    ensure!(manifest.layers.len() <= LAYER_LIMIT, "the image has over {LAYER_LIMIT} layers");

    let (mut layers, mut room) = (Layers::new(folder), SIZE_LIMIT);
    for layer in &manifest.layers {
        let mut file = layers.spare_file()?;
        let size = download(&client, &pinned, &layer.digest, room, &mut file).await?;
        room = room.checked_sub(size).with_context(too_large)?;
        layers
            .apply(&file, &layer.media_type)
            .with_context(|| format!("cannot unpack the layer {}", layer.digest))?;
    }
    let words = |field: &str| {
        let all = config["config"][field].as_array().into_iter().flatten();
        Vec::from_iter(all.filter_map(Value::as_str).map(String::from))
    };
    let variable = |line: &String| line.split_once('=').map(|(name, value)| (name.into(), value.into()));
    Ok(Pulled {
        digest,
        entry_point: words("Entrypoint"),
        command: words("Cmd"),
        folder: config["config"]["WorkingDir"].as_str().unwrap_or_default().into(),
        env: words("Env").iter().filter_map(variable).collect(),
    })
}

/// Returns a blob's size, and stops as soon as that is over `limit`. It is fetched by its digest alone, since a layer may
/// also name addresses on other hosts.
async fn download(
    client: &Client,
    image: &Reference,
    digest: &str,
    limit: u64,
    to: &mut impl Write,
) -> Result<u64> {
    let failed = || format!("the image's part {digest} is missing, or does not have its digest");
    let (mut pieces, mut size) =
        (client.pull_blob_stream(image, digest).await.with_context(failed)?.stream, 0);
    while size <= limit
        && let Some(piece) = pieces.try_next().await.with_context(failed)?
    {
        size += piece.len() as u64;
        to.write_all(&piece).context("cannot write to the cache")?;
    }
    Ok(size)
}

/// A client that reaches the image, and the image's digest. As for Docker, a registry on loopback may have no TLS.
async fn find(reference: &Reference, auth: &RegistryAuth) -> Result<(Client, String)> {
    let ask = async |protocol| -> Result<_> {
        let (connect_timeout, read_timeout) = (Some(CONNECT_LIMIT), Some(STALL_LIMIT));
        let client =
            Client::try_from(ClientConfig { protocol, connect_timeout, read_timeout, ..Default::default() })?;
        let (manifest, digest) = client.pull_manifest_raw(reference, auth, &MANIFEST_TYPES).await?;
        ensure!(manifest.len() as u64 <= DOCUMENT_LIMIT, "its manifest is over {} MiB", DOCUMENT_LIMIT >> 20);
        Ok((client, digest))
    };
    match ask(ClientProtocol::Https).await {
        Err(_) if matches!(reference.registry().split(':').next(), Some("localhost" | "127.0.0.1")) => {
            ask(ClientProtocol::Http).await
        }
        found => found,
    }
}
