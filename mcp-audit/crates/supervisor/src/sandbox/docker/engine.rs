//! Finding a Docker engine whose containers the probes can see, and its images.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bollard::query_parameters::{CreateImageOptions, ListContainersOptions, RemoveContainerOptions};
use bollard::{API_DEFAULT_VERSION, Docker};
use futures_util::TryStreamExt;
use tokio::runtime::Handle;
use tokio::time::timeout;

/// The label that ties a container to the run that made it.
pub(super) const RUN_LABEL: &str = "mcp-audit.run";
const DEFAULT_SOCKET: &str = "/var/run/docker.sock";
/// For the engine's first answer.
const GREETING_LIMIT: Duration = Duration::from_secs(10);
/// For any later one.
const REQUEST_SECONDS: u64 = 120;
const PULL_LIMIT: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub struct Engine {
    pub client: Docker,
    pub socket: String,
    pub version: String,
    pub(super) tokio: Handle,
}

/// An image that the engine has.
#[derive(Debug, Clone, Default)]
pub struct Image {
    pub name: String,
    pub id: String,
    /// The digest that its registry knows it by, or else its id.
    pub digest: String,
    pub user: String,
    pub entry_point: Vec<String>,
    pub command: Vec<String>,
    pub folder: String,
    pub env: BTreeMap<String, String>,
}

impl Engine {
    /// Connects to `DOCKER_HOST`, or to the usual socket.
    pub fn connect(tokio: &Handle) -> Result<Self> {
        let socket = &socket()?;
        tokio.block_on(async {
            let client = connect(socket).await?;
            let info = client.info().await.context("the Docker engine does not answer")?;
            let (theirs, ours) = (info.kernel_version.unwrap_or_default(), nix::sys::utsname::uname()?);
            ensure!(
                ours.release() == theirs.as_str(),
                "the Docker engine runs on another kernel ({theirs}), where the probes see nothing"
            );
            let runtime = info.default_runtime.unwrap_or_default();
            ensure!(
                !has_own_kernel(&runtime),
                "the Docker engine's runtime, {runtime}, has a kernel of its own, where the probes see nothing"
            );
            let remaps = |option: &String| option.contains("rootless") || option.contains("userns");
            ensure!(
                !info.security_options.iter().flatten().any(remaps),
                "the Docker engine is rootless or remaps users, so it cannot use the sandbox's folders"
            );
            let version = info.server_version.unwrap_or_default();
            Ok(Self { client, socket: socket.into(), version, tokio: tokio.clone() })
        })
    }

    pub fn has_image(&self, name: &str) -> bool {
        self.tokio.block_on(self.client.inspect_image(name)).is_ok()
    }

    /// Whether the engine says that it has no such image, which is more than failing to show it.
    pub(crate) fn lacks_image(&self, name: &str) -> bool {
        let answer = self.tokio.block_on(self.client.inspect_image(name));
        matches!(answer, Err(bollard::errors::Error::DockerResponseServerError { status_code: 404, .. }))
    }

    /// Pulls the image first if the engine does not have it.
    pub fn image(&self, name: &str) -> Result<Image> {
        if !self.has_image(name) {
            let cure =
                || format!("the engine has no image {name}, and cannot pull it; run `docker pull {name}`");
            self.tokio.block_on(self.pull(name)).with_context(cure)?;
        }
        let found = self.tokio.block_on(self.client.inspect_image(name))?;
        let (id, config) = (found.id.unwrap_or_default(), found.config.unwrap_or_default());
        let digest =
            found.repo_digests.iter().flatten().find_map(|named| Some(named.split_once('@')?.1.to_owned()));
        let variable = |line: &String| line.split_once('=').map(|(name, value)| (name.into(), value.into()));
        Ok(Image {
            name: name.into(),
            digest: digest.unwrap_or(id.clone()),
            id,
            user: config.user.unwrap_or_default(),
            entry_point: config.entrypoint.unwrap_or_default(),
            command: config.cmd.unwrap_or_default(),
            folder: config.working_dir.unwrap_or_default(),
            env: config.env.iter().flatten().filter_map(variable).collect(),
        })
    }

    async fn pull(&self, name: &str) -> Result<()> {
        // Without a tag the engine pulls every tag.
        let untagged = !name.rsplit('/').next().unwrap_or(name).contains([':', '@']);
        let tag = untagged.then(|| "latest".into());
        let options = CreateImageOptions { from_image: Some(name.into()), tag, ..Default::default() };
        let progress = self.client.create_image(Some(options), None, None).try_for_each(|_| async { Ok(()) });
        Ok(timeout(PULL_LIMIT, progress).await.context("the pull took more than 15 minutes")??)
    }
}

/// The path that `DOCKER_HOST` names, or the usual one.
pub fn socket() -> Result<String> {
    let host = std::env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty());
    match host.as_deref().map(|host| host.strip_prefix("unix://")) {
        None => Ok(DEFAULT_SOCKET.into()),
        Some(Some(socket)) => Ok(socket.into()),
        Some(None) => bail!("DOCKER_HOST is not a local socket, and the probes see only this machine"),
    }
}

/// Whether an OCI runtime of this name keeps a container's system calls from the host's kernel.
pub fn has_own_kernel(runtime: &str) -> bool {
    ["runsc", "gvisor", "kata", "krun", "firecracker"].iter().any(|other| runtime.contains(other))
}

pub async fn connect(socket: &str) -> Result<Docker> {
    let silent = || format!("no Docker engine answers at {socket}");
    ensure!(Path::new(socket).exists(), silent());
    let client = Docker::connect_with_unix(socket, REQUEST_SECONDS, API_DEFAULT_VERSION)?;
    timeout(GREETING_LIMIT, client.negotiate_version()).await.with_context(silent)?.with_context(silent)
}

pub(super) async fn remove_container(client: &Docker, id: &str) -> Result<()> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    client
        .remove_container(id, Some(options))
        .await
        .with_context(|| format!("cannot remove the container {id}"))
}

/// Removes the containers that one run made.
pub async fn remove_containers(socket: &str, run: &str) -> Result<()> {
    // An engine that was shut down has stopped its containers, and has taken its socket away.
    if !Path::new(socket).exists() {
        return Ok(());
    }
    let client = connect(socket).await?;
    let filters = Some(HashMap::from([("label".into(), vec![format!("{RUN_LABEL}={run}")])]));
    let options = ListContainersOptions { all: true, filters, ..Default::default() };
    for id in client.list_containers(Some(options)).await?.into_iter().filter_map(|container| container.id) {
        remove_container(&client, &id).await?;
    }
    Ok(())
}
