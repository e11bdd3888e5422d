//! What is known of a container from outside it.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use bollard::models::ContainerInspectResponse;
use mcp_audit_analysis::observe::{Normalizer, bare_name, beneath, is_shell};
use mcp_audit_model::manifest::{Ecosystem, Server};
use mcp_audit_targets::target::split_image;

use super::pattern::{HostRule, hosts_in};

/// The label by which a container names its manifest.
pub(super) const MANIFEST_LABEL: &str = "mcp-audit.manifest";

/// Its variables hold real credentials, so it has no `Debug`.
#[derive(Clone, Default)]
pub(super) struct Container {
    /// The engine's id, or a cgroup's path.
    pub id: String,
    pub name: String,
    /// Empty for a cgroup.
    pub image: String,
    pub image_id: String,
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
    pub(super) fn listed(id: &str, name: &str, image: &str, labels: &HashMap<String, String>) -> Self {
        let (name, image) = (name.trim_start_matches('/').into(), short_image(image).into());
        Self { id: id.into(), name, image, manifest: labels.get(MANIFEST_LABEL).cloned(), ..Self::default() }
    }

    pub(super) fn inspected(found: ContainerInspectResponse) -> Self {
        let (config, host) = (found.config.unwrap_or_default(), found.host_config.unwrap_or_default());
        let [id, name, image, image_id, user, work, network] = [
            found.id,
            found.name,
            config.image,
            found.image,
            config.user,
            config.working_dir,
            host.network_mode,
        ]
        .map(Option::unwrap_or_default);
        let variables = config.env.iter().flatten().filter_map(|line| line.split_once('='));
        let env: BTreeMap<String, String> =
            variables.map(|(name, value)| (name.into(), value.into())).collect();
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
        Self {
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
            ..Self::listed(&id, &name, &image, &config.labels.unwrap_or_default())
        }
    }

    /// No engine describes it, so it is taken to share the host's network and name servers.
    pub(super) fn of_cgroup(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path).into();
        Self {
            id: path.into(),
            name,
            resolv_conf: "/etc/resolv.conf".into(),
            hosts: "/etc/hosts".into(),
            ..Self::default()
        }
    }

    pub(super) fn is_cgroup(&self) -> bool {
        self.id.starts_with('/')
    }

    /// Where it works in its home, paths are written from `$HOME`, by which the sensitive ones are known.
    pub(super) fn folder(&self) -> Normalizer<'static> {
        let is_at_home =
            beneath(&self.home, self.work.trim_end_matches('/')).is_some_and(|rest| rest.len() <= 1);
        Normalizer::for_container(&self.home, if is_at_home { "" } else { &self.work }, "")
    }

    /// What its learnt manifest is called.
    pub(super) fn server(&self) -> Server {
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

    /// Its entry point's and its command's words.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.entry_point.iter().chain(&self.command).map(String::as_str)
    }

    /// The values of a setting as a manifest names it: a variable, a flag, or else any argument without a flag.
    pub(super) fn setting(&self, name: &str) -> Vec<&str> {
        let is_variable = name.bytes().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == b'_');
        if is_variable || self.env.contains_key(name) {
            return self.env.get(name).map(String::as_str).into_iter().collect();
        }
        if name.starts_with('-') {
            let following = self.words().zip(self.words().skip(1)).filter(|(flag, _)| *flag == name);
            let joined = self.words().filter_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            return following.map(|(_, value)| value).chain(joined).collect();
        }
        self.words().skip(1).filter(|word| word.contains([':', '/']) && !word.starts_with('-')).collect()
    }

    /// The variable that names a host, if one does.
    pub(super) fn variable_naming(&self, host: &str) -> Option<&str> {
        let names = |value: &str| {
            value.contains(host)
                && hosts_in(value).iter().any(|rule| rule.hosts == HostRule::new(host, 0).hosts)
        };
        self.env.iter().find(|(_, value)| names(value)).map(|(name, _)| name.as_str())
    }

    /// The programs that it was told to run, which an entry script or an init then runs as its children.
    pub(super) fn configured_programs(&self) -> Vec<&str> {
        let mut programs = Vec::new();
        for words in [&self.entry_point, &self.command] {
            match &words[..] {
                [shell, flag, script, ..] if is_shell(shell) && flag == "-c" => {
                    let commands = script.split([';', '&', '|', '\n']).map(str::split_whitespace);
                    programs.push(shell.as_str());
                    programs.extend(
                        commands.filter_map(|mut words| {
                            words.find(|word| *word != "exec" && !word.contains('='))
                        }),
                    );
                }
                [init, dashes, program, ..] if dashes == "--" => programs.extend([init.as_str(), program]),
                words => programs.extend(words.first().map(String::as_str)),
            }
        }
        programs.retain(|program| !bare_name(program).is_empty());
        programs
    }
}

/// An image's reference without the parts that Docker fills in.
pub(super) fn short_image(image: &str) -> &str {
    ["docker.io/library/", "docker.io/"].iter().find_map(|start| image.strip_prefix(start)).unwrap_or(image)
}
