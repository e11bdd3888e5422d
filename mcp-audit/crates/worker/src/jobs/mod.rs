//! The unprivileged process that reads everything a server sends: gateway, MCP client, decoders and findings.

mod audit;
mod audit_sandbox;
mod databases;
mod fetch_sandbox;
mod link;
mod scripts;
mod streams;

use std::fs::File;

use anyhow::{Context, Result};
use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::channel::{Channel, memory_file};
use mcp_audit_model::evidence::{Record, Subject};
use mcp_audit_model::manifest::Manifest;
use mcp_audit_model::sockets::Sockets;
use mcp_audit_targets::job::{Fetched, Job};
use mcp_audit_targets::package::Order;
use mcp_audit_targets::sources::Sources;

use self::fetch_sandbox::LinkedFetchSandbox;
use self::link::Link;
use crate::install::{self, Failure, archive};
use crate::watch;

/// Makes the manifest and the stored evidence from a record.
pub type Finish = fn(&Record, &Canaries) -> (Manifest, Vec<u8>);

/// Does the one job that root sends on stdin.
pub fn main(finish: Finish) -> Result<()> {
    // Other workers have our uid.
    nix::sys::prctl::set_dumpable(false)?;
    let channel = Channel::from_stdin()?;
    let (job, mut descriptors) = channel.receive()?;
    let link = Link::new(channel);
    let finish_audit = |record: &Record, canaries: &Canaries| {
        let (manifest, evidence) = finish(record, canaries);
        link.finish(&(manifest, &record.session.code), &[memory_file(&evidence)?])
    };
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio.block_on(async {
        match job {
            Job::Identify { name, entry } => {
                let archive = File::from(descriptors.pop().context("no archive came with the job")?);
                link.finish(
                    &archive::identify(archive, &name, entry.as_ref()).map_err(|error| format!("{error:#}")),
                    &[],
                )
            }
            Job::Fetch { order, mut sources } => {
                let mut sandbox =
                    LinkedFetchSandbox::open(link.clone(), Sockets::from_fds(descriptors)?, &sources).await?;
                let fetched = install::fetch(&mut sandbox, &order, &mut sources).await;
                let fetched: Fetched =
                    fetched.map_err(|failure| Box::new(explain(failure, &order, &sources)));
                link.finish(&fetched, &[])
            }
            Job::Releases { target, mut sources } => {
                let mut sandbox =
                    LinkedFetchSandbox::open(link.clone(), Sockets::from_fds(descriptors)?, &sources).await?;
                let releases = install::releases(&mut sandbox, &target, &mut sources).await;
                link.finish(&releases.map_err(|failure| failure.gap), &[])
            }
            Job::Audit(job) => {
                let mut canaries = Canaries::generate();
                let record =
                    audit::audit(&link, Sockets::from_fds(descriptors)?, &job, &mut canaries).await?;
                finish_audit(&record, &canaries)
            }
            Job::Conclude(record) => finish_audit(&record, &Canaries::generate()),
            Job::Watch(job) => watch::serve(&job, descriptors),
        }
    })
}

fn explain(failure: Failure, order: &Order, sources: &Sources) -> Record {
    let server = failure.server.map_or_else(|| order.package.server(), |server| *server);
    let subject = Subject { server, registries: sources.placeholders(), ..Subject::default() };
    Record { subject, gaps: vec![*failure.gap], ..Record::default() }
}
