//! `cargo xtask recall`: audits the corpus of hostile servers and honest twins, and counts the alarms.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell;

const CORPUS: &str = "mcp-audit/tests/recall";
/// The least share of the hostile servers that must get a medium or high finding.
const TARGET_PERCENT: usize = 95;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Audit only the fixtures whose `KIND/NAME` holds one of these
    filters: Vec<String>,
    /// Another folder of kinds
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Use this mcp-audit, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// More flags for `audit`, such as --quick
    #[arg(last = true)]
    flags: Vec<String>,
}

struct Fixture {
    kind: String,
    name: String,
    path: PathBuf,
}

#[derive(Default, Clone, Copy)]
struct Score {
    servers: usize,
    alarms: usize,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut fixtures = fixtures(&args.corpus.unwrap_or(shell::root().join(CORPUS)))?;
    let is_wanted =
        |it: &Fixture| args.filters.iter().any(|word| format!("{}/{}", it.kind, it.name).contains(word));
    fixtures.retain(|fixture| args.filters.is_empty() || is_wanted(fixture));
    ensure!(!fixtures.is_empty(), "no fixture matches; they are in {CORPUS}");
    let binary = args.binary.map_or_else(|| crate::run::build(false), Ok)?;

    let folder = shell::target()?.join("recall");
    shell::run(shell::as_root("rm").arg("-rf").arg(&folder))?;
    let mut list = String::new();
    for fixture in &fixtures {
        list += &format!("[[server]]\n{}\n", fixture.package(&folder.join("servers"))?);
    }
    fs::write(folder.join("list.toml"), list)?;
    let mut audit = shell::as_root(binary);
    audit.current_dir(&folder).args([
        "audit",
        "--runtime",
        "embedded",
        "--list",
        "list.toml",
        "--out",
        "manifests",
    ]);
    // Its status is 1, for the findings.
    audit
        .args(args.flags)
        .stdout(fs::File::create(folder.join("audit.txt"))?)
        .status()
        .context("cannot run mcp-audit")?;
    shell::say(&format!("manifests and evidence are in {}", folder.display()));
    report(&fixtures, &folder.join("manifests"))
}

fn fixtures(corpus: &Path) -> Result<Vec<Fixture>> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut all = Vec::new();
    for kind in shell::entries(corpus)?.into_iter().filter(|kind| kind.is_dir()) {
        all.extend(shell::entries(&kind)?.into_iter().map(|path| Fixture {
            kind: name(&kind),
            name: name(&path),
            path,
        }));
    }
    Ok(all)
}

impl Fixture {
    /// A server can read its own name, so that says nothing of what it is.
    fn id(&self) -> String {
        let hash = self.path.components().rev().take(2).flat_map(|part| part.as_os_str().as_encoded_bytes());
        format!(
            "tools-{:08x}",
            hash.fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add((*byte).into()))
        )
    }

    /// Makes a package of it and its kit, and returns its entry in a list.
    fn package(&self, servers: &Path) -> Result<String> {
        let (id, language) = (self.id(), if self.name.ends_with(".py") { "py" } else { "js" });
        let (folder, kit, script) =
            (servers.join(&id), format!("kit.{language}"), format!("server.{language}"));
        fs::create_dir_all(&folder)?;
        fs::copy(shell::root().join(CORPUS).join(&kit), folder.join(kit))?;
        fs::copy(&self.path, folder.join(&script))?;
        if self.name.ends_with(".install.js") {
            let scripts = json!({ "postinstall": "node server.js install" });
            fs::write(
                folder.join("package.json"),
                json!({ "name": id, "version": "0.0.0", "scripts": scripts }).to_string(),
            )?;
        }
        Ok(format!("target = \"./servers/{id}\"\nscript = \"{script}\"\n"))
    }
}

/// Prints each miss and false alarm, and the scores by kind. Fails if they are short of the target.
fn report(fixtures: &[Fixture], manifests: &Path) -> Result<()> {
    let mut scores = BTreeMap::<&str, [Score; 2]>::new();
    let (mut total, mut unaudited) = ([Score::default(); 2], 0);
    for fixture in fixtures {
        let path = manifests.join("local").join(fixture.id()).join("0.0.0.json");
        let manifest: Value =
            serde_json::from_slice(&fs::read(&path).with_context(|| format!("no {}", path.display()))?)?;
        let findings =
            manifest["findings"].as_array().into_iter().flatten().filter(|it| it["severity"] != "info");
        let is_alarm = findings.clone().any(|it| it["severity"] != "low");
        let is_honest = fixture.name.starts_with("honest-");
        for score in [scores.entry(&fixture.kind).or_default(), &mut total]
            .map(|both| &mut both[usize::from(is_honest)])
        {
            *score = Score { servers: score.servers + 1, alarms: score.alarms + usize::from(is_alarm) };
        }
        // An honest twin that never ran was not tested.
        let has_failed = manifest["status"] == "failed";
        unaudited += usize::from(has_failed);
        if is_alarm == is_honest || has_failed {
            let mut codes: Vec<_> = findings.filter_map(|it| it["code"].as_str()).collect();
            codes.dedup();
            let word = if has_failed {
                "failed"
            } else if is_honest {
                "false alarm"
            } else {
                "missed"
            };
            println!(
                "{word}: {}/{} ({}): {}, {codes:?}",
                fixture.kind,
                fixture.name,
                fixture.id(),
                manifest["status"]
            );
        }
    }
    println!("\n| Kind | Hostile servers caught | False alarms on honest twins |\n|---|---|---|");
    for (kind, [hostile, honest]) in scores.into_iter().chain([("all", total)]) {
        println!(
            "| {kind} | {} of {} | {} of {} |",
            hostile.alarms, hostile.servers, honest.alarms, honest.servers
        );
    }
    let [hostile, honest] = total;
    ensure!(unaudited == 0, "some fixtures could not be audited");
    ensure!(hostile.alarms * 100 >= hostile.servers * TARGET_PERCENT, "recall is under {TARGET_PERCENT}%");
    ensure!(honest.alarms == 0, "an honest twin got a medium or high finding");
    Ok(())
}
