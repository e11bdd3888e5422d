//! Gets a server started, learning what it needs on the way.

mod recipe;

pub use recipe::Recipe;

use super::client::Client;
use super::conversation::{Conversation, Silence};
use super::handshake::Failure;
use super::{Stage, StageError, limits};
use crate::canary::Canaries;
use crate::evidence::{Occasion, Purpose, Window};
use crate::manifest::{Gap, GapCode, Phase, Protocol};
use crate::target::{Listens, ServerSpec};
use crate::text::shorten;

/// A way to launch a server, ready for the stage.
pub struct Launch {
    args: Vec<String>,
    env: std::collections::BTreeMap<String, String>,
    listens: Option<Listens>,
}

impl<S: Stage> Conversation<'_, S> {
    /// Returns the launch that served, after its first listing.
    pub async fn start(
        &mut self,
        spec: &ServerSpec,
        canaries: &mut Canaries,
    ) -> Result<Option<Launch>, StageError> {
        let recipe = Recipe::given(spec);
        recipe.record(&recipe, &mut self.session);
        let env = recipe.environment(canaries);
        let launch = Launch { args: recipe.args(canaries), env, listens: spec.listens.clone() };
        self.stage.furnish(&recipe.furnishings(canaries)).await?;
        match self.launch(&launch).await? {
            Ok(protocol) => {
                self.session.protocol = Some(protocol);
                self.settle_in(Some(Occasion::First), Purpose::Start).await?;
                Ok(Some(launch))
            }
            Err(gap) => {
                self.note(gap);
                Ok(None)
            }
        }
    }

    /// Launches the server again with the same home, and lists it if there is an `occasion`.
    /// Returns whether it served.
    pub async fn relaunch(
        &mut self,
        launch: &Launch,
        occasion: Option<Occasion>,
    ) -> Result<bool, StageError> {
        if let Err(gap) = self.launch(launch).await? {
            let summary = format!("when launched again, {}", gap.summary);
            self.note(Gap { code: GapCode::ListingIncomplete, summary, ..gap }.about("relaunch"));
            return Ok(false);
        }
        self.settle_in(occasion, Purpose::Restart).await?;
        Ok(true)
    }

    /// Lists the server if there is an `occasion`, and closes a start-up window once it is quiet.
    pub async fn settle_in(
        &mut self,
        occasion: Option<Occasion>,
        purpose: Purpose,
    ) -> Result<(), StageError> {
        if let Some(occasion) = occasion {
            self.list(occasion).await?;
        }
        self.rest().await?;
        self.close(Phase::Startup, purpose).await.map(drop)
    }

    /// Launches and greets the server. If it does not serve, it is stopped and its window is closed.
    pub async fn launch(&mut self, launch: &Launch) -> Result<Result<Protocol, Gap>, StageError> {
        let pipes = self.stage.launch(&launch.args, &launch.env).await?;
        self.client = Some(Client::new(pipes, self.inbox.clone()));
        let failure = match self.handshake(launch.listens.as_ref()).await? {
            Ok(protocol) => return Ok(Ok(protocol)),
            Err(failure) => failure,
        };
        self.hang_up().await?;
        let window = self.close(Phase::Startup, Purpose::FailedStart).await?;
        Ok(Err(Gap { stderr: last_words(window), ..explain(&failure) }))
    }
}

fn explain(failure: &Failure) -> Gap {
    let summary = match failure {
        Failure::Silent(Silence::Exited(exit)) => {
            return Gap::new(GapCode::ServerExited, format!("the server {exit} before it served"));
        }
        Failure::Silent(Silence::Stuck) => "the server went to sleep without answering `initialize`".into(),
        Failure::Silent(Silence::OutOfTime) => "the server did not answer `initialize` in time".into(),
        Failure::Silent(Silence::Refused) => {
            "the server passed a limit before it answered `initialize`".into()
        }
        Failure::Declined(message) => format!("the server refused `initialize`: {message}"),
        Failure::NoEndpoint(answer) => {
            format!("the server listens, but no MCP endpoint was found ({answer})")
        }
    };
    Gap::new(GapCode::NoHandshake, summary)
}

/// What a launch printed: its stderr, or else its stdout.
fn output_of(window: &Window) -> String {
    let stderr = window.capture.stderr.text();
    if stderr.trim().is_empty() { window.chatter.join("\n") } else { stderr.into() }
}

/// The end of that, without stack frames, which would crowd out the cause.
fn last_words(window: &Window) -> Vec<String> {
    let output = output_of(window);
    let lines = output.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("    at "));
    let lines = lines.rev().take(limits::STDERR_LINES);
    let mut lines: Vec<String> =
        lines.map(|line| shorten(line.trim_end(), limits::STDERR_WIDTH).into()).collect();
    lines.reverse();
    lines
}
