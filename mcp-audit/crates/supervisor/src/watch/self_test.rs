//! Shows from time to time that silence means that nothing happened.

use anyhow::{Context, Result, bail, ensure};
use mcp_audit_model::manifest::{Gap, GapCode};
use mcp_audit_model::watch::{Happening, Notice, Signal};
use mcp_audit_targets::watch::messages::RunUpdate;

use super::roster::Roster;
use super::sentinel::Sentinel;
use crate::audit::sentinel::missed;

impl Roster {
    /// A failure is said once, until a test has passed again.
    pub(super) fn self_test(&mut self) {
        self.self_tests += 1;
        let failure = self.prove().err().map(|error| {
            Gap::new(
                GapCode::TracerBlind,
                format!("{error:#}, so silence proves nothing; run `sudo mcp-audit doctor`"),
            )
        });
        if let Some(gap) = &failure {
            if self.blindness.is_none() {
                let notice = Notice { subject: Some(gap.code.to_string()), ..Notice::new(Happening::Gap) };
                self.notices.say(notice.detail(&gap.summary));
            }
            self.watched.values().for_each(|run| self.worker.queue(run.id, RunUpdate::Gap(gap.clone())));
        }
        self.blindness = failure;
    }

    fn prove(&mut self) -> Result<()> {
        if let Some((_, run)) =
            self.watched.iter().find(|(slot, run)| !self.feed.is_routed(run.place.id, **slot))
        {
            bail!("the probes no longer follow {}", run.container.name);
        }
        let cannot = "the tracer's sentinel cannot run";
        let sentinel = Sentinel::new().context(cannot)?;
        let (slot, _) = self.feed.follow(&sentinel.cgroup()).context(cannot)?;
        let acted = sentinel.act();
        self.collect_all();
        let signals = self.feed.take(slot);
        self.feed.release(slot);
        let pid = acted.context(cannot)?;
        let events = signals.into_iter().filter_map(|signal| match signal {
            Signal::Event(event) => Some(event),
            _ => None,
        });
        let events: Vec<_> = events.collect();
        if let Some(act) = missed(&events) {
            bail!("the tracer did not see a sentinel's {act}");
        }
        ensure!(
            events.iter().all(|event| event.pid == pid),
            "the tracer gave a sentinel another process's id"
        );
        Ok(())
    }
}
