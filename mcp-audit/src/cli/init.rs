//! `mcp-audit init`.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use mcp_audit_model::disk;
use mcp_audit_model::text::count;
use mcp_audit_targets::target::{self, Config, LIST_FILE};

use super::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Read this client configuration or server.json, in place of those that are found
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// The file to write, or - for stdout
    #[arg(long, value_name = "FILE", default_value = LIST_FILE)]
    out: PathBuf,
    /// Replace the file if it exists, with any acceptances in it
    #[arg(long)]
    force: bool,
    /// Also list the servers that are reached by URL, so that `check` contacts them and pins their definitions
    #[arg(long)]
    remote: bool,
}

pub(super) fn run(Args { config: named, out, force, remote }: Args) -> anyhow::Result<ExitStatus> {
    let to_stdout = out == Path::new("-");
    ensure!(
        to_stdout || force || out.symlink_metadata().is_err(),
        "{} exists; pass --force to replace it, or --out - to see what would be written",
        out.display()
    );
    let home = target::invoking_user_home();
    let config = read(&named, home.as_deref(), remote)?;
    let absolute = path::absolute(&out).context("cannot find the current folder")?;
    let text = target::write_list(&config, absolute.parent().unwrap_or(&absolute), home.as_deref());
    if to_stdout {
        anstream::eprint!("{}", config.overview());
        print(&text)?;
        return Ok(ExitStatus::Clean);
    }
    disk::write_atomically(&out, text.as_bytes(), 0o644)?;
    let list = if out == Path::new(LIST_FILE) { String::new() } else { format!(" --list {}", out.display()) };
    print(&format!(
        "{}\nWrote {} with {}. Read it before you commit it.\n  \
         sudo mcp-audit audit{list}           see what they do\n  \
         sudo mcp-audit check --update{list}  approve that, so that `check` fails when it changes\n",
        config.overview(),
        out.display(),
        count(config.servers.len(), "server"),
    ))?;
    Ok(ExitStatus::Clean)
}

fn read(named: &[PathBuf], home: Option<&Path>, remote: bool) -> anyhow::Result<Config> {
    // A file that was asked for by name must be usable; one that was merely found is listed as skipped.
    named.iter().try_for_each(|path| target::read_config(path).map(drop))?;
    let folder = env::current_dir().context("cannot find the current folder")?;
    let paths = if named.is_empty() { &target::discover(home.unwrap_or(&folder), &folder) } else { named };
    let config = target::read_configs(paths);
    let config = if remote { config.with_remote_servers() } else { config };
    match (config.servers.is_empty(), config.skipped.is_empty()) {
        (false, _) => Ok(config),
        (true, true) => bail!(
            "no client's configuration here or in your home names a server; name one with --config FILE"
        ),
        (true, false) => {
            bail!("no server can be audited, so nothing was written\n{}", config.overview().trim_end())
        }
    }
}
