//! Decides whose each cgroup is, and so whether it is watched or discarded.
//!
//! The kernel holds a cgroup before the engine can say what it is, and the engine may speak of a container
//! before or after that, or when it is already gone. This file puts the two together in any order.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mcp_audit_model::evidence::Time;
use mcp_audit_model::watch::Enforcement;
use mcp_audit_targets::watch::Container;
use procfs::process::Process;

use super::engine::{ENGINE_WAIT_LIMIT, Engine};
use super::options::Options;
use super::reporter::{Reporter, Summary};
use super::roster::{BATCHES, Roster};
use super::run::Place;
use super::select::CgroupChoice;
use super::updates::Update;
use crate::sandbox::{cgroup, docker};
use crate::tracer::{Held, Holding, Slot, cgroup_id};

/// How long the engine's events may lag behind its answers, and the kernel's behind both.
const LAG: Duration = Duration::from_secs(3);
/// A held cgroup that is named for a container.
struct Waiting {
    container: String,
    place: Place,
    /// Whether the engine has said that it knows no such container.
    disowned: bool,
    expires: Instant,
}

/// A selected container that the engine has, running or not.
#[derive(Default)]
struct Known {
    container: Container,
    /// How often the engine has said that it started, and how many of those runs are accounted for.
    starts: u64,
    runs: u64,
    destroyed: Option<Instant>,
}

pub(super) struct Agent {
    pub roster: Roster,
    engine: Option<Engine>,
    /// Where cgroup v2 is mounted.
    mount: PathBuf,
    cgroups: Vec<CgroupChoice>,
    /// The cgroups whose every child is chosen, each with its id.
    parents: Vec<(PathBuf, u64)>,
    waiting: HashMap<Slot, Waiting>,
    known: HashMap<String, Known>,
    /// The containers that the engine has listed, and not described yet.
    undescribed: HashSet<String>,
}

impl Agent {
    pub(super) fn start(
        options: Options,
        engine: Option<Engine>,
        metrics: Option<SocketAddr>,
        reporter: Box<dyn Reporter>,
    ) -> Result<Self> {
        let (mount, cgroups) = (cgroup::unified()?, options.selection.cgroups.clone());
        let local = engine.as_ref().filter(|engine| engine.other_kernel().is_none());
        let mut holding = Holding {
            containers: local.is_some(),
            guards: options.enforcement != Enforcement::Off,
            delays: options.enforcement == Enforcement::On,
            streams: options.calls,
            pins: options.pin.clone(),
            ..Holding::default()
        };
        let (mut parents, mut tapped) = (Vec::new(), Vec::new());
        for choice in &cgroups {
            let folder = mount.join(&choice.path[1..]);
            let parent = if choice.children { &folder } else { folder.parent().unwrap_or(&mount) };
            let id = cgroup_id(parent).with_context(|| {
                format!(
                    "{} is no cgroup; give a path as `cat /proc/PID/cgroup` shows it after `0::`",
                    parent.display()
                )
            })?;
            if choice.children {
                holding.parents.push(id);
                parents.push((folder.clone(), id));
            } else {
                holding.paths.push(choice.path.clone());
            }
            tapped.push(parent.to_owned());
        }
        if let Some((usual, makes_them)) = local.map(Engine::usual_parents) {
            let usual = usual.iter().map(|parent| mount.join(&parent[1..]));
            // The engine would make it for its first container, which would then start uncovered.
            tapped.extend(usual.filter(|it| it.exists() || (makes_them && fs::create_dir_all(it).is_ok())));
        }
        let mut roster = Roster::start(&holding, options, metrics, reporter)?;
        for parent in tapped.iter().filter(|parent| **parent != mount) {
            roster.feed.tap(parent)?;
        }
        roster.self_test();
        let mut agent = Self {
            roster,
            engine,
            mount,
            cgroups,
            parents,
            waiting: HashMap::new(),
            known: HashMap::new(),
            undescribed: HashSet::new(),
        };
        agent.look_for_cgroups();
        match &agent.engine {
            Some(engine) => engine.listen(),
            None => agent.roster.ready(),
        }
        Ok(agent)
    }

    /// Empties the ring.
    pub(super) fn collect(&mut self) {
        // Whatever could explain something that is due by now is in the ring by now.
        let now = Time::now();
        for _ in 0..BATCHES {
            let has_more = self.roster.collect();
            self.roster.take_held().into_iter().for_each(|held| self.hold(held));
            self.roster.read_filled();
            if !has_more {
                break;
            }
        }
        self.roster.settle(now);
    }

    pub(super) fn keep_up(&mut self) {
        // A cgroup that was gone before this collection has nothing left in the ring after it.
        let gone = self.roster.gone();
        self.collect();
        gone.into_iter().for_each(|slot| self.roster.end(slot));
        let now = Instant::now();
        self.stop_waiting(|waiting| waiting.expires < now);
        for (id, _) in
            self.known.extract_if(|_, known| known.destroyed.is_some_and(|since| now > since + LAG))
        {
            self.roster.forget(&id);
        }
        self.look_for_new_parents();
        self.look_for_cgroups();
        if self.engine.is_none() || (self.roster.engine_is_up == Some(true) && self.undescribed.is_empty()) {
            self.roster.finish_takeover();
        }
        self.roster.keep_up(self.waiting.len());
    }

