//! `mcp-audit check`.

mod reviewed;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mcp_audit_model::manifest::{Manifest, Severity, Status, store};
use mcp_audit_model::text::{count, printable};
use mcp_audit_publish::diff::checked::Checked;
use mcp_audit_publish::diff::lock::{self, Lock};
use mcp_audit_publish::diff::reasons;
use mcp_audit_publish::rules::output::add_stale_acceptances;
use mcp_audit_publish::rules::stale_acceptances;
use mcp_audit_targets::target::{self, ServerSpec};

use self::reviewed::Reviewed;
use super::auditing::{Adjustments, Auditing, Freshness, Plan};
use super::comparing::{Format, FormatFlags, json};
use super::outcome::{ExitStatus, note, print};
use super::rules::{Gate, from_here, today};

/// The most characters of a reason.
const REASON_LIMIT: usize = 1000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// With --update and --reason, audit and approve only these: each a listed package's name, target or id
    #[arg(value_name = "SERVER", requires = "update", requires = "reason")]
    servers: Vec<String>,
    /// The list of servers; their approvals are in mcp-audit.lock/ beside it
    #[arg(long, value_name = "FILE", default_value = target::LIST_FILE)]
    list: PathBuf,
    /// Approve what the servers do now
    #[arg(long)]
    update: bool,
    /// Why you approve it. It is recorded beside the approval
    #[arg(long, value_name = "TEXT", requires = "update", value_parser = reason)]
    reason: Option<String>,
    /// Exit with 1, and do not approve it, if a server breaks a rule in this file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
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
    let mut gate = Gate::new(args.rules.as_deref(), args.sarif.as_deref())?;
    let (specs, lines) = chosen(&args)?;
    let lock = Lock(args.list.with_file_name(lock::FOLDER));
    // An approval that cannot be read should cost no audit. Updating replaces it.
    for path in lock.approvals().iter().filter(|_| !args.update) {
        store::load(path).context("an approval is unreadable; restore it, or replace it with --update")?;
    }
    for path in lock.approvals().iter().filter(|_| args.update) {
        reasons::earlier(path)?;
    }
    let (fresh, storing) =
        args.auditing.run(&specs, &Plan { out: &args.out, freshness: Freshness::Afresh, resume: false })?;
    let mut unlisted = unlisted(&lock, &fresh)?;
    // The approvals of the servers that were not named are not ours to judge.
    unlisted.retain(|_| args.servers.is_empty());
    let (mut all, list) = (Vec::new(), from_here(&args.list));
    for ((spec, fresh), line) in specs.iter().zip(&fresh).zip(lines) {
        let mut one = review(&lock, spec, fresh, &mut gate, &args);
        if one.is_approved_now() {
            reasons::record(&lock.path(&fresh.server), &one.checked, args.reason.as_deref(), today())?;
            lock.approve(fresh)?;
            one.updated = true;
            one.newly_approved = one.checked.at_stake();
        }
        gate.log.add_check(&one.checked, &list, line);
        add_stale_acceptances(&mut gate.log, &fresh.server, &list, line, &one.stale_acceptances);
        all.push(one);
    }
    if args.update {
        unlisted.iter().try_for_each(|path| remove(path))?;
    } else if !unlisted.is_empty() {
        let approvals = count(unlisted.len(), "approval");
        note(&format!("warning: {approvals} matched no listed server; --update removes such approvals"));
    }
    if args.servers.is_empty() {
        gate.warn_of_exceptions_for_no_server();
    }
    report(&all, &args)?;
    Ok(all.iter().map(Reviewed::status).fold(storing.max(gate.finish()?), ExitStatus::max))
}

/// The entries to audit, and their lines in the list.
fn chosen(args: &Args) -> anyhow::Result<(Vec<ServerSpec>, Vec<usize>)> {
    let (mut specs, lines): (Vec<_>, Vec<_>) = target::read_list_with_lines(&args.list)?.into_iter().unzip();
    args.adjustments.apply(&mut specs)?;
    ensure!(!specs.is_empty(), "{} lists no server; `mcp-audit init` writes a list", args.list.display());
    if args.servers.is_empty() {
        return Ok((specs, lines));
    }
    let places = target::select(&specs, &args.servers)?;
    Ok(places.into_iter().map(|place| (specs[place].clone(), lines[place])).unzip())
}

fn review(lock: &Lock, spec: &ServerSpec, fresh: &Manifest, gate: &mut Gate, args: &Args) -> Reviewed {
    let approval = lock.approval(&fresh.server).ok().flatten();
    Reviewed {
        checked: Checked::new(approval.as_ref(), fresh, &spec.accept, args.fail_on),
        rules: gate.judge(fresh, Some(&spec.target), &spec.accept),
        stale_acceptances: stale_acceptances(fresh, &spec.accept),
        updated: false,
        newly_approved: Vec::new(),
        command: approving(spec, &args.list),
        updating: args.update,
    }
}

/// The command that approves one entry.
fn approving(spec: &ServerSpec, list: &Path) -> String {
    let word = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let list = Some(from_here(list)).filter(|list| list != target::LIST_FILE);
    let list = list.map(|list| format!(" --list {}", word(&list))).unwrap_or_default();
    format!("mcp-audit check{list} --update {} --reason TEXT", word(&spec.label()))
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

fn remove(approval: &Path) -> anyhow::Result<()> {
    fs::remove_file(approval).with_context(|| format!("cannot remove {}", approval.display()))?;
    // An earlier release wrote none.
    let _ = fs::remove_file(reasons::beside(approval));
    note(&format!("removed {}, whose server is not listed", approval.display()));
    Ok(())
}

fn report(all: &[Reviewed], args: &Args) -> anyhow::Result<()> {
    let length = args.output.length();
    print(&match args.output.format() {
        Format::Text => Vec::from_iter(all.iter().map(|one| one.for_terminal(length))).join("\n"),
        Format::Markdown => reviewed::for_markdown(all),
        Format::Json => json(&serde_json::json!({ "updated": args.update, "servers": all }))?,
    })?;
    if args.reason.is_none() {
        // A closed stderr is no reason to stop.
        let _ = anstream::stderr().write_all(reviewed::warning(all, length).as_bytes());
    }
    if let Some(path) = &args.summary {
        let file = fs::File::options().create(true).append(true).open(path);
        let written = file.and_then(|mut file| file.write_all(reviewed::for_markdown(all).as_bytes()));
        written.with_context(|| format!("cannot append to {}", path.display()))?;
    }
    Ok(())
}

fn reason(text: &str) -> Result<String, String> {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let fits = (1..=REASON_LIMIT).contains(&text.chars().count());
    fits.then_some(text).ok_or(format!("say why you approve it, in at most {REASON_LIMIT} characters"))
}
