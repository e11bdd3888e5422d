//! One audit from start to end, as root runs it.
//!
//! Root loads the probes, makes sandboxes and hands over descriptors. Whatever parses a server's bytes runs
//! in an unprivileged [`worker`].

mod output;
mod protocol;
mod recorder;
pub mod sentinel;
mod supervisor;
pub mod worker;
mod written;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::memfd::{MFdFlags, memfd_create};
pub use output::{Output, Stored};
pub use protocol::Settings;
use tokio::runtime::Handle;

use self::protocol::{AuditJob, Fetched, Job};
use self::recorder::Recorder;
use crate::canary::Canaries;
use crate::choices::{Freshness, Release};
use crate::evidence::{Record, Subject};
use crate::install::cache::{Cache, Cached};
use crate::install::{self, ARCHIVE, DOWNLOADS, Installed, Order, Package, Sources, local};
use crate::layout::Furnishing;
use crate::manifest::{Gap, GapCode, Manifest, Server};
use crate::sandbox::{App, Base, Bind, Language, Runtimes, Sandbox};
use crate::target::{AsOf, ServerSpec, Target};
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

/// A server that is ready to run.
struct Ready {
    base: std::sync::Arc<Base>,
    installed: Installed,
    cached: Option<Cached>,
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

    /// A published package's releases, oldest first.
    pub fn releases(&self, target: &Target, task: &Task) -> Result<Vec<Release>> {
        let language = Package::Published(target.clone()).language();
        let base = self.runtimes.for_language(language, &|text| task.progress.note(text))?;
        let job = Job::Releases { target: target.clone(), sources: self.sources(language)? };
        let (releases, _) = supervisor::run(&job, &mut self.fetching_sandbox(&base, language)?, None, task)?;
        let releases: Result<_, Gap> = releases;
        releases.map_err(|gap| {
            anyhow!("cannot list the releases of {target}: {}", crate::text::printable(&gap.summary))
        })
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

    /// The inner error is the manifest of a package that could not be fetched or has nothing to run.
    fn install(&self, spec: &ServerSpec, task: &Task) -> Result<Result<Ready, Box<Manifest>>> {
        let refuse = |gap| Ok(Err(Box::new(never_ran(install::unresolved(&spec.target), gap))));
        let (package, archive) = match &spec.target {
            Target::Oci { image } => {
                task.progress.step("fetching");
                let base = match self.runtimes.for_image(image) {
                    Ok(base) => base,
                    Err(error) => return refuse(Gap::new(GapCode::FetchFailed, format!("{error:#}"))),
                };
                let Base::Image { image, .. } = &*base else { unreachable!("an image's base is that image") };
                let installed = install::image::describe(image, spec);
                return installed.map_or_else(
                    |gap| refuse(*gap),
                    |installed| Ok(Ok(Ready { base, installed, cached: None })),
                );
            }
            Target::Local { path } => match identify(path, spec, task) {
                Ok((project, archive)) => (Package::Local(project), Some(archive)),
                Err(error) => return refuse(Gap::new(GapCode::FetchFailed, format!("{error:#}"))),
            },
            published => (Package::Published(published.clone()), None),
        };
        let script = match &spec.target {
            Target::Local { path } if local::is_script(path) => {
                path.file_name().map(|name| name.to_string_lossy().into())
            }
            _ => None,
        };
        let entry = script.map(crate::target::Entry::Script).or(spec.entry.clone());
        self.fetch(Order { package, as_of: spec.as_of, entry }, archive, task)
    }

    fn fetch(
        &self,
        order: Order,
        archive: Option<Vec<u8>>,
        task: &Task,
    ) -> Result<Result<Ready, Box<Manifest>>> {
        let language = order.package.language();
        let base = self.runtimes.for_language(language, &|text| task.progress.note(text))?;
        let sources = self.sources(language)?;
        let shelf = self.cache.shelf(&cache_key(&order, &base, &sources)?, &|| task.go_on())?;
        let cached = match shelf.find().filter(|_| self.freshness == Freshness::Cached) {
            Some(cached) => cached,
            None => {
                task.progress.step("fetching");
                let mut sandbox = self.fetching_sandbox(&base, language)?;
                archive
                    .map(|archive| sandbox.scratch.furnish(&Furnishing::file(ARCHIVE, archive, 0o644)))
                    .transpose()?;
                let (fetched, _): (Fetched, _) =
                    supervisor::run(&Job::Fetch { order, sources }, &mut sandbox, None, task)?;
                sandbox.kill()?;
                match fetched {
                    Ok(installed) => shelf.store(&installed, &sandbox.scratch.app())?,
                    Err(manifest) => return Ok(Err(manifest)),
                }
            }
        };
        Ok(Ok(Ready { base, installed: cached.installed.clone(), cached: Some(cached) }))
    }

    fn fetching_sandbox(&self, base: &Base, language: Language) -> Result<Sandbox> {
        let downloads = Bind::writable(self.cache.downloads(language)?, DOWNLOADS);
        Sandbox::start(&self.runtimes, base, App::Empty, vec![downloads])
    }

    fn sources(&self, language: Language) -> Result<Sources> {
        let configured = || Sources::configured(language).map_err(|error| format!("{error:#}"));
        self.sources[language as usize].get_or_init(configured).clone().map_err(|cause| anyhow!(cause))
    }
}

/// Packs a local target, and has a worker read what it is.
fn identify(path: &Path, spec: &ServerSpec, task: &Task) -> Result<(local::Project, Vec<u8>)> {
    let archive = local::pack(path, spec.entry.as_ref())?;
    let job = Job::Identify { name: local::stem(path), entry: spec.entry.clone() };
    let (project, _): (Result<_, String>, _) = supervisor::run_alone(&job, &[memory_file(&archive)?], task)?;
    Ok((project.map_err(|cause| anyhow!(cause))?, archive))
}

/// What resolves differently from day to day is kept for a day.
fn cache_key(order: &Order, base: &Base, sources: &Sources) -> Result<String> {
    let today = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date();
    let exact = |version: &str| semver::Version::parse(version.trim_start_matches("==")).is_ok();
    let settled = match (order.as_of, &order.package) {
        (Some(AsOf::Date(date)), _) => date < today,
        (Some(AsOf::Release), Package::Published(_)) => exact(&order.package.server().version),
        _ => false,
    };
    let day = (!settled).then_some(today);
    Ok(serde_json::to_string(&(env!("CARGO_PKG_VERSION"), order, base.identity(), sources.identity(), day))?)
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
