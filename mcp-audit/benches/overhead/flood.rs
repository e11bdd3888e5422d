//! One core opens new files as fast as it can, and no one drains them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mcp_audit_supervisor::tracer::Totals;

use crate::contenders::{Contender, Field};
use crate::worker::{Order, Work};

pub(crate) fn run(field: &mut Field, seconds: u64) -> Result<()> {
    let cgroup: PathBuf = field.worker(Contender::McpAudit)?.ask(&Order::Prepare(Work::Flood))?;
    let (trace, before) = (field.tracer.follow(&cgroup)?, heap_kilobytes()?);
    let opened: u64 = field.worker(Contender::McpAudit)?.ask(&Order::Flood(Duration::from_secs(seconds)))?;
    let grown = heap_kilobytes()?.saturating_sub(before) / 1024;
    let (_, losses) = field.tokio.block_on(trace.drain());
    let Totals { delivered, repeated, lost_in_ring, lost_in_inbox } = trace.totals();
    ensure!(delivered + repeated + losses.lost == opened, "{opened} opens, but {:?}", trace.totals());

    println!("\n### {}, for {seconds} s\n", Work::Flood.title());
    println!("| Opens | Lost in the ring | Kept | Over the collector's cap, and reported | Memory grew by |");
    println!("|---|---|---|---|---|");
    println!("| {opened} | {lost_in_ring} | {delivered} | {lost_in_inbox} | {grown} MB |");
    Ok(())
}

fn heap_kilobytes() -> Result<u64> {
    procfs::process::Process::myself()?.status()?.rssanon.context("the kernel reports no memory use")
}
