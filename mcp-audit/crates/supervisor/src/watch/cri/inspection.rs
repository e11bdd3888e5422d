//! Reads a runtime's description of a container.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use mcp_audit_model::watch::Pod;
use mcp_audit_targets::watch::{Container, MANIFEST_LABEL};
use serde_json::Value;

use super::messages::{Name, RUNNING, Sandbox, Status};

/// `info` holds the container's OCI specification, which is no part of the interface.
pub(super) fn container_of(status: &Status, info: &HashMap<String, String>, pod: Sandbox) -> Container {
    let info: Value = info.get("info").and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let (spec, process) = (&info["runtimeSpec"], &info["runtimeSpec"]["process"]);
    let [name, image] =
        [&status.metadata, &status.image].map(|it| it.as_ref().map_or("", |Name { text }| text));
    // An image that is pinned by its digest, or whose tag has moved, is given only by its id.
    let named = spec["annotations"]["io.kubernetes.cri.image-name"].as_str();
    let image = named.filter(|_| image.starts_with("sha256:")).unwrap_or(image);
    let variables = words(&process["env"]);
    let variables = variables.iter().filter_map(|line| line.split_once('='));
    let env: BTreeMap<String, String> = variables.map(|(name, value)| (name.into(), value.into())).collect();
    let is_root = process["user"]["uid"].as_u64().unwrap_or(0) == 0;
    let mounted = |inside: &str| {
        let mount = items(&spec["mounts"]).rfind(|mount| mount["destination"] == inside);
        mount.and_then(|mount| mount["source"].as_str()).map(on_the_host).unwrap_or_default()
    };
    let (entry_point, command) = divide(words(&process["args"]), words(&info["config"]["args"]));
    // A label's value can hold neither `:` nor `@`, so a manifest is named by an annotation.
    let annotated =
        [&format!("{MANIFEST_LABEL}/{name}"), MANIFEST_LABEL].map(|key| pod.annotations.get(key).cloned());
    let metadata = pod.metadata.unwrap_or_default();
    let container = Container {
        manifest: annotated.into_iter().flatten().next(),
        inspected: spec.is_object(),
        pid: info["pid"]
            .as_i64()
            .and_then(|pid| pid.try_into().ok())
            .filter(|pid| *pid > 0 && status.state == RUNNING),
        runtime: format!("{} {}", pod.runtime_handler, info["runtimeType"].as_str().unwrap_or_default())
            .trim()
            .into(),
        image_id: status.image_ref.clone(),
        home: env.get("HOME").map_or(if is_root { "/root" } else { "" }, String::as_str).into(),
        work: process["cwd"].as_str().unwrap_or_default().into(),
        has_own_network: items(&spec["linux"]["namespaces"])
            .any(|it| it["type"] == "network" && !is_hosts(&it["path"])),
        resolv_conf: mounted("/etc/resolv.conf"),
        hosts: mounted("/etc/hosts"),
        entry_point,
        command,
        env,
        ..Container::listed(&status.id, name, image, &status.labels)
    };
    // The kubelet's own labels repeat the names.
    let labels = pod.labels.into_iter().filter(|(key, _)| !key.starts_with("io.kubernetes.")).collect();
    container.in_pod(Pod { name: metadata.name, namespace: metadata.namespace, labels })
}

fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn words(list: &Value) -> Vec<String> {
    items(list).filter_map(Value::as_str).map(String::from).collect()
}

/// The runtime joins an entry point and its command. The pod's own `args` are the command, if it has any.
fn divide(mut whole: Vec<String>, args: Vec<String>) -> (Vec<String>, Vec<String>) {
    let is_script = whole.first().is_some_and(|program| program.ends_with(".sh"));
    let at = match !args.is_empty() && whole.ends_with(&args) {
        true => whole.len() - args.len(),
        false => is_script.into(),
    };
    let command = whole.split_off(at);
    (whole, command)
}

/// containerd has a container join its pod's network by that process's link, even where this is the node's.
fn is_hosts(link: &Value) -> bool {
    let namespace = |link: &str| std::fs::read_link(link).ok();
    let link = link.as_str().filter(|link| link.starts_with("/proc/"));
    link.is_some_and(|link| {
        namespace(link).is_none_or(|theirs| {
            namespace("/proc/1/ns/net").is_none_or(|first| theirs == first)
                || Some(theirs) == namespace("/proc/self/ns/net")
        })
    })
}

/// In a pod of its own, the agent reaches the node's files through the node's first process.
fn on_the_host(path: &str) -> PathBuf {
    let through_init = PathBuf::from(format!("/proc/1/root{path}"));
    if through_init.exists() { through_init } else { Path::new(path).into() }
}
