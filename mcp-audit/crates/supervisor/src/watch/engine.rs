//! Asks an engine who its containers are, and keeps asking across its restarts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::cri::Cri;
use super::docker::Docker;
use super::options::EngineChoice;
use super::select::Selection;
use super::updates::{Update, Updates};

/// How long a cgroup is held for an engine that does not answer.
pub(super) const ENGINE_WAIT_LIMIT: Duration = Duration::from_secs(120);
const RETRY: Duration = Duration::from_millis(250);
/// How many containers are asked about at once.
const QUESTIONS: usize = 32;

/// Nothing about a container that is not selected gets past either.
enum Api {
    Docker(Docker),
    Cri(Cri),
}

#[derive(Clone)]
pub(super) struct Engine {
    api: Arc<Api>,
    updates: Updates,
    questions: Arc<Semaphore>,
}

impl Engine {
    pub(super) async fn connect(
        choice: &EngineChoice,
        selection: Selection,
        updates: Updates,
    ) -> Result<Self> {
        let api = match choice {
            EngineChoice::Docker => Api::Docker(Docker::connect(None, selection).await?),
            EngineChoice::Podman(socket) => Api::Docker(Docker::connect(Some(socket), selection).await?),
            EngineChoice::Cri(socket) => Api::Cri(Cri::connect(socket, selection).await?),
        };
        Ok(Self { api: Arc::new(api), updates, questions: Arc::new(Semaphore::new(QUESTIONS)) })
    }

    /// The cgroups under which it puts containers unless it is told otherwise, and whether it makes them itself.
    pub(super) fn usual_parents(&self) -> (&[&'static str], bool) {
        match &*self.api {
            Api::Docker(docker) => (std::slice::from_ref(&docker.usual_parent), true),
            Api::Cri(_) => (&["/kubepods", "/kubepods.slice"], false),
        }
    }

    /// The release of its kernel, if that is not ours.
    pub(super) fn other_kernel(&self) -> Option<&str> {
        match &*self.api {
            Api::Docker(docker) => docker.other_kernel.as_deref(),
            Api::Cri(_) => None,
        }
    }

    /// Reports the containers that there are, and then each change, for as long as anyone listens.
    pub(super) fn listen(&self) {
        let (engine, mut since) = (self.clone(), jiff::Timestamp::now().as_nanosecond());
        tokio::spawn(async move {
            while !engine.updates.0.is_closed() {
                let Err(error) = match &*engine.api {
                    Api::Docker(docker) => {
                        docker.follow(&mut since, &engine.updates, |id| engine.ask(id)).await
                    }
                    Api::Cri(cri) => cri.follow(&engine.updates, |id| engine.ask(id)).await,
                };
                engine.updates.tell(Update::Down(format!("{error:#}"))).await;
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
                    return engine.updates.tell(Update::Unanswered(id)).await;
                }
                sleep(RETRY).await;
            }
        });
    }

    async fn identify(&self, id: &str) -> Result<()> {
        let turn = self.questions.acquire().await?;
        let mut answer = match &*self.api {
            Api::Docker(docker) => docker.identify(id).await?,
            Api::Cri(cri) => cri.identify(id).await?,
        };
        drop(turn);
        // Docker's inspection waits until a container has started, and its listing does not.
        if let (Update::Listed(listed), Api::Docker(docker)) = (&answer, &*self.api) {
            self.updates.tell(Update::Listed(listed.clone())).await;
            let _turn = self.questions.acquire().await?;
            answer = match docker.inspect(id).await? {
                Some(mut container) => {
                    container.pod = listed.pod.clone();
                    container.manifest = container.manifest.or(listed.manifest.clone());
                    Update::Inspected(container)
                }
                None => Update::Unknown(id.into()),
            };
        }
        self.updates.tell(answer).await;
        Ok(())
    }
}
