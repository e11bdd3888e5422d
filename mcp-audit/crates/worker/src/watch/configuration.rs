//! What a container's command and variables mean.

use mcp_audit_analysis::observe::{Normalizer, bare_name, beneath, is_shell};
use mcp_audit_targets::permits::{HostRule, hosts_in, setting_values};
use mcp_audit_targets::watch::Container;

pub(super) trait Configuration {
    /// Where it works in its home, paths are written from `$HOME`, by which the sensitive ones are known.
    fn normalizer(&self) -> Normalizer<'static>;

    /// Its entry point's and its command's words.
    fn words(&self) -> impl Iterator<Item = &str> + Clone;

    /// The values of a setting as a manifest names it: a variable, a flag, or else any argument without a flag.
    fn setting(&self, name: &str) -> Vec<&str>;

    /// The variable that names a host, if one does.
    fn variable_naming(&self, host: &str) -> Option<&str>;

    /// The programs that it was told to run, which an entry script or an init then runs as its children.
    fn configured_programs(&self) -> Vec<&str>;
}

impl Configuration for Container {
    fn normalizer(&self) -> Normalizer<'static> {
        let is_at_home =
            beneath(&self.home, self.work.trim_end_matches('/')).is_some_and(|rest| rest.len() <= 1);
        Normalizer::for_container(&self.home, if is_at_home { "" } else { &self.work }, "")
    }

    fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.entry_point.iter().chain(&self.command).map(String::as_str)
    }

    fn setting(&self, name: &str) -> Vec<&str> {
        setting_values(name, self.words().skip(1), &self.env)
    }

    fn variable_naming(&self, host: &str) -> Option<&str> {
        let names = |value: &str| {
            value.contains(host)
                && hosts_in(value).iter().any(|rule| rule.hosts == HostRule::new(host, 0).hosts)
        };
        self.env.iter().find(|(_, value)| names(value)).map(|(name, _)| name.as_str())
    }

    fn configured_programs(&self) -> Vec<&str> {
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
