//! `cargo xtask bench`.

use crate::cross::Architecture;
use crate::test::Tools;
use crate::{ebpf, shell, vm};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Args {
    /// Passed to the benchmark, whose --help lists them
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    shell::apt(&["bpftool", "bpftrace", "iproute2", "strace"])?;
    if shell::which("dockerd").is_none() {
        shell::apt(&["docker.io"])?;
    }
    ebpf::ensure_fresh()?;
    let mut bench = shell::as_root("env");
    for (name, value) in Tools::install()?.variables() {
        bench.arg(format!("{name}={}", value.display()));
    }
    shell::run(
        bench.arg(vm::build(Architecture::HOST, "bench", &["--bench", "overhead"])?).args(args.arguments),
    )
}