    pub(super) fn finish(mut self) -> Summary {
        self.collect();
        // One that has only just started, under an engine that answers, belongs to the time after us.
        let (is_down, overdue) =
            (self.roster.engine_is_up == Some(false), Instant::now() + ENGINE_WAIT_LIMIT);
        // While a stalled worker kept us waiting, the engine had no chance to be heard.
        if self.roster.worker.failure().is_none() {
            self.stop_waiting(|waiting| is_down || waiting.expires < overdue);
        }
        self.roster.finish()
    }

    fn stop_waiting(&mut self, is_over: impl Fn(&Waiting) -> bool) {
        for (slot, waiting) in self.waiting.extract_if(|_, waiting| is_over(waiting)) {
            if !waiting.disowned {
                self.roster.never_identified(&waiting.container);
            }
            self.roster.feed.release(slot);
        }
    }

    pub(super) fn hear(&mut self, update: Update) {
        // The kernel has always spoken of a start before the engine does.
        self.collect();
        if let Update::Inspected(Container { id, .. }) | Update::Passed(id) | Update::Unknown(id) = &update {
            self.undescribed.remove(id);
        }
        match update {
            Update::Up(containers) => {
                self.undescribed = containers.iter().map(|container| container.id.clone()).collect();
                self.known
                    .values_mut()
                    .for_each(|known| _ = known.destroyed.get_or_insert_with(Instant::now));
                for container in containers {
                    self.ask(&container.id);
                    self.note(container).destroyed = None;
                }
                self.roster.engine_is(Ok(()));
            }
            Update::Down(cause) => self.roster.engine_is(Err(cause)),
            Update::Listed(container) => {
                let id = self.note(container).container.id.clone();
                for slot in self.slots_of(&id) {
                    match self.waiting[&slot].disowned {
                        true => self.adopt(slot),
                        false => self.roster.delay(slot),
                    }
                }
            }
            Update::Started(container) => {
                self.ask(&container.id);
                let known = self.note(container);
                // It may have been too new for the engine's list.
                (known.starts, known.destroyed) = (known.starts + 1, None);
            }
            Update::Inspected(container) => {
                let id = self.note(container).container.id.clone();
                self.slots_of(&id).into_iter().for_each(|slot| self.adopt(slot));
                self.catch_up(&id);
            }
            Update::Passed(id) => {
                for slot in self.slots_of(&id) {
                    self.waiting.remove(&slot);
                    self.roster.feed.release(slot);
                }
            }
            Update::Unknown(id) => self.disown(&id),
            // A hold runs out with a gap of its own.
            Update::Unanswered(id) if self.roster.has_seen(&id) || !self.slots_of(&id).is_empty() => {}
            Update::Unanswered(id) => {
                self.roster.never_identified(&id);
                self.ask(&id);
            }
            Update::Destroyed(id) => {
                self.known.entry(id).and_modify(|known| known.destroyed = Some(Instant::now()));
            }
        }
    }

    fn ask(&self, id: &str) {
        self.engine.iter().for_each(|engine| engine.ask(id));
    }

    /// Keeps the fuller of two descriptions, under the newer name.
    fn note(&mut self, container: Container) -> &mut Known {
        let known = self.known.entry(container.id.clone()).or_default();
        match container.inspected || !known.container.inspected {
            true => known.container = container,
            false => known.container.name = container.name,
        }
        known
    }

    fn slots_of(&self, id: &str) -> Vec<Slot> {
        let mut slots: Vec<_> = self.waiting.iter().filter(|(_, waiting)| waiting.container == id).collect();
        slots.sort_by_key(|(_, waiting)| waiting.place.id);
        slots.into_iter().map(|(slot, _)| *slot).collect()
    }

    fn hold(&mut self, Held { slot, id, path }: Held) {
        let place = self.place(&path, id, false);
        if self.cgroups.iter().any(|choice| choice.selects(&path)) {
            return self.roster.begin(slot, place, Container::of_cgroup(&path));
        }
        let container =
            path.trim_end_matches(".scope").rsplit(['/', '-']).next().unwrap_or_default().to_owned();
        // One that has run before is known well enough, which matters while the engine itself restarts.
        let has_run =
            self.known.get(&container).is_some_and(|known| known.container.resolv_conf.is_absolute());
        if !has_run {
            self.ask(&container);
        }
        let expires = Instant::now() + ENGINE_WAIT_LIMIT + LAG;
        self.waiting.insert(slot, Waiting { container, place, disowned: false, expires });
        if has_run {
            self.adopt(slot);
        }
    }

