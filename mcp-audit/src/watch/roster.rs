//! The containers being watched, and everything that is said and counted about them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::SocketAddr;
use std::path::PathBuf;

use mcp_audit_analysis::observe;
use mcp_audit_model::evidence::{Losses, Time};
use mcp_audit_model::manifest::Phase;
use mcp_audit_supervisor::tracer::{Feed, Signal, Slot, cgroup_id};

use super::approval::Approval;
use super::container::Container;
use super::learn::Learner;
use super::members::Members;
use super::names::Names;
use super::notice::{Happening, Notice};
use super::output::Output;
use super::watched::{Alerted, Counts, Watched};
use super::{Enforcement, Options, table};

/// A followed cgroup.
pub(super) struct Place {
    pub folder: PathBuf,
    pub id: u64,
    /// Whether it was there before it was followed.
    pub late: bool,
    /// Since when the cgroup programs have covered it.
    pub tapped: Result<Time, String>,
}

/// What decides the exit status.
#[derive(Debug, Clone, Copy)]
pub struct Summary {
    pub drifted: bool,
    /// Something went unseen, unjudged or unsaid.
    pub incomplete: bool,
}

pub(super) struct Roster {
    pub feed: Feed,
    options: Options,
    metrics: Option<SocketAddr>,
    learner: Option<Learner>,
    pub output: Output,
    pub watched: BTreeMap<Slot, Watched>,
    /// What has been said of containers that are not running, so that a restart does not say it again.
    alerted: HashMap<String, Alerted>,
    /// Names and causes, by id.
    pub unobservable: BTreeMap<String, (String, String)>,
    /// The slots that have something put off.
    unsettled: HashSet<Slot>,
    /// The sum over containers that have ended.
    pub ended: Counts,
    pub begun: u64,
    pub held: usize,
    pub skipped_runs: u64,
    /// Absent until the engine's first answer.
    pub engine_is_up: Option<bool>,
    incomplete: bool,
}

impl Roster {
    pub(super) fn new(feed: Feed, options: Options, metrics: Option<SocketAddr>) -> Self {
        let (watched, alerted, unobservable, unsettled, ended) = Default::default();
        Self {
            learner: options.out.clone().map(Learner::new),
            output: Output::start(options.json),
            feed,
            options,
            metrics,
            watched,
            alerted,
            unobservable,
            unsettled,
            ended,
            begun: 0,
            held: 0,
            skipped_runs: 0,
            engine_is_up: None,
            incomplete: false,
        }
    }

    pub(super) fn ready(&mut self) {
        self.say(Notice { metrics: self.metrics, ..Notice::new(Happening::Ready) });
    }

    pub(super) fn engine_is(&mut self, state: Result<(), String>) {
        match (self.engine_is_up.replace(state.is_ok()), state) {
            (None, Ok(())) => self.ready(),
            (Some(false), Ok(())) => self.say(Notice::new(Happening::EngineBack)),
            (None | Some(true), Err(cause)) => self.say(Notice::new(Happening::EngineLost).detail(cause)),
            _ => {}
        }
    }

    pub(super) fn never_identified(&mut self, id: &str) {
        let detail = format!("the engine never said whether the container {id} is selected");
        self.say(Notice::new(Happening::Gap).detail(detail));
    }

    pub(super) fn has_seen(&self, id: &str) -> bool {
        self.alerted.contains_key(id) || self.slot_of(id).is_some()
    }

    fn slot_of(&self, id: &str) -> Option<Slot> {
        self.watched.iter().find(|(_, watched)| watched.container.id == id).map(|(slot, _)| *slot)
    }

    pub(super) fn cannot_observe(&mut self, container: &Container, cause: String) {
        let entry = (container.name.clone(), cause.clone());
        if self.unobservable.insert(container.id.clone(), entry.clone()) != Some(entry) {
            self.say(Notice::about(container, Happening::Unobservable).detail(cause));
        }
    }

    /// Keeps a selected container's connections waiting until its rules are known.
    pub(super) fn delay(&mut self, slot: Slot) {
        if self.options.enforcement == Enforcement::On {
            self.feed.guards.delay(slot);
        }
    }

