//! Measures a wait in the server's own time, so that a loaded machine gives the same manifest.

use std::time::Duration;

use tokio::time::Instant;

use super::{Stage, StageError, limits};

/// The server is charged for the CPU time that it uses and the time that it sleeps, but not for the
/// time that it spends waiting for a processor.
pub struct Patience {
    limit: Duration,
    spent: Duration,
    began: Instant,
    /// The moment of the last sample, and the sandbox's CPU time then.
    sampled: Option<(Instant, Duration)>,
    /// How long it has slept without a break.
    pub asleep: Duration,
    /// How much of that with no timer that could wake it within the limit.
    stuck: Duration,
}

impl Patience {
    pub fn new(limit: Duration) -> Self {
        let zero = Duration::ZERO;
        Self { limit, spent: zero, began: Instant::now(), sampled: None, asleep: zero, stuck: zero }
    }

    /// Charges the time since the last sample, and says whether the server has dozed off.
    pub async fn sample(&mut self, stage: &mut impl Stage) -> Result<bool, StageError> {
        let sleeping = stage.settle(Duration::ZERO, Duration::ZERO).await?;
        let dozing = sleeping && stage.settle(limits::DOZE, Duration::ZERO).await?;
        let stuck = dozing && stage.settle(self.limit.saturating_sub(self.spent), Duration::ZERO).await?;
        let (now, cpu) = (Instant::now(), stage.cpu_time().await?);
        let (then, cpu_then) = self.sampled.replace((now, cpu)).unwrap_or((now, cpu));
        let (passed, worked) = (now - then, cpu.saturating_sub(cpu_then));
        // A server that was caught between two stretches of work has not slept since the last sample.
        let slept = sleeping && worked < passed / 10;
        self.spent += if sleeping { passed } else { worked.min(passed) };
        self.asleep = if slept { self.asleep + passed } else { Duration::ZERO };
        self.stuck = if slept && stuck { self.stuck + passed } else { Duration::ZERO };
        Ok(dozing)
    }

    pub fn is_stuck(&self) -> bool {
        self.stuck >= limits::STUCK
    }

    pub fn is_spent(&self) -> bool {
        self.spent >= self.limit || self.began.elapsed() >= self.limit.saturating_mul(limits::LOAD_FACTOR)
    }

    /// How long to wait before the next sample: briefly at first, when a doze must be timed well.
    pub fn pause(&self) -> Duration {
        (self.began.elapsed() / 4).clamp(Duration::from_millis(40), Duration::from_millis(150))
    }
}
