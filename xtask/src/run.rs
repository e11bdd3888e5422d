//! `cargo xtask run`: builds mcp-audit as the user, and runs it as root.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{ebpf, shell};

const OUT: &str = "MCP_AUDIT_OUT";

/// The commands that never need root.
const UNPRIVILEGED: [&str; 14] = [
    "run",
    "wrap",
    "show",
    "rejudge",
    "policy",
    "report",
    "verify",
    "init",
    "schema",
    "completions",
    "man",
    "help",
    "--help",
    "--version",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Build with optimisations, which takes some minutes longer
    #[arg(long)]
    release: bool,
    /// mcp-audit's own arguments
    #[arg(last = true)]
    args: Vec<OsString>,
}

/// Builds mcp-audit, and returns its path.
pub(crate) fn build(release: bool) -> Result<PathBuf> {
    ebpf::ensure_fresh()?;
    shell::run(
        shell::cargo().args(["build", "--locked", "--bin", "mcp-audit"]).args(release.then_some("--release")),
    )?;
    Ok(shell::target()?.join(if release { "release" } else { "debug" }).join("mcp-audit"))
}

pub(crate) fn run(Args { release, args }: Args) -> Result<()> {
    let program = build(release)?;
    let needs_root = args.first().is_some_and(|command| !UNPRIVILEGED.iter().any(|each| command == each));
    let mut command = if needs_root { shell::as_root(&program) } else { Command::new(&program) };
    // The usual folder is the survey's in a checkout.
    if std::env::var_os(OUT).is_none() {
        let out = shell::target()?.join("manifests");
        command.env(OUT, out.strip_prefix(std::env::current_dir()?).unwrap_or(&out));
    }
    // In our place, so that its exit status and Ctrl-C are its own.
    Err(command.args(args).exec()).with_context(|| format!("cannot run {:?}", command.get_program()))
}
