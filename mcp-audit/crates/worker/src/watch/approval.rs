//! What one container may do: its manifest, read with its own configuration, and the operator's additions.

use std::rc::Rc;
use std::sync::LazyLock;

use mcp_audit_analysis::observe::{bare_name, beneath};
use mcp_audit_model::layout::TMP;
use mcp_audit_model::manifest::{FileFact, Privilege, Sensitivity};
use mcp_audit_targets::permits::hosts_set_by;
use mcp_audit_targets::watch::{Container, Glob, HostRule, Hosts};
use regex::Regex;

use super::baseline::Baseline;
use super::configuration::Configuration;
use super::rules::{AllowRules, Rules, Use};
use super::tool_hosts::ToolHosts;

pub(super) struct Approval {
    /// The manifest's name. Without one, whatever is not allowed is new, and is not drift.
    pub baseline: Option<String>,
    /// The manifest's come first.
    rules: Vec<Rc<Rules>>,
    tool_hosts: Option<Rc<ToolHosts>>,
    home: String,
    work: String,
    /// Folders among its arguments, which stand where the audit's working folder did.
    given_folders: Vec<String>,
}

impl Approval {
    pub(super) fn new(baseline: Option<&Baseline>, allowed: &AllowRules, container: &Container) -> Self {
        let mut own = Rules::default();
        own.hosts.extend(container.has_own_network.then_some(HostRule { hosts: Hosts::Loopback, port: 0 }));
        let normalizer = container.normalizer();
        for program in container.configured_programs() {
            let path = if program.starts_with('/') {
                program.into()
            } else {
                format!("{}/{}", container.work, program.trim_start_matches("./"))
            };
            own.programs.extend([bare_name(program), normalizer.program(&path)].map(Glob::Exact));
        }
        for (setting, seen_port) in baseline.iter().flat_map(|baseline| &baseline.host_settings) {
            own.hosts.extend(hosts_set_by(setting, *seen_port, |name| container.setting(name)));
        }
        for (setting, what) in baseline.iter().flat_map(|baseline| &baseline.path_settings) {
            let values = container
                .setting(setting)
                .into_iter()
                .map(|value| value.trim_start_matches("unix://").trim_end_matches('/'));
            for path in values.filter(|value| value.starts_with('/')) {
                own.files
                    .extend([path.to_owned(), format!("{path}/**")].map(|path| (Glob::new(&path), *what)));
                own.sockets.push(Glob::Exact(path.into()));
            }
        }
        let folders = container
            .words()
            .skip(1)
            .map(|word| word.rsplit('=').next().unwrap_or(word).trim_end_matches('/'));
        let folders =
            folders.filter(|word| word.starts_with('/') && baseline.is_some_and(|it| it.was_given_a_folder));
        let shared = baseline.map(|baseline| baseline.rules.clone()).into_iter().chain(allowed.of(container));
        Self {
            baseline: baseline.map(|baseline| baseline.server.to_string()),
            rules: shared.chain([Rc::new(own)]).collect(),
            tool_hosts: baseline.map(|baseline| baseline.tool_hosts.clone()),
            home: container.home.trim_end_matches('/').into(),
            work: container.work.trim_end_matches('/').into(),
            given_folders: folders.map(String::from).collect(),
        }
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = &HostRule> {
        self.rules.iter().flat_map(|rules| &rules.hosts)
    }

    /// Whether a rule that holds for this tool fits. Those of the container and the operator hold for all.
    pub(super) fn tool_may(&self, tool: &str, fits: impl Fn(&HostRule) -> bool) -> bool {
        self.tool_hosts.as_ref().is_none_or(|hosts| {
            hosts.allows(tool, &fits) || self.rules[1..].iter().flat_map(|rules| &rules.hosts).any(&fits)
        })
    }

    pub(super) fn allows_lookup(&self, name: &str) -> bool {
        self.hosts().chain(self.rules.iter().flat_map(|rules| &rules.lookups)).any(|rule| rule.has_name(name))
    }

    pub(super) fn allows_socket(&self, path: &str) -> bool {
        self.any_matches(path, |rules| rules.sockets.iter().collect())
    }

    pub(super) fn allows_program(&self, program: &str) -> bool {
        self.runs_commands() || self.any_matches(program, |rules| rules.programs.iter().collect())
    }

    pub(super) fn allows_privilege(&self, privilege: Privilege) -> bool {
        self.rules.iter().any(|rules| rules.privileges.contains(&privilege))
    }

    pub(super) fn allows_file(&self, file: &FileFact) -> bool {
        let wanted = Use::from(file.access);
        // Any program that looks up a user reads the list of them.
        let is_routine =
            file.sensitive.is_none_or(|kind| kind == Sensitivity::Accounts && wanted != Use::Change);
        is_routine
            || (file.origin.by.is_some() && self.runs_commands())
            || self.any_matches(&file.path, |rules| {
                let covering =
                    rules.files.iter().filter(|(_, approved)| *approved == wanted || wanted == Use::Check);
                covering.map(|(glob, _)| glob).collect()
            })
    }

    fn runs_commands(&self) -> bool {
        self.rules.iter().any(|rules| rules.runs_commands)
    }

    fn any_matches<'a>(&'a self, path: &str, globs: impl Fn(&'a Rules) -> Vec<&'a Glob>) -> bool {
        let spellings = self.spellings(path);
        self.rules
            .iter()
            .flat_map(|rules| globs(rules))
            .any(|glob| spellings.iter().any(|path| glob.matches(path)))
    }

    /// Each way in which a manifest could write a path, since its roots were not this container's.
    fn spellings(&self, folded: &str) -> Vec<String> {
        static OTHER_ROOTS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
            let roots = [
                (r"^(/root|/home/[^/]+)(/|$)", "$$HOME$2"),
                (r"^.*/((node_modules|site-packages)/)", "$$PACKAGE/$1"),
                (r"^.*/(node_modules|site-packages)/(@[^/]+/)?[^/]+", "$$PACKAGE"),
            ];
            roots.map(|(pattern, root)| (Regex::new(pattern).expect("the pattern is valid"), root))
        });
        let roots = [("$HOME", &*self.home), ("$WORK", &self.work), ("$PACKAGE", &self.work), ("$TMP", TMP)];
        let unfolded =
            roots.iter().find_map(|(root, folder)| Some(format!("{folder}{}", beneath(folded, root)?)));
        let path = unfolded.as_deref().unwrap_or(folded);
        let mut spellings = vec![folded.to_owned(), path.to_owned()];
        for (root, folder) in
            roots.into_iter().chain(self.given_folders.iter().map(|folder| ("$WORK", &**folder)))
        {
            // A server that works in `/` has not been given the whole file system.
            let rest = beneath(path, folder).filter(|rest| !folder.is_empty() || rest.rfind('/') == Some(0));
            spellings.extend(rest.map(|rest| format!("{root}{rest}")));
        }
        spellings.extend(OTHER_ROOTS.iter().map(|(pattern, root)| pattern.replace(path, *root).into_owned()));
        spellings
    }
}
