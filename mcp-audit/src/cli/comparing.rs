//! The options that `diff`, `history` and `check` share.

use std::path::PathBuf;

use mcp_audit_model::manifest::Manifest;
use mcp_audit_publish::diff::terminal::Length;
use mcp_audit_targets::target::{self, ServerSpec};

use super::ExitStatus;
use super::auditing::{Adjustments, Auditing, Freshness, Plan};

/// How `diff` and `history` come by the manifests of targets.
#[derive(Debug, clap::Args)]
pub(super) struct Targets {
    /// Where manifests are stored, and reused from if they were made in the same way
    #[arg(long, value_name = "DIR", default_value = "manifests", env = "MCP_AUDIT_OUT")]
    out: PathBuf,
    #[command(flatten)]
    adjustments: Adjustments,
    #[command(flatten)]
    pub auditing: Auditing,
}

impl Targets {
    pub(super) fn specs(&self, targets: &[&str]) -> anyhow::Result<Vec<ServerSpec>> {
        let mut specs =
            targets.iter().map(|words| target::from_words(words)).collect::<Result<Vec<_>, _>>()?;
        self.adjustments.apply(&mut specs)?;
        Ok(specs)
    }

    pub(super) fn manifests(&self, specs: &[ServerSpec]) -> anyhow::Result<(Vec<Manifest>, ExitStatus)> {
        let resume = !self.auditing.refresh;
        self.auditing.run(specs, &Plan { out: &self.out, freshness: Freshness::Cached, resume })
    }
}

/// How `diff`, `history` and `check` print their results.
#[derive(Debug, clap::Args)]
pub(super) struct FormatFlags {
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
pub(super) enum Format {
    #[value(alias = "terminal")]
    Text,
    Markdown,
    Json,
}

impl FormatFlags {
    pub(super) fn format(&self) -> Format {
        match self {
            Self { json: true, .. } => Format::Json,
            Self { markdown: true, .. } => Format::Markdown,
            _ => self.format,
        }
    }

    pub(super) fn length(&self) -> Length {
        if self.all { Length::Full } else { Length::Abridged }
    }
}

pub(super) fn json(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}
