//! Has the kernel, through Landlock, run only the programs that a manifest names.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr};
use mcp_audit_model::layout::{APP, HOME, TMP, WORK};
use mcp_audit_model::program::Command;

/// The kernel opens these to start other programs.
const STARTERS: [&str; 5] = [
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-musl-x86_64.so.1",
    "/lib/ld-linux-aarch64.so.1",
    "/lib/ld-musl-aarch64.so.1",
    "/usr/bin/env",
];
/// Besides `PATH`, where a program that goes by its bare name may be.
const HELPERS: [&str; 3] = ["/usr/lib/git-core", "/usr/libexec/git-core", "/usr/libexec"];
const ROOTS: [(&str, &str); 4] = [("$PACKAGE", APP), ("$HOME", HOME), ("$TMP", TMP), ("$WORK", WORK)];
/// As much of a script's first line as the kernel reads.
const FIRST_LINE: u64 = 256;

pub(super) fn allow_only(programs: &[String], command: &Command) -> Result<()> {
    let search = command.env.get("PATH").into_iter().flat_map(|path| path.split(':')).chain(HELPERS);
    let mut paths = Vec::from(STARTERS.map(PathBuf::from));
    for program in programs.iter().chain(command.args.first()) {
        if let Some((_, root)) = ROOTS.iter().find(|(name, _)| program.starts_with(name)) {
            // Which file it is may not be known yet, nor whether it is a script.
            paths.extend([root, "/bin/sh", "/bin/bash"].map(PathBuf::from));
        } else {
            paths.extend(
                search.clone().map(|folder| Path::new(folder).join(program)).filter(|it| it.is_file()),
            );
        }
    }
    paths.extend(paths.iter().filter_map(|path| interpreter(path)).collect::<Vec<_>>());

    // Any ruleset forbids moving files between folders, unless it says otherwise, which it can from Linux 5.19.
    let moving = AccessFs::from_all(ABI::V2) & AccessFs::Refer;
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::Execute)
        .context(
            "its kernel has no Landlock; add `landlock` to the `lsm=` list on the kernel's command line",
        )?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(moving)?
        .create()?
        .add_rules(landlock::path_beneath_rules(&paths, AccessFs::Execute))?
        .add_rules(landlock::path_beneath_rules(["/"], moving))?
        .restrict_self()?;
    Ok(())
}

fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(FIRST_LINE).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    line.split_whitespace().next().map(PathBuf::from).filter(|path| path.is_file())
}
