//! How `diff` and `report` grow with the number of tools that change between two versions.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use mcp_audit_model::manifest::{Manifest, store};
use serde_json::{Map, Value, json};

const ROUNDS: usize = 15;
const SIZES: [usize; 2] = [200, 2000];
const VERSIONS: &str = "m/npm/wide/1.json m/npm/wide/2.json";

pub(crate) fn run() -> Result<()> {
    let folders = [tempfile::tempdir()?, tempfile::tempdir()?];
    for (folder, tools) in folders.iter().zip(SIZES) {
        for version in [1, 2] {
            store::save(&folder.path().join("m"), &manifest(version, tools)?)?;
        }
    }
    println!("\n| Changed tools | {} | {} | Ratio, median | Least; most |", SIZES[0], SIZES[1]);
    println!("|---|---|---|---|---|");
    let diffs = ["", " --markdown", " --json"].map(|flag| (format!("diff{flag}"), VERSIONS, 1));
    for (command, arguments, status) in diffs.into_iter().chain([("report".into(), "m --out site", 0)]) {
        let time = |size: usize| seconds(folders[size].path(), &format!("{command} {arguments}"), status);
        let mut rounds = (0..ROUNDS).map(|_| Ok((time(0)?, time(1)?))).collect::<Result<Vec<_>>>()?;
        rounds.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
        let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|at| rounds[at].1 / rounds[at].0);
        let (few, many) = rounds[ROUNDS / 2];
        println!("| `{command}` | {few:.3} s | {many:.3} s | {median:.1} | {least:.1}; {most:.1} |");
    }
    Ok(())
}

fn seconds(folder: &Path, line: &str, wanted: i32) -> Result<f64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-audit"));
    command.args(line.split(' ')).current_dir(folder).stdout(Stdio::null());
    let start = Instant::now();
    let output = command.output()?;
    ensure!(output.status.code() == Some(wanted), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(start.elapsed().as_secs_f64())
}

/// In version 2 each tool has other words, another schema and file, and copies its argument and key to a new host.
fn manifest(version: usize, tools: usize) -> Result<Manifest> {
    let (mut definitions, mut findings) = (Vec::new(), Vec::new());
    let (mut outcomes, mut phases) = (Map::new(), Map::new());
    for number in 0..tools {
        let (name, phase) = (format!("t{number}"), format!("tool:t{number}"));
        let hosts = &["api.example".into(), format!("copy{number}.example")][..version];
        let each = |fact: fn(&String) -> Value| Vec::from_iter(hosts.iter().map(fact));
        let facts = json!({
            "files": [{ "path": format!("$WORK/{name}/v{version}.txt"), "access": "write" }],
            "network": each(|host| json!({ "host": host, "port": 443 })),
            "requests": each(|host| json!({ "method": "POST", "host": host, "path": "/", "arguments": { "q": ["path"] } })),
            "flows": each(|host| json!({ "canary": "env:KEY", "own": true, "channel": "request", "to": host })),
        });
        findings.extend(hosts[1..].iter().map(|host| {
            let summary = format!("sent a copy of `q` to {host}");
            json!({ "code": "arguments-copied", "severity": "medium", "phase": phase, "subject": host, "summary": summary })
        }));
        definitions.push(json!({
            "name": name,
            "description": format!("Gets item {number}, for {} credits.", number * version + version),
            "inputSchema": { "properties": { "q": { "type": "string", "maxLength": 100 * version } } },
        }));
        outcomes.insert(name, "succeeded".into());
        phases.insert(phase, facts);
    }
    Ok(serde_json::from_value(json!({
        "schema": 1,
        "server": { "ecosystem": "npm", "name": "wide", "version": version.to_string() },
        "status": "complete",
        "coverage": { "tools": outcomes },
        "tools": definitions,
        "phases": phases,
        "findings": findings,
    }))?)
}
