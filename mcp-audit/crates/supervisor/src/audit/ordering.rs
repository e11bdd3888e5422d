//! Works out what an installer is to be ordered, for each kind of target that has one.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use mcp_audit_model::channel::memory_file;
use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Ecosystem, Server};
use mcp_audit_model::program::Language;
use mcp_audit_targets::job::Job;
use mcp_audit_targets::package::{Bundle, Order, Package, Project, Start, unresolved};
use mcp_audit_targets::sources::add_project_registries;
use mcp_audit_targets::target::{Entry, ServerSpec, Target};
use mcp_audit_targets::{local, repository};
use tempfile::TempDir;

use super::download::download;
use super::task::Task;
use super::worker_process;
use crate::worker::WORKER_ID;

pub struct Wanted {
    pub order: Order,
    pub archive: Option<Vec<u8>>,
    /// What its manifest calls it, if not what the installer does.
    pub known_as: Option<Server>,
    pub bundle: Option<Bundle>,
}

impl Wanted {
    pub fn of(spec: &ServerSpec, task: &Task) -> Result<Self> {
        match &spec.target {
            Target::Local { path } if local::is_bundle(path) => Self::bundle(&local::read(path)?, spec, task),
            Target::Local { path } if path.is_dir() => {
                let mut wanted = Self::folder(path, Path::new("/"), local::stem(path), spec, task)?;
                wanted.add_own_registries(path, Path::new("/"));
                Ok(wanted)
            }
            Target::Local { path } => Self::file(path, spec, task),
            Target::Bundle { url, sha256: digest } => {
                task.progress.step("downloading");
                let file = download(url, local::SIZE_LIMIT, task).context("cannot download the bundle")?;
                let is_right = digest.as_ref().is_none_or(|digest| *digest == sha256(&file));
                ensure!(is_right, "the bundle does not have the SHA-256 that is given for it");
                Self::bundle(&file, spec, task)
            }
            Target::Archive { url } => {
                task.progress.step("downloading");
                let archive =
                    download(url, local::SIZE_LIMIT, task).context("cannot download the archive")?;
                let job = Job::Identify { name: unresolved(&spec.target).name, entry: spec.entry.clone() };
                Ok(Self::new(identify(&job, &archive, task)?, Some(archive), spec))
            }
            Target::Git { url, reference, folder } => {
                task.progress.step("cloning");
                let (checkout, server) =
                    (repository::fetch(url, reference.as_deref())?, unresolved(&spec.target));
                let (_holder, top) = unpack_tree(checkout.tree, task)?;
                let project = top.join(folder.as_deref().unwrap_or_default());
                let is_project = spec.entry.is_some() || local::is_project(&project);
                ensure!(
                    is_project,
                    "it has no package.json or pyproject.toml there; add #subdirectory=FOLDER"
                );
                let mut wanted = Self::folder(&project, &top, local::stem(server.name.as_ref()), spec, task)?;
                // npx installs a repository as a dependency, whose own settings count for nothing.
                if !spec.install.ignores_lockfile {
                    wanted.add_own_registries(&project, &top);
                }
                let integrity = wanted.order.package.server().integrity;
                Ok(Self {
                    known_as: Some(Server { version: checkout.commit, integrity, ..server }),
                    ..wanted
                })
            }
            published => Ok(Self::new(Package::Published(published.clone()), None, spec)),
        }
    }

    fn new(package: Package, archive: Option<Vec<u8>>, spec: &ServerSpec) -> Self {
        let (as_of, entry, install) = (spec.as_of, spec.entry.clone(), spec.install.clone());
        let order = Order { package, as_of, entry, install, member: None, prebuilt: None, pins: [].into() };
        Self { order, archive, known_as: None, bundle: None }
    }

    fn add_own_registries(&mut self, project: &Path, top: &Path) {
        if self.order.package.language() == Language::Node {
            add_project_registries(project, top, &mut self.order.install);
        }
    }

    /// An archive, or a script by itself.
    fn file(path: &Path, spec: &ServerSpec, task: &Task) -> Result<Self> {
        let archive = local::pack(path, spec.entry.as_ref())?;
        let job = Job::Identify { name: local::stem(path), entry: spec.entry.clone() };
        let mut wanted = Self::new(identify(&job, &archive, task)?, Some(archive), spec);
        if let Some(name) = path.file_name().filter(|_| local::is_script(path)) {
            wanted.order.entry = Some(Entry::Script(name.to_string_lossy().into()));
        }
        Ok(wanted)
    }

    /// Its workspace is looked for no higher than `top`. It is called `name` unless it has one of its own.
    fn folder(path: &Path, top: &Path, name: String, spec: &ServerSpec, task: &Task) -> Result<Self> {
        let (archive, member) = local::pack_member(path, top, spec.entry.as_ref())?;
        let job = Job::IdentifyMember { name, entry: spec.entry.clone(), member: member.clone() };
        let mut wanted = Self::new(identify(&job, &archive, task)?, Some(archive), spec);
        wanted.order.member = Some(member);
        Ok(wanted)
    }

    fn bundle(file: &[u8], spec: &ServerSpec, task: &Task) -> Result<Self> {
        let job = Job::Unbundle { user_config: spec.install.user_config.clone() };
        let (bundle, mut files): (Result<Bundle, String>, _) =
            worker_process::run_alone(&job, &[memory_file(file)?], task)?;
        let (bundle, mut archive) = (bundle.map_err(|cause| anyhow!(cause))?, Vec::new());
        let unpacked = File::from(files.pop().context("the worker sent no archive")?);
        unpacked.take(2 * local::SIZE_LIMIT).read_to_end(&mut archive)?;
        let mut wanted = Self::new(Package::Local(bundle.project.clone()), Some(archive), spec);
        match bundle.start.clone() {
            Start::Prebuilt(command) => wanted.order.prebuilt = Some(command),
            Start::Project(entry) => {
                (wanted.order.entry, wanted.order.member) = (Some(entry), Some(String::new()))
            }
        }
        let known_as = Server { ecosystem: Ecosystem::Mcpb, ..wanted.order.package.server() };
        Ok(Self { known_as: Some(known_as), bundle: Some(bundle), ..wanted })
    }
}

/// Has a worker unpack a repository's tree, in a folder that no other can reach.
fn unpack_tree(tree: File, task: &Task) -> Result<(TempDir, PathBuf)> {
    let holder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let top = holder.path().canonicalize()?.join("tree");
    fs::create_dir(&top).and_then(|()| chown(&top, Some(WORKER_ID), Some(WORKER_ID)))?;
    let (unpacked, _): (Result<(), String>, _) =
        worker_process::run_alone(&Job::UnpackTree, &[File::open(&top)?.into(), tree.into()], task)?;
    unpacked.map_err(|cause| anyhow!(cause))?;
    Ok((holder, top))
}

/// Has a worker read what an archive is.
fn identify(job: &Job, archive: &[u8], task: &Task) -> Result<Package> {
    let (project, _): (Result<Project, String>, _) =
        worker_process::run_alone(job, &[memory_file(archive)?], task)?;
    project.map(Package::Local).map_err(|cause| anyhow!(cause))
}
