//! Puts new baselines in force while containers run.

use std::thread;

use anyhow::Result;
use mcp_audit_model::text::count;
use mcp_audit_model::watch::{Enforcement, Happening, Notice};
use mcp_audit_targets::watch::Baselines;
use mcp_audit_targets::watch::messages::RunUpdate;
use tokio::sync::mpsc;

use super::options::{Approvals, Reload};
use super::roster::Roster;
use crate::tracer::Slot;

/// Gives what each reading comes to, for as long as anyone listens.
pub(super) fn start(reload: Option<Reload>) -> mpsc::Receiver<Result<Option<Approvals>>> {
    let (sender, receiver) = mpsc::channel(1);
    if let Some(Reload { every, mut read }) = reload {
        thread::spawn(move || {
            thread::sleep(every);
            while sender.blocking_send(read()).is_ok() {
                thread::sleep(every);
            }
        });
    }
    receiver
}

impl Roster {
    pub(super) fn reload(&mut self, read: Result<Option<Approvals>>) {
        let failure =
            read.as_ref().err().map(|error| format!("{error:#}; the last good baselines stay in force"));
        if let Some(failure) = failure.clone().filter(|_| failure != self.reload_failure) {
            self.notices.gap(failure);
        }
        self.reload_failure = failure;
        let Ok(Some(Approvals { baselines, allowed })) = read else { return };
        // What was done under the old rules is judged by them.
        self.judge_all();
        let manifests = baselines.map(Baselines::into_manifests).unwrap_or_default();
        let detail = count(manifests.len(), "manifest");
        self.worker.replace_approvals(allowed, manifests);
        self.watched.keys().copied().collect::<Vec<_>>().into_iter().for_each(|slot| self.renew(slot));
        if self.worker.failure().is_none() {
            self.notices.say(Notice::new(Happening::Reloaded).detail(detail));
        }
    }

    fn renew(&mut self, slot: Slot) {
        let Some(run) = self.watched.get_mut(&slot) else { return };
        let Some(rules) = self.worker.renew(run.id) else { return };
        let mut keeps = |cause: String| {
            let notice = Notice { baseline: run.baseline.clone(), ..Notice::new(Happening::Gap) };
            self.notices
                .say_of(&run.container, notice.detail(format!("it keeps its earlier rules: {cause}")));
        };
        let installed = rules.permits.map(|permits| self.feed.guards.install(slot, &permits));
        match (rules.baseline, &installed) {
            (_, Some(Err(error))) => keeps(error.to_string()),
            (Some(Err(cause)), _) if run.baseline.is_some() => keeps(cause),
            (baseline, _) => run.baseline = baseline.and_then(Result::ok),
        }
        self.feed.forget_repeats(slot);
        if let Some(Ok(())) = installed {
            (run.enforcement, run.lacks_rules) = (self.enforcement, run.place.tapped.is_err());
            // The addresses that it has looked up are allowed under the new rules before those apply.
            self.worker.queue(run.id, RunUpdate::Signals(Vec::new()));
            self.judge_all();
            self.feed.guards.apply(slot, self.enforcement == Enforcement::DryRun);
            self.judge_all();
        }
    }

    fn judge_all(&mut self) {
        self.collect_all();
        self.read_filled();
        self.judge(None);
    }
}
