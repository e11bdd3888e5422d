//! What a container's command and variables mean.

use mcp_audit_analysis::observe::{Normalizer, bare_name, beneath, is_shell};
use mcp_audit_targets::watch::{Container, HostRule, Hosts};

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

/// The hosts in a configured value: a URL, a connection string, or a list of `HOST[:PORT]`.
pub(super) fn hosts_in(value: &str) -> Vec<HostRule> {
    let (scheme, rest) = value.split_once("://").unwrap_or(("", value));
    let places: Vec<&str> = match scheme.is_empty() && rest.contains('=') {
        true => {
            let pairs = rest.split([';', ' ']).filter_map(|pair| pair.split_once('='));
            let is_host =
                |key: &str| ["host", "hostaddr", "server", "source"].contains(&&*key.to_ascii_lowercase());
            pairs
                .filter(|(key, _)| is_host(key))
                .filter_map(|(_, host)| host.trim_start_matches("tcp:").split(',').next())
                .collect()
        }
        // People do not escape the signs in a password, so the host follows the last `@` before any query.
        false => {
            let after_login = rest.split('?').next().unwrap_or(rest).rsplit('@').next().unwrap_or(rest);
            after_login.split(['/', '#', ';']).next().unwrap_or(after_login).split(',').collect()
        }
    };
    let rules = places
        .into_iter()
        .filter(|place| !place.contains('*'))
        .filter_map(|place| place.trim().parse::<HostRule>().ok());
    let usual = [("https", 443), ("wss", 443), ("http", 80), ("ws", 80)]
        .into_iter()
        .find(|(name, _)| *name == scheme);
    rules
        .map(|HostRule { hosts, port }| match hosts {
            // The hosts that such a name lists must share its parent domain.
            Hosts::Name(name) if scheme.ends_with("+srv") && name.split('.').count() > 2 => {
                HostRule { hosts: Hosts::Beneath(name.split_once('.').unwrap_or_default().1.into()), port }
            }
            hosts => HostRule { hosts, port: usual.filter(|_| port == 0).map_or(port, |(_, port)| port) },
        })
        .collect()
}
