//! The socket through which a kubelet runs pods.

mod inspection;
mod messages;

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use hyper::{Request, Version};
use prost::Message;

use self::messages::{
    CREATED, Containers, ListRequest, ListedContainer, Name, Sandboxes, StatusRequest, StatusResponse,
};
use super::select::Selection;
use super::socket_http;
use super::updates::{Update, Updates};

/// Not every runtime has a stream of events. A new container is asked about as soon as its cgroup is made.
const POLL: Duration = Duration::from_secs(1);
/// A gRPC message follows a byte that says whether it is compressed, and its length.
const FRAME_BYTES: usize = 5;

pub(super) struct Cri {
    socket: PathBuf,
    selection: Selection,
}

impl Cri {
    pub(super) async fn connect(socket: &Path, selection: Selection) -> Result<Self> {
        let cri = Self { socket: socket.into(), selection };
        let cure = "give --cri the socket that the kubelet has as its containerRuntimeEndpoint";
        cri.list(None).await.map_err(|error| anyhow!("{error:#}; {cure}"))?;
        Ok(cri)
    }

    /// A container runs once: a restart makes another. One that cannot be described is left to `ask`.
    pub(super) async fn follow(&self, updates: &Updates, ask: impl Fn(&str)) -> Result<Infallible> {
        let (mut has_started, mut selected) = (HashMap::new(), Vec::new());
        for ListedContainer { id, state, .. } in self.list(None).await? {
            match self.identify(&id).await {
                Ok(Update::Inspected(container)) => selected.push(container),
                Ok(_) => {}
                Err(_) => ask(&id),
            }
            has_started.insert(id, state != CREATED);
        }
        updates.tell(Update::Up(selected)).await;
        loop {
            tokio::time::sleep(POLL).await;
            let now: HashMap<_, _> =
                self.list(None).await?.into_iter().map(|it| (it.id, it.state != CREATED)).collect();
            for (id, _) in now.iter().filter(|(id, started)| **started && has_started.get(*id) != Some(&true))
            {
                match self.identify(id).await {
                    Ok(Update::Inspected(container)) => updates.tell(Update::Started(container)).await,
                    Ok(_) => {}
                    Err(_) => ask(id),
                }
            }
            for id in has_started.into_keys().filter(|id| !now.contains_key(id)) {
                updates.tell(Update::Destroyed(id)).await;
            }
            has_started = now;
        }
    }

    /// A pod's own cgroup is named as a container's is, and is unknown.
    pub(super) async fn identify(&self, id: &str) -> Result<Update> {
        let unknown = || Ok(Update::Unknown(id.into()));
        let Some(listed) = self.list(Some(id)).await?.pop() else { return unknown() };
        let request = ListRequest { filter: Some(Name { text: listed.pod_sandbox_id }) };
        let pods: Sandboxes = self.call("ListPodSandbox", request).await?;
        let request = StatusRequest { container_id: id.into(), verbose: true };
        let StatusResponse { status, info } = self.call("ContainerStatus", request).await?;
        let (Some(status), Some(pod)) = (status, pods.items.into_iter().next()) else { return unknown() };
        let container = inspection::container_of(&status, &info, pod);
        let is_selected = self.selection.selects(&container, &status.labels);
        Ok(if is_selected { Update::Inspected(container) } else { Update::Passed(id.into()) })
    }

    async fn list(&self, id: Option<&str>) -> Result<Vec<ListedContainer>> {
        let request = ListRequest { filter: id.map(|id| Name { text: id.into() }) };
        Ok(self.call::<Containers>("ListContainers", request).await?.containers)
    }

    /// What is not found is answered with an empty message.
    async fn call<T: Message + Default>(&self, method: &str, message: impl Message) -> Result<T> {
        let message = message.encode_to_vec();
        let body = [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat();
        let request = Request::post(format!("http://localhost/runtime.v1.RuntimeService/{method}"));
        let request = request
            .version(Version::HTTP_2)
            .header("content-type", "application/grpc")
            .header("te", "trailers");
        let (headers, body) = socket_http::send(&self.socket, request.body(body.into())?).await?;
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        match header("grpc-status") {
            "0" => T::decode(body.get(FRAME_BYTES..).unwrap_or_default())
                .context("the runtime's answer is unusable"),
            "5" => Ok(T::default()),
            _ => bail!("{} fails {method}: {}", self.socket.display(), header("grpc-message")),
        }
    }
}
