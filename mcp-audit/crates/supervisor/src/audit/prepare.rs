//! Gets a server ready to run: from an image, from the cache, or by a fetch in a sandbox of its own.

use std::cmp::max_by_key;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use mcp_audit_model::choices::{Freshness, Release};
use mcp_audit_model::evidence::{Record, Subject};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::manifest::{Gap, GapCode, Server};
use mcp_audit_model::program::Language;
use mcp_audit_model::protocol::NEEDS_PYTHON;
use mcp_audit_model::settings::Settings;
use mcp_audit_targets::job::{AuditJob, Fetched, Job};
use mcp_audit_targets::package::{ARCHIVE, Bundle, DOWNLOADS, Installed, Order, Package, Start, unresolved};
use mcp_audit_targets::sources::Sources;
use mcp_audit_targets::target::{AsOf, ServerSpec, Target};

use super::auditor::Auditor;
use super::ordering::Wanted;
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
    pub bundle: Option<Bundle>,
}

impl Ready {
    pub(super) fn job(&self, spec: &ServerSpec, settings: &Settings, gaps: Vec<Gap>) -> AuditJob {
        let mut installed = self.installed.clone();
        installed.server.id.clone_from(&spec.id);
        let mut services = services::all();
        // A browser runs in the server's own sandbox, and an image does not show the host's.
        services.retain(|service, _| service.port().is_some() || matches!(*self.base, Base::Host(_)));
        let mut spec = spec.clone();
        // Where nothing was resolved, a manifest must not give a date for it.
        let is_prebuilt =
            self.bundle.as_ref().is_some_and(|bundle| matches!(bundle.start, Start::Prebuilt(_)));
        if is_prebuilt || installed.lockfile.is_some() || matches!(spec.target, Target::Oci { .. }) {
            spec.as_of = None;
        }
        if let Some(Bundle { args, env, files, tools, .. }) = self.bundle.clone() {
            spec.args = [args, spec.args].concat();
            spec.env = env.into_iter().chain(spec.env).collect();
            spec.files = files.into_iter().chain(spec.files).collect();
            installed.declared_tools = tools;
        }
        let gaps = [gaps, installed.gaps.clone()].concat();
        AuditJob { spec, installed, settings: settings.clone(), services, gaps }
    }

    /// The tree that `/app` is a copy of.
    pub(super) fn tree(&self) -> Option<&Path> {
        let cached = self.cached.as_ref().filter(|cached| cached.installed.pulled.is_none());
        cached.map(|cached| cached.tree.as_path())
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
        if let Err(error) = spec.check() {
            return refuse(not_fetched(&error.into()));
        }
        if let Target::Oci { image } = &spec.target {
            let (base, cached) = match self.image(image, task) {
                Ok(found) => found,
                Err(error) => return refuse(not_fetched(&error)),
            };
            return match image::describe(base.image().context("an image's base is that image")?, spec) {
                Ok(installed) => Ok(Ok(Ready { base, installed, cached, bundle: None })),
                Err(gap) => refuse(*gap),
            };
        }
        let Wanted { order, archive, known_as, bundle } = match Wanted::of(spec, task) {
            Ok(wanted) => wanted,
            Err(error) => return refuse(not_fetched(&error)),
        };
        if let Err(error) = order.check() {
            return refuse(not_fetched(&error.into()));
        }
        let mut fetched = self.fetch_with_its_python(&order, archive.as_deref(), task)?;
        let server = match &mut fetched {
            Ok(ready) => {
                ready.bundle = bundle;
                &mut ready.installed.server
            }
            Err(record) => &mut record.subject.server,
        };
        *server = known_as.unwrap_or(server.clone());
        Ok(fetched)
    }

