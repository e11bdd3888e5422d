//! `mcp-audit rejudge`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use mcp_audit_findings::stored::{self, Rejudged};
use mcp_audit_model::disk;
use mcp_audit_model::manifest::store::{self, EVIDENCE_FOLDER, StoreError};
use mcp_audit_model::manifest::{FindingCode, Manifest};
use mcp_audit_model::parallel;
use mcp_audit_model::text::{count, printable};
use mcp_audit_publish::render::overview::Verdict;
use walkdir::WalkDir;

use super::outcome::{ExitStatus, note, print};

/// An audit stores no more.
const EVIDENCE_LIMIT: u64 = 1 << 30;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder that `audit` wrote, with its .evidence/
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where the manifests go [default: in place of the old ones]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// What came of one manifest.
struct Done {
    /// A line that says how it differs from the stored one, if it does.
    change: Option<String>,
    lacks: Option<&'static str>,
}

pub(super) fn run(args: Args) -> Result<ExitStatus> {
    let names = Vec::from_iter(names(&args.folder)?);
    let out = args.out.as_ref().unwrap_or(&args.folder);
    let (mut rejudged, mut changed, mut lacking) = (0, 0, BTreeMap::<_, usize>::new());
    for (name, done) in names.iter().zip(parallel::map(&names, |name| rejudge(&args.folder, name, out))) {
        match done {
            Ok(Done { change, lacks }) => {
                (rejudged, changed) = (rejudged + 1, changed + usize::from(change.is_some()));
                lacks.into_iter().for_each(|lacks| *lacking.entry(lacks).or_default() += 1);
                change.iter().try_for_each(|line| print(&format!("{}\n", printable(line))))?;
            }
            Err(error) => note(&format!("not rejudged: {}: {error:#}", args.folder.join(name).display())),
        }
    }
    for (lacks, number) in lacking {
        let manifests = count(number, "manifest");
        note(&format!(
            "warning: the evidence of {manifests} is from an older release, and lacks {lacks}; audit again to see those"
        ));
    }
    print(&format!(
        "{}: {rejudged} of {} rejudged, {changed} changed\n",
        out.display(),
        count(names.len(), "manifest")
    ))?;
    Ok(if rejudged == names.len() { ExitStatus::Clean } else { ExitStatus::Unseen })
}

/// The path from `folder` of each manifest that is there, or whose evidence is.
fn names(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let evidence = folder.join(EVIDENCE_FOLDER);
    match fs::read_dir(&evidence) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            bail!("cannot read {}; run this as the user who ran the audits", evidence.display())
        }
        listed => listed.with_context(|| {
            format!("{} has no {EVIDENCE_FOLDER}/; name the folder that `audit` wrote, on the machine that ran it", folder.display())
        })?,
    };
    let mut names = BTreeSet::new();
    for (root, extension) in [(folder, "json"), (&evidence, "jsonl")] {
        for ecosystem in store::ECOSYSTEM_FOLDERS.map(|name| root.join(name)).iter().filter(|it| it.exists())
        {
            for entry in WalkDir::new(ecosystem) {
                let path = entry?.into_path();
                if path.is_file() && path.extension().is_some_and(|it| it == extension) {
                    names.insert(path.strip_prefix(root)?.with_extension("json"));
                }
            }
        }
    }
    // A failure's manifest is removed when a later audit succeeds.
    names.retain(|name| !name.to_string_lossy().ends_with(".failed.json") || folder.join(name).exists());
    ensure!(
        !names.is_empty(),
        "{} holds no manifest and no evidence; `mcp-audit audit` writes both",
        folder.display()
    );
    Ok(names)
}

fn rejudge(folder: &Path, name: &Path, out: &Path) -> Result<Done> {
    let before = match store::load(&folder.join(name)) {
        Err(newer @ StoreError::Newer { .. }) => return Err(newer.into()),
        // One that is missing or damaged is made again.
        loaded => loaded.ok(),
    };
    ensure!(!before.as_ref().is_some_and(Manifest::is_watched), "`watch` learnt it, and keeps no evidence");
    let evidence = folder.join(EVIDENCE_FOLDER).join(name).with_extension("jsonl");
    let size = fs::metadata(&evidence).ok().context("its evidence is absent; audit the server again")?.len();
    ensure!(size <= EVIDENCE_LIMIT, "its evidence is larger than 1 GiB, which no audit stores");
    let bytes = fs::read(&evidence).with_context(|| format!("cannot read {}", evidence.display()))?;
    let Rejudged { mut manifest, lacks } = stored::rejudge(&bytes)?;
    if before.iter().flat_map(|before| &before.findings).any(|it| it.code == FindingCode::Withheld) {
        manifest.withhold_flaws();
    }
    ensure!(
        before.as_ref().is_none_or(|before| before.server == manifest.server),
        "its evidence is of another package; audit the server again"
    );
    let (json, path) = (store::to_json(&manifest), out.join(name));
    if !fs::read(&path).is_ok_and(|there| there == json.as_bytes()) {
        disk::write_atomically(&path, json.as_bytes(), 0o644)?;
    }
    let verdict = |manifest: &Manifest| Verdict::of(manifest, &[]).phrase_for(manifest);
    let change = match before {
        Some(before) if before == manifest => None,
        Some(before) if verdict(&before) == verdict(&manifest) => {
            Some(format!("still {}", verdict(&manifest)))
        }
        before => Some(format!(
            "was {}, now {}",
            before.as_ref().map_or("missing".into(), verdict),
            verdict(&manifest)
        )),
    };
    Ok(Done { change: change.map(|change| format!("{}  {change}", manifest.server)), lacks })
}
