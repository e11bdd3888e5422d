//! What is known of a container from outside it.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use mcp_audit_model::manifest::{Ecosystem, Server};
use mcp_audit_model::watch::Pod;
use serde::{Deserialize, Serialize};

use crate::target::split_image;

/// The label by which a container names its manifest.
pub const MANIFEST_LABEL: &str = "mcp-audit.manifest";

/// Its variables hold real credentials, so it has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Container {
    /// The engine's id, or a cgroup's path.
    pub id: String,
    pub name: String,
    /// Empty for a cgroup.
    pub image: String,
    pub image_id: String,
    pub pod: Pod,
    /// The manifest that it is said to have.
    pub manifest: Option<String>,
    /// Whether the rest is known. It is not for a container that was removed before we could ask.
    pub inspected: bool,
    /// The first process, while it runs.
    pub pid: Option<i32>,
    pub runtime: String,
    pub entry_point: Vec<String>,
    pub command: Vec<String>,
    pub health_check: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub home: String,
    pub work: String,
    /// Whether its loopback is its own, and so leads nowhere else.
    pub has_own_network: bool,
    /// Its `resolv.conf` and `hosts`, as the host names them.
    pub resolv_conf: PathBuf,
    pub hosts: PathBuf,
}

impl Container {
    pub fn listed(id: &str, name: &str, image: &str, labels: &HashMap<String, String>) -> Self {
        let (name, image) = (name.trim_start_matches('/').into(), short_image(image).into());
        Self { id: id.into(), name, image, manifest: labels.get(MANIFEST_LABEL).cloned(), ..Self::default() }
    }

    pub fn in_pod(self, pod: Pod) -> Self {
        Self { manifest: self.manifest.or_else(|| pod.labels.get(MANIFEST_LABEL).cloned()), pod, ..self }
    }

    /// No engine describes it, so it is taken to share the host's network and name servers.
    pub fn of_cgroup(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path).into();
        Self {
            id: path.into(),
            name,
            resolv_conf: "/etc/resolv.conf".into(),
            hosts: "/etc/hosts".into(),
            ..Self::default()
        }
    }

    pub fn is_cgroup(&self) -> bool {
        self.id.starts_with('/')
    }

    /// What its learnt manifest is called.
    pub fn server(&self) -> Server {
        let (ecosystem, (name, version)) = match self.is_cgroup() {
            true => (Ecosystem::Local, (self.name.as_str(), "cgroup")),
            false => (Ecosystem::Oci, split_image(&self.image)),
        };
        Server {
            ecosystem,
            name: name.into(),
            version: version.into(),
            integrity: String::new(),
            id: self.manifest.clone(),
        }
    }
}

/// An image's reference without the parts that Docker fills in.
pub fn short_image(image: &str) -> &str {
    ["docker.io/library/", "docker.io/"].iter().find_map(|start| image.strip_prefix(start)).unwrap_or(image)
}
