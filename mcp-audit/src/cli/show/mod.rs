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
use mcp_audit_model::manifest::{Ecosystem, Manifest, Server, Severity, store};
use mcp_audit_publish::render;
use mcp_audit_targets::target::{self, Published, ServerSpec, Target};

use super::outcome::verdict;
use super::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A manifest that `audit` wrote; with --feed, a target such as npm:NAME@VERSION
    #[arg(value_name = "MANIFEST")]
    what: String,
    /// Print only the summary that `audit` prints
    #[arg(long, conflicts_with_all = ["json", "evidence"])]
    summary: bool,
    /// Print the raw events and requests behind each finding, and how much each noise rule left out
    #[arg(long, conflicts_with_all = ["json", "feed"])]
    evidence: bool,
    /// Print the manifest as JSON
    #[arg(long)]
    json: bool,
    /// Take acceptances from this list [default: mcp-audit.toml, if it is here]
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Exit as `audit` would at this severity [default: high with --feed; without it, always exit 0]
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    #[command(flatten)]
    published: feed::Args,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let (manifest, preface, fail_on) = match args.published.look_up(&args.what)? {
        None => (load(&args.what)?, String::new(), args.fail_on),
        Some(Ok(found)) => (found.manifest, found.provenance, args.fail_on.or(Some(Severity::High))),
        Some(Err(unknown)) => {
            anstream::eprintln!("not known: {unknown}");
            return Ok(ExitStatus::Unseen);
        }
    };
    let accepted = acceptances(args.list.as_deref(), &manifest.server)?;
    if args.json {
        anstream::eprint!("{preface}");
        print(&store::to_json(&manifest))?;
    } else if args.evidence {
        print(&with_evidence(Path::new(&args.what), &manifest, &accepted)?)?;
    } else if args.summary {
        print(&(preface + &render::summary(&manifest, &accepted)))?;
    } else {
        print(&(preface + &render::detail(&manifest, &accepted, &|_| Vec::new())))?;
    }
    Ok(fail_on.map_or(ExitStatus::Clean, |severity| verdict(&manifest, &accepted, severity)))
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

fn acceptances(list: Option<&Path>, server: &Server) -> anyhow::Result<Vec<Acceptance>> {
    let here = Some(Path::new(target::LIST_FILE)).filter(|path| path.exists());
    let specs = list.or(here).map(target::read_list).transpose()?.unwrap_or_default();
    Ok(specs.into_iter().filter(|spec| describes(spec, server)).flat_map(|spec| spec.accept).collect())
}

fn describes(spec: &ServerSpec, server: &Server) -> bool {
    let same_package = match &spec.target {
        Target::Local { path } => {
            let described =
                fs::read(path.join("package.json")).ok().and_then(|json| serde_json::from_slice(&json).ok());
            let name = described.and_then(|it: serde_json::Value| Some(it["name"].as_str()?.to_owned()));
            let name = name.or_else(|| Some(path.file_stem()?.to_str()?.into()));
            server.ecosystem == Ecosystem::Local && name.as_ref() == Some(&server.name)
        }
        published => Published::of(published).is_some_and(|wanted| wanted.may_be(server)),
    };
    same_package && spec.id == server.id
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
