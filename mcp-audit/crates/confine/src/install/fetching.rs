//! Runs an audit's installers in jails, which reach the user's registries and nothing else.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::RESOLVER;
use mcp_audit_model::layout::{APP, Content, Furnishing, HOME, TMP, WORK};
use mcp_audit_model::program::Command;
use mcp_audit_model::sockets::Sockets;
use mcp_audit_supervisor::audit::Wanted;
use mcp_audit_supervisor::sandbox::Toolchain;
use mcp_audit_targets::package::{ARCHIVE, DOWNLOADS, Installed};
use mcp_audit_targets::sources::Sources;
use mcp_audit_worker::gateway::{Gateway, Policy};
use mcp_audit_worker::install::{self, FetchSandbox, ProgramOutput};

use crate::jail::{Attempt, Jail, Launch, Mount, Plan, Verdict, in_environment};
use crate::network::event_loop;
use crate::places::{private, remove};

/// For one run of an installer or of an install script.
const RUN_LIMIT: Duration = Duration::from_secs(20 * 60);
/// Of a program's output, and of a file that an installer reads.
const READ_LIMIT: u64 = 32 << 20;
/// The folders that last from one of an install's jails to the next, with the tree first.
const KEPT: [(&str, &str); 4] = [(APP, "app"), (TMP, "tmp"), (HOME, "home"), (WORK, "work")];

/// Where one install goes on.
pub(super) struct Site<'a> {
    folder: &'a Path,
    pub toolchain: &'a Toolchain,
}

impl<'a> Site<'a> {
    /// Removes what an earlier try has left.
    pub(super) fn clear(folder: &'a Path, toolchain: &'a Toolchain) -> Result<Self> {
        for (_, name) in KEPT {
            remove(&folder.join(name))?;
            private(folder.join(name))?;
        }
        Ok(Self { folder, toolchain })
    }

    pub(super) fn tidy(self) -> Result<()> {
        KEPT[1..].iter().try_for_each(|(_, name)| remove(&self.folder.join(name)))
    }

    pub(super) fn open(&self, more: Option<Mount>) -> Result<(Arc<Jail>, Sockets)> {
        let mut plan = Plan::with(self.toolchain)?;
        plan.mounts.extend(KEPT.map(|(at, name)| Mount::host(self.folder.join(name), at, true)));
        plan.mounts.extend(more);
        Jail::open(&plan).map(|(jail, sockets)| (Arc::new(jail), sockets))
    }

    /// Where a path of the jail's is, if no link of the package's leads it out of the site.
    fn outside(&self, inside: &Path) -> Result<PathBuf> {
        let place =
            |(at, name): &(&str, &str)| Some(self.folder.join(name).join(inside.strip_prefix(at).ok()?));
        let path =
            KEPT.iter().find_map(place).with_context(|| format!("{} is not kept", inside.display()))?;
        let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(&path);
        let is_inside = existing.canonicalize()?.starts_with(self.folder.canonicalize()?);
        ensure!(is_inside, "{} leads out of the package", inside.display());
        Ok(path)
    }

    fn furnish(&self, Furnishing { path, content }: &Furnishing) -> Result<()> {
        let path = self.outside(path.as_ref())?;
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(match content {
            Content::File { data, mode } => File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(*mode)
                .open(path)?
                .write_all(data),
            Content::Folder => fs::create_dir_all(path),
            Content::Symlink { target } => symlink(target, path),
        }?)
    }
}

/// Runs a jail's program, and answers its attempts.
pub(super) async fn run_to_its_end(
    jail: Arc<Jail>,
    launch: Launch,
    judge: impl FnMut(Attempt) -> Verdict + Send + 'static,
    serve: impl FnMut(std::net::TcpListener) + Send + 'static,
) -> Result<ProgramOutput> {
    let pipes = jail.launch(launch)?;
    drop(pipes.stdin);
    let [stdout, stderr] = [pipes.stdout, pipes.stderr].map(|mut pipe| {
        tokio::task::spawn_blocking(move || {
            let mut bytes = Vec::new();
            pipe.by_ref().take(READ_LIMIT).read_to_end(&mut bytes)?;
            io::copy(&mut pipe, &mut io::sink()).map(|_| bytes)
        })
    });
    let attended = jail.clone();
    let ending = tokio::task::spawn_blocking(move || attended.attend(judge, serve));
    let exit = tokio::time::timeout(RUN_LIMIT, ending).await.ok().transpose()?.transpose()?;
    jail.terminate();
    Ok(ProgramOutput { exit, stdout: stdout.await??, stderr: stderr.await?? })
}

pub(super) fn fetch(
    site: &Site<'_>,
    wanted: &Wanted,
    mut sources: Sources,
    downloads: &Path,
) -> Result<Installed> {
    wanted
        .archive
        .iter()
        .try_for_each(|archive| site.furnish(&Furnishing::file(ARCHIVE, archive.clone(), 0o644)))?;
    let mut sandbox = Fetching { site, downloads, sources: sources.clone(), refusals: Vec::new() };
    let fetched = event_loop()?.block_on(install::fetch(&mut sandbox, &wanted.order, &mut sources));
    fetched.map_err(|failure| {
        anyhow!(Vec::from_iter([failure.gap.summary].into_iter().chain(failure.gap.stderr)).join("\n"))
    })
}

struct Fetching<'a> {
    site: &'a Site<'a>,
    downloads: &'a Path,
    sources: Sources,
    refusals: Vec<String>,
}

impl Fetching<'_> {
    async fn try_run(&mut self, command: &Command) -> Result<ProgramOutput> {
        let (jail, sockets) = self.site.open(Some(Mount::host(self.downloads, DOWNLOADS, true)))?;
        let gateway = Arc::new(Gateway::start(sockets, Policy::Fetch(self.sources.registries()))?);
        let command = in_environment(command, self.site.toolchain);
        let launch = Launch { command, certificates: gateway.authority_pem(), programs: None };
        let judge = |attempt| match attempt {
            Attempt::Connect(place) if place.ip() != RESOLVER => Verdict::Serve,
            _ => Verdict::Pass,
        };
        let serving = gateway.clone();
        let serve =
            move |it| tokio::net::TcpListener::from_std(it).into_iter().for_each(|it| serving.serve_also(it));
        let output = run_to_its_end(jail, launch, judge, serve).await;
        self.refusals = gateway.refusals();
        output
    }
}

fn broken(error: anyhow::Error) -> SandboxError {
    SandboxError(format!("{error:#}"))
}

impl FetchSandbox for Fetching<'_> {
    async fn run(&mut self, command: &Command) -> Result<ProgramOutput, SandboxError> {
        self.try_run(command).await.map_err(broken)
    }

    async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, SandboxError> {
        let Some(path) = self.site.outside(path.as_ref()).ok().filter(|path| path.is_file()) else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(READ_LIMIT).read_to_end(&mut bytes));
        read.map(|_| Some(bytes)).map_err(|error| broken(error.into()))
    }

    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), SandboxError> {
        furnishings.iter().try_for_each(|furnishing| self.site.furnish(furnishing)).map_err(broken)
    }

    fn allow(&mut self, sources: &Sources) {
        self.sources = sources.clone();
    }

    fn refusals(&mut self) -> Vec<String> {
        std::mem::take(&mut self.refusals)
    }
}
