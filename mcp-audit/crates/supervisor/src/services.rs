//! Finds the real services that the host has, and runs them beside a server.

use std::fs;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcp_audit_model::program::Command;
use mcp_audit_model::service::{Service, Services};
use mcp_audit_targets::invoker;

use crate::network;
use crate::sandbox::{App, Base, Bind, Runtimes, Sandbox, Toolchain};

/// The names of a service's program on `PATH`, and the folders beside `PATH` in which packages put it.
fn places(service: Service) -> (&'static [&'static str], Vec<PathBuf>) {
    match service {
        Service::Postgres => {
            let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
            let mut folders: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
            folders.sort_by(|a, b| b.cmp(a));
            (&["postgres"], folders)
        }
        Service::Mysql => (&["mariadbd"], vec!["/usr/sbin".into(), "/usr/libexec".into()]),
        Service::Redis => (&["redis-server", "valkey-server"], Vec::new()),
        // What is on `PATH` is a script that adds a desktop's settings.
        Service::Chromium => (&["chromium"], vec!["/usr/lib/chromium".into()]),
    }
}

/// A sandbox shows `/usr`, and is shown a conda environment at the same path as the host has it.
pub fn find(service: Service) -> Option<String> {
    let (names, folders) = places(service);
    let packaged = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    let on_path =
        names.iter().filter(|_| service != Service::Chromium).filter_map(|name| invoker::which(name));
    let is_shown =
        |path: &PathBuf| path.is_file() && (path.starts_with("/usr") || conda_prefix(path).is_some());
    packaged.chain(on_path).find(is_shown)?.into_os_string().into_string().ok()
}

pub(crate) fn all() -> Services {
    Service::ALL.into_iter().filter_map(|service| Some((service, find(service)?))).collect()
}

/// Runs `command` in a new sandbox that shows the service's program.
pub(crate) fn start(runtimes: &Runtimes, service: Service, command: &Command) -> Result<Sandbox> {
    let program = find(service).with_context(|| format!("this machine has no {}", service.name()))?;
    let prefix = conda_prefix(Path::new(&program)).filter(|prefix| !prefix.starts_with("/usr"));
    let binds = Vec::from_iter(prefix.map(|prefix| Bind::read_only(prefix, &prefix.to_string_lossy())));
    let mut sandbox = Sandbox::start(runtimes, &Base::Host(Toolchain::default()), App::Empty, binds)?;
    network::bring_up(sandbox.network.as_fd())?;
    sandbox.launch(command)?;
    Ok(sandbox)
}

fn conda_prefix(program: &Path) -> Option<&Path> {
    program.ancestors().nth(2).filter(|prefix| prefix.join("conda-meta").is_dir())
}
