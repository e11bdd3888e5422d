//! One audit from start to end, as root runs it.
//!
//! Root loads the probes, makes sandboxes and hands over descriptors. Whatever parses a server's bytes runs
//! in an unprivileged worker.

mod auditor;
mod file_changes;
mod output;
mod prepare;
mod recorder;
pub mod sentinel;
mod task;
mod worker_process;
mod write_watch;
mod written;

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use mcp_audit_model::evidence::Record;
use mcp_audit_model::manifest::{Manifest, SCHEMA, Server};
use mcp_audit_targets::job::{AuditJob, Job};
use mcp_audit_targets::target::ServerSpec;

use self::prepare::{Ready, broken};
use self::recorder::Recorder;
use self::worker_process::Answer;
use crate::sandbox::{App, Sandbox};

pub use auditor::Auditor;
pub use output::{OutputFolder, Stored};
pub use task::{Progress, Task};

const EVIDENCE_LIMIT: u64 = 1 << 30;

impl Auditor {
    /// Audits one server and stores its manifest. It is an error only if interrupted: whatever else goes
    /// wrong is said by a `failed` manifest.
    pub fn audit(&self, spec: &ServerSpec, output: &OutputFolder, task: &Task) -> Result<Stored> {
        let ready = match self.install(spec, task) {
            Ok(ready) => ready,
            Err(record) => return store_failure(*record, spec, output, task),
        };
        let job = ready.job(spec, &self.settings);
        let inputs = serde_json::to_string(&(&job, ready.base.identity()))?;
        task.go_on()?;
        if let Some(stored) = output.unchanged(&job.installed.server, &inputs) {
            return Ok(stored);
        }
        let concluded = self.run_traced(job, &ready, task);
        task.go_on()?;
        match concluded {
            Ok((manifest, evidence)) => Ok(output.store(manifest, Some(&evidence), Some(&inputs))),
            Err(error) => store_failure(*broken(ready.installed.server, &error), spec, output, task),
        }
    }

    fn run_traced(&self, job: AuditJob, ready: &Ready, task: &Task) -> Result<Concluded> {
        task.progress.step("running");
        let server = job.installed.server.clone();
        let tree = ready.cached.as_ref().map(|cached| cached.tree.as_path());
        let app = tree.map_or(App::FromImage, App::Over);
        let mut sandbox = Sandbox::start(&self.runtimes, &ready.base, app, Vec::new())?;
        let recorder = Recorder::follow(&self.tracer, &sandbox, tree, &self.tokio)?;
        concluded(
            worker_process::run(&Job::Audit(Box::new(job)), &mut sandbox, Some(recorder), task)?,
            &server,
        )
    }
}

/// Stores the manifest of a server that never ran.
fn store_failure(
    mut record: Record,
    spec: &ServerSpec,
    output: &OutputFolder,
    task: &Task,
) -> Result<Stored> {
    record.subject.server.id.clone_from(&spec.id);
    let (server, gaps) = (record.subject.server.clone(), record.gaps.iter().cloned().collect());
    let answer = worker_process::run_alone(&Job::Conclude(Box::new(record)), &[], task);
    task.go_on()?;
    Ok(match answer.and_then(|answer| concluded(answer, &server)) {
        Ok((manifest, evidence)) => output.store(manifest, Some(&evidence), None),
        // No worker can be started, which the gaps will say.
        Err(_) => output.store(Manifest { schema: SCHEMA, server, gaps, ..Manifest::default() }, None, None),
    })
}

/// A manifest, and the evidence that it was made from.
type Concluded = (Manifest, Vec<u8>);

fn concluded((manifest, mut files): Answer<Manifest>, server: &Server) -> Result<Concluded> {
    // The worker has read a server's bytes, so it does not get to choose whose manifest this is.
    ensure!(manifest.server == *server, "the worker answered for another server");
    let mut evidence = Vec::new();
    let file = File::from(files.pop().context("the worker sent no evidence")?);
    let length = file.take(EVIDENCE_LIMIT + 1).read_to_end(&mut evidence)?;
    ensure!(
        length as u64 <= EVIDENCE_LIMIT,
        "its evidence is over the limit of {} GiB",
        EVIDENCE_LIMIT >> 30
    );
    Ok((manifest, evidence))
}
