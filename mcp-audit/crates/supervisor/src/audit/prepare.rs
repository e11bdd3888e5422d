//! Gets a server ready to run: from an image, from the cache, or by a fetch in a sandbox of its own.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use mcp_audit_model::channel::memory_file;
use mcp_audit_model::choices::{Freshness, Release};
use mcp_audit_model::evidence::{Record, Subject};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::manifest::{Gap, GapCode, Server};
use mcp_audit_model::program::Language;
use mcp_audit_model::protocol::NEEDS_PYTHON;
use mcp_audit_model::settings::Settings;
use mcp_audit_targets::job::{AuditJob, Fetched, Job};
use mcp_audit_targets::local;
use mcp_audit_targets::package::{ARCHIVE, DOWNLOADS, Installed, Order, Package, Project, unresolved};
use mcp_audit_targets::sources::Sources;
use mcp_audit_targets::target::{AsOf, ServerSpec, Target};

use super::auditor::Auditor;
use super::task::Task;
use super::worker_process;
use crate::cache::Cached;
use crate::sandbox::{App, Base, Bind, Sandbox};
use crate::{image, services};

/// A server that is ready to run.
pub(super) struct Ready {
    pub base: Arc<Base>,
    pub installed: Installed,
    pub cached: Option<Cached>,
}

impl Ready {
    pub(super) fn job(&self, spec: &ServerSpec, settings: &Settings, gaps: Vec<Gap>) -> AuditJob {
        let mut installed = self.installed.clone();
        installed.server.id.clone_from(&spec.id);
        let mut services = services::all();
        // A browser runs in the server's own sandbox, and an image does not show the host's.
        services.retain(|service, _| service.port().is_some() || matches!(*self.base, Base::Host(_)));
        AuditJob { spec: spec.clone(), installed, settings: settings.clone(), services, gaps }
    }
}

impl Auditor {
    /// A published package's releases, oldest first.
    pub fn releases(&self, target: &Target, task: &Task) -> Result<Vec<Release>> {
        let language = Package::Published(target.clone()).language();
        let base = self.runtimes.for_language(language, &|text| task.progress.note(text))?;
        let job = Job::Releases { target: target.clone(), sources: self.sources(language)? };
        let (releases, _) =
            worker_process::run(&job, &mut self.fetching_sandbox(&base, language)?, None, task)?;
        let releases: Result<_, Gap> = releases;
        releases.map_err(|gap| {
            anyhow!(
                "cannot list the releases of {target}: {}",
                mcp_audit_model::text::printable(&gap.summary)
            )
        })
    }

    /// The error is the record of a server that cannot be run.
    pub(super) fn install(&self, spec: &ServerSpec, task: &Task) -> Result<Ready, Box<Record>> {
        self.try_install(spec, task).unwrap_or_else(|error| Err(broken(unresolved(&spec.target), &error)))
    }

    /// The inner error is for a package that could not be fetched or has nothing to run. The outer is ours.
    fn try_install(&self, spec: &ServerSpec, task: &Task) -> Result<Result<Ready, Box<Record>>> {
        let refuse = |gap| Ok(Err(never_ran(unresolved(&spec.target), gap)));
        let (package, archive) = match &spec.target {
            Target::Oci { image } => {
                task.progress.step("fetching");
                let base = match self.runtimes.for_image(image) {
                    Ok(base) => base,
                    Err(error) => return refuse(Gap::new(GapCode::FetchFailed, format!("{error:#}"))),
                };
                let Base::Image { image, .. } = &*base else { unreachable!("an image's base is that image") };
                let installed = image::describe(image, spec);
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
        let entry = script.map(mcp_audit_targets::target::Entry::Script).or(spec.entry.clone());
        let (order, say) =
            (Order { package, as_of: spec.as_of, entry }, |text: &str| task.progress.note(text));
        let usual = self.runtimes.for_language(order.package.language(), &say)?;
        let fetched = self.fetch(order.clone(), archive.clone(), usual, task)?;
        let Some(version) = fetched.as_ref().err().and_then(|record| needed_python(record)) else {
            return Ok(fetched);
        };
        match self.runtimes.for_python(version, &say) {
            Ok(base) => self.fetch(order, archive, base, task),
            Err(error) => {
                let summary = format!("it needs Python {version}, and {error:#}; put that Python on PATH");
                refuse(Gap::new(GapCode::FetchFailed, summary))
            }
        }
    }

    fn fetch(
        &self,
        order: Order,
        archive: Option<Vec<u8>>,
        base: Arc<Base>,
        task: &Task,
    ) -> Result<Result<Ready, Box<Record>>> {
        let language = order.package.language();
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
                    worker_process::run(&Job::Fetch { order, sources }, &mut sandbox, None, task)?;
                sandbox.kill()?;
                match fetched {
                    Ok(installed) => shelf.store(&installed, &sandbox.scratch.app())?,
                    Err(record) => return Ok(Err(record)),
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

/// The worker has read a package's bytes, so only a plain version is taken from it.
fn needed_python(record: &Record) -> Option<&str> {
    let version = record.gaps.first()?.subject.strip_prefix(NEEDS_PYTHON)?;
    version
        .strip_prefix("3.")?
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        .then_some(version)
        .filter(|it| it.len() == 4)
}

/// The record of an audit that broke on our side.
pub(super) fn broken(server: Server, error: &anyhow::Error) -> Box<Record> {
    never_ran(server, Gap::new(GapCode::SandboxFailed, format!("{error:#}")))
}

fn never_ran(server: Server, gap: Gap) -> Box<Record> {
    Box::new(Record {
        subject: Subject { server, ..Subject::default() },
        gaps: vec![gap],
        ..Record::default()
    })
}

/// Packs a local target, and has a worker read what it is.
fn identify(path: &Path, spec: &ServerSpec, task: &Task) -> Result<(Project, Vec<u8>)> {
    let archive = local::pack(path, spec.entry.as_ref())?;
    let job = Job::Identify { name: local::stem(path), entry: spec.entry.clone() };
    let (project, _): (Result<_, String>, _) =
        worker_process::run_alone(&job, &[memory_file(&archive)?], task)?;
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
