//! Formatters, linters and type checkers, for every language in the repository.

use std::process::Command;

use anyhow::Result;

use super::tools::Tools;
use crate::{ebpf, shell};

/// Has a build run clippy with `-D warnings` on the workspace's crates, by the means that `cargo clippy` uses.
/// That command would compile every dependency a second time.
pub(super) fn clippy(cargo: &mut Command) -> &mut Command {
    cargo.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver").env("CLIPPY_ARGS", "-Dwarnings")
}

pub(super) fn besides_clippy(tools: &Tools) -> Vec<Result<()>> {
    vec![
        shell::run(shell::cargo().args(["fmt", "--all", "--check"])),
        other_languages(tools),
        dependencies(),
        ebpf::clippy().and_then(|()| ebpf::check()),
    ]
}

fn dependencies() -> Result<()> {
    let deny = shell::conda("cargo-deny", &["--no-deps", "cargo-deny=0.19"])?.join("bin/cargo-deny");
    shell::run(
        Command::new(deny)
            .current_dir(shell::root())
            .args(["--locked", "check", "bans", "licenses", "sources"]),
    )
}

fn other_languages(tools: &Tools) -> Result<()> {
    let python = |program: &str| tools.command(tools.python.join("bin").join(program));
    let node = |program: &str| tools.command(tools.node_modules.join(".bin").join(program));
    check(python("ruff").args(["check", "--quiet", "--no-cache"]), &["*.py"])?;
    check(python("ruff").args(["format", "--quiet", "--no-cache", "--check"]), &["*.py"])?;
    check(python("mypy").args(["--strict", "--cache-dir=/dev/null"]), &["mcp-audit/crates/*.py"])?;
    // What an earlier release wrote cannot be mended.
    let scripts = ["*.js", "*.mjs", ":!mcp-audit/tests/released/data"];
    check(node("eslint").env("NODE_PATH", &tools.node_modules).arg("--max-warnings=0"), &scripts)?;
    let strictly = ["--noEmit", "--allowJs", "--checkJs", "--strict", "--target", "es2022"];
    let in_a_page = ["--lib", "es2022,dom,dom.iterable"];
    check(node("tsc").args(strictly).args(in_a_page), &["mcp-audit/crates/publish/*.js"])?;
    let in_node =
        ["--lib", "es2022", "--module", "node16", "--resolveJsonModule", "--skipLibCheck", "--typeRoots"];
    let types = tools.node_modules.join("@types");
    check(node("tsc").args(strictly).args(in_node).arg(types), &["mcp-audit/crates/worker/*.js"])?;
    let strict_c = [
        "-fanalyzer",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Wno-nonnull-compare",
        "-DCLOCK_FILE=\"\"",
        "-S",
        "-o",
        "/dev/null",
    ];
    check(tools.command("gcc").args(strict_c), &["mcp-audit/crates/*.c"])?;
    check(&mut tools.command("shellcheck"), &["*.sh", ".ci/run"])
}

/// Runs a checker on the tracked files that match.
fn check(checker: &mut Command, patterns: &[&str]) -> Result<()> {
    let files =
        shell::read(Command::new("git").current_dir(shell::root()).args(["ls-files", "--"]).args(patterns))?;
    anyhow::ensure!(!files.is_empty(), "no tracked file matches {patterns:?}");
    shell::run(checker.args(files.lines()))
}
