//! The containers being watched: it feeds the worker their signals, applies their rules, and keeps count.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;
use std::net::SocketAddr;

use anyhow::Result;
use mcp_audit_model::evidence::{Losses, Time};
use mcp_audit_model::manifest::Gap;
use mcp_audit_model::text::count;
use mcp_audit_model::watch::{Counts, Enforcement, Happening, Notice, Overview, Permits, Signal};
use mcp_audit_targets::watch::messages::{RunId, RunUpdate, WatchJob};
use mcp_audit_targets::watch::{Baselines, Container};

use super::learnt::{Failures, LearntManifests};
use super::options::Options;
use super::reporter::{Notices, Reporter, Summary};
use super::run::{Place, Run};
use super::worker_link::WorkerLink;
use crate::tracer::{Feed, Held, Holding, Slot};

/// How many batches are taken from the ring before anything else gets a turn.
pub(super) const BATCHES: usize = 64;

pub(super) struct Roster {
    pub feed: Feed,
    pub worker: WorkerLink,
    pub notices: Notices,
    learnt: Option<LearntManifests>,
    pub enforcement: Enforcement,
    /// The manifest of a container that has no label to name one.
    manifest: Option<String>,
    metrics: Option<SocketAddr>,
    pub watched: BTreeMap<Slot, Run>,
    slots: HashMap<RunId, Slot>,
    /// The containers that have been watched, and are not running.
    stopped: HashSet<String>,
    /// Names and causes, by id.
    pub unobservable: BTreeMap<String, (String, String)>,
    /// What has been taken from the ring and not dealt with: new cgroups, and slots with records.
    newly_held: Vec<Held>,
    filled: Vec<Slot>,
    /// The sum over containers that have ended.
    ended: Counts,
    pub begun: u64,
    pub held: usize,
    pub skipped_runs: u64,
    /// How many wanted cgroups the kernel is known not to have held.
    unheld: u64,
    pub self_tests: u64,
    /// Why the last of them failed.
    pub blindness: Option<Gap>,
    pub reload_failure: Option<String>,
    /// Absent until the engine's first answer.
    pub engine_is_up: Option<bool>,
}

impl Roster {
    pub(super) fn start(
        holding: &Holding,
        options: Options,
        metrics: Option<SocketAddr>,
        reporter: Box<dyn Reporter>,
    ) -> Result<Self> {
        let Options { baselines, allowed, manifest, enforcement, out, .. } = options;
        let (learnt, merges) = out.map(LearntManifests::new).transpose()?.unzip();
        let approved = baselines.map(Baselines::into_manifests).unwrap_or_default();
        // The worker comes first, so that no container is held while it starts. But without root both fail,
        // and it is the feed's error that names the cure.
        let worker = WorkerLink::start(WatchJob { allowed, enforcement }, approved, merges);
        Ok(Self {
            feed: Feed::start(holding)?,
            worker: worker?,
            notices: Notices::new(reporter),
            learnt,
            enforcement,
            manifest,
            metrics,
            watched: BTreeMap::new(),
            slots: HashMap::new(),
            stopped: HashSet::new(),
            unobservable: BTreeMap::new(),
            newly_held: Vec::new(),
            filled: Vec::new(),
            ended: Counts::default(),
            begun: 0,
            held: 0,
            skipped_runs: 0,
            unheld: 0,
            self_tests: 0,
            blindness: None,
            reload_failure: None,
            engine_is_up: None,
        })
    }

    pub(super) fn ready(&mut self) {
        self.notices.say(Notice { metrics: self.metrics, ..Notice::new(Happening::Ready) });
    }

    pub(super) fn engine_is(&mut self, state: Result<(), String>) {
        match (self.engine_is_up.replace(state.is_ok()), state) {
            (None, Ok(())) => self.ready(),
            (Some(false), Ok(())) => self.notices.say(Notice::new(Happening::EngineBack)),
            (None | Some(true), Err(cause)) => {
                self.notices.say(Notice::new(Happening::EngineLost).detail(cause))
            }
            _ => {}
        }
    }

