//! Pulls an image from its registry, with no engine, and checks every digest.

pub mod layers;

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use mcp_audit_targets::package::Pulled;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::Value;

use self::layers::{Layers, SIZE_LIMIT};

const LAYER_LIMIT: usize = 256;
const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const STALL_LIMIT: Duration = Duration::from_secs(120);

/// Unpacks the image into `folder`.
pub(crate) async fn pull(name: &str, login: Option<(String, String)>, folder: OwnedFd) -> Result<Pulled> {
    // It is an error only if there is a provider already.
    #[allow(deprecated, reason = "rustls deprecates its ring provider, and the other one is a large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let reference: Reference = name.parse().context("its name is no image's")?;
    let auth = login.map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user, password));
    let (client, digest) = find(&reference, &auth).await.with_context(|| {
        format!("cannot pull {name}; check the name, and log in with `docker login {}`", reference.registry())
    })?;
    let pinned = reference.clone_with_digest(digest.clone());
    let (manifest, _, config) =
        client.pull_manifest_and_config(&pinned, &auth).await.context("cannot read the image")?;
    let config: Value = serde_json::from_str(&config).context("the image's configuration is not JSON")?;
    ensure!(
        config["os"] == "linux" && config["architecture"] == "amd64",
        "the image is not for Linux on x86-64"
    );
    ensure!(manifest.layers.len() <= LAYER_LIMIT, "the image has over {LAYER_LIMIT} layers");

    let mut layers = Layers::new(folder);
    for layer in &manifest.layers {
        let failed = || format!("the layer {} is missing, or does not have its digest", layer.digest);
        // By its digest alone: a layer may also name addresses on other hosts.
        let mut pieces =
            client.pull_blob_stream(&pinned, layer.digest.as_str()).await.with_context(failed)?.stream;
        let (mut file, mut size): (File, u64) = (layers.spare_file()?, 0);
        while let Some(piece) = pieces.try_next().await.with_context(failed)? {
            size += piece.len() as u64;
            ensure!(size <= SIZE_LIMIT, "a layer of the image is over {} GiB", SIZE_LIMIT >> 30);
            file.write_all(&piece).context("cannot write to the cache")?;
        }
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

/// A client that reaches the image, and the image's digest. As for Docker, a registry on loopback may have no TLS.
async fn find(reference: &Reference, auth: &RegistryAuth) -> Result<(Client, String)> {
    let ask = async |protocol| -> Result<_> {
        let (connect_timeout, read_timeout) = (Some(CONNECT_LIMIT), Some(STALL_LIMIT));
        let client =
            Client::try_from(ClientConfig { protocol, connect_timeout, read_timeout, ..Default::default() })?;
        let (_, digest) = client.pull_manifest(reference, auth).await?;
        Ok((client, digest))
    };
    match ask(ClientProtocol::Https).await {
        Err(_) if matches!(reference.registry().split(':').next(), Some("localhost" | "127.0.0.1")) => {
            ask(ClientProtocol::Http).await
        }
        found => found,
    }
}
