//! Docker's API, which Podman serves too.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use bollard::errors::Error::DockerResponseServerError;
use bollard::models::{ContainerSummary, EventMessage, SystemInfoCgroupDriverEnum};
use bollard::query_parameters::{EventsOptions, ListContainersOptions};
use futures_util::TryStreamExt;
use mcp_audit_targets::watch::Container;

use super::inspection::container_of;
use super::podman::Pods;
use super::select::Selection;
use super::updates::{Update, Updates};
use crate::sandbox::docker;

pub(super) struct Docker {
    client: bollard::Docker,
    selection: Selection,
    /// Its socket, if it is Podman.
    podman: Option<PathBuf>,
    /// The cgroup under which it puts a container, unless it is told otherwise.
    pub usual_parent: &'static str,
    /// The release of its kernel, if that is not ours.
    pub other_kernel: Option<String>,
}

impl Docker {
    pub(super) async fn connect(podman: Option<&Path>, selection: Selection) -> Result<Self> {
        let (socket, cure) = match podman {
            Some(socket) => {
                (socket.display().to_string(), "run `systemctl start podman.socket`, or name Podman's socket")
            }
            None => (
                docker::socket()?,
                "start Docker or set DOCKER_HOST, give --cri or --podman, or select by --cgroup, which needs no engine",
            ),
        };
        let client = docker::connect(&socket).await.map_err(|error| anyhow!("{error:#}; {cure}"))?;
        let info = client.info().await.context("the engine does not answer")?;
        let is_systemd = info.cgroup_driver == Some(SystemInfoCgroupDriverEnum::SYSTEMD);
        let ours = nix::sys::utsname::uname()?;
        Ok(Self {
            client,
            selection,
            podman: podman.map(Into::into),
            usual_parent: match (podman.is_some(), is_systemd) {
                (false, true) => "/system.slice",
                (false, false) => "/docker",
                (true, true) => "/machine.slice",
                (true, false) => "/libpod_parent",
            },
            other_kernel: info.kernel_version.filter(|theirs| ours.release() != theirs.as_str()),
        })
    }

    /// The engine replays its events from `since`, so none falls between the list and the stream.
    pub(super) async fn follow(
        &self,
        since: &mut i128,
        updates: &Updates,
        ask: impl Fn(&str),
    ) -> Result<Infallible> {
        updates.tell(Update::Up(self.list(None).await?.into_iter().flatten().collect())).await;
        let removal = if self.podman.is_some() { "remove" } else { "destroy" };
        let wanted = [("type", vec!["container"]), ("event", vec!["create", "start", "rename", removal])];
        let filters =
            wanted.map(|(name, values)| (name.into(), values.into_iter().map(String::from).collect()));
        let start = format!("{}.{:09}", *since / 1_000_000_000, *since % 1_000_000_000);
        let options = EventsOptions { since: Some(start), until: None, filters: Some(filters.into()) };
        let mut events = std::pin::pin!(self.client.events(Some(options)));
        while let Some(event) = events.try_next().await? {
            let pods = self.pods().await?;
            *since = event.time_nano.map_or(*since, |time| i128::from(time) + 1);
            if let Some(update) = self.read(event, &pods, &ask) {
                updates.tell(update).await;
            }
        }
        bail!("the engine ended its stream of events")
    }

    /// An event's attributes are the container's labels, its name and its image.
    fn read(&self, event: EventMessage, pods: &Pods, ask: impl Fn(&str)) -> Option<Update> {
        let actor = event.actor?;
        let (id, mut labels) = (actor.id?, actor.attributes.unwrap_or_default());
        let [name, image] = ["name", "image"].map(|key| labels.remove(key).unwrap_or_default());
        let selected = self.selected(&id, &name, &image, &labels, pods);
        match event.action?.as_str() {
            "destroy" | "remove" => Some(Update::Destroyed(id)),
            "start" => selected.map(Update::Started),
            "rename" => selected.inspect(|_| ask(&id)).map(Update::Listed),
            _ => Some(selected.map_or(Update::Passed(id), Update::Listed)),
        }
    }

    async fn pods(&self) -> Result<Pods> {
        match &self.podman {
            Some(socket) => Pods::list(socket).await,
            None => Ok(Pods::default()),
        }
    }

    fn selected(
        &self,
        id: &str,
        name: &str,
        image: &str,
        labels: &HashMap<String, String>,
        pods: &Pods,
    ) -> Option<Container> {
        let container = Container::listed(id, name, image, labels).in_pod(pods.of(id));
        (!pods.is_infrastructure(id) && self.selection.selects(&container, labels)).then_some(container)
    }

    /// One entry for each container, which is empty if it is not selected.
    async fn list(&self, id: Option<&str>) -> Result<Vec<Option<Container>>> {
        let filters = id.map(|id| HashMap::from([("id".into(), vec![id.into()])]));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let (containers, pods) = (self.client.list_containers(Some(options)).await?, self.pods().await?);
        let mut listed = Vec::new();
        for ContainerSummary { id, names, image, labels, .. } in containers {
            let (id, mut image) = (id.unwrap_or_default(), image.unwrap_or_default());
            // Once a tag has moved to another image, the list gives only the old one's id.
            if self.selection.has_images() && image.starts_with("sha256:") {
                image = self.inspect(&id).await?.map_or(image, |container| container.image);
            }
            // A link gives a container a further name, under the other's.
            let name = names.iter().flatten().min_by_key(|name| name.matches('/').count());
            listed.push(self.selected(
                &id,
                name.map_or("", String::as_str),
                &image,
                &labels.unwrap_or_default(),
                &pods,
            ));
        }
        Ok(listed)
    }

    pub(super) async fn identify(&self, id: &str) -> Result<Update> {
        Ok(match self.list(Some(id)).await?.pop() {
            None => Update::Unknown(id.into()),
            Some(None) => Update::Passed(id.into()),
            Some(Some(container)) => Update::Listed(container),
        })
    }

    pub(super) async fn inspect(&self, id: &str) -> Result<Option<Container>> {
        match self.client.inspect_container(id, None).await {
            Err(DockerResponseServerError { status_code: 404, .. }) => Ok(None),
            found => Ok(Some(container_of(found?))),
        }
    }
}
