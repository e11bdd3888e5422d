//! Fetches one address for root.

use std::time::Duration;

use anyhow::{Result, ensure};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const STALL_LIMIT: Duration = Duration::from_secs(60);

pub(super) async fn download(url: &str, limit: u64) -> Result<Vec<u8>> {
    let client = reqwest::Client::builder().connect_timeout(CONNECT_LIMIT).read_timeout(STALL_LIMIT);
    let client = client.https_only(url.starts_with("https:")).user_agent("mcp-audit").build()?;
    // An address may be signed.
    let mut response = client.get(url).send().await.map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "it answered {}", response.status());
    let mut bytes = Vec::new();
    while let Some(piece) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        bytes.extend_from_slice(&piece);
        ensure!(bytes.len() as u64 <= limit, "its answer is over {} MiB", limit >> 20);
    }
    Ok(bytes)
}
