//! Builds, runs, tests and benchmarks mcp-audit, and sets up what those need.

mod advisories;
mod bench;
mod cross;
mod dist;
mod ebpf;
mod recall;
mod run;
mod shell;
mod test;
mod vm;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build mcp-audit and run it, as root if the command needs that
    Run(run::Args),
    /// Build the eBPF objects, installing the toolchain for them if need be
    BuildEbpf(ebpf::Args),
    /// Make a release archive under target/dist
    Dist(dist::Args),
    /// Measure what tracing costs
    Bench(bench::Args),
    /// Audit the corpus of hostile servers and honest twins, and count the alarms
    Recall(recall::Args),
    /// Audit the vulnerable and fixed releases of published advisories, and count those told apart
    Advisories(advisories::Args),
    /// Install and start what the tests need, and run them and the linters
    Test(test::Args),
    /// Run a command on another kernel or processor, under qemu, with a throwaway copy of this machine's files
    Vm(vm::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Run(args) => run::run(args),
        Task::BuildEbpf(args) => ebpf::run(args),
        Task::Dist(args) => dist::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Recall(args) => recall::run(args),
        Task::Advisories(args) => advisories::run(args),
        Task::Test(args) => test::run(args),
        Task::Vm(args) => vm::run(args),
    }
}
