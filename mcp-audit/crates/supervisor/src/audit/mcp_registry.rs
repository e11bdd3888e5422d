//! The MCP registry, as a source of targets.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use mcp_audit_targets::target::{Config, ServerSpec, SkipKind, read_registry_page};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::auditor::Auditor;
use super::download::download;
use super::task::Task;

const OFFICIAL: &str = "https://registry.modelcontextprotocol.io";
const PAGE_BYTES: u64 = 16 << 20;
/// Each has up to 100 servers.
const PAGE_LIMIT: usize = 2_000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

impl Auditor {
    /// The latest version of every server that the registry lists.
    pub fn registry_servers(&self, task: &Task) -> Result<Config> {
        let (mut config, mut cursors, mut after) = (Config::default(), BTreeSet::new(), String::new());
        for _ in 0..PAGE_LIMIT {
            task.progress.detail(&format!("{} listed", config.servers.len() + config.skipped.len()));
            let path = format!("?version=latest&limit=100{after}");
            let Some(cursor) = self.read_page(&mut config, &path, task)? else {
                return Ok(config.with_ids());
            };
            after = format!("&cursor={}", utf8_percent_encode(&cursor, ESCAPED));
            ensure!(cursors.insert(cursor), "the MCP registry gave one cursor twice, so its list never ends");
        }
        bail!("the MCP registry's list has over {PAGE_LIMIT} pages")
    }

    /// The first package that the registry has under `name`, with what the user gave in `given`.
    pub(super) fn look_up(
        &self,
        name: &str,
        version: Option<&str>,
        given: &ServerSpec,
        task: &Task,
    ) -> Result<ServerSpec> {
        let [name, version] =
            [name, version.unwrap_or("latest")].map(|part| utf8_percent_encode(part, ESCAPED));
        let mut config = Config::default();
        self.read_page(&mut config, &format!("/{name}/versions/{version}"), task)?;
        let whys = config.skipped.iter().map(|entry| match &entry.remote {
            Some(remote) => format!("it runs elsewhere; to list its definitions, audit {remote}"),
            None => entry.reason.clone(),
        });
        let Some((found, others)) = config.servers.split_first() else {
            bail!("it has no package that can be audited: {}", Vec::from_iter(whys).join("; "));
        };
        if let Some(part) = config.skipped.iter().find(|it| it.kind == SkipKind::Partly) {
            bail!(
                "it also runs code that an audit would leave out ({}); audit {}",
                part.reason,
                found.target
            );
        }
        for other in others.iter().map(|other| format!("it is also {}", other.target)).chain(whys) {
            task.progress.note(&format!("{} is audited as {}; {other}", given.target, found.target));
        }
        let mut spec = found.clone();
        spec.args.extend(given.args.clone());
        spec.env.extend(given.env.clone());
        spec.files.extend(given.files.clone());
        spec.install = given.install.clone().over(spec.install);
        let ServerSpec { id, as_of, entry, listens, setup, arguments, accept, .. } = given.clone();
        let (as_of, entry, listens) = (as_of.or(spec.as_of), entry.or(spec.entry), listens.or(spec.listens));
        Ok(ServerSpec { id, as_of, entry, listens, setup, arguments, accept, ..spec })
    }

    fn read_page(&self, config: &mut Config, path: &str, task: &Task) -> Result<Option<String>> {
        let address = self.settings.mcp_registry.as_deref().unwrap_or(OFFICIAL).trim_end_matches('/');
        let reply = download(&format!("{address}/v0.1/servers{path}"), PAGE_BYTES, task);
        let page = reply.and_then(|reply| Ok(read_registry_page(config, address, &reply)?));
        page.context("cannot read the MCP registry; check the name and --registry-url")
    }
}
