//! The unprivileged process that reads everything a server sends: gateway, MCP client, decoders and findings.

mod audit;
mod audit_sandbox;
mod databases;
mod download;
mod fetch_sandbox;
mod link;
mod remote;
mod scripts;
mod streams;

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result};
use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::channel::{Channel, memory_file};
use mcp_audit_model::evidence::{Record, Subject};
use mcp_audit_model::manifest::Manifest;
use mcp_audit_model::sockets::Sockets;
use mcp_audit_targets::job::{Fetched, Job};
use mcp_audit_targets::package::Order;
use mcp_audit_targets::sources::Sources;
use serde::Serialize;

use self::fetch_sandbox::LinkedFetchSandbox;
use self::link::Link;
use crate::install::{self, Failure, archive, bundle, oci, repository};
use crate::watch;

pub use self::scripts::for_building;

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
        let mut given = || descriptors.pop().context("no file came with the job");
        match job {
            Job::Identify { name, entry } => {
                link.finish(&said(archive::identify(given()?.into(), &name, entry.as_ref())), &[])
            }
            Job::IdentifyMember { name, entry, member } => link.finish(
                &said(archive::identify_member(given()?.into(), &name, entry.as_ref(), &member)),
                &[],
            ),
            Job::Unbundle { user_config } => {
                let mut file = Vec::new();
                File::from(given()?).read_to_end(&mut file)?;
                finish_with_file(&link, bundle::open(&file, &user_config))
            }
            Job::Download { url, limit } => {
                finish_with_file(&link, download::download(&url, limit).await.map(|bytes| ((), bytes)))
            }
            Job::Pull { image, login } => link.finish(&said(oci::pull(&image, login, given()?).await), &[]),
            Job::UnpackTree => link.finish(&said(repository::unpack(given()?.into(), given()?)), &[]),
            Job::Remote(job) => {
                let mut canaries = Canaries::generate();
                finish_audit(&remote::record(&job, &mut canaries).await, &canaries)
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

/// An error as root gets it.
fn said<T>(result: Result<T>) -> Result<T, String> {
    result.map_err(|error| format!("{error:#}"))
}

fn finish_with_file<T: Serialize>(link: &Link, result: Result<(T, Vec<u8>)>) -> Result<()> {
    let file = result.as_ref().ok().map(|(_, bytes)| memory_file(bytes)).transpose()?;
    link.finish(&said(result.map(|(value, _)| value)), file.as_slice())
}

fn explain(failure: Failure, order: &Order, sources: &Sources) -> Record {
    let server = failure.server.map_or_else(|| order.package.server(), |server| *server);
    let subject = Subject { server, registries: sources.placeholders(), ..Subject::default() };
    Record { subject, gaps: vec![*failure.gap], ..Record::default() }
}
