//! What the user asked to run, held against what a manifest approves.

use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail, ensure};
use mcp_audit_model::manifest::{Ecosystem, Manifest, Server, Status, Transport};
use mcp_audit_supervisor::audit::{Progress, Task, Wanted};
use mcp_audit_targets::target::{Entry, Published, ServerSpec, Target};

use crate::log::Log;
use crate::options::quoted;

pub struct Order {
    spec: ServerSpec,
    server: Server,
    /// For a target whose name is known only once it has been read.
    read: Option<Wanted>,
}

impl Order {
    pub fn new(spec: ServerSpec) -> Result<Self> {
        match spec.target {
            Target::Oci { .. } => {
                bail!("an image is held by its engine; use `mcp-audit policy` or `mcp-audit watch`")
            }
            Target::Remote { .. } => bail!("a remote server runs elsewhere, where it cannot be confined"),
            Target::Registry { .. } => bail!("name the package itself, as its manifest does"),
            _ => {}
        }
        if let Some(Published { ecosystem, name, version }) = Published::of(&spec.target) {
            let server =
                Server { ecosystem, name, version: version.unwrap_or_default(), ..Server::default() };
            return Ok(Self { spec, server, read: None });
        }
        let wanted = wanted(&spec, &Log::new(String::new(), Vec::new()))?;
        let server = wanted.known_as.clone().unwrap_or_else(|| wanted.order.package.server());
        Ok(Self { spec, server, read: Some(wanted) })
    }

    /// Its ecosystem and name. Its version may be a range, or empty.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Whether this is the version that was asked for, or one of them.
    pub fn may_be(&self, server: &Server) -> bool {
        let Some(published) = Published::of(&self.spec.target) else {
            return self.server.integrity == server.integrity;
        };
        let range = semver::VersionReq::parse(&self.server.version).ok();
        let both = range.zip(server.version.parse().ok()).filter(|_| server.ecosystem == Ecosystem::Npm);
        published.may_be(server) && both.is_none_or(|(range, version)| range.matches(&version))
    }

    /// Refuses a manifest of anything else, or of a server that cannot be run this way.
    pub fn check(&self, manifest: &Manifest) -> Result<()> {
        let (asked, approved, cure) = (&self.server, &manifest.server, self.cure());
        ensure!(
            (asked.ecosystem, &asked.name) == (approved.ecosystem, &approved.name),
            "the manifest is of {}:{}, and not of {}:{}; {cure}",
            approved.ecosystem,
            approved.name,
            asked.ecosystem,
            asked.name
        );
        if !self.may_be(approved) {
            let other =
                if asked.version == approved.version { "its files have changed" } else { "this is another" };
            bail!("version {} of {} is approved, and {other}; {cure}", approved.version, approved.name);
        }
        ensure!(manifest.status != Status::Failed, "its audit failed, and so approves nothing; {cure}");
        ensure!(!approved.integrity.is_empty(), "its manifest holds no hash of the package; {cure}");
        let transport = manifest.protocol.as_ref().map(|protocol| protocol.transport).unwrap_or_default();
        ensure!(transport == Transport::Stdio, "it was audited over HTTP, and `run` passes on only stdio");
        Ok(())
    }

    /// The command that audits what was asked for.
    pub fn cure(&self) -> String {
        let target = quoted(&self.spec.target.to_string());
        format!(
            "audit it with `sudo mcp-audit audit {target}`, and approve it by listing it in mcp-audit.toml and running `sudo mcp-audit check --update`"
        )
    }

    /// What makes one install of an approved package differ from another.
    pub(super) fn choices(&self) -> (Option<Entry>, Vec<String>) {
        (self.spec.entry.clone(), self.spec.install.words().collect())
    }

    /// The approved version, with the approved dependencies, installed as the audit did.
    pub(super) fn pinned_to(self, manifest: &Manifest, log: &Log) -> Result<Wanted> {
        let (Self { mut spec, read, .. }, approved) = (self, &manifest.server.version);
        let words = |start| manifest.conditions.installed.iter().filter_map(move |it| it.strip_prefix(start));
        match &mut spec.target {
            Target::Npm { version, .. } | Target::Git { reference: version, .. } => {
                *version = Some(approved.clone())
            }
            Target::Pypi { version, .. } => *version = Some(format!("=={approved}")),
            _ => {}
        }
        let mut wanted = read.map_or_else(|| wanted(&spec, log), Ok)?;
        let (order, install) = (&mut wanted.order, spec.install);
        // Only what the user asks for is installed. If that is more than was audited, the hashes will differ.
        order.install.with =
            if install.with.is_empty() { words("with ").map(String::from).collect() } else { install.with };
        order.install.extras.extend(words("extra ").map(String::from));
        order.install.resolver.extend(words("--").map(|option| format!("--{option}")));
        order.install.resolver.sort();
        order.install.resolver.dedup();
        order.as_of = manifest.conditions.as_of.as_deref().map(str::parse).transpose()?;
        order.pins.clone_from(&manifest.dependencies);
        Ok(wanted)
    }
}

fn wanted(spec: &ServerSpec, log: &Log) -> Result<Wanted> {
    Wanted::of(spec, &Task { progress: log, interrupted: &AtomicBool::new(false) })
}

impl Progress for Log {
    fn note(&self, text: &str) {
        self.say(text);
    }

    fn step(&self, _: &str) {}

    fn detail(&self, _: &str) {}
}
