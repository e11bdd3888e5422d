//! Gets a server started, learning what it needs on the way.

mod discovery;
mod failure;
mod guess;
mod manual;
mod needs;
mod offers;
mod recipe;
#[cfg(test)]
mod tests;
mod values;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Occasion, Purpose, Subject};
use mcp_audit_model::manifest::{Gap, GapCode, Phase, Protocol};
use mcp_audit_targets::target::{EnvValue, Listens, ServerSpec};

use self::failure::{advise, explain, is_broken, missing_files, output_of};
use self::guess::Guess;
use self::manual::Manual;
use self::needs::Needs;
use self::offers::Offers;
use self::recipe::Recipe;
use super::client::{Client, Era};
use super::conversation::{Conversation, Silence};
use super::handshake::Failure;
use super::search::Search;
use super::{AuditSandbox, Shapes, limits};

pub(super) use self::offers::Setting;

/// How a server is launched, and how that may be improved on.
pub(super) struct Launch<'a> {
    recipe: Recipe,
    /// What is added to that in a launch that only probes.
    pub extra: Setting,
    needs: Needs,
    /// What has been tried since the server first served.
    retried: Vec<Recipe>,
    listens: Option<&'a Listens>,
    pub canaries: &'a mut Canaries,
}

impl<'a> Launch<'a> {
    pub(super) async fn prepare(
        sandbox: &mut impl AuditSandbox,
        spec: &'a ServerSpec,
        subject: &Subject,
        canaries: &'a mut Canaries,
    ) -> Result<Self, SandboxError> {
        let needs = Needs::new(Recipe::given(spec), Manual::read(sandbox, subject).await?);
        Ok(Self {
            recipe: needs.first(),
            extra: Setting::default(),
            needs,
            retried: Vec::new(),
            listens: spec.listens.as_ref(),
            canaries,
        })
    }

    pub(super) fn offers(&self) -> &Offers {
        &self.needs.manual.offers
    }
}

