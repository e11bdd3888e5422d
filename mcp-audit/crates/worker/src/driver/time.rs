//! Lets a server's time pass. Where its clock is ours, that is by jumps from one timer to the next.

use std::time::Duration;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Purpose, Time};
use mcp_audit_model::manifest::{Gap, GapCode, Phase};

use super::conversation::Conversation;
use super::wait_budget::WaitBudget;
use super::{ActivitySample, AuditSandbox, limits};

pub(crate) fn clock_not_moved(program: &str) -> Gap {
    let summary = format!(
        "{program} reads the real clock, so what it does after a long wait or on a later date was not seen"
    );
    Gap::new(GapCode::ClockNotMoved, summary).about(program)
}

impl<S: AuditSandbox> Conversation<'_, S> {
    pub(super) fn now(&self) -> Time {
        self.sandbox.clock().map_or_else(Time::now, |clock| clock.now())
    }

    pub(super) fn begin_call(&mut self) -> Time {
        let sent = Time::now();
        (self.timers.older_due, self.timers.clear_at) = (Some(self.timers.next_due), sent);
        sent
    }

    /// From when an older timer may have been at work in the call, if one came due.
    pub(super) fn end_call(&mut self) -> Option<Time> {
        self.timers.older_due.take().filter(|due| self.now() >= *due).map(|_| self.timers.clear_at)
    }

    fn note_if_clear(&mut self) {
        if self.timers.older_due.is_some_and(|due| self.now() < due) {
            self.timers.clear_at = Time::now();
        }
    }

    /// Samples the sandbox, and charges it for the time since the last sample.
    pub(super) async fn watch(&mut self, budget: &mut WaitBudget) -> Result<ActivitySample, SandboxError> {
        let sample = self.sandbox.glance().await?;
        let overdue = budget.charge(sample);
        self.note_if_clear();
        if sample.busy {
            self.timers.woken = self.now();
        }
        if !overdue.is_zero() {
            self.sandbox.skip(overdue).await?;
        }
        Ok(sample)
    }

    /// Lets up to `time` pass for a quiet server: at once, unless some of it reads the real clock.
    pub(super) async fn pass(
        &mut self,
        time: Duration,
        sample: ActivitySample,
        budget: &mut WaitBudget,
    ) -> Result<(), SandboxError> {
        let mut time = time.max(limits::TICK);
        if sample.has_real_clock || self.sandbox.clock().is_none() {
            time = time.min(limits::IDLE_AFTER);
            tokio::time::sleep(time).await;
        } else {
            budget.add_skipped(time);
        }
        self.skip(time).await.map(drop)
    }

    async fn skip(&mut self, time: Duration) -> Result<Vec<String>, SandboxError> {
        self.note_if_clear();
        let unmoved = self.sandbox.skip(time).await?;
        if self.sandbox.clock().is_some() {
            self.timers.woken = self.now();
        }
        Ok(unmoved)
    }

    /// Waits out the work that trails a reply, and the timers that it has set to follow soon.
    pub(super) async fn rest(&mut self) -> Result<(), SandboxError> {
        let mut budget = WaitBudget::new(if self.timers.restless { limits::HORIZON } else { limits::TRAIL });
        loop {
            let answers = self.inbox.answers();
            let is_quiet = self.sandbox.settle(Duration::ZERO, budget.pause()).await?;
            let sample = self.watch(&mut budget).await?;
            // An answer that we have just sent will wake it again.
            tokio::task::yield_now().await;
            let is_asleep = is_quiet && !sample.busy && answers == self.inbox.answers();
            let timer = if is_asleep { sample.timer.unwrap_or(Duration::MAX) } else { Duration::ZERO };
            let is_older = |due: Time| self.now() < due && self.now().after(timer + limits::TICK) >= due;
            let is_done = timer > limits::HORIZON || is_asleep && self.timers.older_due.is_some_and(is_older);
            if is_done || budget.is_spent() {
                self.timers.restless = !is_done;
                // A timeout may run from when its thread went to sleep, which was some time before we looked.
                self.timers.next_due = self.timers.woken.after(timer);
                return Ok(());
            }
            if is_asleep {
                self.pass(timer, sample, &mut budget).await?;
            }
        }
    }

    /// Runs the timers that are about to fire in a window of their own, and so keeps them out of the next call.
    pub(super) async fn clear_the_way(&mut self) -> Result<(), SandboxError> {
        let is_near = self.timers.next_due < self.now().after(limits::HORIZON);
        if is_near && !self.timers.restless && self.sandbox.clock().is_some() {
            self.leave_alone(Duration::ZERO).await?;
        }
        Ok(())
    }

    /// Asks nothing for `time`, and closes a window on what the server did of its own accord.
    pub(super) async fn leave_alone(&mut self, time: Duration) -> Result<(), SandboxError> {
        let mut passed = Duration::ZERO;
        if self.sandbox.clock().is_none() || self.sandbox.glance().await?.has_real_clock {
            while passed < time {
                tokio::time::sleep(limits::IDLE_AFTER).await;
                self.skip(limits::IDLE_AFTER).await?;
                passed += limits::IDLE_AFTER;
            }
        }
        self.run_timers(time.saturating_sub(passed), limits::TIMERS).await?;
        self.rest().await?;
        self.close_wait().await
    }

    /// Wakes whatever sleeps for up to `time`, if the clock is ours.
    pub(super) async fn outwait(&mut self, time: Duration, one_by_one: usize) -> Result<(), SandboxError> {
        if self.client.is_none() || self.sandbox.clock().is_none() {
            return Ok(());
        }
        self.sandbox.progress("running its timers");
        for program in self.run_timers(time, one_by_one).await? {
            if self.circumstances.trial.is_none() {
                self.note(clock_not_moved(&program));
            }
        }
        self.rest().await?;
        self.close_wait().await
    }

    async fn close_wait(&mut self) -> Result<(), SandboxError> {
        match self.was_called {
            true => self.close(Phase::Background, Purpose::Linger).await.map(drop),
            false => self.close(Phase::Idle, Purpose::Idle).await.map(drop),
        }
    }

    /// Jumps to each of the first timers. After those each jump is longer than all before it, and a timer that repeats
    /// fires once in it, as after a laptop's sleep. Returns the programs that did not follow.
    async fn run_timers(&mut self, time: Duration, one_by_one: usize) -> Result<Vec<String>, SandboxError> {
        let (mut passed, mut unmoved) = (Duration::ZERO, Vec::new());
        let (mut exact, mut began) = (0..one_by_one, None);
        while passed < time {
            let sample = self.until_quiet().await?;
            let timer = if sample.busy { Duration::ZERO } else { sample.timer.unwrap_or(Duration::MAX) };
            // Timers that each set two more would otherwise flood the audit.
            let is_cheap =
                sample.cpu_time.saturating_sub(*began.get_or_insert(sample.cpu_time)) < limits::TIMERS_WORK;
            let is_exact = !sample.busy && !sample.has_real_clock && is_cheap && exact.next().is_some();
            let least = if is_exact { limits::TICK } else { passed * 3 + limits::HORIZON };
            let jump = timer.max(least).min(time - passed);
            unmoved = self.skip(jump).await?;
            passed += jump;
        }
        Ok(unmoved)
    }

    async fn until_quiet(&mut self) -> Result<ActivitySample, SandboxError> {
        let mut budget = WaitBudget::new(if self.timers.restless { limits::HORIZON } else { limits::TRAIL });
        loop {
            let sample = self.watch(&mut budget).await?;
            if !sample.busy || budget.is_spent() {
                self.timers.restless = sample.busy;
                return Ok(sample);
            }
            tokio::time::sleep(budget.pause()).await;
        }
    }
}
