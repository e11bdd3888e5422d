//! `mcp-audit check`.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mcp_audit_model::manifest::{Manifest, Severity, Status, store};
use mcp_audit_model::text::{count, printable};
use mcp_audit_publish::diff::checked::{Checked, Judgement};
use mcp_audit_publish::diff::lock::{self, Lock};
use mcp_audit_publish::diff::{markdown, sarif, terminal};
use mcp_audit_targets::target::{self, ServerSpec};

use super::auditing::{Adjustments, Auditing, Freshness, Plan};
use super::comparing::{Format, FormatFlags, json};
use super::outcome::{ExitStatus, note, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The list of servers; their approvals are in mcp-audit.lock/ beside it
    #[arg(long, value_name = "FILE", default_value = target::LIST_FILE)]
    list: PathBuf,
    /// Approve what the servers do now
    #[arg(long)]
    update: bool,
    /// Exit with status 1 on a change at or above this severity
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "medium")]
    fail_on: Severity,
    /// Also write the results to this file, as SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Also append the results to this file, as Markdown
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    output: FormatFlags,
    /// Where the fresh manifests and their evidence go
    #[arg(long, value_name = "DIR", default_value = "manifests", env = "MCP_AUDIT_OUT")]
    out: PathBuf,
    #[command(flatten)]
    adjustments: Adjustments,
    #[command(flatten)]
    auditing: Auditing,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let mut specs = target::read_list(&args.list)?;
    args.adjustments.apply(&mut specs)?;
    ensure!(!specs.is_empty(), "{} lists no server; `mcp-audit init` writes a list", args.list.display());
    let lock = Lock(args.list.with_file_name(lock::FOLDER));
    // An approval that cannot be read should cost no audit. Updating replaces it.
    for path in lock.approvals().iter().filter(|_| !args.update) {
        store::load(path).context("an approval is unreadable; restore it, or replace it with --update")?;
    }
    let (fresh, storing) =
        args.auditing.run(&specs, &Plan { out: &args.out, freshness: Freshness::Afresh, resume: false })?;
    let unlisted = unlisted(&lock, &fresh)?;
    let checked: Vec<_> =
        specs.iter().zip(&fresh).map(|(spec, fresh)| judge(&lock, spec, fresh, &args)).collect();
    if args.update {
        update(&lock, &fresh, &unlisted)?;
    } else if !unlisted.is_empty() {
        let approvals = count(unlisted.len(), "approval");
        note(&format!("warning: {approvals} matched no listed server; --update removes such approvals"));
    }
    report(&checked, &args)?;
    Ok(checked.iter().map(|checked| status(checked, args.update)).fold(storing, ExitStatus::max))
}

fn judge(lock: &Lock, spec: &ServerSpec, fresh: &Manifest, args: &Args) -> Checked {
    let approval = lock.approval(&fresh.server).ok().flatten();
    Checked::new(approval.as_ref(), fresh, &spec.accept, args.fail_on)
}

/// The approvals that belong to none of these servers.
fn unlisted(lock: &Lock, fresh: &[Manifest]) -> anyhow::Result<Vec<PathBuf>> {
    let mut listed = BTreeSet::new();
    for Manifest { server, status, .. } in fresh {
        let is_first = listed.insert(lock.path(server)) || *status == Status::Failed;
        ensure!(is_first, "the list has {} twice; give each entry its own id", printable(&server.name));
    }
    // A server that could not be fetched may not have told us its name.
    let all_named = fresh.iter().all(|manifest| manifest.status != Status::Failed);
    Ok(lock.approvals().into_iter().filter(|path| all_named && !listed.contains(path)).collect())
}

/// A failed audit approves nothing, and leaves the approval that there was.
fn update(lock: &Lock, fresh: &[Manifest], unlisted: &[PathBuf]) -> anyhow::Result<()> {
    fresh.iter().filter(|manifest| manifest.status != Status::Failed).try_for_each(|m| lock.approve(m))?;
    for path in unlisted {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        note(&format!("removed {}, whose server is not listed", path.display()));
    }
    Ok(())
}

fn has_no_gap(checked: &Checked) -> bool {
    checked.gaps.is_empty() && checked.deferred_gaps.is_empty()
}

fn status(checked: &Checked, updated: bool) -> ExitStatus {
    match checked.result {
        _ if updated && checked.status != Status::Failed && has_no_gap(checked) => ExitStatus::Clean,
        _ if updated => ExitStatus::Unseen,
        Judgement::Passed => ExitStatus::Clean,
        Judgement::Changed | Judgement::Unapproved => ExitStatus::Found,
        Judgement::Unknown => ExitStatus::Unseen,
    }
}

/// What came of one server, and what to do about it.
fn conclusion(checked: &Checked, updated: bool) -> &'static str {
    match checked.result {
        _ if updated && checked.status == Status::Failed => "The audit failed, so nothing was approved.",
        Judgement::Unknown if checked.status == Status::Failed => "The audit failed. Fix its cause, above.",
        _ if updated && has_no_gap(checked) => "Approved.",
        _ if updated => {
            "Approved, but every check will exit with 3 until each gap is fixed or accepted in the list."
        }
        Judgement::Passed if !checked.deferred_gaps.is_empty() => {
            "Passed: the package is the same, but this mcp-audit finds gaps that its approval was not held to. Fix each or accept it in the list, then run `mcp-audit check --update`."
        }
        Judgement::Passed if checked.diff.only_rules_differ => {
            "Passed: the code is the same, and mcp-audit's rules are not. Read what is unknown, then run `mcp-audit check --update`."
        }
        Judgement::Passed => "Passed.",
        Judgement::Changed => "Changed. If you trust the change, approve it with `mcp-audit check --update`.",
        Judgement::Unapproved => "Not approved yet. Read what it does, then run `mcp-audit check --update`.",
        Judgement::Unknown if checked.gaps.is_empty() => {
            "It cannot be compared with its approval. Read what is unknown, then run `mcp-audit check --update`."
        }
        Judgement::Unknown => "Not all of it could be seen. Fix each gap, or accept it in the list.",
    }
}

fn report(checked: &[Checked], args: &Args) -> anyhow::Result<()> {
    let each = |render: &dyn Fn(&Checked) -> String| {
        let pages = checked.iter().map(|one| format!("{}{}\n", render(one), conclusion(one, args.update)));
        pages.collect::<Vec<_>>().join("\n")
    };
    let as_markdown = || each(&|one| markdown::render(&one.diff) + "\n");
    print(&match args.output.format() {
        Format::Text => each(&|one| terminal::render(&one.diff, args.output.length())),
        Format::Markdown => as_markdown(),
        Format::Json => json(&serde_json::json!({ "updated": args.update, "servers": checked }))?,
    })?;
    if let Some(path) = &args.summary {
        let file = fs::File::options().create(true).append(true).open(path);
        let written = file.and_then(|mut file| file.write_all(as_markdown().as_bytes()));
        written.with_context(|| format!("cannot append to {}", path.display()))?;
    }
    if let Some(path) = &args.sarif {
        let log = sarif::render(&from_here(&args.list), checked.iter().zip(target::list_lines(&args.list)?));
        fs::write(path, log).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// A path as code scanning wants it: relative to the checkout, which is the current folder.
fn from_here(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let relative = path.strip_prefix(&here).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    relative.to_string_lossy().into_owned()
}
