//! `cargo xtask test`: installs and starts what the tests need, and runs them all.

mod engine;
mod lint;
mod tools;

use std::process::Command;
use std::thread;

use anyhow::{Result, anyhow};

use self::engine::Engine;
use self::tools::Tools;
use crate::{ebpf, shell, vm};

/// The system tests mostly wait, so more of them than cores run at once.
const SYSTEM_THREADS: &str = "--test-threads=4";
/// `--all-targets` would leave out the tests that need root.
const ALL_TARGETS: [&str; 5] = ["--lib", "--bins", "--benches", "--test", "*"];

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tracer's tests, on Debian's 6.1 kernel under qemu
    #[arg(long, conflicts_with_all = ["lint", "filters"])]
    vm: bool,
    /// Run only the formatters, linters and type checkers
    #[arg(long, conflicts_with = "filters")]
    lint: bool,
    /// Run only the system tests whose names hold one of these
    filters: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    if args.vm {
        return vm::run();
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
    // Downloads go on while the compiler works.
    let (built, ready) = thread::scope(|scope| {
        let ready =
            scope.spawn(|| Tools::install().and_then(|tools| Ok((Engine::start(&tools.node)?, tools))));
        let targets: &[&str] = if everything { &ALL_TARGETS } else { &["--test", "system"] };
        (shell::run(cargo().arg("--no-run").args(targets)), ready.join())
    });
    let (engine, tools) = ready.map_err(|_| anyhow!("the set-up panicked"))??;
    built?;

    let privileged = |test: &str| {
        let mut command = cargo();
        command.args(["--test", test, "--"]).envs(tools.variables());
        command.env("DOCKER_HOST", engine.host()).env("MCP_AUDIT_TEST_IMAGE", engine::IMAGE);
        if !shell::is_root() {
            // Only the test program runs as root, so that nothing under `target` comes to belong to root.
            let runner = format!("sudo --preserve-env env PATH={}", tools.path().display());
            command.env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER", runner);
        }
        command
    };
    let system = || shell::run(privileged("system").arg(SYSTEM_THREADS).args(&args.filters));
    if !everything {
        return system();
    }
    // Every part runs even if one fails, so that one run shows all that is wrong.
    let mut results = vec![shell::run(cargo().arg("--tests")), shell::run(&mut privileged("tracer"))];
    // The linters take the time that the system tests spend waiting.
    thread::scope(|scope| {
        let lints = scope.spawn(|| lint::besides_clippy(&tools));
        results.push(system());
        results.extend(lints.join().unwrap_or_else(|_| vec![Err(anyhow!("the linters panicked"))]));
    });
    all_of(results)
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
