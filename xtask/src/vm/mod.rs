//! `cargo xtask vm` and `cargo xtask test --vm`: Debian's kernels under qemu, with cgroup v2 alone.

mod debian;
mod machine;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::machine::Machine;
use crate::cross::Architecture;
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

/// What can be run only on a machine of its own.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Suite {
    /// The tracer's tests, on both variants of the probes
    Tracer,
    /// One audit, in the embedded sandbox
    Audit,
    /// The unit, under systemd
    Systemd,
    /// The DaemonSet's pod, under a kubelet and containerd
    Kubelet,
}

/// With no suite named, it runs all that the processor has programs for.
pub(crate) fn test(suites: &[Suite], kernel: &str, arch: Architecture) -> Result<()> {
    ebpf::ensure_fresh()?;
    let is_here = arch == Architecture::HOST;
    let all = if is_here { Suite::value_variants() } else { &[Suite::Tracer, Suite::Audit] };
    ensure!(
        suites.iter().all(|suite| all.contains(suite)),
        "another processor has only the suites tracer and audit"
    );
    // Building a test builds the command too.
    let tests = build(arch, "test", &["--test", "tracer"])?;
    let mut failed = Vec::new();
    for &suite in if suites.is_empty() { all } else { suites } {
        let name = suite.to_possible_value().context("a suite has no name")?.get_name().to_owned();
        let mut words = vec!["bash".into(), shell::root().join(format!("mcp-audit/tests/vm/{name}.sh"))];
        words.push(if suite == Suite::Tracer {
            tests.clone()
        } else {
            arch.output("debug")?.join("mcp-audit")
        });
        if suite == Suite::Kubelet {
            shell::apt(&["containerd", "containernetworking-plugins", "curl", "iproute2"])?;
            words.push(shell::conda("kubelet", &["kubernetes-node=1.34"])?.join("bin/kubelet"));
        } else if suite == Suite::Systemd {
            shell::apt(&["dbus", "iproute2", "systemd"])?;
        }
        let systemd = matches!(suite, Suite::Systemd | Suite::Kubelet);
        let machine = Machine { kernel: kernel.into(), arch, user: None, systemd, minutes: 30 };
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        failed.extend((machine.run(&words)? != 0).then_some(name));
    }
    ensure!(failed.is_empty(), "failed in the virtual machine: {}", failed.join(", "));
    Ok(())
}

/// Builds a test or a benchmark without running it, and returns its program.
pub(crate) fn build(arch: Architecture, subcommand: &str, target: &[&str]) -> Result<PathBuf> {
    let mut cargo = arch.cargo(subcommand)?;
    // Without `--package`, features resolve as for the other tasks, whose dependencies are already built.
    cargo.args(target).args(["--no-run", "--message-format=json-render-diagnostics"]);
    let messages = shell::read(&mut cargo)?;
    let programs = messages.split(r#""executable":""#).skip(1).filter_map(|rest| rest.split('"').next());
    programs
        .map(PathBuf::from)
        .find(|path| path.parent().is_some_and(|folder| folder.ends_with("deps")))
        .context("cargo built no program")
}
