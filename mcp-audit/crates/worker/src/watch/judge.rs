//! Keeps every running container's state, and answers root's questions about them.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use anyhow::Result;
use mcp_audit_model::evidence::Time;
use mcp_audit_model::manifest::Manifest;
use mcp_audit_model::watch::Enforcement;
use mcp_audit_targets::watch::AllowList;
use mcp_audit_targets::watch::messages::{
    Judgement, RunId, RunReport, RunRules, RunStart, RunUpdate, WatchJob,
};

use super::approval::Approval;
use super::baseline::{ApprovedServers, Baseline};
use super::learn::Learner;
use super::rules::AllowRules;
use super::watched::{Alerted, Watched};

pub(super) struct Judge {
    approved: ApprovedServers,
    allowed: AllowRules,
    enforcement: Enforcement,
    learner: Option<Learner>,
    watched: HashMap<RunId, Watched>,
    /// What has been said of containers that are not running, so that a restart does not say it again.
    alerted: HashMap<String, Alerted>,
    /// The runs that have something put off.
    unsettled: BTreeSet<RunId>,
}

impl Judge {
    pub(super) fn new(job: &WatchJob, learner: Option<Learner>) -> Result<Self> {
        Ok(Self {
            approved: ApprovedServers(Vec::new()),
            allowed: AllowRules::new(&job.allowed)?,
            enforcement: job.enforcement,
            learner,
            watched: HashMap::new(),
            alerted: HashMap::new(),
            unsettled: BTreeSet::new(),
        })
    }

    pub(super) fn approve(&mut self, manifest: &Manifest) {
        self.approved.0.push(Baseline::new(manifest));
    }

    pub(super) fn begin(&mut self, run: RunId, start: RunStart) -> RunRules {
        let found = (!self.approved.0.is_empty()).then(|| self.approved.find(&start.container));
        let baseline = found.clone().and_then(Result::ok);
        let approval = Approval::new(baseline, &self.allowed, &start.container);
        let alerted = self.alerted.remove(&start.container.id).unwrap_or_default();
        let mut watched = Watched::new(start, approval, alerted);
        watched.enforcement = baseline.map_or(Enforcement::Off, |_| self.enforcement);
        watched.learns = self.learner.is_some();
        let permits = watched.permits();
        self.watched.insert(run, watched);
        RunRules { baseline: found.map(|found| found.map(|it| it.server.to_string())), permits }
    }

    pub(super) fn start_over(&mut self, allowed: &AllowList) -> Result<()> {
        self.approved.0.clear();
        self.allowed = AllowRules::new(allowed)?;
        Ok(())
    }

    /// One whose manifest has gone keeps it, so that a folder that is half copied sets nothing free.
    pub(super) fn renew(&mut self, run: RunId) -> RunRules {
        let Some(watched) = self.watched.get_mut(&run) else { return RunRules::default() };
        let found = (!self.approved.0.is_empty()).then(|| self.approved.find(&watched.container));
        let (baseline, mut permits) = (found.clone().and_then(Result::ok), None);
        if baseline.is_some() || watched.approval.baseline.is_none() {
            let approval = Approval::new(baseline, &self.allowed, &watched.container);
            permits = watched.renew(approval, baseline.map_or(Enforcement::Off, |_| self.enforcement));
        }
        RunRules { baseline: found.map(|found| found.map(|it| it.server.to_string())), permits }
    }

    pub(super) fn judge(&mut self, updates: Vec<(RunId, RunUpdate)>, now: Option<Time>) -> Judgement {
        let mut changed = BTreeSet::new();
        for (run, update) in updates {
            let Some(watched) = self.watched.get_mut(&run) else { continue };
            match update {
                RunUpdate::Signals(signals) => signals.into_iter().for_each(|signal| watched.absorb(signal)),
                RunUpdate::Lost(losses) => watched.lose(&losses),
                RunUpdate::Processes(processes) => watched.members.recount(&processes),
                RunUpdate::Inherited(addresses) => watched.inherit(addresses),
                RunUpdate::Gap(gap) => watched.gap(gap),
                RunUpdate::Closed => watched.settle(Time(u64::MAX)),
            }
            changed.insert(run);
        }
        if let Some(now) = now {
            changed.append(&mut self.unsettled);
            for run in &changed {
                self.watched.entry(*run).and_modify(|watched| watched.settle(now));
            }
        }
        let reports = changed.into_iter().filter_map(|run| Some((run, self.report(run)?))).collect();
        let due = self.unsettled.iter().filter_map(|run| self.watched.get(run)?.due()).min();
        Judgement { reports, due }
    }

    fn report(&mut self, run: RunId) -> Option<RunReport> {
        let watched = self.watched.get_mut(&run)?;
        if watched.due().is_some() {
            self.unsettled.insert(run);
        }
        if let (Some(learner), Some(lesson)) = (&self.learner, watched.lesson.take()) {
            learner.add(watched.container.server(), lesson);
            watched.report.has_learnt = true;
        }
        Some(mem::take(&mut watched.report)).filter(|report| !report.is_empty())
    }

    pub(super) fn end(&mut self, run: RunId) {
        self.unsettled.remove(&run);
        // No engine will say when a cgroup is gone for good.
        if let Some(watched) = self.watched.remove(&run).filter(|watched| !watched.container.is_cgroup()) {
            self.alerted.insert(watched.container.id, watched.alerted);
        }
    }

    pub(super) fn forget(&mut self, container: &str) {
        self.alerted.remove(container);
    }
}
