//! Containers come and go under one agent, which must catch each and keep nothing of it.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::agent::Agent;
use crate::engine::{Engine, IMAGE, output};
use crate::footprint::{Footprint, map_entries};

const STEPS: usize = 5;
const AT_ONCE: usize = 4;
/// Longer than the agent remembers a container that has been removed.
const SETTLING: Duration = Duration::from_secs(6);

pub(crate) fn run(containers: usize) -> Result<()> {
    let engine = Engine::start();
    let (baseline, out) = (engine.file("baseline"), engine.file("learnt"));
    let server = json!({ "ecosystem": "oci", "name": "watched", "version": "1" });
    let phases = json!({ "startup": { "network": [{ "host": "api.test", "port": 443 }, { "host": "192.0.2.1", "port": 443 }] } });
    fs::create_dir(&baseline)?;
    fs::write(
        baseline.join("1.json"),
        json!({ "schema": 1, "server": server, "status": "complete", "phases": phases }).to_string(),
    )?;
    let folders = [format!("--baseline={}", baseline.display()), format!("--out={}", out.display())];
    let mut agent = Agent::start(
        Some(&engine),
        &["--container=mcp-*", "--enforce", "--flush=5", &folders[0], &folders[1]],
    );

    println!("\n### containers coming and going\n");
    println!(
        "| Containers so far | Caught whole | Memory | Map entries | Descriptors |\n|---|---|---|---|---|"
    );
    let mut done = 0;
    for total in (1..=STEPS).map(|step| containers * step / STEPS) {
        std::thread::scope(|scope| {
            for lane in 0..AT_ONCE {
                let (engine, numbers) = (&engine, (done + lane..total).step_by(AT_ONCE));
                let words = ["--rm", "--network=host", IMAGE, "cat", "/root/.ssh/id_rsa"];
                scope.spawn(move || {
                    numbers.for_each(|number| _ = output(engine.run(&format!("mcp-{number}")).args(words)))
                });
            }
        });
        done = total;
        std::thread::sleep(SETTLING);
        agent.catch_up();
        let names = |event| {
            agent.said(event, "").filter_map(|line| line["container"].as_str()).collect::<BTreeSet<_>>()
        };
        let whole = &(&(&names("drift") & &names("watching")) - &names("attached-late")) - &names("gap");
        let (pid, caught) = (agent.process.id(), whole.len());
        let (Footprint { memory, descriptors, .. }, entries) =
            (Footprint::of(&agent.pids())?, map_entries(pid)?);
        println!(
            "| {total} | {caught} | {:.1} MB | {entries} | {descriptors} |",
            memory as f64 / f64::from(1 << 20)
        );
    }
    Ok(())
}
