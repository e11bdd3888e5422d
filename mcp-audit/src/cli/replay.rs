//! `mcp-audit replay`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use mcp_audit_findings::judge::Trail;
use mcp_audit_model::manifest::{Manifest, Phase, Status};
use mcp_audit_model::text::printable;
use mcp_audit_publish::render;
use mcp_audit_targets::target;

use super::auditing::{Adjustments, Auditing, Finished, Freshness, Plan};
use super::outcome::{ExitStatus, print};
use super::show::evidence_of;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What was audited. Name the tool with --tool; without one, only its ports are probed
    target: String,
    /// Install and run it as this list says. TARGET is then a listed package's name, target or id
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    #[command(flatten)]
    adjustments: Adjustments,
    #[command(flatten)]
    auditing: Auditing,
}

pub(super) fn run(args: Args) -> Result<ExitStatus> {
    let mut spec = match &args.list {
        Some(list) => {
            let mut specs = target::read_list(list)?;
            let places = target::select(&specs, &[args.target])?;
            specs.swap_remove(places[0])
        }
        None => target::from_words(&args.target)?,
    };
    let auditing = args.auditing.replaying()?;
    args.adjustments.apply(std::slice::from_mut(&mut spec))?;
    let out = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut status = ExitStatus::Unseen;
    let plan = Plan { out: out.path(), freshness: Freshness::Cached, resume: false };
    auditing.run_each(&[spec], &plan, &mut |_, finished| {
        status = tell(finished, auditing.replayed())?;
        Ok(())
    })?;
    Ok(status)
}

fn tell(Finished { mut manifest, path, .. }: Finished, tools: &[String]) -> Result<ExitStatus> {
    let evidence = path.map(|path| evidence_of(&path, &manifest.server)).transpose()?.flatten();
    let Some((record, canaries)) = evidence.filter(|_| manifest.status != Status::Failed) else {
        print(&render::summary(&manifest, &[]))?;
        return Ok(ExitStatus::Unseen);
    };
    if let Some(unknown) = tools.iter().find(|name| !manifest.coverage.tools.contains_key(*name)) {
        bail!("{} has no tool {unknown:?}; `mcp-audit audit` lists those that it has", manifest.server);
    }
    manifest.findings.retain(|finding| {
        finding.flaw.is_some()
            && match &finding.phase {
                Phase::Tool(name) => tools.contains(name),
                _ => tools.is_empty(),
            }
    });
    if manifest.findings.is_empty() {
        let (words, status) = without_a_flaw(&manifest, tools);
        print(&format!("{}\n", printable(&format!("{}: {words}", manifest.server))))?;
        return Ok(status);
    }
    let trail = Trail::new(&record, &canaries);
    print(&render::findings_of(&manifest, &|step| trail.lines(step)))?;
    Ok(ExitStatus::Found)
}

fn without_a_flaw(manifest: &Manifest, tools: &[String]) -> (String, ExitStatus) {
    match tools.iter().find(|name| !manifest.coverage.tools[*name].is_exercised()) {
        Some(name) => (
            format!("{name} did not work, so its probes show nothing; `mcp-audit audit` says why"),
            ExitStatus::Unseen,
        ),
        None => ("no probe took effect".into(), ExitStatus::Clean),
    }
}
