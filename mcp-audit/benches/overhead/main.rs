//! What tracing and watching cost, beside bpftrace and strace. `cargo xtask bench` runs it; docs/benchmarks.md has the method.

#[path = "../../tests/system/watch/agent.rs"]
mod agent;
#[path = "../../tests/tracer/cgroup.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod cgroup;
mod changes;
mod churn;
mod contenders;
#[path = "../../tests/system/watch/engine.rs"]
mod engine;
mod fleet;
mod flood;
mod footprint;
mod laptop;
mod report;
mod server;
mod site;
mod worker;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::contenders::{Contender, Field};
use crate::report::Round;
use crate::worker::Work;

/// bpftrace and strace take part in one round of this many: they are slow, and far from the others.
const SLOW_EVERY: usize = 4;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Args {
    /// Measure only these
    works: Vec<Work>,
    /// Measure only what `mcp-audit run` costs, with no probe loaded
    #[arg(long, conflicts_with = "works")]
    run: bool,
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long the flood lasts
    #[arg(long, default_value_t = 30)]
    flood_seconds: u64,
    /// How many containers the fleet has, and for how many rounds
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..=1000))]
    containers: u16,
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    fleet_rounds: u16,
    /// How many containers come and go
    #[arg(long, default_value_t = 2000)]
    churn: usize,
    /// How many manifests a site is built from
    #[arg(long, default_value_t = 10_000)]
    manifests: usize,
    /// Be a worker in this cgroup
    #[arg(long, hide = true)]
    worker: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    // A sandbox runs the current program again, in a hidden role, as its first process.
    if std::env::args().nth(1).is_some_and(|role| role.starts_with("__")) {
        return mcp_audit::cli::Cli::parse().command.run().map(drop);
    }
    let args = Args::parse();
    if let Some(cgroup) = &args.worker {
        return worker::serve(cgroup);
    }
    if args.run {
        return laptop::run(args.rounds).and_then(|()| report::machine());
    }
    let works = if args.works.is_empty() { Work::value_variants() } else { &args.works };
    if works.iter().any(|work| work.needs_server()) {
        server::fetch()?;
    }
    let mut field = Field::new()?;
    report::machine()?;
    for &work in works {
        eprintln!("measuring {}", work.title());
        match work {
            Work::Flood => flood::run(&mut field, args.flood_seconds)?,
            Work::Fleet => engine::apart(|| fleet::run(args.containers.into(), args.fleet_rounds.into()))?,
            Work::Churn => engine::apart(|| churn::run(args.churn))?,
            Work::Changes => changes::run()?,
            Work::Site => site::run(args.manifests)?,
            _ => report::table(work, &rounds(&mut field, work, args.rounds as usize)?),
        }
    }
    report::machine()
}

/// The contenders take turns, in alternating order, so that drift and noise fall on all alike.
fn rounds(field: &mut Field, work: Work, count: usize) -> Result<Vec<Round>> {
    let mut round = |number: usize| {
        let mut order = Contender::for_work(work).to_vec();
        order.retain(|contender| !contender.is_slow() || number.is_multiple_of(SLOW_EVERY));
        if (number + number / SLOW_EVERY) % 2 == 1 {
            order.reverse();
        }
        let sample = |contender| Ok((contender, field.sample(contender, work)?));
        order.into_iter().map(sample).collect::<Result<BTreeMap<_, _>>>()
    };
    // This one fills the caches.
    round(0)?;
    (0..count).map(round).collect()
}
