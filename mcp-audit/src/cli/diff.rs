//! `mcp-audit diff`.

use std::path::{Path, PathBuf};

use super::auditing::{Adjustments, Auditing, Freshness, Plan};
use super::{ExitStatus, print};
use crate::diff::terminal::{self, Length};
use crate::diff::{compare, markdown};
use crate::manifest::{Manifest, Severity, Status, store};
use crate::target::{self, ServerSpec};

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
    output: Output,
    #[command(flatten)]
    targets: Targets,
}

/// How `diff` and `history` come by the manifests of targets.
#[derive(Debug, clap::Args)]
pub struct Targets {
    /// Where manifests are stored, and reused from if they were made in the same way
    #[arg(long, value_name = "DIR", default_value = "manifests")]
    out: PathBuf,
    #[command(flatten)]
    adjustments: Adjustments,
    #[command(flatten)]
    pub auditing: Auditing,
}

impl Targets {
    pub fn spec(&self, words: &str) -> anyhow::Result<ServerSpec> {
        let mut spec = target::from_words(words)?;
        self.adjustments.apply(&mut spec)?;
        Ok(spec)
    }

    pub fn manifests(&self, specs: &[ServerSpec]) -> anyhow::Result<Vec<Manifest>> {
        self.auditing.run(specs, &Plan { out: &self.out, freshness: Freshness::Cached, resume: true })
    }
}

/// How `diff`, `history` and `check` print their results.
#[derive(Debug, clap::Args)]
pub struct Output {
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Short for --format markdown
    #[arg(long, conflicts_with_all = ["format", "json"])]
    markdown: bool,
    /// List every change, and every word of a description
    #[arg(long)]
    all: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "terminal")]
    Text,
    Markdown,
    Json,
}

impl Output {
    pub fn format(&self) -> Format {
        match self {
            Self { json: true, .. } => Format::Json,
            Self { markdown: true, .. } => Format::Markdown,
            _ => self.format,
        }
    }

    pub fn length(&self) -> Length {
        if self.all { Length::Full } else { Length::Abridged }
    }
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

pub fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let [old, new] = manifests(&args)?;
    let diff = compare(&old, &new);
    print(&match args.output.format() {
        Format::Text => terminal::render(&diff, args.output.length()),
        Format::Markdown => markdown::render(&diff),
        Format::Json => json(&diff)?,
    })?;
    let complete = old.status == Status::Complete && new.status == Status::Complete;
    Ok(match diff.worst() {
        Some(worst) if worst >= args.fail_on => ExitStatus::Found,
        _ if !complete || diff.is_in_doubt(args.fail_on) => ExitStatus::Unseen,
        _ => ExitStatus::Clean,
    })
}

/// Both sides. Manifests are read before anything is audited, so that a mistake costs no audit.
fn manifests(args: &Args) -> anyhow::Result<[Manifest; 2]> {
    let (mut stored, mut specs) = (Vec::new(), Vec::new());
    for word in [&args.old, &args.new] {
        if is_manifest(word) {
            stored.push(Some(store::load(Path::new(word))?));
        } else {
            stored.push(None);
            specs.push(args.targets.spec(word)?);
        }
    }
    let audited = if specs.is_empty() { vec![] } else { args.targets.manifests(&specs)? };
    let mut audited = audited.into_iter();
    let both: Vec<_> = stored.into_iter().filter_map(|side| side.or_else(|| audited.next())).collect();
    both.try_into().map_err(|_| anyhow::anyhow!("an audit gave no manifest"))
}

/// A `.json` file other than a package's own, or a pipe such as `<(git show HEAD:FILE)`.
fn is_manifest(word: &str) -> bool {
    let path = Path::new(word);
    let is_json =
        path.extension().is_some_and(|extension| extension == "json") && !path.ends_with("package.json");
    let is_pipe = path.exists() && !path.is_file() && !path.is_dir();
    is_pipe || (is_json && !path.is_dir() && !word.starts_with("npm:"))
}