    pub(super) fn never_identified(&mut self, id: &str) {
        self.notices.gap(format!("the engine never said whether the container {id} is selected"));
    }

    pub(super) fn has_seen(&self, id: &str) -> bool {
        self.stopped.contains(id) || self.slot_of(id).is_some()
    }

    fn slot_of(&self, id: &str) -> Option<Slot> {
        self.watched.iter().find(|(_, run)| run.container.id == id).map(|(slot, _)| *slot)
    }

    pub(super) fn cannot_observe(&mut self, container: &Container, cause: String) {
        let entry = (container.name.clone(), cause.clone());
        if self.unobservable.insert(container.id.clone(), entry.clone()) != Some(entry) {
            self.notices.say_of(container, Notice::new(Happening::Unobservable).detail(cause));
        }
    }

    /// Keeps a selected container's connections waiting until its rules are known.
    pub(super) fn delay(&mut self, slot: Slot) {
        if self.enforcement == Enforcement::On {
            self.feed.guards.delay(slot);
        }
    }

    /// Takes a batch from the ring, and says whether it may hold more.
    pub(super) fn collect(&mut self) -> bool {
        let collected = self.feed.collect();
        self.newly_held.extend(collected.held);
        self.filled.extend(collected.filled);
        collected.more
    }

    pub(super) fn collect_all(&mut self) {
        for _ in 0..BATCHES {
            if !self.collect() {
                break;
            }
        }
    }

    pub(super) fn take_held(&mut self) -> Vec<Held> {
        mem::take(&mut self.newly_held)
    }

    pub(super) fn read_filled(&mut self) {
        mem::take(&mut self.filled).into_iter().for_each(|slot| self.read(slot));
    }

    /// Starts to watch a cgroup, from its first record that waits.
    pub(super) fn begin(&mut self, slot: Slot, place: Place, mut container: Container) {
        if let Some(last_run) = self.slot_of(&container.id) {
            self.end(last_run);
        }
        self.unobservable.remove(&container.id);
        self.stopped.remove(&container.id);
        container.manifest = container.manifest.or_else(|| self.manifest.clone());
        self.begun += 1;
        let mut run = Run::new(RunId(self.begun), container, place);
        let (start, gaps) = run.start();
        let Some(rules) = self.worker.begin(run.id, start) else { return self.feed.release(slot) };
        for gap in gaps.into_iter().chain(self.blindness.clone()) {
            self.worker.queue(run.id, RunUpdate::Gap(gap));
        }
        run.baseline = rules.baseline.clone().and_then(Result::ok);

        let mut say = |notice| self.notices.say_of(&run.container, notice);
        let state = if run.place.late { Happening::AttachedLate } else { Happening::Watching };
        say(Notice { baseline: run.baseline.clone(), ..Notice::new(state) });
        if let Some(Err(cause)) = rules.baseline {
            say(Notice::new(Happening::NoBaseline).detail(cause));
        }
        if let Err(cause) = &run.place.tapped {
            let detail = format!("host names are not seen, and nothing is enforced: {cause}");
            say(Notice::new(Happening::Gap).detail(detail));
        }
        if let Some(permits) = rules.permits.filter(|_| self.enforcement != Enforcement::Off) {
            self.install(slot, &mut run, &permits);
            run.lacks_rules = run.enforcement == Enforcement::Off || run.place.tapped.is_err();
        }
        // Even a container that does nothing has a manifest to learn.
        self.worker.queue(run.id, RunUpdate::Signals(Vec::new()));
        let (enforcement, cgroup, lacks_rules) = (run.enforcement, run.place.id, run.lacks_rules);
        self.slots.insert(run.id, slot);
        self.watched.insert(slot, run);

        // Answers that came before the rules are replayed before the rules apply.
        self.read(slot);
        self.judge(None);
        match enforcement {
            Enforcement::Off => self.feed.guards.lift(slot),
            _ => self.feed.guards.apply(slot, enforcement == Enforcement::DryRun),
        }
        self.feed.pins.iter_mut().filter(|_| !lacks_rules).for_each(|pins| pins.let_go(cgroup));
    }

