//! `cargo xtask test`: installs and starts what the tests need, and runs them all.

mod engine;
mod lint;
mod tools;

use std::env::consts::ARCH;
use std::process::Command;
use std::sync::OnceLock;
use std::thread::{self, ScopedJoinHandle};

use anyhow::{Result, anyhow};

use self::engine::Engine;
pub(crate) use self::tools::Tools;
use crate::cross::Architecture;
use crate::{ebpf, shell, vm};

/// The system tests mostly wait, so more of them than cores run at once.
const SYSTEM_THREADS: &str = "--test-threads=4";
/// `--all-targets` would leave out the tests that need root.
const ALL_TARGETS: [&str; 5] = ["--lib", "--bins", "--benches", "--test", "*"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only these suites, or all of them, under qemu
    #[arg(long, value_name = "SUITE", num_args = 0.., conflicts_with_all = ["lint", "filters"])]
    vm: Option<Vec<vm::Suite>>,
    /// The virtual machine's kernel: a series of Debian's, a package, or the path of a .deb
    #[arg(long, requires = "vm", default_value = "6.1")]
    kernel: String,
    /// Its processor
    #[arg(long, requires = "vm", value_enum, default_value_t = Architecture::HOST)]
    arch: Architecture,
    /// Run only the formatters, linters and type checkers
    #[arg(long, conflicts_with = "filters")]
    lint: bool,
    /// Run only the system tests whose names hold one of these
    filters: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    if let Some(suites) = &args.vm {
        return vm::test(suites, &args.kernel, args.arch);
    }
    if args.lint {
        shell::run(lint::clippy(&mut cargo_test()).arg("--no-run").args(ALL_TARGETS))?;
        return all_of(lint::besides_clippy(&Tools::install()?));
    }
    ebpf::ensure_fresh()?;
    let everything = args.filters.is_empty();
    let cargo = || {
        let mut command = cargo_test();
        if everything {
            lint::clippy(&mut command);
        }
        command
    };
    // Downloads and linters go on beside the compiler and the tests, which each leave a core idle at times.
    let tools = OnceLock::new();
    thread::scope(|scope| {
        let targets: &[&str] = if everything { &ALL_TARGETS } else { &["--test", "system"] };
        let build = scope.spawn(move || shell::run(cargo().arg("--no-run").args(targets)));
        let installed = Tools::install()?;
        let tools = tools.get_or_init(|| installed);
        let engine = Engine::start(&tools.node)?;
        let lints =
            scope.spawn(move || if everything { all_of(lint::besides_clippy(tools)) } else { Ok(()) });
        joined(build)?;

        // Every part runs even if one fails, so that one run shows all that is wrong.
        let mut results = Vec::new();
        if everything {
            results.push(shell::run(cargo().arg("--tests")));
            results.push(shell::run(&mut privileged(cargo(), "tracer", tools, &engine)));
            // Again, with the probes that older kernels get.
            results.push(shell::run(
                privileged(cargo(), "tracer", tools, &engine).env("MCP_AUDIT_PORTABLE_PROBES", "1"),
            ));
        }
        let mut system = privileged(cargo(), "system", tools, &engine);
        results.extend([shell::run(system.arg(SYSTEM_THREADS).args(&args.filters)), joined(lints)]);
        all_of(results)
    })
}

/// The command for one of the test programs that need root.
fn privileged(mut cargo: Command, test: &str, tools: &Tools, engine: &Engine) -> Command {
    cargo.args(["--test", test, "--"]).envs(tools.variables());
    cargo.env("DOCKER_HOST", engine.host()).env("MCP_AUDIT_TEST_IMAGE", engine::IMAGE);
    if !shell::is_root() {
        // Only the test program runs as root, so that nothing under `target` comes to belong to root.
        let runner = format!("sudo --preserve-env env PATH={}", tools.path().display());
        cargo.env(format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", ARCH.to_uppercase()), runner);
    }
    cargo
}

fn joined(work: ScopedJoinHandle<Result<()>>) -> Result<()> {
    work.join().map_err(|_| anyhow!("a part of the run panicked"))?
}

fn cargo_test() -> Command {
    let mut command = shell::cargo();
    command.args(["test", "--locked", "--no-fail-fast"]);
    command
}

fn all_of(results: Vec<Result<()>>) -> Result<()> {
    let failures: Vec<String> =
        results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    anyhow::ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}
