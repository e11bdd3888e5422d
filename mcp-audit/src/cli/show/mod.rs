//! `mcp-audit show`.

mod feed;
mod npm;

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::observe::{Account, observe};
use mcp_audit_findings::judge::Trail;
use mcp_audit_findings::stored;
use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::evidence::Record;
use mcp_audit_model::manifest::{Manifest, Server, Severity, store};
use mcp_audit_publish::render;
use mcp_audit_targets::target::{self, ServerSpec, Target};

use super::comparing::json;
use super::outcome::verdict;
use super::rules::{self, Judged, RuleFlags};
use super::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A manifest that `audit` wrote; with --feed, a target such as npm:NAME@VERSION
    #[arg(value_name = "MANIFEST")]
    what: String,
    /// Print only the summary that `audit` prints
    #[arg(long, conflicts_with_all = ["json", "evidence", "markdown"])]
    summary: bool,
    /// Print the raw events and requests behind each finding, and how much each noise rule left out
    #[arg(long, conflicts_with_all = ["json", "feed", "markdown"])]
    evidence: bool,
    /// Print the manifest as JSON
    #[arg(long)]
    json: bool,
    /// Take acceptances from this list [default: mcp-audit.toml, if it is here]
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Exit as `audit` would at this severity [default: high with --feed; without it, exit 0 unless --rules says otherwise]
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    published: feed::Args,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let mut gate = args.rules.gate()?;
    let (manifest, preface, fail_on, asked) = match args.published.look_up(&args.what)? {
        None => (load(&args.what)?, String::new(), args.fail_on, None),
        Some(Ok(found)) => {
            let asked = target::from_words(&args.what)?.target;
            (found.manifest, found.provenance, args.fail_on.or(Some(Severity::High)), Some(asked))
        }
        Some(Err(unknown)) => {
            anstream::eprintln!("not known: {unknown}");
            return Ok(ExitStatus::Unseen);
        }
    };
    let entries = entries(args.list.as_deref(), &manifest.server)?;
    let listed = entries.iter().map(|spec| &spec.target).min_by_key(|target| target.is_pinned());
    let accepted: Vec<_> = entries.iter().flat_map(|spec| spec.accept.clone()).collect();
    let compliance = gate.judge(&manifest, asked.as_ref().or(listed), &accepted);
    let ruling =
        compliance.as_ref().map(|it| format!("\n{}", it.for_terminal(&manifest.server))).unwrap_or_default();
    if args.json {
        anstream::eprint!("{preface}");
        print(&json(&Judged { manifest: &manifest, rules: compliance.as_ref() })?)?;
    } else if let Some(compliance) = compliance.filter(|_| args.rules.markdown) {
        anstream::eprint!("{preface}");
        print(&compliance.for_markdown_with_coverage(&manifest))?;
    } else if args.evidence {
        print(&(with_evidence(Path::new(&args.what), &manifest, &accepted)? + &ruling))?;
    } else if args.summary {
        print(&(preface + &render::summary(&manifest, &accepted) + &ruling))?;
    } else {
        print(&(preface + &render::detail(&manifest, &accepted, &|_| Vec::new()) + &ruling))?;
    }
    rules::warn_of_stale_acceptances(&manifest, &accepted);
    let status = fail_on.map_or(ExitStatus::Clean, |severity| verdict(&manifest, &accepted, severity));
    Ok(status.max(gate.finish()?))
}

fn load(text: &str) -> anyhow::Result<Manifest> {
    let path = Path::new(text);
    if path.is_dir() {
        anyhow::bail!(
            "{text} is a folder; name a manifest in it, or run `mcp-audit report {text} --out SITE`"
        );
    }
    if !path.exists() && text.parse().is_ok_and(|target| !matches!(target, Target::Local { .. })) {
        anyhow::bail!("{text} is a target, not a manifest; audit it, or look it up with --feed LOCATION");
    }
    Ok(store::load(path)?)
}

/// The entries of the list that may be this server.
fn entries(list: Option<&Path>, server: &Server) -> anyhow::Result<Vec<ServerSpec>> {
    let here = Some(Path::new(target::LIST_FILE)).filter(|path| path.exists());
    let specs = list.or(here).map(target::read_list).transpose()?.unwrap_or_default();
    Ok(specs.into_iter().filter(|spec| spec.describes(server)).collect())
}

fn with_evidence(path: &Path, manifest: &Manifest, accepted: &[Acceptance]) -> anyhow::Result<String> {
    let file = evidence_path(path, &manifest.server);
    let Some((record, canaries)) = evidence_of(path, &manifest.server)? else {
        let detail = render::detail(manifest, accepted, &|_| Vec::new());
        let cure = "It stays on the machine that ran the audit; audit the server again to get it.";
        return Ok(format!("{detail}\nThe evidence is absent from {}. {cure}\n", file.display()));
    };
    let trail = Trail::new(&record, &canaries);
    let detail = render::detail(manifest, accepted, &|step| trail.lines(step));
    let account = account(&observe(&record, &canaries).account);
    let code = record
        .session
        .code
        .as_ref()
        .map(|code| format!("\n{}", render::code_run(code, usize::MAX)))
        .unwrap_or_default();
    Ok(format!("{detail}{code}\n{account}\nAll the evidence is in {}, as JSON lines.\n", file.display()))
}

fn account(account: &Account) -> String {
    let noise =
        account.noise.iter().map(|(rule, count)| (*count, format!("noise  {}: {}", rule.name(), rule.why())));
    let lines = [(account.facts, "facts".into()), (account.gaps, "gaps".into())].into_iter().chain(noise);
    let lines: String = lines.map(|(count, text)| format!("  {count:>7}  {text}\n")).collect();
    format!("What became of its {} events, requests and payloads\n{lines}", account.total())
}

/// Beside the manifest at `OUT/ECOSYSTEM/NAME/FILE` is `OUT/.evidence/ECOSYSTEM/NAME/FILE`.
fn evidence_path(manifest: &Path, server: &Server) -> PathBuf {
    let manifest = manifest.canonicalize().unwrap_or_else(|_| manifest.into());
    let folder = store::folder(server);
    let beside = manifest.parent().unwrap_or(&manifest);
    let out =
        beside.ancestors().nth(folder.iter().count()).filter(|_| beside.ends_with(&folder)).unwrap_or(beside);
    out.join(store::EVIDENCE_FOLDER)
        .join(folder)
        .join(manifest.file_name().unwrap_or_default())
        .with_extension("jsonl")
}

/// The evidence of the manifest at `path`, if this machine has it.
pub(super) fn evidence_of(path: &Path, server: &Server) -> anyhow::Result<Option<(Record, Canaries)>> {
    Ok(read_evidence(&evidence_path(path, server))?.filter(|(record, _)| record.subject.server == *server))
}

fn read_evidence(file: &Path) -> anyhow::Result<Option<(Record, Canaries)>> {
    let read = || match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => anyhow::Ok(None),
        bytes => Ok(Some(stored::read(&bytes?)?)),
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}