    /// With the Python that the order names, or else with the usual one and then any that the package demands.
    fn fetch_with_its_python(
        &self,
        order: &Order,
        archive: Option<&[u8]>,
        task: &Task,
    ) -> Result<Result<Ready, Box<Record>>> {
        let (language, say) = (order.package.language(), |text: &str| task.progress.note(text));
        let usual = self.runtimes.for_language(language, &say)?;
        let is_other = |version: &&str| !usual.identity().starts_with(&format!("python {version}."));
        let named = order.install.python.as_deref().filter(|_| language == Language::Python);
        let least = named.and_then(|request| request.strip_prefix(">="));
        let version = match named.filter(|_| least.is_none()).filter(is_other) {
            Some(version) => version.to_owned(),
            None => {
                let fetched = self.fetch(order, archive, usual, task)?;
                let needed = match &fetched {
                    Ok(ready) => least.filter(|least| minor(&ready.installed.runtime) < minor(least)),
                    Err(record) => needed_python(record)
                        .map(|needed| max_by_key(needed, least.unwrap_or(needed), |it| minor(it))),
                };
                match needed {
                    Some(version) => version.into(),
                    None => return Ok(fetched),
                }
            }
        };
        match self.runtimes.for_python(&version, &say) {
            Ok(base) => self.fetch(order, archive, base, task),
            Err(error) => {
                let summary = format!("it needs Python {version}, and {error:#}; put that Python on PATH");
                Ok(Err(never_ran(order.package.server(), Gap::new(GapCode::FetchFailed, summary))))
            }
        }
    }

    fn fetch(
        &self,
        order: &Order,
        archive: Option<&[u8]>,
        base: Arc<Base>,
        task: &Task,
    ) -> Result<Result<Ready, Box<Record>>> {
        let language = order.package.language();
        let sources = self.sources(language)?.with(&order.install)?;
        let shelf = self.cache.shelf(&cache_key(order, &base, &sources)?, &|| task.go_on())?;
        let cached = match shelf.find().filter(|_| self.freshness == Freshness::Cached) {
            Some(cached) => cached,
            None => {
                task.progress.step("fetching");
                let mut sandbox = self.fetching_sandbox(&base, language)?;
                archive
                    .map(|archive| {
                        sandbox.scratch.furnish(&Furnishing::file(ARCHIVE, archive.to_vec(), 0o644))
                    })
                    .transpose()?;
                let (fetched, _): (Fetched, _) = worker_process::run(
                    &Job::Fetch { order: order.clone().into(), sources },
                    &mut sandbox,
                    None,
                    task,
                )?;
                sandbox.kill()?;
                match fetched {
                    Ok(installed) => shelf.store(&installed, &sandbox.scratch.app())?,
                    Err(record) => return Ok(Err(record)),
                }
            }
        };
        Ok(Ok(Ready { base, installed: cached.installed.clone(), cached: Some(cached), bundle: None }))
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

/// The 12 of `3.12` or `python 3.12`.
fn minor(version: &str) -> Option<u8> {
    version.split('.').nth(1)?.parse().ok()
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

pub(super) fn not_fetched(error: &anyhow::Error) -> Gap {
    Gap::new(GapCode::FetchFailed, format!("{error:#}"))
}

pub(super) fn never_ran(server: Server, gap: Gap) -> Box<Record> {
    Box::new(Record {
        subject: Subject { server, ..Subject::default() },
        gaps: vec![gap],
        ..Record::default()
    })
}

/// What resolves differently from day to day is kept for a day.
fn cache_key(order: &Order, base: &Base, sources: &Sources) -> Result<String> {
    let today = crate::cache::today();
    let exact = |version: &str| semver::Version::parse(version.trim_start_matches("==")).is_ok();
    let settled = match (order.as_of, &order.package) {
        (Some(AsOf::Date(date)), _) => date < today,
        (Some(AsOf::Moment(moment)), _) => moment < jiff::Timestamp::now(),
        (Some(AsOf::Release), Package::Published(_)) => exact(&order.package.server().version),
        _ => false,
    };
    let day = (!settled).then_some(today);
    Ok(serde_json::to_string(&(env!("CARGO_PKG_VERSION"), order, base.identity(), sources.identity(), day))?)
}
