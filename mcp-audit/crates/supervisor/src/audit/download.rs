//! Has a worker fetch one address, so that root speaks to no stranger.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, anyhow};
use mcp_audit_targets::job::Job;

use super::task::Task;
use super::worker_process;

pub(super) fn download(url: &str, limit: u64, task: &Task) -> Result<Vec<u8>> {
    let (result, mut files): (Result<(), String>, _) =
        worker_process::run_alone(&Job::Download { url: url.into(), limit }, &[], task)?;
    result.map_err(|cause| anyhow!(cause))?;
    let mut bytes = Vec::new();
    File::from(files.pop().context("the worker sent no file")?).take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
