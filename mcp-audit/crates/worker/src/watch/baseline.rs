//! What each manifest approves, and which of them is a container's.

use std::rc::Rc;

use mcp_audit_model::manifest::store::BESIDE_AN_AUDIT;
use mcp_audit_model::manifest::{Contact, Ecosystem, FileFact, FindingCode, Manifest, Server, SocketKind};
use mcp_audit_targets::permits::{Permit, Permits};
use mcp_audit_targets::watch::{Container, Glob, MANIFEST_LABEL, short_image};

use super::homes;
use super::rules::{Rules, Use};
use super::tool_hosts::ToolHosts;

/// What one manifest approves.
pub(super) struct Baseline {
    pub server: Server,
    pub rules: Rc<Rules>,
    pub tool_hosts: Rc<ToolHosts>,
    /// Settings that choose a host, each with the port that was seen.
    pub host_settings: Vec<(String, u16)>,
    /// Settings that choose a file, a folder or a socket.
    pub path_settings: Vec<(String, Use)>,
    /// Whether it was given the working folder as an argument, for which a container has its own.
    pub was_given_a_folder: bool,
}

impl Baseline {
    pub(super) fn new(manifest: &Manifest) -> Self {
        let has = |code| manifest.findings.iter().any(|finding| finding.code == code);
        let permits = Permits::of(manifest);
        let mut rules = Rules { runs_commands: permits.runs_commands(), ..Rules::default() };
        rules.files.extend(has(FindingCode::ReadsAnyPath).then(|| (Glob::new("**"), Use::Read)));
        let (mut host_settings, mut path_settings) = (Vec::new(), Vec::new());
        for Permit { contact: Contact { host, port, transport, origin }, rule, .. } in permits.contacts() {
            let setting = origin.setting.clone();
            if *transport == SocketKind::Unix {
                rules.sockets.push(Glob::new(host));
                path_settings.extend(setting.map(|setting| (setting, Use::Read)));
            } else {
                rules.hosts.push(rule);
                host_settings.extend(setting.map(|setting| (setting, *port)));
            }
        }
        rules.lookups.extend(permits.lookups());
        rules.programs.extend(permits.programs().into_iter().map(Glob::new));
        for (_, facts) in permits.phases() {
            for file in &facts.files {
                rules
                    .files
                    .extend(file_pattern(file).map(|pattern| (Glob::new(&pattern), file.access.into())));
                path_settings
                    .extend(file.origin.setting.clone().map(|setting| (setting, file.access.into())));
            }
            rules.privileges.extend(facts.privileged.iter().map(|tried| tried.action));
        }
        host_settings.sort();
        host_settings.dedup();
        path_settings.sort();
        path_settings.dedup();
        rules.hosts = rules.hosts.iter().fold(Vec::new(), |mut distinct, rule| {
            distinct.extend((!distinct.contains(rule)).then(|| rule.clone()));
            distinct
        });
        let was_given_a_folder = manifest.conditions.args.iter().any(|argument| argument.ends_with("$WORK"));
        Self {
            server: manifest.server.clone(),
            rules: Rc::new(rules),
            tool_hosts: Rc::new(ToolHosts::of(manifest)),
            host_settings,
            path_settings,
            was_given_a_folder,
        }
    }
}

/// Only sensitive files are judged. A tool that takes a path may be asked for any under the same root.
fn file_pattern(file: &FileFact) -> Option<String> {
    match (file.path.split_once("{arg:"), file.path.split('/').next()) {
        (Some((fixed, _)), _) if fixed.contains('/') => Some(format!("{fixed}**")),
        (None, Some(root @ ("$WORK" | "$TMP"))) if file.origin.argument.is_some() => {
            Some(format!("{root}/**"))
        }
        _ => (file.sensitive.is_some() || homes::spelling(&file.path, file.access, file.outcome).is_some())
            .then(|| file.path.clone()),
    }
}

pub(super) struct ApprovedServers(pub Vec<Baseline>);

impl ApprovedServers {
    /// The first of these rules that any manifest meets decides, and must be met by one alone.
    pub(super) fn find(&self, container: &Container) -> Result<&Baseline, String> {
        let own = container.server();
        let label = container.manifest.as_deref();
        let is_named = |it: &Server| it.ecosystem == own.ecosystem && short_image(&it.name) == own.name;
        let has_id = |it: &Server| {
            it.id.as_deref() == label || (label.is_none() && it.id.as_deref() == Some(BESIDE_AN_AUDIT))
        };
        let is_labelled = |name: String| label == Some(&name);
        let rules: [&dyn Fn(&Server) -> bool; 7] = [
            &|it| is_labelled(it.to_string()),
            &|it| is_named(it) && it.id.as_deref() == label && it.version == own.version,
            &|it| is_named(it) && has_id(it) && it.version == own.version,
            &|it| {
                has_id(it)
                    && it.ecosystem == Ecosystem::Oci
                    && !it.integrity.is_empty()
                    && it.integrity == container.image_id
            },
            // An upgrade is held to the manifest of the version before it.
            &|it| is_named(it) && has_id(it),
            &|it| label.is_some() && has_id(it),
            &|it| it.id.is_none() && is_labelled(format!("{}:{}", it.ecosystem, it.name)),
        ];
        for rule in rules {
            match self.0.iter().filter(|baseline| rule(&baseline.server)).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => return Ok(only),
                [one, other, ..] => {
                    let (one, other) = (&one.server, &other.server);
                    return Err(format!(
                        "both {one} and {other} fit it; name one with the label {MANIFEST_LABEL}"
                    ));
                }
            }
        }
        Err(match label {
            Some(label) => format!("no manifest is called {label}, so nothing is judged or enforced"),
            None => format!(
                "there is no manifest of {own}; name one with the label {MANIFEST_LABEL}, or learn one with --out"
            ),
        })
    }
}
