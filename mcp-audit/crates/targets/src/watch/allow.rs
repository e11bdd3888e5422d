//! What the operator approves beyond the manifests.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::permits::{HostRule, InvalidHost};

const FILE_BYTES: u64 = 1 << 20;
const UNIX: &str = "unix:";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    allow: Vec<AllowEntry>,
}

/// One `[[allow]]` table. With neither containers nor images, it is for all.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AllowEntry {
    pub containers: Vec<String>,
    pub images: Vec<String>,
    hosts: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub programs: Vec<String>,
}

impl AllowEntry {
    pub fn host_rules(&self) -> Result<Vec<HostRule>, InvalidHost> {
        self.hosts.iter().filter(|host| !host.starts_with(UNIX)).map(|host| host.parse()).collect()
    }

    pub fn sockets(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().filter_map(|host| host.strip_prefix(UNIX))
    }
}

/// Rules, each for some containers or for all.
#[derive(Default, Serialize, Deserialize)]
pub struct AllowList(Vec<AllowEntry>);

impl AllowList {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let about = path.metadata()?;
            ensure!(about.is_file() && about.len() <= FILE_BYTES, "it must be a file of at most 1 MiB");
            Self::parse(&std::fs::read_to_string(path)?)
        };
        read().with_context(|| format!("cannot use the allow-list {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let entries = toml::from_str::<File>(text)?.allow;
        for entry in &entries {
            entry.host_rules()?;
            for path in entry.read.iter().chain(&entry.write) {
                ensure!(
                    path.starts_with(['/', '$', '*']),
                    "{path:?} is no path; start it with /, $HOME, $WORK or **"
                );
            }
        }
        Ok(Self(entries))
    }

    pub fn entries(&self) -> &[AllowEntry] {
        &self.0
    }
}
