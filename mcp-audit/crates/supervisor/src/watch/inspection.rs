//! Reads the engine's description of a container.

use std::collections::BTreeMap;

use bollard::models::ContainerInspectResponse;
use mcp_audit_targets::watch::Container;

pub(super) fn container_of(found: ContainerInspectResponse) -> Container {
    let (config, host) = (found.config.unwrap_or_default(), found.host_config.unwrap_or_default());
    let [id, name, image, image_id, user, work, network] =
        [found.id, found.name, config.image, found.image, config.user, config.working_dir, host.network_mode]
            .map(Option::unwrap_or_default);
    let variables = config.env.iter().flatten().filter_map(|line| line.split_once('='));
    let env: BTreeMap<String, String> = variables.map(|(name, value)| (name.into(), value.into())).collect();
    let home = match user.split(':').next().unwrap_or_default() {
        _ if let Some(home) = env.get("HOME") => home.clone(),
        "" | "root" | "0" => "/root".into(),
        name => format!("/home/{name}"),
    };
    let health = config.healthcheck.and_then(|check| check.test).unwrap_or_default();
    let health_check = match health.split_first() {
        Some((kind, words)) if kind == "CMD" => words.to_vec(),
        Some((kind, words)) if kind == "CMD-SHELL" => {
            [&config.shell.unwrap_or_else(|| vec!["/bin/sh".into(), "-c".into()]), words].concat()
        }
        _ => Vec::new(),
    };
    Container {
        inspected: true,
        pid: found.state.and_then(|state| state.pid?.try_into().ok()).filter(|pid| *pid > 0),
        runtime: host.runtime.unwrap_or_default(),
        entry_point: config.entrypoint.unwrap_or_default(),
        command: config.cmd.unwrap_or_default(),
        has_own_network: network != "host" && !network.starts_with("container:"),
        resolv_conf: found.resolv_conf_path.unwrap_or_default().into(),
        hosts: found.hosts_path.unwrap_or_default().into(),
        image_id,
        health_check,
        env,
        home,
        work,
        ..Container::listed(&id, &name, &image, &config.labels.unwrap_or_default())
    }
}
