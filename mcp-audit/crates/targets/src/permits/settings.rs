//! What the settings that a manifest names stand for, in a server's real arguments and variables.

use std::collections::BTreeMap;

use super::pattern::{HostRule, Hosts};

/// The values of a setting as a manifest names it: a variable, a flag, or else any argument without a flag.
pub fn setting_values<'a>(
    name: &str,
    args: impl Iterator<Item = &'a str> + Clone,
    env: &'a BTreeMap<String, String>,
) -> Vec<&'a str> {
    let is_variable = name.bytes().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == b'_');
    if is_variable || env.contains_key(name) {
        return env.get(name).map(String::as_str).into_iter().collect();
    }
    if name.starts_with('-') {
        let following = args.clone().zip(args.clone().skip(1)).filter(|(flag, _)| *flag == name);
        let joined = args.filter_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        return following.map(|(_, value)| value).chain(joined).collect();
    }
    args.filter(|word| word.contains([':', '/']) && !word.starts_with('-')).collect()
}

/// The hosts that a setting chooses now, which in the audit chose one on `seen_port`.
pub fn hosts_set_by<'a>(name: &str, seen_port: u16, values: impl Fn(&str) -> Vec<&'a str>) -> Vec<HostRule> {
    // `DB_HOST` goes with `DB_PORT`, and `--host` with `--port`.
    let partner = name.replace("HOSTNAME", "PORT").replace("HOST", "PORT").replace("host", "port");
    let usual = values(&partner).first().and_then(|port| port.parse().ok()).unwrap_or(seen_port);
    let rules = values(name).into_iter().flat_map(hosts_in);
    rules.map(|rule| HostRule { port: if rule.port == 0 { usual } else { rule.port }, ..rule }).collect()
}

/// The hosts in a configured value: a URL, a connection string, or a list of `HOST[:PORT]`.
pub fn hosts_in(value: &str) -> Vec<HostRule> {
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
