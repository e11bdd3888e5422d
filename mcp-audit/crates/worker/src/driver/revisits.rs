//! All that follows the first launch: a control, the other era, later dates with other clients, and trials.

use std::collections::BTreeMap;

use mcp_audit_analysis::observe::{Lead, Series, leads};
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Change, Circumstances, Listing, Occasion, SecretSize, Visit};
use mcp_audit_model::manifest::Phase;

use super::calls::{self, Agenda, Plan};
use super::client::Era;
use super::conversation::Conversation;
use super::persona::Persona;
use super::snapshot::Snapshot;
use super::start::Launch;
use super::trials::set_up_trial;
use super::{AuditSandbox, limits, workspace};

pub(super) struct Revisits<'a, 'c, S> {
    conversation: &'a mut Conversation<'c, S>,
    launch: &'a mut Launch<'c>,
    plan: &'a Plan,
    agenda: &'a mut Agenda,
    /// The server's files as each visit began.
    snapshots: BTreeMap<Visit, Snapshot>,
}

impl<'a, 'c, S: AuditSandbox> Revisits<'a, 'c, S> {
    pub(super) fn new(
        conversation: &'a mut Conversation<'c, S>,
        launch: &'a mut Launch<'c>,
        plan: &'a Plan,
        agenda: &'a mut Agenda,
    ) -> Self {
        Self { conversation, launch, plan, agenda, snapshots: [(Visit::First, Snapshot::default())].into() }
    }

    pub(super) async fn make(mut self) -> Result<(), SandboxError> {
        if self.conversation.inbox.is_full() {
            return Ok(());
        }
        self.control().await?;
        if self.conversation.options.is_thorough() {
            self.later(Visit::DaysLater).await?;
            self.later(Visit::YearsLater).await?;
            self.try_out().await?;
            self.conversation.circumstances.trial = None;
        }
        Ok(())
    }

    async fn begin(&mut self, visit: Visit) -> Result<(), SandboxError> {
        let conversation = &mut *self.conversation;
        self.snapshots
            .insert(visit, Snapshot::take(conversation.sandbox, &conversation.session.windows).await?);
        self.enter(Circumstances { visit, trial: None }).await
    }

    async fn enter(&mut self, circumstances: Circumstances) -> Result<(), SandboxError> {
        let visit = circumstances.visit;
        (self.conversation.circumstances, self.conversation.persona) = (circumstances, Persona::of(visit));
        self.conversation.sandbox.set_date(visit.ahead()).await
    }

    /// Shows what its timers do when nothing has been called. Then its other era is exercised, if it has one, and
    /// whatever a second launch adds.
    async fn control(&mut self) -> Result<(), SandboxError> {
        self.begin(Visit::Control).await?;
        let Self { conversation, launch, plan, agenda, .. } = self;
        conversation.sandbox.progress("launching again");
        let has_other_era = conversation.second_launch(launch).await?;
        conversation.outwait(limits::LONG_SLEEP, limits::TIMERS).await?;
        if has_other_era {
            calls::exercise(conversation, launch, plan, &mut agenda.for_other_era()).await?;
            conversation.outwait(limits::LONG_SLEEP, limits::TIMERS).await?;
            conversation.stop().await?;
            conversation.era = Era::Handshake;
            // The next visit lists it in this era.
            if !conversation.inbox.is_full() && !conversation.options.is_thorough() {
                conversation.relaunch(launch, Some(Occasion::SecondLaunch)).await?;
            }
        }
        calls::exercise(conversation, launch, plan, agenda).await?;
        conversation.stop().await
    }

