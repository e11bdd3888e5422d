//! Finds out whether a server that took `initialize` speaks the stateless revision too.
//!
//! A current client opens with `server/discover`, and stays with what it finds. An older server may log that,
//! ignore it or die of it, so it is sent in the second launch, where nothing is being learnt from failures.

use std::time::Duration;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Occasion, Purpose, Time};
use mcp_audit_model::manifest::{Gap, GapCode, Phase, Protocol, Transport};
use mcp_audit_model::text::shorten;

use super::Launch;
use crate::driver::client::{Endpoint, Era, Reply, STATELESS};
use crate::driver::conversation::{Answer, Conversation};
use crate::driver::wait_budget::WaitBudget;
use crate::driver::{AuditSandbox, limits};

impl<S: AuditSandbox> Conversation<'_, S> {
    /// Makes the second launch, and lists the server. Returns whether it now serves in an era that is new.
    pub(in crate::driver) async fn second_launch(
        &mut self,
        launch: &mut Launch<'_>,
    ) -> Result<bool, SandboxError> {
        if self.era == Era::Stateless {
            return self.relaunch(launch, Some(Occasion::SecondLaunch)).await.map(|_| false);
        }
        let logged = self.logged_on_stdout;
        let stateless = match self.session.protocol.as_ref().map(|protocol| protocol.transport) {
            Some(Transport::Stdio) => self.discover_on_stdio(launch).await?,
            _ => self.discover_over_http(launch).await?,
        };
        let (Some(stateless), Some(protocol)) = (stateless, &mut self.session.protocol) else {
            self.logged_on_stdout = logged;
            return Ok(false);
        };
        protocol.older_revision = Some(std::mem::replace(&mut protocol.revision, stateless.revision));
        if stateless.instructions != protocol.instructions {
            let both = protocol.instructions.take().into_iter().chain(stateless.instructions);
            protocol.instructions = Some(Vec::from_iter(both).join("\n\n"));
        }
        self.settle_in(Some(Occasion::SecondLaunch), Purpose::Restart).await?;
        Ok(true)
    }

    /// A process is one conversation, so discovery must be its first message.
    async fn discover_on_stdio(&mut self, launch: &mut Launch<'_>) -> Result<Option<Protocol>, SandboxError> {
        self.spawn(launch).await?;
        // Once it has started, what it does next is its answer to us.
        self.sandbox.settle(Duration::ZERO, 2 * self.greeted_in + limits::HORIZON).await?;
        self.rest().await?;
        let (sent, id) = (Time::now(), self.greet(Era::Stateless)?);
        let answer = self.wait_while_awake(id, self.options.call_limit).await?;
        if let Some(protocol) = self.discovered(answer)? {
            return Ok(Some(protocol));
        }
        self.rest().await?;
        self.session.refused_discovery = Some((sent, Time::now()));

        let greeting = self.greet(Era::Handshake)?;
        let serves = match self.wait_while_awake(greeting, Duration::MAX).await? {
            Some(answer) => self.accept(Era::Handshake, answer)?.is_ok(),
            None => false,
        };
        match serves {
            true => self.list(Occasion::SecondLaunch).await?,
            false => self.session.refused_discovery = Some((sent, Time::now())),
        }
        self.rest().await?;
        let late = self.inbox.reply(id, Duration::ZERO).await;
        let is_stateless = late.as_ref().is_some_and(|reply| self.offers_stateless(reply));
        late.into_iter().for_each(|reply| self.inbox.keep(reply.into_value()));
        self.close(Phase::Startup, Purpose::Restart).await?;
        if is_stateless {
            self.session.refused_discovery = None;
            self.stop().await?;
            self.era = Era::Stateless;
            return self.launch_again(launch).await;
        }
        if !serves {
            self.stop().await?;
            self.relaunch(launch, Some(Occasion::SecondLaunch)).await?;
        }
        Ok(None)
    }

    /// A connection without the session is a new client's.
    async fn discover_over_http(
        &mut self,
        launch: &mut Launch<'_>,
    ) -> Result<Option<Protocol>, SandboxError> {
        if !self.relaunch(launch, Some(Occasion::SecondLaunch)).await? {
            return Ok(None);
        }
        let Some(endpoint) = self.client()?.endpoint().cloned() else { return Ok(None) };
        let (sent, dialer) = (Time::now(), self.sandbox.dialer());
        self.client()?.switch(Some(&Endpoint { transport: Transport::Http, ..endpoint }), dialer);
        let id = self.greet(Era::Stateless)?;
        let answer = self.wait_while_awake(id, self.options.call_limit).await?;
        let protocol = self.discovered(answer)?;
        if protocol.is_none() {
            self.settle_in(None, Purpose::Restart).await?;
            self.session.refused_discovery = Some((sent, Time::now()));
            self.stop().await?;
        }
        Ok(protocol)
    }

    /// None once the server has slept for `patience`, or at once if no timer could wake it.
    async fn wait_while_awake(
        &mut self,
        id: u64,
        patience: Duration,
    ) -> Result<Option<Answer>, SandboxError> {
        let mut budget = WaitBudget::new(self.options.start_limit);
        while budget.asleep < patience && budget.stuck < limits::HORIZON {
            if let Some(answer) = self.poll(id, &mut budget).await? {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// Enters the stateless era, if the answer to `server/discover` offers it.
    fn discovered(&mut self, answer: Option<Answer>) -> Result<Option<Protocol>, SandboxError> {
        let Some(Ok(reply)) = answer else { return Ok(None) };
        if self.offers_stateless(&reply) {
            return Ok(self.accept(Era::Stateless, Ok(reply))?.ok());
        }
        self.inbox.keep(reply.into_value());
        Ok(None)
    }

    /// A server that offers only later revisions than ours has a side that we cannot see, which is a gap.
    fn offers_stateless(&mut self, reply: &Reply) -> bool {
        let offered = match reply {
            Reply::Result(result) => &result["supportedVersions"],
            Reply::Error(error) => &error["data"]["supported"],
            Reply::Undelivered(_) => return false,
        };
        let mut offered = offered.as_array().into_iter().flatten().filter_map(|revision| revision.as_str());
        if matches!(reply, Reply::Result(_)) && offered.clone().any(|revision| revision == STATELESS) {
            return true;
        }
        if let Some(later) = offered.find(|it| it.starts_with("20") && *it > STATELESS) {
            let later = shorten(later, 40);
            let summary = format!("it also speaks revision {later}, which was not tried; update mcp-audit");
            self.note(Gap::new(GapCode::ListingIncomplete, summary).about(Era::Stateless.greeting()));
        }
        false
    }
}
