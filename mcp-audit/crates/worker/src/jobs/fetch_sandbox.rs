//! The fetching sandbox, from the worker's side.

use std::time::Duration;

use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::{Personal, Request};
use mcp_audit_model::sockets::Sockets;
use mcp_audit_targets::sources::Sources;

use super::link::Link;
use super::streams::Stream;
use crate::gateway::{Gateway, Policy};
use crate::install::{FetchSandbox, ProgramOutput};

/// For one run of npm or uv.
const RUN_LIMIT: Duration = Duration::from_secs(20 * 60);
const OUTPUT_LIMIT: usize = 32 << 20;

pub(super) struct LinkedFetchSandbox {
    link: Link,
    gateway: Gateway,
}

impl LinkedFetchSandbox {
    pub(super) async fn open(link: Link, sockets: Sockets, sources: &Sources) -> anyhow::Result<Self> {
        let gateway = Gateway::start(sockets, Policy::Fetch(sources.registries()))?;
        let personal = Personal { authority: gateway.authority_pem(), ..Personal::default() };
        link.ask::<()>(Request::Personalise(personal)).await?;
        Ok(Self { link, gateway })
    }
}

impl FetchSandbox for LinkedFetchSandbox {
    async fn run(&mut self, command: &Command) -> Result<ProgramOutput, SandboxError> {
        log::debug!("running {:?}", command.args);
        self.gateway.drain();
        let [stdin, stdout, stderr] = self.link.launch(command.clone()).await?;
        drop(stdin);
        let (mut stdout, mut stderr) =
            (Stream::read(stdout, OUTPUT_LIMIT)?, Stream::read(stderr, OUTPUT_LIMIT)?);
        let exit = self.link.wait(RUN_LIMIT).await?;
        self.link.ask::<Exit>(Request::Kill).await?;
        stdout.finish().await;
        stderr.finish().await;
        Ok(ProgramOutput { exit, stdout: stdout.take().0, stderr: stderr.take().0 })
    }

    async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, SandboxError> {
        self.link.read(path).await
    }

    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), SandboxError> {
        self.link.ask(Request::Furnish(furnishings.into())).await
    }

    fn allow(&mut self, sources: &Sources) {
        self.gateway.set_policy(Policy::Fetch(sources.registries()));
    }

    fn refusals(&mut self) -> Vec<String> {
        self.gateway.refusals()
    }
}
