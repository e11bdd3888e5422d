//! Lists a server that runs elsewhere. Nothing of it is called or read.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::evidence::{Capture, Occasion, Purpose, Session, Upstream};
use mcp_audit_model::layout::{Furnishing, WORK};
use mcp_audit_model::manifest::{Gap, GapCode, Phase, Transport};
use mcp_audit_model::settings::Options;

use super::client::{Client, Remote};
use super::conversation::Conversation;
use super::handshake::Failure;
use super::wait_budget::WaitBudget;
use super::{ActivitySample, AuditSandbox, Dialer, Pipes, limits};

pub(crate) async fn list_remote(remote: &Remote, options: &Options) -> Session {
    // With no tool named, its requests of the user are declined.
    let (options, mut nowhere) = (Options { only_tools: Some(Vec::new()), ..options.clone() }, Nowhere);
    let mut conversation = Conversation::new(&mut nowhere, &options, WORK);
    if let Err(error) = list(&mut conversation, remote).await {
        conversation.note(Gap::new(GapCode::SandboxFailed, error.0));
    }
    conversation.into_session()
}

async fn list(conversation: &mut Conversation<'_, Nowhere>, remote: &Remote) -> Result<(), SandboxError> {
    let (input, (output, _never_closed)) = (Box::new(tokio::io::sink()), tokio::io::duplex(1));
    let pipes = Pipes { input, output: Box::new(output) };
    conversation.client = Some(Client::new(pipes, conversation.inbox.clone(), conversation.persona));
    let mut first_cause = None;
    for transport in [Transport::Http, Transport::Sse] {
        conversation.client()?.reach(transport, remote);
        let id = conversation.greet(conversation.era)?;
        let answer = conversation.wait(id, &mut WaitBudget::new(conversation.options.start_limit)).await?;
        match conversation.agree(answer).await? {
            Ok(protocol) => {
                conversation.session.protocol = Some(protocol);
                conversation.list(Occasion::First).await?;
                conversation.miss_declared_tools();
                return conversation.close(Phase::Startup, Purpose::Start).await.map(drop);
            }
            Err(Failure::Declined(cause) | Failure::NoEndpoint(cause)) => {
                _ = first_cause.get_or_insert(cause)
            }
            Err(Failure::Silent(_)) => _ = first_cause.get_or_insert("no answer".into()),
        }
    }
    let cause = first_cause.unwrap_or_default();
    let cure = match cause.contains("401") || cause.contains("403") {
        true => "it wants credentials, such as --header 'Authorization: Bearer ${TOKEN}'",
        false => "check its address",
    };
    conversation.note(Gap::new(GapCode::NoHandshake, format!("it did not serve MCP ({cause}); {cure}")));
    Ok(())
}

/// Stands where a sandbox would. It shows nothing, and always has a timer, so that only time ends a wait.
struct Nowhere;

impl AuditSandbox for Nowhere {
    async fn launch(&mut self, _: &[String], _: &BTreeMap<String, String>) -> Result<Pipes, SandboxError> {
        Err(SandboxError("a remote server cannot be launched".into()))
    }

    async fn exit(&mut self) -> Result<Option<Exit>, SandboxError> {
        Ok(None)
    }

    async fn stop(&mut self) -> Result<Exit, SandboxError> {
        Err(SandboxError("a remote server cannot be stopped".into()))
    }

    async fn settle(&mut self, _: Duration, _: Duration) -> Result<bool, SandboxError> {
        Ok(true)
    }

    async fn glance(&mut self) -> Result<ActivitySample, SandboxError> {
        Ok(ActivitySample { timer: Some(limits::IDLE_AFTER), ..ActivitySample::default() })
    }

    async fn capture(&mut self) -> Result<Capture, SandboxError> {
        Ok(Capture::default())
    }

    async fn furnish(&mut self, _: &[Furnishing]) -> Result<(), SandboxError> {
        Ok(())
    }

    async fn read(&mut self, _: &str) -> Result<Option<Vec<u8>>, SandboxError> {
        Ok(None)
    }

    fn dialer(&self) -> Dialer {
        Arc::new(|_| Box::pin(async { Err(io::ErrorKind::NotConnected.into()) }))
    }

    fn set_upstream(&mut self, _: Upstream) {}

    fn progress(&mut self, _: &str) {}
}
