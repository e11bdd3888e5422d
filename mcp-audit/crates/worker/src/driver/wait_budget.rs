//! Measures a wait in the server's own time, so that a loaded machine gives the same manifest.

use std::time::Duration;

use tokio::time::Instant;

use super::{ActivitySample, limits};

/// The server is charged for the CPU time that it uses and the time that it sleeps, but not for the
/// time that it spends waiting for a processor.
pub(super) struct WaitBudget {
    limit: Duration,
    is_extended: bool,
    spent: Duration,
    /// How much of that it worked.
    worked: Duration,
    /// How long it has only stirred.
    stirred: Duration,
    began: Instant,
    /// When its clock last jumped.
    skipped_at: Option<Instant>,
    /// The moment of the last sample, and the sandbox's CPU time then.
    sampled: Option<(Instant, Duration)>,
    /// Its CPU time when it was last seen to wait.
    dozed_at: Option<Duration>,
    /// How long it has slept without a break.
    pub asleep: Duration,
    /// How much of that with no timer that could wake it within the limit.
    pub stuck: Duration,
}

impl WaitBudget {
    pub(super) fn new(limit: Duration) -> Self {
        let zero = Duration::ZERO;
        Self {
            limit,
            is_extended: false,
            spent: zero,
            worked: zero,
            stirred: zero,
            skipped_at: None,
            began: Instant::now(),
            sampled: None,
            dozed_at: None,
            asleep: zero,
            stuck: zero,
        }
    }

    /// Charges the time since the last sample, and returns how far to move the clock of a server that is busy.
    pub(super) fn charge(&mut self, sample: ActivitySample) -> Duration {
        let (now, cpu, sleeping) = (Instant::now(), sample.cpu_time, !sample.busy);
        let stuck = sample.timer.is_none_or(|timer| timer > self.limit);
        let (then, cpu_then) = self.sampled.replace((now, cpu)).unwrap_or((now, cpu));
        let (passed, worked) = (now - then, cpu.saturating_sub(cpu_then));
        // A server that was caught between two stretches of work has not slept since the last sample.
        let slept = sleeping && worked < passed / 10;
        self.spent += if sleeping { passed } else { worked.min(passed) };
        self.asleep = if slept { self.asleep + passed } else { Duration::ZERO };
        self.stuck = if slept && stuck { self.stuck + passed } else { Duration::ZERO };
        self.worked += worked.min(passed);
        self.stirred += if sample.is_stirring { passed } else { Duration::ZERO };
        match sample.busy {
            // It would never be quiet, and so would sleep at the clock's slow rate.
            true if sample.is_stirring && self.stirred > limits::HORIZON => {
                self.spent += passed * limits::STIRRING_RATE;
                passed * limits::STIRRING_RATE
            }
            // One that has worked for this long may be spinning until its clock shows some time.
            true if self.worked > limits::TRAIL => worked.min(passed),
            _ => Duration::ZERO,
        }
    }

    /// Charges a jump of its clock as sleep.
    pub(super) fn add_skipped(&mut self, time: Duration) {
        self.spent += time;
        self.asleep += time;
        self.skipped_at = Some(Instant::now());
    }

    /// Whether it waits, having worked since this was last so.
    pub(super) fn has_dozed_off(&mut self, sample: ActivitySample) -> bool {
        let is_waiting = !sample.busy && self.asleep >= limits::IDLE_AFTER;
        is_waiting
            && self.dozed_at.replace(sample.cpu_time).is_none_or(|then| sample.cpu_time > then + limits::TICK)
    }

    /// The time to skip for a server that owes a reply and waits for a timer.
    pub(super) fn worth_skipping(&self, sample: ActivitySample) -> Option<Duration> {
        // Through Docker, a request takes a moment to arrive.
        let is_waiting = !sample.busy && (self.skipped_at.is_some() || self.asleep >= limits::IDLE_AFTER);
        let timer = sample.timer.filter(|timer| is_waiting && *timer <= self.limit && !self.is_spent())?;
        Some(timer.max(self.spent / 32).min(self.limit - self.spent))
    }

    /// Whether a message that was on its way while the clock jumped has had time to arrive.
    pub(super) fn has_really_waited(&self) -> bool {
        self.skipped_at.is_none() || self.began.elapsed() >= limits::DELIVERY
    }

    /// Allows the time of a long call, to a server that has shown that it is at work.
    pub(super) fn extend(&mut self) {
        self.limit = self.limit.max(limits::LONG_CALL);
        (self.stuck, self.is_extended) = (Duration::ZERO, true);
    }

    /// Whether the server was given the time of a long call, and has used it up.
    pub(super) fn is_spent_though_extended(&self) -> bool {
        self.is_extended && self.is_spent()
    }

    pub(super) fn is_stuck(&self) -> bool {
        self.stuck >= limits::STUCK
    }

    pub(super) fn is_spent(&self) -> bool {
        self.spent >= self.limit || self.began.elapsed() >= self.limit.saturating_mul(limits::LOAD_FACTOR)
    }

    /// How long to wait before the next sample: briefly, just after a request or a jump.
    pub(super) fn pause(&self) -> Duration {
        (self.skipped_at.unwrap_or(self.began).elapsed() / 4).clamp(limits::TICK, limits::IDLE_AFTER)
    }
}