    /// Starts to watch a cgroup, from its first record that waits.
    pub(super) fn begin(&mut self, slot: Slot, place: Place, mut container: Container) {
        if let Some(last_run) = self.slot_of(&container.id) {
            self.end(last_run);
        }
        self.unobservable.remove(&container.id);
        container.manifest = container.manifest.or_else(|| self.options.manifest.clone());
        let found = self.options.baselines.as_ref().map(|baselines| baselines.find(&container));
        let baseline = found.as_ref().and_then(|found| found.as_ref().ok());
        let approval = Approval::new(baseline.copied(), &self.options.allowed, &container);
        let notice =
            Notice::about(&container, if place.late { Happening::AttachedLate } else { Happening::Watching });
        let mut notices = vec![Notice { baseline: approval.baseline.clone(), ..notice }];
        if let Some(Err(cause)) = found {
            notices.push(Notice::about(&container, Happening::NoBaseline).detail(cause));
        }
        if let Err(cause) = &place.tapped {
            let detail = format!("host names are not seen, and nothing is enforced: {cause}");
            notices.push(Notice::about(&container, Happening::Gap).detail(detail));
        }
        notices.into_iter().for_each(|notice| self.say(notice));

        let members = Members::new(&container, place.late.then_some(&place.folder));
        let names = Names::new(&container, &approval);
        let alerted = self.alerted.remove(&container.id).unwrap_or_default();
        let mut watched = Watched::new(container, place, approval, members, names, alerted);
        (watched.enforcement, watched.learns) = (self.options.enforcement, self.learner.is_some());
        self.begun += 1;
        self.watched.insert(slot, watched);
        self.guard(slot);
    }

    /// Answers that came before the rules are replayed before the rules apply.
    fn guard(&mut self, slot: Slot) {
        let Some(watched) = self.watched.get_mut(&slot) else { return };
        if watched.approval.baseline.is_none() {
            watched.enforcement = Enforcement::Off;
        }
        let installed = match watched.enforcement {
            Enforcement::Off => Ok(()),
            _ => self.feed.guards.install(slot, &watched.names.permits(&watched.approval)),
        };
        if let Err(error) = installed {
            watched.enforcement = Enforcement::Off;
            let notice = Notice::about(&watched.container, Happening::Gap);
            self.say(notice.detail(format!("nothing is enforced: {error}")));
        }
        let (enforcement, late) = (self.watched[&slot].enforcement, self.watched[&slot].place.late);
        // With its policy named, the kernel admits new answers by itself.
        if !late && enforcement == Enforcement::On {
            self.feed.guards.delay(slot);
        }
        self.read(slot);
        match enforcement {
            Enforcement::Off => self.feed.guards.lift(slot),
            _ => self.feed.guards.apply(slot, enforcement == Enforcement::DryRun),
        }
    }

    /// Reads a cgroup's records, if it is watched. Those of one that is only held stay unread.
    pub(super) fn read(&mut self, slot: Slot) {
        let Some(watched) = self.watched.get_mut(&slot) else { return };
        for signal in self.feed.take(slot) {
            if watched.enforcement != Enforcement::Off
                && let Signal::Answer { name, address: Some(address), resolver, .. } = &signal
                && watched.names.believes(*resolver)
            {
                let ports = watched.names.approved_ports(name, &watched.approval);
                ports.for_each(|port| self.feed.guards.admit(slot, *address, port));
            }
            watched.absorb(signal);
        }
        self.deliver(slot);
    }

    /// Passes on what was put off, and is now due.
    pub(super) fn settle(&mut self) {
        let now = Time::now();
        for slot in std::mem::take(&mut self.unsettled) {
            self.watched.entry(slot).and_modify(|watched| watched.settle(now));
            self.deliver(slot);
        }
    }

