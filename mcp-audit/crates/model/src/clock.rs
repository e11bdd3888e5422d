//! The clock that a sandbox's programs read.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::evidence::Time;

/// It runs slower than real time, so that timers stay out of calls, and jumps when it is told to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    started: Time,
    /// The date that it showed then, since 1970.
    date: Duration,
    pub slowdown: u32,
    pub skipped: Duration,
}

impl Clock {
    /// Its date begins `ahead` of the real one.
    pub fn start(ahead: Duration, slowdown: u32) -> Self {
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + ahead;
        Self { started: Time::now(), date, slowdown, skipped: Duration::ZERO }
    }

    fn passed(&self) -> Duration {
        Duration::from_nanos(Time::now().0 - self.started.0) / self.slowdown + self.skipped
    }

    /// Its monotonic time.
    pub fn now(&self) -> Time {
        self.started.after(self.passed())
    }

    pub fn date(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.date + self.passed()
    }

    /// As the preloaded library reads it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let [skipped, date] = [self.skipped, self.date].map(|time| time.as_nanos() as u64);
        [self.started.0, self.slowdown.into(), skipped, date.wrapping_sub(self.started.0)]
            .map(u64::to_ne_bytes)
            .concat()
    }
}