impl<S: AuditSandbox> Conversation<'_, S> {
    /// Launches the server until it serves, and lists it. Returns false, with a gap, if it never does.
    pub(super) async fn start(&mut self, launch: &mut Launch<'_>) -> Result<bool, SandboxError> {
        let first = Guess { recipe: launch.recipe.clone(), shapes: Shapes::default(), supply: None };
        let mut search = Search::new(first.clone(), limits::LAUNCHES);
        search.fall_back_on(Vec::from_iter(
            launch.needs.asking_for_help().map(|recipe| Guess { recipe, ..first }),
        ));
        let mut clearest: Option<(Gap, Recipe)> = None;
        while let Some(guess) = search.next() {
            launch.recipe.clone_from(&guess.recipe);
            self.set_shapes(&guess.shapes);
            if let Some(supply) = &guess.supply {
                self.provide(supply).await?;
            }
            let Err(failure) = self.first_launch(launch).await? else { return Ok(true) };
            let Some(window) = self.session.windows.last() else { break };
            let output = output_of(window);
            // A guessed argument draws complaints about the guess, which would hide what the server lacks.
            if clearest.is_none()
                || is_broken(&output)
                || launch.recipe.args == launch.needs.given.args && launch.recipe != launch.needs.given
            {
                let gap = advise(explain(&failure, self.era, window), &output, &launch.recipe);
                clearest = Some((gap, launch.recipe.clone()));
            }
            // These two are slow, and more settings do not cure them, unless it waits for its default host.
            let is_slow = matches!(failure, Failure::Silent(Silence::OutOfTime | Silence::Refused));
            let lacks_host = output.contains("ECONNREFUSED") && search.count() == 1;
            if is_slow && !lacks_host {
                break;
            }
            search.hint(guess.hints(&launch.needs, window, &output));
        }
        if let Some((gap, recipe)) = clearest {
            launch.recipe = recipe;
            // A server that knows only the stateless revision may die of `initialize`.
            if gap.code == GapCode::ServerExited {
                self.era = Era::Stateless;
                if self.first_launch(launch).await?.is_ok() {
                    return Ok(true);
                }
            }
            launch.recipe.record(&launch.needs.given, &mut self.session);
            self.note(gap);
        }
        Ok(false)
    }

    /// Launches a server that has not served yet, and lists it if it does.
    async fn first_launch(&mut self, launch: &mut Launch<'_>) -> Result<Result<(), Failure>, SandboxError> {
        self.supply(launch).await?;
        let opened_in = self.era;
        let mut greeting = self.launch(launch).await?;
        // It knows only the stateless revision, whose clients would not have sent `initialize` first.
        if self.era != opened_in && self.client()?.endpoint().is_none() {
            self.rest().await?;
            self.close(Phase::Startup, Purpose::FailedStart).await?;
            self.stop().await?;
            greeting = self.launch(launch).await?;
        }
        match greeting {
            Ok(protocol) => self.session.protocol = Some(protocol),
            Err(failure) => return Ok(Err(failure)),
        }
        self.settle_in(Some(Occasion::First), Purpose::Start).await.map(Ok)
    }

    pub(super) async fn supply(&mut self, launch: &mut Launch<'_>) -> Result<(), SandboxError> {
        launch.recipe.record(&launch.needs.given, &mut self.session);
        self.sandbox.furnish(&launch.recipe.furnishings(launch.canaries)).await
    }

    /// Restarts the server with the credentials that a tool's `complaint` asks for, if it asks for any.
    /// Returns whether it now serves with them.
    pub(super) async fn restart_with_credentials(
        &mut self,
        launch: &mut Launch<'_>,
        complaint: &str,
    ) -> Result<bool, SandboxError> {
        let complaint = needs::complaint(complaint);
        let start = self.session.windows.iter().find(|window| window.purpose == Purpose::Start);
        let recipe =
            needs::with_login(&launch.recipe, &complaint, &start.map(missing_files).unwrap_or_default());
        let recipe = launch.needs.with_variables(&recipe, &complaint);
        let is_new = |(name, value): (&String, &EnvValue)| {
            *value == EnvValue::Canary && !launch.recipe.env.contains_key(name)
        };
        if !recipe.env.iter().any(is_new) && recipe.files == launch.recipe.files
            || launch.retried.contains(&recipe)
            || launch.retried.len() >= limits::LAUNCHES
        {
            return Ok(false);
        }
        launch.retried.push(recipe.clone());
        self.stop().await?;
        let mut added = recipe.clone();
        added.files.retain(|path, _| !launch.recipe.files.contains_key(path));
        self.sandbox.furnish(&added.furnishings(launch.canaries)).await?;
        let before = std::mem::replace(&mut launch.recipe, recipe);
        if self.launch(launch).await?.is_err() {
            launch.recipe = before;
            return Ok(false);
        }
        launch.recipe.record(&launch.needs.given, &mut self.session);
        self.settle_in(None, Purpose::Restart).await?;
        Ok(true)
    }

    /// Launches the server again with the same home, and lists it if there is an `occasion`.
    /// Returns whether it served.
    pub(super) async fn relaunch(
        &mut self,
        launch: &mut Launch<'_>,
        occasion: Option<Occasion>,
    ) -> Result<bool, SandboxError> {
        if self.launch_again(launch).await?.is_none() {
            return Ok(false);
        }
        self.settle_in(occasion, Purpose::Restart).await?;
        Ok(true)
    }

    /// Launches a server that has served before. If it does not now, that is a gap.
    async fn launch_again(&mut self, launch: &mut Launch<'_>) -> Result<Option<Protocol>, SandboxError> {
        let failure = match self.launch(launch).await? {
            Ok(protocol) => return Ok(Some(protocol)),
            Err(failure) => failure,
        };
        let Some(window) = self.session.windows.last() else { return Ok(None) };
        let gap = explain(&failure, self.era, window);
        let summary = format!("when launched again, {}", gap.summary);
        self.note(Gap { code: GapCode::ListingIncomplete, summary, ..gap }.about("relaunch"));
        Ok(None)
    }

    /// Lists the server if there is an `occasion`, and closes a start-up window once it is quiet.
    pub(super) async fn settle_in(
        &mut self,
        occasion: Option<Occasion>,
        purpose: Purpose,
    ) -> Result<(), SandboxError> {
        if let Some(occasion) = occasion {
            self.list(occasion).await?;
        }
        self.rest().await?;
        self.close(Phase::Startup, purpose).await.map(drop)
    }

    /// Launches and greets the server. If it does not serve, it is stopped and its window is closed.
    async fn launch(&mut self, launch: &mut Launch<'_>) -> Result<Result<Protocol, Failure>, SandboxError> {
        self.spawn(launch).await?;
        self.timers.woken = self.now();
        let failure = match self.handshake(launch.listens).await? {
            Ok(protocol) => return Ok(Ok(protocol)),
            Err(failure) => failure,
        };
        self.hang_up().await?;
        self.close(Phase::Startup, Purpose::FailedStart).await?;
        Ok(Err(failure))
    }

    /// Launches the server and lets it come to rest, without a greeting, which might use up its only session.
    pub(super) async fn launch_unspoken_to(&mut self, launch: &mut Launch<'_>) -> Result<(), SandboxError> {
        self.spawn(launch).await?;
        self.sandbox.settle(limits::HORIZON, self.options.start_limit).await?;
        self.close(Phase::Startup, Purpose::Restart).await?;
        self.leave_alone(limits::RECONNECT).await
    }

    async fn spawn(&mut self, launch: &mut Launch<'_>) -> Result<(), SandboxError> {
        let usual = self.persona.variables.iter().map(|&(name, value)| (name.into(), value.into()));
        let planted = self.planted.clone().unwrap_or_else(|| launch.canaries.environment());
        let recipe = launch.extra.added_to(&launch.recipe);
        let environment = usual.chain(planted).chain(recipe.environment(launch.canaries)).collect();
        let pipes = self.sandbox.launch(&recipe.args(launch.canaries), &environment).await?;
        self.client = Some(Client::new(pipes, self.inbox.clone(), self.persona));
        Ok(())
    }
}

pub(super) fn fuzz(description: &serde_json::Value, text: &str) {
    let needs = Needs::new(Recipe::default(), Manual::parse("a", text, description));
    crate::world::answers::Shape::default().after(&crate::world::answers::lessons(text)).text();
    crate::world::functions::read(text.as_bytes(), "");
    needs.after(&needs.first(), text, &["/home/dev/a.json"]);
}
