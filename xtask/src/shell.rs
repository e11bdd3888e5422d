//! Running other programs, and installing the ones that are missing.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

/// The checkout.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Cargo's build folder, which xtask itself runs from.
pub(crate) fn target() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("xtask is not under a build folder")?.into())
}

/// Where downloaded and built tools are kept between runs.
pub(crate) fn tools() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).context("HOME is not set")?;
    let folder = cache.join("mcp-audit-dev");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

pub(crate) fn say(message: &str) {
    eprintln!("xtask: {message}");
}

pub(crate) fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root());
    // `cargo run` describes xtask in these. Passed on, they make some build scripts run again.
    let is_ours = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| is_ours(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command
}

/// Runs a command to its end, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs a command and returns its stdout, trimmed.
pub(crate) fn read(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Finds a program on PATH, or in the folders where Debian keeps root's programs.
pub(crate) fn which(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into(), "/sbin".into()]);
    folders.map(|folder| folder.join(program)).find(|path| path.is_file())
}

pub(crate) fn is_root() -> bool {
    fs::metadata("/proc/self").is_ok_and(|metadata| metadata.uid() == 0)
}

/// A command that runs as root, through sudo if need be, with the user's environment and PATH.
pub(crate) fn as_root(program: impl AsRef<OsStr>) -> Command {
    if is_root() {
        return Command::new(program);
    }
    let mut command = Command::new("sudo");
    // sudo replaces PATH even under --preserve-env, which would lose a Node from nvm.
    let path = format!("PATH={}", env::var("PATH").unwrap_or_default());
    command.args(["--preserve-env", "env", &path]).arg(program);
    command
}

/// Installs whichever of these Debian packages are missing.
pub(crate) fn apt(packages: &[&str]) -> Result<()> {
    let installed = |package: &str| {
        let query =
            Command::new("dpkg-query").args(["--show", "--showformat=${db:Status-Status}", package]).output();
        query.is_ok_and(|output| output.stdout == b"installed")
    };
    let missing: Vec<&str> = packages.iter().copied().filter(|package| !installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if which("apt-get").is_none() {
        bail!("these Debian packages are needed, and there is no apt-get: {}", missing.join(" "));
    }
    say(&format!("installing Debian packages: {}", missing.join(" ")));
    let apt_get = || {
        let mut command = as_root("apt-get");
        command.env("DEBIAN_FRONTEND", "noninteractive").args(["-qq", "-o", "DPkg::Lock::Timeout=300"]);
        command.stdout(Stdio::null());
        command
    };
    run(apt_get().arg("update"))?;
    run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(missing))
}

/// Installs conda-forge packages into a folder of their own, once, and returns it.
pub(crate) fn conda(name: &str, arguments: &[&str]) -> Result<PathBuf> {
    let prefix = tools()?.join(name);
    let done = prefix.join(".installed");
    if !done.exists() {
        let wanted = arguments.join(" ");
        let micromamba = which("micromamba").with_context(|| {
            format!("{wanted} comes from conda-forge; install micromamba (https://mamba.readthedocs.io)")
        })?;
        say(&format!("installing from conda-forge: {wanted}"));
        // What an interrupted try left would make micromamba refuse the folder.
        let _ = fs::remove_dir_all(&prefix);
        let mut create = Command::new(micromamba);
        create.args([
            "create",
            "--quiet",
            "--yes",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ]);
        run(create.arg(&prefix).args(arguments).stdout(Stdio::null()))?;
        fs::write(done, "")?;
    }
    Ok(prefix)
}

/// The folders and source files in a folder, sorted.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let is_source =
        |path: &Path| path.extension().is_some_and(|it| ["rs", "js", "py"].iter().any(|each| it == *each));
    paths.retain(|path| path.is_dir() || is_source(path));
    paths.sort();
    Ok(paths)
}
