//! Runs many audits at once, and stops them all cleanly on Ctrl-C.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Result, ensure};
use mcp_audit_model::manifest::NetworkMode;
use mcp_audit_model::program::Language;
use mcp_audit_model::settings::{Live, Options, Settings};
use mcp_audit_supervisor::audit::{Auditor, OutputFolder, Task};
use mcp_audit_supervisor::cache::Cache;
use mcp_audit_supervisor::sandbox::Runtimes;
use mcp_audit_supervisor::tracer::Tracer;
use mcp_audit_targets::target::{Config, ServerSpec, Target};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::progress::{Board, name_of};
use super::{Auditing, Finished, Freshness, Interrupted, Plan, Release};

/// An audit spends most of its time waiting, so more of them than cores fit.
const JOBS_PER_CORE: usize = 2;
const DEFAULT_JOB_LIMIT: usize = 16;

impl Auditing {
    /// Calls `each` in the order of `specs`, as soon as each audit and all before it have ended.
    pub(crate) fn run_each(
        &self,
        specs: &[ServerSpec],
        plan: &Plan,
        each: &mut dyn FnMut(&ServerSpec, Finished) -> Result<()>,
    ) -> Result<()> {
        if specs.is_empty() {
            return Ok(());
        }
        self.with_auditor(plan.freshness, |auditor, interrupted| {
            let output = OutputFolder::open(plan.out, plan.resume)?.withholding(self.withhold);
            let board = Board::new(specs.len());
            prepare(auditor, specs, &board)?;
            let next = AtomicUsize::new(0);
            let (sender, results) = mpsc::channel();
            thread::scope(|scope| {
                for sender in vec![sender; self.jobs().min(specs.len())] {
                    let (next, board, output) = (&next, &board, &output);
                    scope.spawn(move || {
                        let mut indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                        while let Some((index, spec)) =
                            indexes.next().and_then(|index| Some((index, specs.get(index)?)))
                        {
                            let line = board.line(&name_of(spec));
                            let Ok(stored) =
                                auditor.audit(spec, output, &Task { progress: &line, interrupted })
                            else {
                                break;
                            };
                            drop(line);
                            let path =
                                stored.path.inspect_err(|error| board.say(&format!("error: {error}"))).ok();
                            let _ = sender.send((
                                index,
                                Finished { manifest: stored.manifest, path, code: stored.code },
                            ));
                        }
                    });
                }
                let delivered =
                    in_order(results, |index, finished| board.suspend(|| each(&specs[index], finished)));
                if delivered.is_err() {
                    interrupted.store(true, Ordering::Relaxed);
                    return delivered;
                }
                ensure!(!interrupted.load(Ordering::Relaxed), Interrupted);
                Ok(())
            })
        })
    }

    /// A published package's releases, oldest first.
    pub(crate) fn releases(&self, target: &Target) -> Result<Vec<Release>> {
        self.ask(&target.to_string(), |auditor, task| auditor.releases(target, task))
    }

    /// Every server that the MCP registry lists.
    pub(crate) fn registry_servers(&self) -> Result<Config> {
        self.ask("the MCP registry", Auditor::registry_servers)
    }

    fn ask<T>(&self, whom: &str, question: impl FnOnce(&Auditor, &Task) -> Result<T>) -> Result<T> {
        self.with_auditor(Freshness::Afresh, |auditor, interrupted| {
            let board = Board::new(1);
            let answer = question(auditor, &Task { progress: &board.line(whom), interrupted });
            ensure!(!interrupted.load(Ordering::Relaxed), Interrupted);
            answer
        })
    }

    fn jobs(&self) -> usize {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.jobs.map_or((cores * JOBS_PER_CORE).min(DEFAULT_JOB_LIMIT), NonZeroUsize::get)
    }

    fn settings(&self) -> Result<Settings> {
        let live = self.network == NetworkMode::Live;
        ensure!(
            live || self.allow_private.is_empty(),
            "--allow-private has a meaning only with `--network live`"
        );
        let usual = Options::default();
        let driver = Options {
            idle: self.idle.unwrap_or(usual.idle),
            linger: self.linger.unwrap_or(usual.linger),
            start_limit: self.start_limit.unwrap_or(usual.start_limit),
            call_limit: self.call_limit.unwrap_or(usual.call_limit),
            startup_only: self.startup_only,
            quick: self.quick,
            repeat: self.repeat,
            only_tools: (live || !self.tool.is_empty()).then(|| self.tool.clone()),
            replayed: self.replayed.clone(),
        };
        let trusted = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].into_iter().filter_map(std::env::var_os);
        let certificates = trusted.filter_map(|path| std::fs::read_to_string(path).ok());
        let live = live.then(|| Live {
            allow_private: self.allow_private.clone(),
            certificates: certificates.collect(),
        });
        live.iter().try_for_each(Live::check).map_err(anyhow::Error::msg)?;
        Ok(Settings { driver, live, mcp_registry: self.registry_url.as_ref().map(ToString::to_string) })
    }

    /// Everything that the run made is gone by the time that this returns.
    fn with_auditor<T>(
        &self,
        freshness: Freshness,
        work: impl FnOnce(&Auditor, &AtomicBool) -> Result<T>,
    ) -> Result<T> {
        let settings = self.settings()?;
        mcp_audit_supervisor::host::require()?;
        let (_, descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, descriptors, descriptors)?;
        let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let interrupted = Arc::new(AtomicBool::new(false));
        let tracer = {
            let _inside = tokio.enter();
            for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
                let (mut signals, interrupted) = (signal(kind)?, Arc::clone(&interrupted));
                tokio.spawn(async move {
                    signals.recv().await;
                    interrupted.store(true, Ordering::Relaxed);
                    // A second one ends the run at once. The next run clears up.
                    signals.recv().await;
                    std::process::exit(130);
                });
            }
            Tracer::start()?
        };
        let auditor = Auditor {
            runtimes: Runtimes::new(self.runtime, self.image.clone(), tokio.handle())?,
            tracer,
            cache: Cache::open()?,
            settings,
            freshness: if self.refresh { Freshness::Afresh } else { freshness },
            tokio: tokio.handle().clone(),
            sources: Default::default(),
        };
        work(&auditor, &interrupted)
    }
}

/// A runtime that every server needs and that is missing is bad usage, not a row of failed audits.
fn prepare(auditor: &Auditor, specs: &[ServerSpec], board: &Board) -> Result<()> {
    let language = |spec: &ServerSpec| match spec.target {
        Target::Npm { .. } => Some(Language::Node),
        Target::Pypi { .. } => Some(Language::Python),
        _ => None,
    };
    match language(&specs[0]).filter(|&first| specs.iter().all(|spec| language(spec) == Some(first))) {
        Some(language) => auditor.runtimes.for_language(language, &|text| board.say(text)).map(drop),
        None => Ok(()),
    }
}

fn in_order<T>(
    results: mpsc::Receiver<(usize, T)>,
    mut deliver: impl FnMut(usize, T) -> Result<()>,
) -> Result<()> {
    let mut early = BTreeMap::new();
    let mut due = 0;
    for (index, result) in results {
        early.insert(index, result);
        while let Some(result) = early.remove(&due) {
            deliver(due, result)?;
            due += 1;
        }
    }
    Ok(())
}
