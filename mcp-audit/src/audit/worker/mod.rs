//! The unprivileged process that reads everything a server sends: gateway, MCP client, decoders and findings.

mod bench;
mod examine;
mod link;
mod stage;
mod streams;

use std::fs::File;

use anyhow::{Context, Result};

use self::bench::Bench;
use self::link::Link;
use super::memory_file;
use super::protocol::{Fetched, Job};
use crate::canary::Canaries;
use crate::channel::Channel;
use crate::conclude::conclude;
use crate::evidence::{Record, Subject, lines};
use crate::gateway::Sockets;
use crate::install::{self, Failure, Order, Sources, local};

pub const ROLE: &str = "__worker";

/// Does the one job that root sends on stdin.
pub fn main() -> Result<()> {
    // Other workers have our uid.
    nix::sys::prctl::set_dumpable(false)?;
    let channel = Channel::from_stdin()?;
    let (job, mut descriptors) = channel.receive()?;
    let link = Link::new(channel);
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio.block_on(async {
        match job {
            Job::Identify { name, entry } => {
                let archive = File::from(descriptors.pop().context("no archive came with the job")?);
                link.finish(
                    &local::identify(archive, &name, entry.as_ref()).map_err(|error| format!("{error:#}")),
                    &[],
                )
            }
            Job::Fetch { order, mut sources } => {
                let mut bench = Bench::open(link.clone(), Sockets::from_fds(descriptors)?, &sources).await?;
                let fetched = install::fetch(&mut bench, &order, &mut sources).await;
                let fetched: Fetched =
                    fetched.map_err(|failure| Box::new(explain(failure, &order, &sources)));
                link.finish(&fetched, &[])
            }
            Job::Releases { target, mut sources } => {
                let mut bench = Bench::open(link.clone(), Sockets::from_fds(descriptors)?, &sources).await?;
                let releases = install::releases(&mut bench, &target, &mut sources).await;
                link.finish(&releases.map_err(|failure| failure.gap), &[])
            }
            Job::Audit(job) => {
                let mut canaries = Canaries::generate();
                let record =
                    examine::examine(&link, Sockets::from_fds(descriptors)?, &job, &mut canaries).await?;
                link.finish(&conclude(&record, &canaries), &[memory_file(&lines::write(&record, &canaries))?])
            }
        }
    })
}

fn explain(failure: Failure, order: &Order, sources: &Sources) -> crate::manifest::Manifest {
    let server = failure.server.map_or_else(|| order.package.server(), |server| *server);
    let subject = Subject { server, registries: sources.placeholders(), ..Subject::default() };
    conclude(&Record { subject, gaps: vec![*failure.gap], ..Record::default() }, &Canaries::generate())
}
