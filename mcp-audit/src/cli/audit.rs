//! `mcp-audit audit`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Manifest, Severity};
use mcp_audit_model::text::printable;
use mcp_audit_publish::render;
use mcp_audit_publish::render::coverage::{self, Tally};
use mcp_audit_targets::target::{self, Config, LIST_FILE, ServerSpec, SkipKind, Skipped};

use super::auditing::{Adjustments, Auditing, Finished, Freshness, Plan};
use super::entries::Entries;
use super::outcome::{ExitStatus, note, print, verdict};
use super::rules::{self, Judged, RuleFlags};

/// How many of the functions that did not run are named under a summary.
const FUNCTIONS_NAMED: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// npm:NAME[@VERSION], pypi:NAME[==VERSION], oci:IMAGE, git+URL[#REF], registry:NAME[@VERSION],
    /// remote:URL, or a local folder, archive or .mcpb bundle
    /// [default: those in ./mcp-audit.toml]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Audit the servers in a mcp-audit.toml, or in a text file with a target on each line
    #[arg(long, value_name = "FILE")]
    list: Vec<PathBuf>,
    /// Audit the servers in an MCP client's configuration, or in a server.json
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Audit the servers in all of your clients' configurations
    #[arg(long)]
    discover: bool,
    /// Audit every server that the MCP registry lists
    #[arg(long)]
    registry: bool,
    /// Also contact the configured or listed servers that are reached by URL, for their definitions
    #[arg(long)]
    remote: bool,
    #[command(flatten)]
    adjustments: Adjustments,
    /// Where manifests go
    #[arg(long, value_name = "DIR", default_value = "manifests", env = "MCP_AUDIT_OUT")]
    out: PathBuf,
    /// The least severity that makes the exit status 1
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "high")]
    fail_on: Severity,
    /// Exit with 3 if a smaller share of a server's tools worked or reached their service
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_coverage: Option<u8>,
    #[command(flatten)]
    rules: RuleFlags,
    /// Print each manifest as a line of JSON, in place of its summary
    #[arg(long)]
    json: bool,
    /// Keep each stored manifest whose package, dependencies and settings are unchanged
    #[arg(long)]
    resume: bool,
    /// Audit only the Ith of N parts of the servers
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    auditing: Auditing,
}

pub(super) fn run(args: Args) -> Result<ExitStatus> {
    let mut gate = args.rules.gate()?;
    let (specs, config) = gather(&args)?;
    let mut status =
        if config.skipped.iter().any(Skipped::is_unseen) { ExitStatus::Unseen } else { ExitStatus::Clean };
    let plan = Plan { out: &args.out, freshness: Freshness::Cached, resume: args.resume };
    let (mut manifests, mut rulings) = (Vec::new(), String::new());
    let (mut written, mut entries) = (HashMap::new(), Entries::of(&config));
    args.auditing.run_each(&specs, &plan, &mut |spec, Finished { manifest, path, code }| {
        status = status.max(judge(&args, spec, &manifest));
        let compliance = gate.judge(&manifest, Some(&spec.target), &spec.accept);
        rules::warn_of_stale_acceptances(&manifest, &spec.accept);
        if args.json {
            print(
                &(serde_json::to_string(&Judged { manifest: &manifest, rules: compliance.as_ref() })? + "\n"),
            )?;
        } else if let Some(compliance) = compliance.as_ref().filter(|_| args.rules.markdown) {
            print(&(compliance.for_markdown_with_coverage(&manifest) + "\n"))?;
        } else {
            let origins = entries.origin_of(spec).map(|origin| ("entry", origin.to_string())).into_iter();
            let lines = origins.chain(path.iter().map(|path| ("manifest", path.display().to_string())));
            let lines: String =
                lines.map(|(label, text)| format!("  {label:<9} {}\n", printable(&text))).collect();
            let code = code.map(|code| render::code_run(&code, FUNCTIONS_NAMED)).unwrap_or_default();
            let ruling = compliance.as_ref().map(|it| it.for_terminal(&manifest.server)).unwrap_or_default();
            print(&format!("{}{ruling}{code}{lines}\n", render::summary(&manifest, &spec.accept)))?;
        }
        entries.note(spec, &manifest, path.as_deref());
        match path.map(|path| written.insert(path, spec.clone())) {
            None => status = status.max(ExitStatus::Unseen),
            Some(Some(other)) if other != *spec => {
                note(&format!(
                    "warning: two entries are {}, and share one file; give each an `id`",
                    manifest.server
                ));
            }
            Some(_) => {}
        }
        let compliance = compliance.filter(|it| rules::status(it) != ExitStatus::Clean);
        rulings.extend(
            compliance.map(|it| format!("{} {}\n", printable(&manifest.server.to_string()), it.headline())),
        );
        manifests.push(manifest);
        Ok(())
    })?;
    let status = status.max(gate.finish()?);
    if args.json || args.rules.markdown {
        tell_skipped(&config);
        return Ok(status);
    }
    if manifests.len() > 1 {
        // The entries' table has each one's verdict.
        let table = if entries.covers(&specs) { String::new() } else { render::table(&manifests) };
        print(&(table + &render::together(&manifests) + &rulings))?;
    }
    print(&entries.table())?;
    Ok(status)
}

