//! Gets an image ready to run: from a Docker engine, or else pulled and unpacked by a worker.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use mcp_audit_model::choices::Freshness;
use mcp_audit_targets::job::Job;
use mcp_audit_targets::logins;
use mcp_audit_targets::package::{Installed, Pulled, unresolved};
use mcp_audit_targets::target::Target;

use super::auditor::Auditor;
use super::task::Task;
use super::worker_process;
use crate::cache::Cached;
use crate::sandbox::Base;
use crate::sandbox::docker::Image;
use crate::worker::WORKER_ID;

impl Auditor {
    /// With the cache's entry, if that is where the image's files are.
    pub(super) fn image(&self, name: &str, task: &Task) -> Result<(Arc<Base>, Option<Cached>)> {
        task.progress.step("fetching");
        let in_docker = match self.runtimes.for_image(name) {
            Ok(base) => return Ok((base, None)),
            Err(error) if self.runtimes.must_use_docker(name) => return Err(error),
            Err(error) => error,
        };
        task.progress.note(&format!("{name} is taken from its registry, without Docker ({in_docker:#})"));
        let cached = self.pull(name, task)?;
        let Pulled { digest, entry_point, command, folder, env } =
            cached.installed.pulled.clone().context("the cache holds no image there")?;
        let (name, id, user) = (name.into(), digest.clone(), String::new());
        let image = Box::new(Image { name, id, digest, user, entry_point, command, folder, env });
        Ok((Arc::new(Base::Unpacked { image, root: cached.tree.clone() }), Some(cached)))
    }

    fn pull(&self, name: &str, task: &Task) -> Result<Cached> {
        // A tag may be moved, so it is kept for a day.
        let day = (!name.contains('@')).then(crate::cache::today);
        let key = serde_json::to_string(&(env!("CARGO_PKG_VERSION"), name, day))?;
        let shelf = self.cache.shelf(&key, &|| task.go_on())?;
        if let Some(cached) = shelf.find().filter(|_| self.freshness == Freshness::Cached) {
            return Ok(cached);
        }
        let staging = shelf.staging(WORKER_ID)?;
        let job = Job::Pull { image: name.into(), login: logins::for_image(name) };
        let (pulled, _): (Result<Pulled, String>, _) =
            worker_process::run_alone(&job, &[OwnedFd::from(staging.folder.try_clone()?)], task)?;
        let pulled = Some(pulled.map_err(|cause| anyhow!(cause))?);
        let server = unresolved(&Target::Oci { image: name.into() });
        shelf.store(&Installed { server, pulled, ..Installed::default() }, &staging.path)
    }
}