    /// Has the cgroup programs cover a cgroup, and if they can its siblings to come.
    fn place(&mut self, path: &str, id: u64, late: bool) -> Place {
        let folder = self.mount.join(path.trim_start_matches('/'));
        let parent = folder.parent().filter(|parent| *parent != self.mount).unwrap_or(&folder);
        let tapped = self.roster.feed.tap(parent).map_err(|error| error.to_string());
        Place { folder, id, late, tapped }
    }

    fn adopt(&mut self, slot: Slot) {
        let Some(Waiting { container, place, .. }) = self.waiting.remove(&slot) else { return };
        match self.known.get_mut(&container).filter(|known| !docker::has_own_kernel(&known.container.runtime))
        {
            Some(known) => {
                known.runs += 1;
                self.roster.begin(slot, place, known.container.clone());
            }
            None => self.roster.feed.release(slot),
        }
    }

    /// A container that is gone may still be named by events on their way. If none comes, it is another engine's.
    fn disown(&mut self, id: &str) {
        for slot in self.slots_of(id) {
            if self.known.contains_key(id) {
                self.adopt(slot);
            } else if let Some(waiting) = self.waiting.get_mut(&slot) {
                (waiting.disowned, waiting.expires) = (true, Instant::now() + LAG);
                self.roster.feed.guards.lift(slot);
            }
        }
        if let Some(known) = self.known.get_mut(id) {
            known.container.pid = None;
            self.catch_up(id);
        }
    }

    /// Attaches to a container that was not held, or says why that cannot be done.
    fn catch_up(&mut self, id: &str) {
        let Some(Known { container, starts, runs, .. }) = self.known.get(id) else { return };
        let (container, is_owed) = (container.clone(), starts > runs);
        let other_kernel = self.engine.as_ref().and_then(Engine::other_kernel);
        let result = match container.pid {
            None if !is_owed => return,
            _ if let Some(release) = other_kernel => {
                Err(format!("its engine runs on another kernel ({release})"))
            }
            _ if docker::has_own_kernel(&container.runtime) => {
                Err(format!("its runtime, {}, has a kernel of its own", container.runtime))
            }
            pid => match pid.and_then(|pid| cgroup_of(pid, id)) {
                Some(path) => self.attach_late(&path, container.clone()),
                None if pid.is_some() && !self.roster.has_seen(id) && !is_owed => {
                    Err("its process is in no cgroup of its own here; run mcp-audit in the host's namespaces"
                        .into())
                }
                None if is_owed => Err("it ended before its cgroup could be followed".into()),
                None => return,
            },
        };
        self.known.entry(id.into()).and_modify(|known| known.runs = known.runs.max(known.starts));
        if let Err(cause) = result {
            self.roster.cannot_observe(&container, cause);
        }
    }

    fn attach_late(&mut self, path: &str, container: Container) -> Result<(), String> {
        let folder = self.mount.join(path.trim_start_matches('/'));
        let Ok(id) = cgroup_id(&folder) else { return Ok(()) };
        // If the kernel has held it, that is in the ring by now.
        self.collect();
        if !self.roster.feed.follows(id) {
            let (slot, id) = self.roster.feed.follow(&folder).map_err(|error| error.to_string())?;
            let place = self.place(path, id, true);
            self.roster.begin(slot, place, container);
        }
        Ok(())
    }

    /// The kernel knows a parent by its id, and one that has been made again has another.
    fn look_for_new_parents(&mut self) {
        for (folder, known) in &mut self.parents {
            if let Some(id) = cgroup_id(folder).ok().filter(|id| id != known) {
                let held = self.roster.feed.hold_children(id, Some(std::mem::replace(known, id)));
                let cause =
                    held.err().map_or("its first children may have gone unseen".into(), |it| it.to_string());
                self.roster.notices.gap(format!("{} was made again: {cause}", folder.display()));
            }
        }
    }

    /// Finds the chosen cgroups that were there before us, or that the kernel had no account to hold with.
    fn look_for_cgroups(&mut self) {
        let paths = |choice: &CgroupChoice| match choice.children {
            true => {
                let entries =
                    fs::read_dir(self.mount.join(&choice.path[1..])).into_iter().flatten().flatten();
                let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                folders.map(|entry| format!("{}/{}", choice.path, entry.file_name().display())).collect()
            }
            false => vec![choice.path.clone()],
        };
        for path in self.cgroups.iter().flat_map(paths).collect::<Vec<_>>() {
            if let Err(cause) = self.attach_late(&path, Container::of_cgroup(&path)) {
                self.roster.cannot_observe(&Container::of_cgroup(&path), cause);
            }
        }
    }
}

/// A container's own cgroup, which is the process's or one above it.
fn cgroup_of(pid: i32, container: &str) -> Option<String> {
    let cgroups = Process::new(pid).and_then(|process| process.cgroups()).ok()?;
    let own = cgroups.into_iter().find(|cgroup| cgroup.hierarchy == 0)?.pathname;
    let is_named =
        |path: &&Path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(container));
    Path::new(&own).ancestors().filter(is_named).last().map(|path| path.display().to_string())
}
