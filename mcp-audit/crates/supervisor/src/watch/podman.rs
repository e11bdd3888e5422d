//! Podman's pods, of which Docker's API says nothing.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use hyper::Request;
use mcp_audit_model::watch::Pod;
use serde::Deserialize;

use super::socket_http;

#[derive(Default, Deserialize)]
pub(super) struct Pods(Option<Vec<ListedPod>>);

/// Go writes an empty list or map as `null`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedPod {
    name: String,
    infra_id: String,
    labels: Option<BTreeMap<String, String>>,
    containers: Option<Vec<Member>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Member {
    id: String,
}

impl Pods {
    pub(super) async fn list(socket: &Path) -> Result<Self> {
        let request =
            Request::get("/v4.0.0/libpod/pods/json").header("host", "localhost").body(Default::default())?;
        serde_json::from_slice(&socket_http::send(socket, request).await?.1)
            .context("Podman's list of pods is unusable")
    }

    pub(super) fn of(&self, container: &str) -> Pod {
        let has_it = |pod: &&ListedPod| pod.containers.iter().flatten().any(|member| member.id == container);
        self.0.iter().flatten().find(has_it).map_or_else(Pod::default, |pod| Pod {
            name: pod.name.clone(),
            namespace: String::new(),
            labels: pod.labels.clone().unwrap_or_default(),
        })
    }

    /// Whether it only holds a pod's namespaces.
    pub(super) fn is_infrastructure(&self, container: &str) -> bool {
        self.0.iter().flatten().any(|pod| pod.infra_id == container)
    }
}
