//! The half of `watch` that needs root: it follows containers that we did not start, and applies their rules.
//!
//! ```text
//! engine ─► agent ◄─ tracer's feed          who is who, and which cgroups are followed
//!             └─► roster ─► worker_link     signals go to an unprivileged worker, which judges them
//!                    ├─► tracer's guards    the rules that it gives
//!                    ├─► learnt             the manifests that it learns
//!                    └─► reporter, metrics  what it says
//! ```
//!
//! It all runs on one thread. Only writing and reloading have others, and nothing waits for them.

mod agent;
mod cri;
mod docker;
mod engine;
mod inspection;
mod learnt;
mod metrics;
mod options;
mod podman;
mod reload;
mod reporter;
mod roster;
mod run;
mod select;
mod self_test;
mod sentinel;
mod socket_http;
mod updates;
mod worker_link;

use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

use self::agent::Agent;
use self::engine::Engine;
use self::updates::Updates;

pub use self::options::{Approvals, EngineChoice, Options, Reload};
pub use self::reporter::{Reporter, Summary};
pub use self::select::{CgroupChoice, LabelChoice, Selection};

/// The probes do not wake us for a single event, so this bounds the time from an act to its alert. Each round
/// starts on cold caches, so fewer cost less.
const ROUND: Duration = Duration::from_millis(50);
/// How often ends and losses are looked for, and the table is drawn.
const UPKEEP: Duration = Duration::from_secs(1);
/// How many of the engine's updates may wait.
const UPDATES: usize = 1024;

/// Watches until SIGINT, SIGTERM or SIGHUP, or until the worker fails.
pub fn run(options: Options, reporter: Box<dyn Reporter>) -> Result<Summary> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let summary = runtime.block_on(watch(options, reporter));
    runtime.shutdown_background();
    summary
}

async fn watch(mut options: Options, reporter: Box<dyn Reporter>) -> Result<Summary> {
    let ignored = procfs::process::Process::myself()?.status()?.sigign;
    let is_under_nohup = ignored >> (libc::SIGHUP - 1) & 1 == 1;
    let [mut interrupt, mut terminate, mut hang_up] =
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
    let ((updates, mut news), (asks, mut scrapes)) = (mpsc::channel(UPDATES), mpsc::channel(1));
    let metrics = match options.metrics {
        Some(address) => Some(metrics::serve(address, asks).await?),
        None => None,
    };
    let engine = match options.selection.needs_engine() {
        true => Some(Engine::connect(&options.engine, options.selection.clone(), Updates(updates)).await?),
        false => None,
    };
    let mut timers = [ROUND, UPKEEP, options.flush, options.self_test].map(interval);
    timers.iter_mut().for_each(|timer| timer.set_missed_tick_behavior(MissedTickBehavior::Delay));
    let [mut round, mut upkeep, mut flush, mut self_test] = timers;
    // The agent makes the first test itself, before it says that it is ready.
    self_test.reset();
    let mut reloads = reload::start(options.reload.take());
    let mut agent = Agent::start(options, engine, metrics, reporter)?;
    // Reading the kernel's types took tens of megabytes, which glibc would keep for good.
    #[cfg(target_env = "gnu")]
    // SAFETY: it only returns free memory to the kernel.
    unsafe {
        libc::malloc_trim(0)
    };
    let bell = agent.roster.feed.bell()?;
    while agent.roster.worker.failure().is_none() {
        tokio::select! {
            _ = round.tick() => {}
            Ok(mut rung) = bell.readable() => rung.clear_ready(),
            Some(update) = news.recv() => agent.hear(update),
            Some(answer) = scrapes.recv() => drop(answer.send(metrics::page(&agent.roster))),
            Some(read) = reloads.recv() => agent.roster.reload(read),
            _ = upkeep.tick() => agent.keep_up(),
            _ = flush.tick() => agent.roster.flush(),
            _ = self_test.tick() => agent.roster.self_test(),
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
            _ = hang_up.recv() => if !is_under_nohup { break },
        }
        agent.collect();
    }
    Ok(agent.finish())
}
