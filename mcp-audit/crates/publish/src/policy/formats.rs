//! Needs, in each enforcer's own terms.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::{Manifest, Transport};
use serde_json::json;

use super::needs::Needs;
use super::paths::{SECRETS, is_within, outermost};
use super::{Choices, Endpoint};

/// A name that never resolves. Some ToolHive releases take an empty list of hosts to allow every host.
const NOWHERE: &str = "nowhere.invalid";

pub(super) fn toolhive(needs: &mut Needs, manifest: &Manifest, choices: &Choices) -> String {
    let (read, write) = mounts(needs, choices);
    let hosts: BTreeSet<_> = needs.hosts.iter().map(|endpoint| endpoint.host.as_str()).collect();
    let ports: BTreeSet<_> = needs.hosts.iter().map(|endpoint| endpoint.port).collect();
    let mut network =
        json!({ "outbound": { "insecure_allow_all": false, "allow_host": hosts, "allow_port": ports } });
    let listens = manifest.protocol.as_ref().is_some_and(|protocol| protocol.transport != Transport::Stdio);
    if hosts.is_empty() {
        network["outbound"]["allow_host"] = json!([NOWHERE]);
    }
    // Without a network, ToolHive could not reach a server that speaks HTTP.
    if hosts.is_empty() && !listens {
        network["mode"] = json!("none");
    } else {
        needs.warn("ToolHive enforces hosts only under --isolate-network, through an HTTP proxy that the server must honour");
    }
    format!("{:#}\n", json!({ "read": read, "write": write, "network": network }))
}

pub(super) fn docker(needs: &mut Needs, choices: &Choices) -> String {
    let (read, write) = mounts(needs, choices);
    // The gateway proxies HTTP unless told otherwise, and a database's port does not speak it.
    let spec = |endpoint: &Endpoint| match endpoint.port {
        80 | 443 => endpoint.to_string(),
        _ => format!("{endpoint}/tcp"),
    };
    let mut run = if needs.hosts.is_empty() {
        json!({ "disableNetwork": true })
    } else {
        needs.warn("Docker's gateway enforces allowHosts only under --block-network");
        json!({ "allowHosts": Vec::from_iter(needs.hosts.iter().map(spec)) })
    };
    let volumes = [(read, "ro"), (write, "rw")].into_iter();
    let volumes: Vec<_> = volumes
        .flat_map(|(paths, mode)| paths.into_iter().map(move |path| format!("{path}:{path}:{mode}")))
        .collect();
    if !volumes.is_empty() {
        needs.warn(
            "Docker's gateway mounts only what MCP_GATEWAY_DOCKER_BIND_ALLOWED_PATHS and \
             MCP_GATEWAY_DOCKER_BIND_ALLOW_WRITABLE_PATHS allow",
        );
        run["volumes"] = json!(volumes);
    }
    yaml_serde::to_string(&json!({ "run": run })).expect("JSON is YAML")
}

/// The paths to mount for reading and for writing. A container has its own home, package and temporary folder.
fn mounts(needs: &mut Needs, choices: &Choices) -> (BTreeSet<String>, BTreeSet<String>) {
    let own_state = |path: &String| needs.write.iter().any(|written| is_within(path, written));
    let from_home: Vec<_> =
        needs.read.iter().filter(|path| path.starts_with("$HOME/") && !own_state(path)).cloned().collect();
    from_home
        .iter()
        .for_each(|path| needs.remark("not mounted, since the home's place depends on the image", path));
    let (read, write) = (needs.read.clone(), needs.write.clone());
    let mut real = |paths: BTreeSet<String>, chosen: &[String]| -> BTreeSet<String> {
        let mut mounts = BTreeSet::from_iter(chosen.iter().cloned());
        for path in paths.iter().filter(|path| is_within(path, "$WORK")) {
            match &choices.work {
                Some(work) => mounts.extend([path.replacen("$WORK", work, 1)]),
                None => needs.remark("your choice (--work), since it is in the working folder", path),
            }
        }
        outermost(&mounts)
    };
    let (mut read, write) = (real(read, &choices.read), real(write, &choices.write));
    read.retain(|path| !write.iter().any(|written| is_within(path, written)));
    (read, write)
}

pub(super) fn sandbox_runtime(needs: &mut Needs, choices: &Choices) -> String {
    let roots = [
        ("$HOME", Some("~")),
        ("$WORK", choices.work.as_deref().or(Some("."))),
        ("$TMP", Some("/tmp")),
        ("$PACKAGE", choices.package.as_deref()),
    ];
    let real = |path: &str| match roots.iter().find(|(root, _)| is_within(path, root)) {
        Some((root, place)) => place.map(|place| path.replacen(root, place, 1)),
        None => path.starts_with('/').then(|| path.to_owned()),
    };
    for path in needs.write.clone().iter().filter(|path| real(path).is_none()) {
        needs.remark("your choice (--package), since it writes in its own package", path);
    }
    let condemned =
        needs.condemned.iter().filter(|path| path.starts_with("$HOME/") || path.starts_with("$WORK/"));
    let denied =
        outermost(&SECRETS.iter().map(|path| (*path).to_owned()).chain(condemned.cloned()).collect());
    // Allowing a folder above a secret would allow the secret.
    let reopened = needs.read.iter().chain(&needs.write).filter(|path| {
        denied.iter().any(|secret| is_within(path, secret))
            && !needs.condemned.iter().any(|bad| is_within(bad, path))
    });
    let guarded =
        needs.condemned.iter().filter(|bad| needs.write.iter().any(|written| is_within(bad, written)));
    let all = |paths: Vec<&String>, chosen: &[String]| -> BTreeSet<String> {
        paths.into_iter().filter_map(|path| real(path)).chain(chosen.iter().cloned()).collect()
    };
    let filesystem = json!({
        "denyRead": all(denied.iter().collect(), &[]),
        "allowRead": all(reopened.collect(), &choices.read),
        "allowWrite": all(needs.write.iter().collect(), &choices.write),
        "denyWrite": all(guarded.collect(), &[]),
    });
    if !needs.write.is_empty() {
        needs.warn("on Linux, srt lets a server write only to paths that exist when it starts");
    }
    let allowed: Vec<_> = needs.hosts.iter().map(Endpoint::to_string).collect();
    if !allowed.is_empty() {
        needs.warn("srt passes traffic through a proxy that the server must honour; Node's fetch needs NODE_USE_ENV_PROXY=1");
    }
    let network = json!({ "allowedDomains": allowed, "deniedDomains": [], "strictAllowlist": true });
    format!("{:#}\n", json!({ "network": network, "filesystem": filesystem }))
}
