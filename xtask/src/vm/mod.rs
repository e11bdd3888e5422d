//! `cargo xtask vm` and `cargo xtask test --vm`: Debian's kernels under qemu, with cgroup v2 alone.

mod debian;
mod machine;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::debian::Architecture;
use self::machine::Machine;
use crate::{ebpf, shell};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    machine: Machine,
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    std::process::exit(args.machine.run(&args.command)?.into())
}

pub(crate) fn test() -> Result<()> {
    ebpf::ensure_fresh()?;
    let tests = build(&["test", "--test", "tracer"])?.display().to_string();
    let kernel = std::env::var("MCP_AUDIT_VM_KERNEL").unwrap_or("6.1".into());
    let machine = Machine { kernel, arch: Architecture::Amd64, user: None, systemd: false, minutes: 15 };
    ensure!(
        machine.run(&[&tests, "--color=never"])? == 0,
        "the tracer's tests failed in the virtual machine"
    );
    Ok(())
}

/// Builds a test or a benchmark without running it, and returns its program.
pub(crate) fn build(arguments: &[&str]) -> Result<PathBuf> {
    let mut cargo = shell::cargo();
    // Without `--package`, features resolve as for the other tasks, whose dependencies are already built.
    cargo.args(arguments).args(["--no-run", "--message-format=json-render-diagnostics"]);
    let messages = shell::read(&mut cargo)?;
    let programs = messages.split(r#""executable":""#).skip(1).filter_map(|rest| rest.split('"').next());
    programs
        .map(PathBuf::from)
        .find(|path| path.parent().is_some_and(|folder| folder.ends_with("deps")))
        .context("cargo built no program")
}