    fn deliver(&mut self, slot: Slot) {
        let Some(watched) = self.watched.get_mut(&slot) else { return };
        if watched.is_unsettled() {
            self.unsettled.insert(slot);
        }
        if let (Some(learner), Some(lesson)) = (&mut self.learner, watched.lesson.take()) {
            learner.add(&watched.container, lesson);
        }
        std::mem::take(&mut watched.notices).into_iter().for_each(|notice| self.say(notice));
    }

    fn say(&mut self, notice: Notice) {
        self.incomplete |= notice.event.is_shortfall();
        self.output.say(&notice);
    }

    /// The slots whose cgroups have been removed.
    pub(super) fn gone(&self) -> Vec<Slot> {
        let is_gone = |place: &Place| !cgroup_id(&place.folder).is_ok_and(|id| id == place.id);
        self.watched.iter().filter(|(_, watched)| is_gone(&watched.place)).map(|(slot, _)| *slot).collect()
    }

    pub(super) fn end(&mut self, slot: Slot) {
        self.close(slot);
        let Some(watched) = self.watched.remove(&slot) else { return };
        self.feed.release(slot);
        self.ended += watched.counts;
        self.say(Notice {
            counts: Some(watched.counts),
            ..Notice::about(&watched.container, Happening::Ended)
        });
        // No engine will say when a cgroup is gone for good.
        if !watched.container.is_cgroup() {
            self.alerted.insert(watched.container.id, watched.alerted);
        }
    }

    fn close(&mut self, slot: Slot) {
        self.read(slot);
        self.watched.entry(slot).and_modify(|watched| watched.settle(Time(u64::MAX)));
        self.count_losses(slot, 0);
    }

    /// Drops what is kept of a container that has been removed.
    pub(super) fn forget(&mut self, id: &str) {
        self.slot_of(id).into_iter().for_each(|slot| self.end(slot));
        self.alerted.remove(id);
        self.unobservable.remove(id);
    }

    /// A skipped run may have been anyone's, so it counts against everyone.
    fn count_losses(&mut self, slot: Slot, skipped: u64) {
        if let Some(watched) = self.watched.get_mut(&slot) {
            watched.skipped_runs += skipped;
            let losses = self.feed.losses(slot);
            let losses = Losses { lost: losses.lost + watched.skipped_runs, ..losses };
            if losses != watched.counts.losses {
                watched.lose(losses, observe::losses(&losses, &Phase::Running));
            }
        }
        self.deliver(slot);
    }

    pub(super) fn keep_up(&mut self, held: usize) {
        let skipped = self.feed.skipped_runs().saturating_sub(self.skipped_runs);
        (self.held, self.skipped_runs) = (held, self.skipped_runs + skipped);
        for slot in self.watched.keys().copied().collect::<Vec<_>>() {
            self.count_losses(slot, skipped);
        }
        self.feed.tidy();
        self.report_failures();
        self.output.catch_up();
        if let Some(size) = self.output.terminal_size() {
            self.output.draw(table::draw(self, size));
        }
    }

    pub(super) fn flush(&mut self) {
        self.report_failures();
        self.learner.iter_mut().for_each(Learner::flush);
    }

    fn report_failures(&mut self) {
        for cause in self.learner.as_mut().map(Learner::failures).unwrap_or_default() {
            self.say(Notice::new(Happening::Gap).detail(cause));
        }
    }

    /// The sum over every container so far.
    pub(super) fn totals(&self) -> Counts {
        let mut totals = self.ended;
        self.watched.values().for_each(|watched| totals += watched.counts);
        totals
    }

    pub(super) async fn finish(mut self) -> Summary {
        self.watched.keys().copied().collect::<Vec<_>>().into_iter().for_each(|slot| self.close(slot));
        if let Some(learner) = &mut self.learner {
            learner.finish().await;
        }
        self.keep_up(self.held);
        let totals = self.totals();
        self.say(Notice { counts: Some(totals), ..Notice::new(Happening::Stopped) });
        // No container should wait for us while we wait for a reader.
        drop(self.feed);
        let all_said = self.output.finish();
        Summary { drifted: totals.drift + totals.refused > 0, incomplete: self.incomplete || !all_said }
    }
}
