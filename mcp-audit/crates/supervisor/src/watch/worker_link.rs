//! Root's line to the worker that judges.
//!
//! Root waits for each answer. So at most one batch is under way, events that come meanwhile wait in the
//! kernel's ring, which counts what it loses, and rules are applied in the order in which they were asked for.

use std::io::{self, ErrorKind};
use std::mem;
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Result, bail};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::evidence::Time;
use mcp_audit_model::manifest::Manifest;
use mcp_audit_targets::job::Job;
use mcp_audit_targets::watch::AllowList;
use mcp_audit_targets::watch::messages::{
    Judgement, Question, RunId, RunReport, RunRules, RunStart, RunUpdate, WatchJob,
};
use serde::de::DeserializeOwned;

use crate::worker::Worker;

/// How many signals are judged at once, so that a flood is never taken for a stall.
const BATCH_SIGNALS: usize = 512;
/// How long the worker may take to answer. A new container's connections may be waiting meanwhile.
const ANSWER_LIMIT: Duration = Duration::from_secs(20);

pub(super) struct WorkerLink {
    /// Or why there is none any more.
    worker: Result<Worker, String>,
    questions: Channel,
    batch: Vec<(RunId, RunUpdate)>,
    signals: usize,
    /// When the first thing that the worker has put off is due.
    due: Option<Time>,
}

impl WorkerLink {
    /// Returns once the worker is ready. It learns if it is given the other end of a channel for `merges`.
    pub(super) fn start(job: WatchJob, approved: Vec<Manifest>, merges: Option<OwnedFd>) -> Result<Self> {
        let (questions, theirs) = Channel::pair_with_limit(ANSWER_LIMIT)?;
        let worker = Worker::start(&Job::Watch(job), &Vec::from_iter([theirs].into_iter().chain(merges)))?;
        let mut link = Self { worker: Ok(worker), questions, batch: Vec::new(), signals: 0, due: None };
        link.approve(approved);
        link.judge(None);
        if let Some(cause) = link.failure() {
            bail!("{cause} as it started; run with --verbose to see why");
        }
        Ok(link)
    }

    fn approve(&mut self, manifests: Vec<Manifest>) {
        for manifest in manifests {
            self.ask::<()>(&Question::Approve(Box::new(manifest)));
        }
    }

    /// A run that has begun keeps what it had until it is renewed.
    pub(super) fn replace_approvals(&mut self, allowed: AllowList, manifests: Vec<Manifest>) {
        self.ask::<()>(&Question::StartOver(allowed));
        self.approve(manifests);
    }

    pub(super) fn renew(&mut self, run: RunId) -> Option<RunRules> {
        self.ask(&Question::Renew(run))
    }

    /// Once there is one, no question has an answer.
    pub(super) fn failure(&self) -> Option<&str> {
        self.worker.as_ref().err().map(String::as_str)
    }

    /// Ends the worker, because one of its channels has failed.
    pub(super) fn fail(&mut self, error: &io::Error) {
        let what = match error.kind() {
            ErrorKind::WouldBlock => "stopped answering".into(),
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => "died".into(),
            _ => format!("gave no usable answer ({error})"),
        };
        if self.worker.is_ok() {
            self.worker = Err(format!("the unprivileged worker {what}"));
        }
    }

    pub(super) fn begin(&mut self, run: RunId, start: RunStart) -> Option<RunRules> {
        self.ask(&Question::Begin(run, Box::new(start)))
    }

    pub(super) fn end(&mut self, run: RunId) {
        self.ask::<()>(&Question::End(run));
    }

    pub(super) fn forget(&mut self, container: &str) {
        self.ask::<()>(&Question::Forget(container.into()));
    }

    /// Adds to the next batch.
    pub(super) fn queue(&mut self, run: RunId, update: RunUpdate) {
        if let RunUpdate::Signals(signals) = &update {
            self.signals += signals.len();
        }
        self.batch.push((run, update));
    }

    /// How many more signals the batch takes.
    pub(super) fn room(&self) -> usize {
        BATCH_SIGNALS.saturating_sub(self.signals)
    }

    pub(super) fn has_work(&self, now: Time) -> bool {
        !self.batch.is_empty() || self.due.is_some_and(|due| due <= now)
    }

    /// Has the batch judged, and with a time what was put off until then.
    pub(super) fn judge(&mut self, now: Option<Time>) -> Vec<(RunId, RunReport)> {
        let question = Question::Judge(mem::take(&mut self.batch), now);
        let Judgement { reports, due } = self.ask(&question).unwrap_or_default();
        (self.signals, self.due) = (0, due);
        reports
    }

    fn ask<T: DeserializeOwned>(&mut self, question: &Question) -> Option<T> {
        self.worker.as_ref().ok()?;
        let answer = self.questions.send(question, &[]).and_then(|()| self.questions.receive());
        answer.map(|(answer, _)| answer).inspect_err(|error| self.fail(error)).ok()
    }
}
