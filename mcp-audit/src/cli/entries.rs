//! The table with which an audit of configurations ends: every entry, what came of it, and what to type next.

use std::collections::HashMap;
use std::path::Path;

use mcp_audit_model::manifest::{Manifest, Status};
use mcp_audit_model::text::{printable, shorten};
use mcp_audit_publish::render::overview::Verdict;
use mcp_audit_targets::target::{Config, Origin, ServerSpec, SkipKind, Skipped};

const NAME_WIDTH: usize = 40;

struct Row<'a> {
    file: &'a Path,
    line: Option<usize>,
    name: &'a str,
    verdict: String,
    /// What it runs, or why it has no verdict.
    about: String,
    next: Option<String>,
}

pub(super) struct Entries<'a> {
    origins: HashMap<(String, Option<String>), &'a Origin>,
    rows: Vec<Row<'a>>,
}

fn key(spec: &ServerSpec) -> (String, Option<String>) {
    (spec.target.to_string(), spec.id.clone())
}

impl<'a> Entries<'a> {
    pub(super) fn of(config: &'a Config) -> Self {
        let origins = config.servers.iter().map(key).zip(&config.origins).collect();
        Self { origins, rows: config.skipped.iter().map(skipped).collect() }
    }

    pub(super) fn origin_of(&self, spec: &ServerSpec) -> Option<&'a Origin> {
        self.origins.get(&key(spec)).copied()
    }

    pub(super) fn covers(&self, specs: &[ServerSpec]) -> bool {
        specs.iter().all(|spec| self.origin_of(spec).is_some())
    }

    /// `stored` is where the manifest is.
    pub(super) fn note(&mut self, spec: &ServerSpec, manifest: &Manifest, stored: Option<&Path>) {
        let Some(Origin { name, path, line, repeats, .. }) = self.origin_of(spec) else { return };
        let verdict = Verdict::of(manifest, &spec.accept);
        let cause = manifest.gaps.first().filter(|_| manifest.status == Status::Failed);
        let cause = cause.map(|gap| format!(": {}", gap.code)).unwrap_or_default();
        let stored = stored.filter(|_| verdict != Verdict::Clean).map(|path| path.to_string_lossy());
        let next =
            stored.map(|path| format!("mcp-audit show {}", shlex::try_quote(&path).unwrap_or_default()));
        let others = repeats.iter().map(|(name, file)| (name, file, None));
        for (name, file, line) in [(name, path, *line)].into_iter().chain(others) {
            let (verdict, about) = (verdict.phrase_for(manifest), format!("{}{cause}", manifest.server));
            self.rows.push(Row { file, line, name, verdict, about, next: next.clone() });
        }
    }

    pub(super) fn table(&self) -> String {
        let mut rows: Vec<_> = self
            .rows
            .iter()
            .map(|row| (row, shorten(&printable(row.name), NAME_WIDTH).into_owned()))
            .collect();
        rows.sort_by_key(|(row, _)| (row.file, row.line));
        let names = rows.iter().map(|(_, name)| name.chars().count()).max().unwrap_or(0);
        let verdicts = rows.iter().map(|(row, _)| row.verdict.len()).max().unwrap_or(0);
        let mut table = String::new();
        for file in rows.chunk_by(|a, b| a.0.file == b.0.file) {
            table += &format!("\n{}\n", printable(&file[0].0.file.to_string_lossy()));
            for (Row { verdict, about, next, .. }, name) in file {
                table += &format!("  {name:names$}  {verdict:verdicts$}  {}\n", printable(about));
                table.extend(
                    next.iter().map(|next| {
                        format!("  {:names$}  {:verdicts$}  next: {}\n", "", "", printable(next))
                    }),
                );
            }
        }
        if !self.origins.is_empty() {
            table += "\nTo hold them to this: `mcp-audit init`, then `sudo mcp-audit check --update`.\n";
        }
        table
    }
}

fn skipped(entry: &Skipped) -> Row<'_> {
    let next = match entry.kind {
        SkipKind::Remote => {
            entry.remote.is_some().then(|| "add --remote, to list and judge its definitions".into())
        }
        SkipKind::Malformed => entry.line.map(|line| format!("mend line {line}")),
        // Their reasons end in the cure.
        SkipKind::Unsupported | SkipKind::Disabled | SkipKind::Partly => None,
    };
    let verdict = if entry.kind == SkipKind::Partly { "audited" } else { "not audited" }.into();
    Row { file: &entry.path, line: entry.line, name: &entry.name, verdict, about: entry.why(), next }
}