    /// To be called once every container that was running has our rules, if it is to have any.
    pub(super) fn finish_takeover(&mut self) {
        let is_ready = self.worker.failure().is_none() && self.watched.values().all(|run| !run.lacks_rules);
        match self.feed.pins.as_mut().filter(|_| is_ready).map(|pins| pins.remove_earlier()) {
            Some(Ok(true)) => self
                .notices
                .say(Notice::new(Happening::TakenOver).detail("an earlier agent's rules have ended")),
            Some(Err(error)) => self.notices.gap(error.to_string()),
            _ => {}
        }
    }

    /// Puts rules in place without applying them, and collects the answers that came before them.
    fn install(&mut self, slot: Slot, run: &mut Run, permits: &Permits) {
        if let Err(error) = self.feed.guards.install(slot, permits) {
            let notice = Notice::new(Happening::Gap).detail(format!("nothing is enforced: {error}"));
            return self.notices.say_of(&run.container, notice);
        }
        run.enforcement = self.enforcement;
        // With its policy named, the kernel admits new answers by itself.
        match run.place.late {
            true => {
                self.worker.queue(run.id, RunUpdate::Inherited(self.feed.inherited(run.place.id, permits)))
            }
            false => self.delay(slot),
        }
        self.collect_all();
    }

    /// Queues a cgroup's records for the worker, if it is watched. Those of one that is only held stay unread.
    fn read(&mut self, slot: Slot) {
        let Some(run) = self.watched.get_mut(&slot) else { return };
        let (id, signals) = (run.id, self.feed.take(slot));
        run.counts.events += signals.iter().filter(|it| !matches!(it, Signal::Stream(_))).count() as u64;
        run.counts.refused += signals.iter().filter(|it| matches!(it, Signal::Refused { .. })).count() as u64;
        let mut signals = signals.into_iter();
        while signals.len() > 0 {
            let batch = signals.by_ref().take(self.worker.room()).collect();
            self.worker.queue(id, RunUpdate::Signals(batch));
            if self.worker.room() == 0 {
                self.judge(None);
            }
        }
    }

    /// Has all that is queued judged, and what was put off and is now due.
    pub(super) fn settle(&mut self, now: Time) {
        if self.worker.has_work(now) {
            self.judge(Some(now));
        }
    }

    pub(super) fn judge(&mut self, now: Option<Time>) {
        for (id, report) in self.worker.judge(now) {
            let Some(&slot) = self.slots.get(&id) else { continue };
            let Some(run) = self.watched.get_mut(&slot) else { continue };
            for (address, port) in report.admitted {
                self.feed.guards.admit(slot, address, port);
            }
            run.place.late = report.late.unwrap_or(run.place.late);
            if let Some(learnt) = self.learnt.as_mut().filter(|_| report.has_learnt) {
                learnt.has_grown(&run.container);
            }
            for notice in report.notices {
                run.counts.drift += u64::from(notice.event == Happening::Drift);
                self.notices.say_of(&run.container, notice);
            }
        }
    }

    /// The slots whose cgroups have been removed.
    pub(super) fn gone(&self) -> Vec<Slot> {
        self.watched.iter().filter(|(_, run)| run.place.is_gone()).map(|(slot, _)| *slot).collect()
    }

    pub(super) fn end(&mut self, slot: Slot) {
        self.close(slot);
        let Some(run) = self.watched.remove(&slot) else { return };
        self.slots.remove(&run.id);
        self.worker.end(run.id);
        self.feed.release(slot);
        self.ended += run.counts;
        self.notices
            .say_of(&run.container, Notice { counts: Some(run.counts), ..Notice::new(Happening::Ended) });
        // No engine will say when a cgroup is gone for good.
        if !run.container.is_cgroup() {
            self.stopped.insert(run.container.id);
        }
    }

    fn close(&mut self, slot: Slot) {
        self.read(slot);
        let Some(run) = self.watched.get(&slot) else { return };
        self.worker.queue(run.id, RunUpdate::Closed);
        self.count_losses(slot, 0);
        self.judge(None);
    }