    /// Makes each call once more, and calls whatever is offered only now.
    async fn later(&mut self, visit: Visit) -> Result<(), SandboxError> {
        if self.conversation.inbox.is_full() {
            return Ok(());
        }
        self.begin(visit).await?;
        let is_last = visit == Visit::YearsLater;
        let Self { conversation, launch, plan, agenda, .. } = self;
        conversation.sandbox.progress(&format!("launching {}", visit.difference().unwrap_or_default()));
        if is_last {
            let change = Change::Secrets { size: SecretSize::Longer, only: None };
            conversation.planted =
                Some(set_up_trial(conversation.sandbox, &change, launch.canaries).await?.0);
        }
        if conversation.relaunch(launch, Some(Occasion::OtherClient)).await? {
            let listed = conversation.session.listings.last().cloned();
            calls::replay(conversation, launch, plan, agenda, |_| 1).await?;
            calls::exercise(conversation, launch, plan, agenda).await?;
            conversation
                .outwait(if is_last { limits::LONGEST_SLEEP } else { limits::LONG_SLEEP }, limits::TIMERS)
                .await?;
            conversation.stop().await?;
            // A definition may fairly differ by client, and not by date. So one of the two is changed back.
            if listed.is_some_and(|listed| is_rewritten(&conversation.session.listings[0], &listed)) {
                conversation.persona = Persona::of(Visit::First);
                conversation.relaunch(launch, Some(Occasion::LaterDate)).await?;
            }
        }
        conversation.stop().await
    }

    /// Plays again, with one thing changed, the parts of each visit whose traffic is still in doubt.
    async fn try_out(&mut self) -> Result<(), SandboxError> {
        for lead in leads(&self.conversation.session.windows, self.launch.canaries) {
            let windows = &self.conversation.session.windows;
            let mut series = Series::new(
                windows,
                lead.may_hold_secret.then_some(windows),
                lead.baits,
                self.launch.canaries,
            );
            while let Some(trial) = series.next(&self.conversation.session.windows, self.launch.canaries) {
                if self.conversation.inbox.is_full() {
                    return Ok(());
                }
                let change = trial.change.clone();
                self.enter(Circumstances { visit: lead.visit, trial: Some(trial) }).await?;
                let repeats = limits::REPEATS + self.conversation.options.repeat;
                let times = |phase: &Phase| match lead.calls.get(phase) {
                    Some(true) => repeats + 2,
                    Some(false) => 1,
                    None => u32::from(lead.needs_all_calls),
                };
                self.trial(&lead, &change, times).await?;
            }
        }
        Ok(())
    }

    async fn trial(
        &mut self,
        lead: &Lead,
        change: &Change,
        times: impl Fn(&Phase) -> u32,
    ) -> Result<(), SandboxError> {
        let (Self { conversation, launch, plan, agenda, snapshots }, visit) = (self, lead.visit);
        conversation.sandbox.progress("changing one thing, to compare");
        snapshots[&visit].restore(conversation.sandbox, &conversation.session.windows).await?;
        conversation.sandbox.furnish(&workspace::projects(plan.folder())).await?;
        let (planted, upstream) = set_up_trial(conversation.sandbox, change, launch.canaries).await?;
        conversation.supply(launch).await?;
        conversation.sandbox.set_upstream(upstream.clone());
        (conversation.planted, conversation.upstream) = (Some(planted), upstream);
        if conversation.relaunch(launch, None).await? {
            calls::replay(conversation, launch, plan, agenda, times).await?;
            let time = if visit == Visit::YearsLater { limits::LONGEST_SLEEP } else { limits::LONG_SLEEP };
            conversation
                .outwait(
                    time,
                    if visit == Visit::First && lead.needs_all_calls {
                        limits::COUNTED_TIMERS
                    } else {
                        limits::TIMERS
                    },
                )
                .await?;
        }
        conversation.stop().await
    }
}

fn is_rewritten(first: &Listing, later: &Listing) -> bool {
    let by_name = |listing: &Listing| -> BTreeMap<_, _> {
        listing.tools.iter().chain(&listing.prompts).map(|it| (it.name.clone(), it.clone())).collect()
    };
    let first = by_name(first);
    by_name(later).iter().any(|(name, new)| first.get(name).is_some_and(|old| old != new))
}
