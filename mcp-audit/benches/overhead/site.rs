//! `report` and `query` on many copies of the survey's manifests, beside copying the site.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use mcp_audit_model::manifest::{Contact, Manifest, Phase, store};

use crate::engine::output;

const ROUNDS: usize = 3;
/// Of a server's versions, this one and those after it contact one more host.
const CHANGED_FROM: usize = 3;

pub(crate) fn run(manifests: usize) -> Result<()> {
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../manifests"));
    let paths = files.sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    let survey = paths.map(|path| store::load(&path)).collect::<Result<Vec<_>, _>>()?;
    println!(
        "\n| {manifests} manifests | MB | `report`, median | Fastest; slowest | ÷ `cp -R` of its site | `query` of the folder ÷ `report` | Of the feed |"
    );
    println!("|---|---|---|---|---|---|---|");
    for versions in [1, 5] {
        let folder = tempfile::tempdir()?;
        let megabytes = fill(&folder.path().join("manifests"), &survey, manifests, versions)? / 1_000_000;
        let timed = |program: &str, args: &[&str]| {
            nix::unistd::sync();
            let start = Instant::now();
            output(Command::new(program).args(args).current_dir(folder.path()));
            start.elapsed().as_secs_f64()
        };
        let (mut rounds, mut queries) = (Vec::new(), [Vec::new(), Vec::new()]);
        for round in 0..ROUNDS {
            let (site, copy) = (format!("site{round}"), format!("copy{round}"));
            let report = timed(env!("CARGO_BIN_EXE_mcp-audit"), &["report", "manifests", "--out", &site]);
            rounds.push((report, report / timed("cp", &["-R", &site, &copy])));
            for (ratios, place) in queries.iter_mut().zip(["manifests", &site]) {
                let args = ["query", place, "--dependency", "zod"];
                ratios.push(timed(env!("CARGO_BIN_EXE_mcp-audit"), &args) / report);
            }
        }
        rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [of_folder, of_feed] = queries.map(|mut ratios| {
            ratios.sort_by(f64::total_cmp);
            ratios[ROUNDS / 2]
        });
        let ((median, ratio), fastest, slowest) = (rounds[ROUNDS / 2], rounds[0].0, rounds[ROUNDS - 1].0);
        println!(
            "| {versions} of each server | {megabytes} | {median:.1} s | {fastest:.1}; {slowest:.1} | {ratio:.1} | {of_folder:.2} | {of_feed:.3} |"
        );
    }
    Ok(())
}

/// Returns the bytes written.
fn fill(folder: &Path, survey: &[Manifest], manifests: usize, versions: usize) -> Result<usize> {
    let mut bytes = 0;
    for (server, version) in (0..manifests).map(|number| (number / versions, number % versions)) {
        let mut manifest = survey[server % survey.len()].clone();
        manifest.server.name += &format!("-{server}");
        manifest.server.version = format!("1.0.{version}");
        let host = Contact { host: "new.example".into(), port: 443, ..Contact::default() };
        manifest
            .phases
            .entry(Phase::Startup)
            .or_default()
            .network
            .extend((version >= CHANGED_FROM).then_some(host));
        let (path, text) =
            (folder.join(store::relative_path(&manifest.server, "json")), store::to_json(&manifest));
        fs::create_dir_all(folder.join(store::folder(&manifest.server)))?;
        fs::write(path, &text)?;
        bytes += text.len();
    }
    Ok(bytes)
}