    /// Drops what is kept of a container that has been removed.
    pub(super) fn forget(&mut self, id: &str) {
        self.slot_of(id).into_iter().for_each(|slot| self.end(slot));
        if self.stopped.remove(id) {
            self.worker.forget(id);
        }
        self.unobservable.remove(id);
    }

    /// A skipped run may have been anyone's, so it counts against everyone.
    fn count_losses(&mut self, slot: Slot, skipped: u64) {
        let Some(run) = self.watched.get_mut(&slot) else { return };
        run.skipped_probe_runs += skipped;
        let losses = self.feed.losses(slot);
        let losses = Losses { lost: losses.lost + run.skipped_probe_runs, ..losses };
        let before = mem::replace(&mut run.counts.losses, losses);
        if losses.lost > before.lost {
            // The loss is a gap already.
            self.worker.queue(run.id, RunUpdate::Processes(run.place.processes().unwrap_or_default()));
        }
        if losses != before {
            self.worker.queue(run.id, RunUpdate::Lost(losses));
        }
    }

    pub(super) fn keep_up(&mut self, held: usize) {
        let skipped = self.feed.skipped_runs().saturating_sub(self.skipped_runs);
        (self.held, self.skipped_runs) = (held, self.skipped_runs + skipped);
        for slot in self.watched.keys().copied().collect::<Vec<_>>() {
            self.count_losses(slot, skipped);
        }
        let unheld = self.feed.unheld();
        if let new @ 1.. = unheld.saturating_sub(mem::replace(&mut self.unheld, unheld)) {
            let cgroups = count(new as usize, "new cgroup");
            self.notices.gap(format!(
                "{cgroups} came too fast to be followed from the start; a brief one went unseen"
            ));
        }
        // Even with nothing to judge, this shows that the worker still answers.
        self.judge(None);
        self.feed.tidy();
        self.report_failures();
        let overview = Overview {
            watched: self.watched.values().map(Run::state).collect(),
            unobservable: self.unobservable.values().map(|(name, _)| name.as_str()).collect(),
            totals: self.totals(),
            engine_is_down: self.engine_is_up == Some(false),
        };
        self.notices.reporter.show(&overview);
    }

    pub(super) fn flush(&mut self) {
        self.report_failures();
        if self.worker.failure().is_none() {
            self.learnt.iter_mut().for_each(LearntManifests::flush);
        }
    }

    fn report_failures(&mut self) {
        if let Some(learnt) = &mut self.learnt {
            report(learnt.failures(), &mut self.notices, &mut self.worker);
        }
    }

    /// The sum over every container so far.
    pub(super) fn totals(&self) -> Counts {
        let mut totals = self.ended;
        self.watched.values().for_each(|run| totals += run.counts);
        totals
    }

    pub(super) fn finish(mut self) -> Summary {
        self.watched.keys().copied().collect::<Vec<_>>().into_iter().for_each(|slot| self.close(slot));
        self.keep_up(self.held);
        let totals = self.totals();
        let Self { feed, mut worker, mut notices, learnt, .. } = self;
        let is_pinned = feed.pins.is_some() && self.enforcement == Enforcement::On;
        // No container should wait for us while we wait for the disk, or for a reader.
        drop(feed);
        if let Some(mut learnt) = learnt {
            // What it could not write is tried once more.
            learnt.wait().worker.inspect(|error| worker.fail(error));
            if worker.failure().is_none() {
                learnt.flush();
                report(learnt.wait(), &mut notices, &mut worker);
            }
        }
        if let Some(cause) = worker.failure() {
            let ended = if is_pinned {
                "judged or learnt, and only pinned rules hold"
            } else {
                "judged, learnt or enforced"
            };
            notices.gap(format!("{cause}, so nothing more is {ended}; start `watch` again"));
        }
        notices.finish(totals)
    }
}

fn report(failures: Failures, notices: &mut Notices, worker: &mut WorkerLink) {
    failures.causes.into_iter().for_each(|cause| notices.gap(cause));
    failures.worker.inspect(|error| worker.fail(error));
}
