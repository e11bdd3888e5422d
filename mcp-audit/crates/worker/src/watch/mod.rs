//! The half of `watch` that reads what containers do: it normalises, redacts, judges and learns.
//!
//! ```text
//! root ─► judge ─► watched ─► approval      one container's facts, and whether they are drift
//!            └─► learn ─► root              manifests, on a thread and a channel of their own
//! ```

mod approval;
mod baseline;
mod calls;
mod configuration;
mod homes;
mod judge;
mod learn;
mod members;
mod names;
mod redact;
mod rules;
#[cfg(test)]
mod tests;
mod tool_hosts;
mod watched;

use std::os::fd::OwnedFd;

use anyhow::{Context, Result};
use mcp_audit_model::channel::Channel;
use mcp_audit_targets::watch::messages::{Question, WatchJob};
use nix::sys::signal::{SigSet, Signal};

pub use self::calls::fuzz as fuzz_calls;
use self::judge::Judge;
use self::learn::Learner;

/// Answers root for as long as it asks.
pub(crate) fn serve(job: &WatchJob, descriptors: Vec<OwnedFd>) -> Result<()> {
    // A service manager signals every process of a service, and root still needs us for the last manifests.
    SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]).thread_block()?;
    let mut channels = descriptors.into_iter().map(Channel::from);
    let questions = channels.next().context("no channel came with the job")?;
    let learner = channels.next().map(|merges| {
        let learner = Learner::default();
        let shared = learner.clone();
        // However it ends, its channel closes, and that tells root.
        std::thread::spawn(move || shared.serve(&merges));
        learner
    });
    let mut judge = Judge::new(job, learner)?;
    loop {
        let done = || questions.send(&(), &[]);
        match questions.receive()?.0 {
            Question::Begin(run, start) => questions.send(&judge.begin(run, *start), &[])?,
            Question::Judge(updates, now) => questions.send(&judge.judge(updates, now), &[])?,
            Question::Approve(manifest) => {
                judge.approve(&manifest);
                done()?;
            }
            Question::StartOver(allowed) => {
                judge.start_over(&allowed)?;
                done()?;
            }
            Question::Renew(run) => questions.send(&judge.renew(run), &[])?,
            Question::End(run) => {
                judge.end(run);
                done()?;
            }
            Question::Forget(container) => {
                judge.forget(&container);
                done()?;
            }
        }
    }
}
