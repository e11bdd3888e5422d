//! Prints the figures as Markdown. Contenders are compared within a round, never across rounds.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

use crate::contenders::Contender::{self, Bpftrace, EmptyProgram, McpAudit, StraceSeccomp, Untraced};
use crate::contenders::Sample;
use crate::worker::Work;

pub(crate) type Round = BTreeMap<Contender, Sample>;
type Clock = fn(&Sample) -> f64;

const CLOCKS: [Clock; 2] = [|sample| sample.wall, |sample| sample.cpu];

pub(crate) fn machine() -> Result<()> {
    let (release, load) =
        (fs::read_to_string("/proc/sys/kernel/osrelease")?, fs::read_to_string("/proc/loadavg")?);
    let (cores, load) = (std::thread::available_parallelism()?, load.split(' ').next().unwrap_or_default());
    println!("\nLinux {}, {cores} cores, load {load}", release.trim());
    Ok(())
}

pub(crate) fn contenders(title: &str, rounds: &[Round]) {
    println!("\n### {title}\n");
    println!("| | Wall | Wall ÷ untraced | CPU | CPU ÷ untraced |\n|---|---|---|---|---|");
    for &contender in rounds[0].keys() {
        let cells = CLOCKS.map(|clock| {
            let time = median(&sorted(rounds.iter().filter_map(|round| round.get(&contender).map(clock))));
            let ratio = estimate(rounds, clock, [contender, Untraced], |[time, untraced]| time / untraced);
            format!("{} | {}", duration(time), if contender == Untraced { "1" } else { &ratio })
        });
        println!("| {} | {} |", contender.name(), cells.join(" | "));
    }
}

pub(crate) fn table(work: Work, rounds: &[Round]) {
    contenders(work.title(), rounds);
    let compare = |what: &str, figure: &dyn Fn(Clock) -> String| {
        let [wall, cpu] = CLOCKS.map(figure);
        println!("| {what} | | {wall} | | {cpu} |");
    };
    if work.is_a_neighbours() {
        let figure = |clock| estimate(rounds, clock, [McpAudit, EmptyProgram], |[ours, empty]| ours / empty);
        compare("mcp-audit ÷ an empty program", &figure);
    } else if work == Work::NamedCall {
        let both = [Contender::WatchCalls, Contender::Watch];
        compare("with `--calls` ÷ without", &|clock| {
            estimate(rounds, clock, both, |[with, without]| with / without)
        });
    } else if !work.needs_server() {
        for rival in [Bpftrace, StraceSeccomp] {
            let share = |[ours, theirs, untraced]: [f64; 3]| (ours - untraced) / (theirs - untraced);
            let figure = |clock| estimate(rounds, clock, [McpAudit, rival, Untraced], share);
            compare(&format!("what mcp-audit adds ÷ what {} adds", rival.name()), &figure);
        }
    }
}

/// The median of a figure over the rounds that have these contenders, and its 95% confidence interval.
fn estimate<const N: usize>(
    rounds: &[Round],
    clock: Clock,
    of: [Contender; N],
    figure: impl Fn([f64; N]) -> f64,
) -> String {
    let rounds = rounds.iter().filter(|round| of.iter().all(|contender| round.contains_key(contender)));
    interval(rounds.map(|round| figure(of.map(|contender| clock(&round[&contender])))))
}

pub(crate) fn interval(values: impl Iterator<Item = f64>) -> String {
    let values = sorted(values);
    match outside_interval(values.len()) {
        Some(outside) => format!(
            "{:.3} ({:.3}–{:.3})",
            median(&values),
            values[outside],
            values[values.len() - 1 - outside]
        ),
        None => format!("{:.3} (too few rounds)", median(&values)),
    }
}

/// How many of the smallest values, and of the largest, a median's interval leaves out. Each value is below
/// the true median with even odds, so this assumes nothing about how the noise is distributed.
fn outside_interval(count: usize) -> Option<usize> {
    let (mut log_exactly, mut at_most) = (-(count as f64) * 2_f64.ln(), 0.0);
    let unlikely = (0..count).take_while(|&below| {
        at_most += log_exactly.exp();
        log_exactly += ((count - below) as f64 / (below + 1) as f64).ln();
        at_most <= 0.025
    });
    unlikely.last()
}

pub(crate) fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

pub(crate) fn median(sorted: &[f64]) -> f64 {
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

pub(crate) fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.0} ns", seconds * 1e9),
        ..1e-4 => format!("{:.2} µs", seconds * 1e6),
        ..1e-2 => format!("{:.0} µs", seconds * 1e6),
        _ => format!("{:.0} ms", seconds * 1e3),
    }
}
