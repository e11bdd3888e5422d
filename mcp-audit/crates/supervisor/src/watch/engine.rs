//! Asks a Docker engine who its containers are, and follows its events across its restarts.
//!
//! Nothing about a container that is not selected gets past this file.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bollard::Docker;
use bollard::errors::Error::DockerResponseServerError;
use bollard::models::{ContainerSummary, EventMessage, SystemInfoCgroupDriverEnum};
use bollard::query_parameters::{EventsOptions, ListContainersOptions};
use futures_util::TryStreamExt;
use mcp_audit_targets::watch::Container;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep};

use super::inspection::container_of;
use super::select::Selection;
use crate::sandbox::docker;

/// How long a cgroup is held for an engine that does not answer.
pub(super) const ENGINE_WAIT_LIMIT: Duration = Duration::from_secs(120);
const RETRY: Duration = Duration::from_millis(250);
/// How many containers are asked about at once.
const QUESTIONS: usize = 32;

pub(super) enum Update {
    /// The engine answers, and these are all its selected containers.
    Up(Vec<Container>),
    Down(String),
    /// A selected container, known only by its name, image and labels.
    Listed(Container),
    Started(Container),
    Inspected(Container),
    /// The container with this id is not selected.
    Passed(String),
    /// The engine has no container with this id, or has it no longer.
    Unknown(String),
    Destroyed(String),
}

#[derive(Clone)]
pub(super) struct Engine {
    client: Docker,
    selection: Arc<Selection>,
    updates: mpsc::Sender<Update>,
    questions: Arc<Semaphore>,
    /// The cgroup under which it puts a container, unless it is told otherwise.
    pub usual_parent: &'static str,
    /// The release of its kernel, if that is not ours.
    pub other_kernel: Option<String>,
}

impl Engine {
    pub(super) async fn connect(selection: Selection, updates: mpsc::Sender<Update>) -> Result<Self> {
        let cure = "start Docker or set DOCKER_HOST, or select by --cgroup, which needs no engine";
        let client = docker::connect(&docker::socket()?)
            .await
            .map_err(|error| anyhow::anyhow!("{error:#}; {cure}"))?;
        let info = client.info().await.context("the Docker engine does not answer")?;
        let is_systemd = info.cgroup_driver == Some(SystemInfoCgroupDriverEnum::SYSTEMD);
        let ours = nix::sys::utsname::uname()?;
        Ok(Self {
            client,
            selection: Arc::new(selection),
            updates,
            questions: Arc::new(Semaphore::new(QUESTIONS)),
            usual_parent: if is_systemd { "/system.slice" } else { "/docker" },
            other_kernel: info.kernel_version.filter(|theirs| ours.release() != theirs.as_str()),
        })
    }

    /// Reports the containers that there are, and then each change, for as long as anyone listens.
    pub(super) fn listen(&self) {
        let (engine, mut since) = (self.clone(), jiff::Timestamp::now().as_nanosecond());
        tokio::spawn(async move {
            while !engine.updates.is_closed() {
                let Err(error) = engine.follow(&mut since).await;
                engine.tell(Update::Down(format!("{error:#}"))).await;
                sleep(RETRY).await;
            }
        });
    }

    /// Asks about a container, and reports the answer when the engine gives it.
    pub(super) fn ask(&self, id: &str) {
        let (engine, id, deadline) = (self.clone(), id.to_owned(), Instant::now() + ENGINE_WAIT_LIMIT);
        tokio::spawn(async move {
            while let Err(error) = engine.identify(&id).await {
                log::debug!("cannot ask the engine about {id}: {error:#}");
                if Instant::now() > deadline {
                    // The container's hold runs out, with a gap.
                    return;
                }
                sleep(RETRY).await;
            }
        });
    }

    async fn tell(&self, update: Update) {
        // It fails only once the agent is stopping.
        let _ = self.updates.send(update).await;
    }

    /// The engine replays its events from `since`, so none falls between the list and the stream.
    async fn follow(&self, since: &mut i128) -> Result<std::convert::Infallible> {
        self.tell(Update::Up(self.list(None).await?.into_iter().flatten().collect())).await;
        let wanted = [("type", vec!["container"]), ("event", vec!["create", "start", "rename", "destroy"])];
        let filters =
            wanted.map(|(name, values)| (name.into(), values.into_iter().map(String::from).collect()));
        let start = format!("{}.{:09}", *since / 1_000_000_000, *since % 1_000_000_000);
        let options = EventsOptions { since: Some(start), until: None, filters: Some(filters.into()) };
        let mut events = std::pin::pin!(self.client.events(Some(options)));
        while let Some(event) = events.try_next().await? {
            *since = event.time_nano.map_or(*since, |time| i128::from(time) + 1);
            if let Some(update) = self.read(event) {
                self.tell(update).await;
            }
        }
        bail!("the engine ended its stream of events")
    }

    /// An event's attributes are the container's labels, its name and its image.
    fn read(&self, event: EventMessage) -> Option<Update> {
        let actor = event.actor?;
        let (id, mut labels) = (actor.id?, actor.attributes.unwrap_or_default());
        let [name, image] = ["name", "image"].map(|key| labels.remove(key).unwrap_or_default());
        let selected = self.selected(&id, &name, &image, &labels);
        match event.action?.as_str() {
            "destroy" => Some(Update::Destroyed(id)),
            "start" => selected.map(Update::Started),
            "rename" => selected.inspect(|_| self.ask(&id)).map(Update::Listed),
            _ => Some(selected.map_or(Update::Passed(id), Update::Listed)),
        }
    }

    fn selected(
        &self,
        id: &str,
        name: &str,
        image: &str,
        labels: &HashMap<String, String>,
    ) -> Option<Container> {
        let container = Container::listed(id, name, image, labels);
        self.selection.selects(id, &container.name, image, labels).then_some(container)
    }

    /// One entry for each container, which is empty if it is not selected.
    async fn list(&self, id: Option<&str>) -> Result<Vec<Option<Container>>> {
        let filters = id.map(|id| HashMap::from([("id".into(), vec![id.into()])]));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let mut listed = Vec::new();
        for ContainerSummary { id, names, image, labels, .. } in
            self.client.list_containers(Some(options)).await?
        {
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
            ));
        }
        Ok(listed)
    }

    /// An inspection waits until a container has started, and a listing does not.
    async fn identify(&self, id: &str) -> Result<()> {
        let listed = {
            let _turn = self.questions.acquire().await?;
            self.list(Some(id)).await?.pop()
        };
        let answer = match listed {
            None => Update::Unknown(id.into()),
            Some(None) => Update::Passed(id.into()),
            Some(Some(container)) => {
                self.tell(Update::Listed(container)).await;
                let _turn = self.questions.acquire().await?;
                self.inspect(id).await?.map_or_else(|| Update::Unknown(id.into()), Update::Inspected)
            }
        };
        self.tell(answer).await;
        Ok(())
    }

    async fn inspect(&self, id: &str) -> Result<Option<Container>> {
        match self.client.inspect_container(id, None).await {
            Err(DockerResponseServerError { status_code: 404, .. }) => Ok(None),
            found => Ok(Some(container_of(found?))),
        }
    }
}
