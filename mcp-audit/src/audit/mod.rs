//! One audit from start to end, as root runs it.
//!
//! Root loads the probes, makes sandboxes and hands over descriptors. Whatever parses a server's bytes runs
//! in an unprivileged [`worker`].

mod output;
mod prepare;
mod protocol;
mod recorder;
pub mod sentinel;
mod supervisor;
pub mod worker;
mod written;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use nix::sys::memfd::{MFdFlags, memfd_create};
pub use output::{Output, Stored};
pub use protocol::Settings;
use tokio::runtime::Handle;

use self::prepare::Ready;
use self::protocol::{AuditJob, Job};
use self::recorder::Recorder;
use crate::canary::Canaries;
use crate::choices::Freshness;
use crate::evidence::{Record, Subject};
use crate::install::cache::Cache;
use crate::install::{self, Sources};
use crate::manifest::{Gap, GapCode, Manifest, Server};
use crate::sandbox::{App, Runtimes, Sandbox};
use crate::target::ServerSpec;
use crate::tracer::Tracer;

const EVIDENCE_LIMIT: u64 = 1 << 30;

/// Where an audit says what it is doing.
pub trait Progress {
    /// Something that the user should know.
    fn note(&self, text: &str);
    /// A step that may take a while.
    fn step(&self, text: &str);
    /// A part of the current step. It may hold a server's text.
    fn detail(&self, text: &str);
}

/// One piece of work, as the user sees it.
pub struct Task<'a> {
    pub progress: &'a dyn Progress,
    pub interrupted: &'a AtomicBool,
}

impl Task<'_> {
    pub fn go_on(&self) -> Result<()> {
        ensure!(!self.interrupted.load(Ordering::Relaxed), "interrupted");
        Ok(())
    }
}

/// What the audits of one run share.
pub struct Auditor {
    pub runtimes: Runtimes,
    pub tracer: Tracer,
    pub cache: Cache,
    pub settings: Settings,
    pub freshness: Freshness,
    pub tokio: Handle,
    /// For Node, and for Python.
    pub sources: [OnceLock<Result<Sources, String>>; 2],
}

impl Auditor {
    /// Audits one server and stores its manifest. It is an error only if interrupted: whatever else goes
    /// wrong is said by a `failed` manifest.
    pub fn audit(&self, spec: &ServerSpec, output: &Output, task: &Task) -> Result<Stored> {
        let ready = self.install(spec, task);
        task.go_on()?;
        let mut ready = match ready {
            Ok(Ok(ready)) => ready,
            Ok(Err(manifest)) => return Ok(output.store(with_id(*manifest, spec), None, None)),
            Err(error) => {
                return Ok(output.store(failed(spec, install::unresolved(&spec.target), &error), None, None));
            }
        };
        ready.installed.server.id.clone_from(&spec.id);
        let job = AuditJob {
            spec: spec.clone(),
            installed: ready.installed.clone(),
            settings: self.settings.clone(),
        };
        let inputs = serde_json::to_string(&(&job, ready.base.identity()))?;
        if let Some(stored) = output.unchanged(&ready.installed.server, &inputs) {
            return Ok(stored);
        }
        task.progress.step("running");
        let watched = self.watch(job, &ready, task);
        task.go_on()?;
        match watched {
            Ok((manifest, evidence)) => Ok(output.store(manifest, Some(&evidence), Some(&inputs))),
            Err(error) => Ok(output.store(failed(spec, ready.installed.server, &error), None, None)),
        }
    }

    fn watch(&self, job: AuditJob, ready: &Ready, task: &Task) -> Result<(Manifest, Vec<u8>)> {
        let app = ready.cached.as_ref().map_or(App::FromImage, |cached| App::Over(&cached.tree));
        let mut sandbox = Sandbox::start(&self.runtimes, &ready.base, app, Vec::new())?;
        let recorder = Recorder::follow(&self.tracer, &sandbox, &self.tokio)?;
        let (manifest, mut files): (Manifest, _) =
            supervisor::run(&Job::Audit(Box::new(job)), &mut sandbox, Some(recorder), task)?;
        // The worker has read a server's bytes, so it does not get to choose whose manifest this is.
        ensure!(manifest.server == ready.installed.server, "the worker answered for another server");
        let mut evidence = Vec::new();
        File::from(files.pop().context("the worker sent no evidence")?)
            .take(EVIDENCE_LIMIT)
            .read_to_end(&mut evidence)?;
        Ok((manifest, evidence))
    }
}

/// Bytes as a descriptor, to pass to another process.
fn memory_file(bytes: &[u8]) -> Result<OwnedFd> {
    let mut file = File::from(memfd_create("mcp-audit", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

fn with_id(mut manifest: Manifest, spec: &ServerSpec) -> Manifest {
    manifest.server.id.clone_from(&spec.id);
    manifest
}

fn failed(spec: &ServerSpec, server: Server, error: &anyhow::Error) -> Manifest {
    with_id(never_ran(server, Gap::new(GapCode::SandboxFailed, format!("{error:#}"))), spec)
}

fn never_ran(server: Server, gap: Gap) -> Manifest {
    let record =
        Record { subject: Subject { server, ..Subject::default() }, gaps: vec![gap], ..Record::default() };
    crate::conclude::conclude(&record, &Canaries::generate())
}
