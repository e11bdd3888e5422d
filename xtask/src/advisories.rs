//! `cargo xtask advisories`: audits both releases of each published advisory, and says which are told apart.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::shell;

const TARGET_PERCENT: usize = 80;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Audit only the pairs whose advisory or package holds one of these
    filters: Vec<String>,
    /// Use this mcp-audit, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Table {
    pairs: Vec<Pair>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pair {
    advisory: String,
    source: String,
    package: String,
    vulnerable: String,
    fixed: String,
    class: Class,
    /// What it needs that no sandbox has. Such a pair is not run, and counts as missed.
    needs: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Class {
    Code,
    Forgery,
    Listener,
    Option,
    Path,
    Rebinding,
    Shell,
    Sql,
}

impl Class {
    fn is_found_in(self, manifest: &Value) -> bool {
        let codes: &[&str] = match self {
            Self::Code => &["code-injection"],
            Self::Forgery => &["request-forgery"],
            Self::Listener => &["open-listener"],
            Self::Option => &["option-injection"],
            Self::Path => &["path-escape"],
            Self::Rebinding => &["foreign-origin"],
            Self::Shell => &["shell-injection"],
            Self::Sql => &["sql-injection", "read-only-bypass"],
        };
        codes.iter().any(|code| has(manifest, code))
    }
}

fn has(manifest: &Value, code: &str) -> bool {
    manifest["findings"].as_array().into_iter().flatten().any(|it| it["code"] == code)
}

const TOLD_APART: &str = "told apart";

impl Pair {
    fn targets(&self) -> [String; 2] {
        let separator = if self.package.starts_with("npm:") { "@" } else { "==" };
        [&self.vulnerable, &self.fixed].map(|version| format!("{}{separator}{version}", self.package))
    }

    /// A fixed release that never served shows nothing by having no finding.
    fn result(&self, manifests: &BTreeMap<&String, Value>) -> String {
        if let Some(needs) = &self.needs {
            return format!("missed: needs {needs}");
        }
        let both = self.targets().map(|target| &manifests[&target]);
        let powers =
            both.map(|manifest| matches!(self.class, Class::Path) && has(manifest, "reads-any-path"));
        let result = match both.map(|manifest| self.class.is_found_in(manifest)) {
            _ if both.iter().any(|manifest| manifest["status"] == "failed") => {
                "missed: a release did not start"
            }
            [true, false] => TOLD_APART,
            [true, true] => "missed: the class is found in both",
            [false, _] if powers == [true, false] => "missed: shown only as a power that the fix removes",
            [false, _] => "missed: not found",
        };
        result.into()
    }
}

fn table() -> Result<Vec<Pair>> {
    Ok(toml::from_str::<Table>(include_str!("../advisories.toml"))?.pairs)
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut pairs = table()?;
    let is_wanted =
        |it: &Pair| args.filters.iter().any(|word| it.advisory.contains(word) || it.package.contains(word));
    pairs.retain(|pair| args.filters.is_empty() || is_wanted(pair));
    ensure!(!pairs.is_empty(), "no pair matches; they are in xtask/advisories.toml");
    let binary = args.binary.map_or_else(|| crate::run::build(true), Ok)?;

    let targets: BTreeSet<_> = pairs.iter().filter(|it| it.needs.is_none()).flat_map(Pair::targets).collect();
    let folder = shell::target()?.join("advisories");
    let mut audit = shell::as_root(binary);
    // Each release gets the dependencies of its day, since a later SDK may mend what the package did not.
    audit
        .args(["audit", "--runtime", "embedded", "--as-of", "release", "--json", "--out"])
        .arg(&folder)
        .args(&targets);
    // Its status is 1, for the findings.
    let output = audit.stderr(Stdio::inherit()).output().context("cannot run mcp-audit")?;
    let manifests = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .collect::<Result<Vec<Value>, _>>()?;
    ensure!(manifests.len() == targets.len(), "mcp-audit ended early: {}", output.status);
    let manifests = targets.iter().zip(manifests).collect();

    let mut page =
        String::from("| Advisory | Package | Releases | Class | Result |\n|---|---|---|---|---|\n");
    for pair @ Pair { advisory, source, package, vulnerable, fixed, class, .. } in &pairs {
        let class = format!("{class:?}").to_lowercase();
        page += &format!(
            "| [{advisory}]({source}) | `{package}` | {vulnerable} → {fixed} | {class} | {} |\n",
            pair.result(&manifests)
        );
    }
    let told = pairs.iter().filter(|pair| pair.result(&manifests) == TOLD_APART).count();
    println!("{page}\n{told} of {} are told apart.", pairs.len());
    fs::write(shell::target()?.join("advisories.md"), page)?;
    shell::say(&format!("manifests and evidence are in {}", folder.display()));
    ensure!(told * 100 >= pairs.len() * TARGET_PERCENT, "that is under {TARGET_PERCENT}%");
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pair_counts_only_if_its_class_is_in_the_one_and_not_in_the_other() {
        let pair = table().unwrap().remove(0);
        let with = |code: &str| json!({ "status": "complete", "findings": [{ "code": code }] });
        let result = |both: [Value; 2]| pair.result(&pair.targets().iter().zip(both).collect());
        assert_eq!(result([with("path-escape"), with("reads-any-path")]), TOLD_APART);
        assert_ne!(result([with("path-escape"), with("path-escape")]), TOLD_APART);
        assert_ne!(result([with("shell-injection"), with("")]), TOLD_APART);
        assert_ne!(result([with("path-escape"), json!({ "status": "failed" })]), TOLD_APART);
    }
}
