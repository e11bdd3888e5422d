//! Builds, runs, tests and benchmarks mcp-audit, and sets up what those need.
#![allow(dead_code, reason = "the test task is the main user of the helpers")]

mod bench;
mod ebpf;
mod shell;
mod vm;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the eBPF objects, installing the toolchain for them if need be
    BuildEbpf(ebpf::Args),
    /// Measure what tracing costs
    Bench(bench::Args),
    /// Run the tests
    Test {
        /// Run the tracer's tests on Debian's 6.1 kernel, under qemu
        #[arg(long)]
        vm: bool,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::BuildEbpf(args) => ebpf::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Test { .. } => vm::run(),
    }
}
