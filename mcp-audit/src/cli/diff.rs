//! `mcp-audit diff`.

use std::path::Path;

use mcp_audit_model::manifest::{Manifest, Severity, Status, store};
use mcp_audit_publish::diff::{compare, markdown, terminal};

use super::comparing::{Format, FormatFlags, Targets, json};
use super::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The version that you trust: a manifest, or a target to audit
    old: String,
    /// The version in question: a manifest, or a target to audit
    new: String,
    /// Exit with status 1 on a change at or above this severity
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "medium")]
    fail_on: Severity,
    #[command(flatten)]
    output: FormatFlags,
    #[command(flatten)]
    targets: Targets,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let ([old, new], storing) = manifests(&args)?;
    let diff = compare(&old, &new);
    print(&match args.output.format() {
        Format::Text => terminal::render(&diff, args.output.length()),
        Format::Markdown => markdown::render(&diff),
        Format::Json => json(&diff)?,
    })?;
    let complete = diff.old.status == Status::Complete && diff.new.status == Status::Complete;
    Ok(match diff.worst() {
        Some(worst) if worst >= args.fail_on => ExitStatus::Found,
        _ if !complete || diff.is_in_doubt(args.fail_on) => ExitStatus::Unseen,
        _ => storing,
    })
}

/// Both sides. Manifests are read before anything is audited, so that a mistake costs no audit.
fn manifests(args: &Args) -> anyhow::Result<([Manifest; 2], ExitStatus)> {
    let (mut stored, mut targets) = (Vec::new(), Vec::new());
    for word in [&args.old, &args.new] {
        if is_manifest(word) {
            stored.push(Some(store::load(Path::new(word))?));
        } else {
            stored.push(None);
            targets.push(&**word);
        }
    }
    let (audited, storing) = if targets.is_empty() {
        Default::default()
    } else {
        args.targets.manifests(&args.targets.specs(&targets)?)?
    };
    let mut audited = audited.into_iter();
    let both: Vec<_> = stored.into_iter().filter_map(|side| side.or_else(|| audited.next())).collect();
    Ok((both.try_into().map_err(|_| anyhow::anyhow!("an audit gave no manifest"))?, storing))
}

/// A `.json` file other than a package's own, or a pipe such as `<(git show HEAD:FILE)`.
fn is_manifest(word: &str) -> bool {
    let path = Path::new(word);
    let is_json =
        path.extension().is_some_and(|extension| extension == "json") && !path.ends_with("package.json");
    let is_pipe = path.exists() && !path.is_file() && !path.is_dir();
    is_pipe || (is_json && !path.is_dir() && !word.starts_with("npm:"))
}