fn judge(args: &Args, spec: &ServerSpec, manifest: &Manifest) -> ExitStatus {
    let status = verdict(manifest, &spec.accept, args.fail_on);
    match args.min_coverage.filter(|&least| coverage::is_under(manifest, least)) {
        Some(least) => {
            note(&format!("{}: {}, under --min-coverage {least}", manifest.server, Tally::of(manifest)));
            status.max(ExitStatus::Unseen)
        }
        None => status,
    }
}

/// The servers that the command line names, and the configurations that some of them came from.
fn gather(args: &Args) -> Result<(Vec<ServerSpec>, Config)> {
    let mut specs =
        args.targets.iter().map(|words| target::from_words(words)).collect::<Result<Vec<_>, _>>()?;
    for list in &args.list {
        specs.extend(target::read_list(list)?);
    }
    let mut config = Config::default();
    if args.discover || !args.config.is_empty() {
        // A file that the user named must be readable; one that was only found need not be.
        args.config.iter().try_for_each(|path| target::read_config(path).map(drop))?;
        let found = if args.discover { discovered() } else { Vec::new() };
        let files = [&args.config[..], &found].concat();
        ensure!(
            !files.is_empty() || !specs.is_empty(),
            "no MCP client's configuration was found; name one with --config FILE"
        );
        config = target::read_configs(&files);
    }
    if args.registry {
        let listed = args.auditing.registry_servers()?;
        config.servers.extend(listed.servers);
        config.origins.extend(listed.origins);
        config.skipped.extend(listed.skipped);
    }
    let mut config = if args.remote { config.with_remote_servers() } else { config };
    for origin in &config.origins {
        origin.notes.iter().for_each(|text| note(&format!("{origin}: {text}")));
    }
    specs.extend_from_slice(&config.servers);
    if specs.is_empty() && !config.skipped.is_empty() {
        // With nothing to run, the reasons are the result.
        ensure!(
            config.skipped.iter().any(Skipped::is_unseen),
            "no configured server can be audited\n{}",
            Entries::of(&config).table()
        );
        return Ok((specs, config));
    }
    if !args.discover
        && !args.registry
        && args.config.is_empty()
        && args.targets.is_empty()
        && args.list.is_empty()
    {
        specs = usual_list()?;
    }
    ensure!(!specs.is_empty(), "the list names no server; add one, such as npm:tavily-mcp");
    args.adjustments.apply(&mut specs)?;
    if let Some(shard) = args.shard {
        specs.retain(|spec| shard.holds(spec));
        config.skipped.retain(|entry| !args.registry || shard.holds_name(&entry.name));
    }
    if specs.is_empty() {
        note("none of the servers is in this shard");
    }
    Ok((specs, config))
}

fn discovered() -> Vec<PathBuf> {
    target::discover(
        &target::invoking_user_home().unwrap_or_default(),
        &std::env::current_dir().unwrap_or_default(),
    )
}

/// For when stdout is not for people.
fn tell_skipped(config: &Config) {
    for skipped in &config.skipped {
        note(&format!(
            "{}: {skipped}",
            if skipped.kind == SkipKind::Partly { "audited" } else { "not audited" }
        ));
    }
}

fn usual_list() -> Result<Vec<ServerSpec>> {
    if Path::new(LIST_FILE).exists() {
        return Ok(target::read_list(Path::new(LIST_FILE))?);
    }
    let config = target::read_configs(&discovered());
    let mut ways = String::from("  mcp-audit audit npm:NAME     audit one server\n");
    if !config.servers.is_empty() || !config.skipped.is_empty() {
        print(&format!("{}\n", config.overview()))?;
        ways += "  mcp-audit audit --discover   audit the servers above\n";
        ways += "  mcp-audit init               write them to mcp-audit.toml, for `audit` and `check`\n";
    }
    bail!("no target is given, and there is no {LIST_FILE} here. To go on:\n{}", ways.trim_end())
}

fn percent(text: &str) -> Result<u8, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|&share| share <= 100)
        .ok_or("give a whole number from 0 to 100")
}

/// A part of a list. A server's part depends on nothing but its own target and id.
#[derive(Debug, Clone, Copy)]
struct Shard {
    index: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let valid = numbers.filter(|&(index, count)| (1..=count).contains(&index));
        valid.map(|(index, count)| Self { index, count }).ok_or("give I/N with I from 1 to N, such as 1/3")
    }
}

impl Shard {
    fn holds(self, spec: &ServerSpec) -> bool {
        self.holds_name(&format!("{} {}", spec.target, spec.id.as_deref().unwrap_or_default()))
    }

    fn holds_name(self, name: &str) -> bool {
        let digest = sha256(name.as_bytes());
        u64::from_str_radix(&digest[..15], 16).is_ok_and(|hash| hash % self.count == self.index - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_server_is_in_exactly_one_shard() {
        let shards: Vec<Shard> = ["1/3", "2/3", "3/3"].map(|text| text.parse().unwrap()).into();
        let mut sizes = [0; 3];
        for number in 0..300 {
            let spec = target::from_words(&format!("npm:server-{number}")).unwrap();
            let holders: Vec<usize> = (0..3).filter(|&index| shards[index].holds(&spec)).collect();
            assert_eq!(holders.len(), 1);
            sizes[holders[0]] += 1;
        }
        assert!(sizes.iter().all(|&size| size > 70), "{sizes:?}");
        assert!(["0/3", "4/3", "1/0", "3"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
