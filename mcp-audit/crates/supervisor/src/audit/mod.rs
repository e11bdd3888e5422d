//! One audit from start to end, as root runs it.
//!
//! Root loads the probes, makes sandboxes and hands over descriptors. Whatever parses a server's bytes runs
//! in an unprivileged worker.

mod auditor;
mod download;
mod file_changes;
mod images;
mod mcp_registry;
mod ordering;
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
use mcp_audit_model::manifest::{CodeRun, Gap, GapCode, Manifest, REMOTE_RUNTIME, SCHEMA, Server, Status};
use mcp_audit_model::protocol::BROKEN_DEPENDENCIES;
use mcp_audit_targets::job::{AuditJob, Job};
use mcp_audit_targets::package::{Installed, unresolved};
use mcp_audit_targets::target::{AsOf, ServerSpec, Target};

use self::prepare::{Ready, broken, never_ran, not_fetched};
use self::recorder::Recorder;
use self::worker_process::Answer;
use crate::sandbox::{App, Sandbox};

pub use auditor::Auditor;
pub use ordering::Wanted;
pub use output::{OutputFolder, Stored};
pub use task::{Progress, Task};

const EVIDENCE_LIMIT: u64 = 1 << 30;

impl Auditor {
    /// Audits one server and stores its manifest. It is an error only if interrupted: whatever else goes
    /// wrong is said by a `failed` manifest.
    pub fn audit(&self, spec: &ServerSpec, output: &OutputFolder, task: &Task) -> Result<Stored> {
        let outcome = match &spec.target {
            Target::Remote { .. } => self.list_remote(spec, task)?,
            Target::Registry { name, version } => match self.look_up(name, version.as_deref(), spec, task) {
                Ok(found) => return self.audit(&found, output, task),
                Err(error) => {
                    conclude_failure(*never_ran(unresolved(&spec.target), not_fetched(&error)), spec, task)?
                }
            },
            _ => self.run(spec, output, task)?,
        };
        Ok(match outcome {
            Outcome::Unchanged(stored) => stored,
            Outcome::New(Concluded { manifest, code, evidence }, inputs) => {
                Stored { code, ..output.store(manifest, evidence.as_deref(), inputs.as_deref()) }
            }
        })
    }

    /// Nothing of it runs here, and it may change at any time, so it has no sandbox and is never resumed.
    fn list_remote(&self, spec: &ServerSpec, task: &Task) -> Result<Outcome> {
        task.progress.step("listing");
        let server = Server { id: spec.id.clone(), ..unresolved(&spec.target) };
        let installed =
            Installed { server: server.clone(), runtime: REMOTE_RUNTIME.into(), ..Installed::default() };
        let (settings, (services, gaps)) = (self.settings.clone(), Default::default());
        let job = Job::Remote(Box::new(AuditJob { spec: spec.clone(), installed, settings, services, gaps }));
        let listed = worker_process::run_alone(&job, &[], task).and_then(|answer| concluded(answer, &server));
        task.go_on()?;
        listed
            .map(|it| Outcome::New(it, None))
            .or_else(|error| conclude_failure(*broken(server, &error), spec, task))
    }

    fn run(&self, spec: &ServerSpec, output: &OutputFolder, task: &Task) -> Result<Outcome> {
        let mut outcome = self.attempt(spec, Vec::new(), output, task)?;
        if let Outcome::New(Concluded { manifest, .. }, _) = &outcome
            && let Some(gap) = older_dependencies(spec, manifest)
        {
            let older = ServerSpec { as_of: Some(AsOf::Release), ..spec.clone() };
            match self.attempt(&older, vec![gap], output, task)? {
                Outcome::New(Concluded { manifest, .. }, _) if manifest.status == Status::Failed => {}
                better => outcome = better,
            }
        }
        Ok(outcome)
    }

    fn attempt(
        &self,
        spec: &ServerSpec,
        gaps: Vec<Gap>,
        output: &OutputFolder,
        task: &Task,
    ) -> Result<Outcome> {
        let ready = match self.install(spec, task) {
            Ok(ready) => ready,
            Err(record) => return conclude_failure(*record, spec, task),
        };
        let job = ready.job(spec, &self.settings, gaps);
        let inputs = serde_json::to_string(&(&job, ready.base.identity()))?;
        task.go_on()?;
        if let Some(stored) = output.unchanged(&job.installed.server, &inputs) {
            return Ok(Outcome::Unchanged(stored));
        }
        let concluded = self.run_traced(job, &ready, task);
        task.go_on()?;
        match concluded {
            Ok(concluded) => Ok(Outcome::New(concluded, Some(inputs))),
            Err(error) => conclude_failure(*broken(ready.installed.server, &error), spec, task),
        }
    }

    fn run_traced(&self, job: AuditJob, ready: &Ready, task: &Task) -> Result<Concluded> {
        task.progress.step("running");
        let server = job.installed.server.clone();
        let tree = ready.tree();
        let app = tree.map_or(App::FromImage, App::Over);
        let mut sandbox = Sandbox::start(&self.runtimes, &ready.base, app, Vec::new())?;
        let recorder = Recorder::follow(&self.tracer, &sandbox, tree, &self.tokio)?;
        concluded(
            worker_process::run(
                &Job::Audit(Box::new(job)),
                &mut sandbox,
                Some((recorder, &self.runtimes)),
                task,
            )?,
            &server,
        )
    }
}

/// The gap with which to try a package as of its release, if it crashed on its dependencies.
fn older_dependencies(spec: &ServerSpec, manifest: &Manifest) -> Option<Gap> {
    let may_differ =
        spec.as_of != Some(AsOf::Release) && matches!(spec.target, Target::Npm { .. } | Target::Pypi { .. });
    let broken =
        manifest.gaps.iter().find(|gap| gap.subject == BROKEN_DEPENDENCIES).filter(|_| may_differ)?;
    let summary = "it crashes on newer dependencies, so this is an audit with those of its release; \
        pin those where you run it, and audit it with `--as-of release`";
    Some(Gap { stderr: broken.stderr.clone(), ..Gap::new(GapCode::OlderDependencies, summary) })
}

/// For a server that never ran.
fn conclude_failure(mut record: Record, spec: &ServerSpec, task: &Task) -> Result<Outcome> {
    record.subject.server.id.clone_from(&spec.id);
    let (server, gaps) = (record.subject.server.clone(), record.gaps.iter().cloned().collect());
    let answer = worker_process::run_alone(&Job::Conclude(Box::new(record)), &[], task);
    task.go_on()?;
    // If no worker can be started, the gaps will say so.
    let concluded = answer.and_then(|answer| concluded(answer, &server)).unwrap_or_else(|_| Concluded {
        manifest: Manifest { schema: SCHEMA, server, gaps, ..Manifest::default() },
        code: None,
        evidence: None,
    });
    Ok(Outcome::New(concluded, None))
}

enum Outcome {
    Unchanged(Stored),
    /// With all that it depended on, if it ran.
    New(Concluded, Option<String>),
}

/// A manifest, and the evidence that it was made from.
struct Concluded {
    manifest: Manifest,
    code: Option<CodeRun>,
    evidence: Option<Vec<u8>>,
}

fn concluded(
    ((manifest, code), mut files): Answer<(Manifest, Option<CodeRun>)>,
    server: &Server,
) -> Result<Concluded> {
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
    Ok(Concluded { manifest, code, evidence: Some(evidence) })
}
