//! Takes secrets and host paths out of a server's arguments and environment.
//!
//! A value is kept only if it is plainly harmless. One with a structure, such as a URL or JSON, keeps its
//! shape, so that the server still starts, and each of its parts is judged alone.

mod paths;
mod references;
mod shapes;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::launch::{Host, Launch};
use super::pattern::pattern;
use super::secrets::{self, Name};
use super::{EnvValue, ServerSpec};

pub(super) use references::{expand, fill_in, is_reference, placeholder};

/// How deep values inside values are followed. Anything deeper becomes a canary.
const DEPTH_LIMIT: usize = 8;
/// The longest value that is looked into. Anything longer becomes a canary.
const VALUE_LIMIT: usize = 16 << 10;
/// The label of a secret that has no name.
const UNNAMED: &str = "SECRET";
/// A shorter text would be found, and replaced, in everything.
const SHORTEST_SECRET: usize = 4;

pattern!(FLAG, r"^(--[A-Za-z][A-Za-z0-9._-]*|-[A-Za-z][a-z-]*|--?)$");
// These describe the user's machine. In a sandbox they would hide its runtime or bypass its gateway.
pattern!(
    OF_THE_HOST,
    r"(?ix)^(PATH|HOME|USER|SHELL|PWD|TMPDIR|TEMP|TMP|USERPROFILE|(LOCAL)?APPDATA|SYSTEMROOT|PROGRAMFILES|DISPLAY
      |NODE_PATH|NODE_OPTIONS|PYTHON(PATH|HOME)|VIRTUAL_ENV|LD_\w+|DYLD_\w+|(UV|PIP|NPM_CONFIG|NVM|XDG)_\w+
      |(HTTPS?|ALL|NO)_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE)$"
);

/// The spec of what a command launches, and what the user should know about the changes.
pub(super) fn scrub(launch: Launch, host: &Host) -> (ServerSpec, Vec<String>) {
    let mut scrubber =
        Scrubber::new(Some(host), launch.mounts.as_deref(), launch.env.keys().cloned().collect());
    let mut notes = launch.notes;
    let mut args = scrubber.args(&launch.args);
    let mut env = scrubber.environment(&launch.env, &mut notes);
    // A password that is an everyday word passes for harmless where it is repeated without its name.
    let settings = env.values_mut().filter_map(|value| match value {
        EnvValue::Plain(text) => Some(text),
        _ => None,
    });
    for value in args.iter_mut().chain(settings) {
        if let Some(label) = scrubber.secrets.get(value.as_str()) {
            *value = placeholder(label);
        }
    }
    let files = scrubber.files;
    let Launch { entry, listens, install, as_of, .. } = launch;
    (ServerSpec { entry, args, env, files, listens, install, as_of, ..launch.target.into() }, notes)
}

/// A running program's arguments without their secrets. Paths stay as they are.
pub fn without_secrets(args: &[String]) -> Vec<String> {
    Scrubber::new(None, Some(&[]), BTreeSet::new()).args(args)
}

/// The secrets in a server's real settings, by the name of each one's variable, flag or field.
///
/// A value that is merely unusual is none, since a server cannot work with a stand-in for its settings.
/// `is_credential` knows more variables than their names tell.
pub fn secrets_in(
    args: &[String],
    env: &BTreeMap<String, String>,
    is_credential: impl Fn(&str) -> bool,
) -> BTreeMap<String, String> {
    let mut scrubber = Scrubber::new(None, Some(&[]), env.keys().cloned().collect());
    scrubber.environment(env, &mut Vec::new());
    scrubber.args(args);
    let mut found = BTreeMap::new();
    for (value, label) in scrubber.secrets {
        let variable = env.iter().find(|(_, whole)| **whole == value).map(|(name, _)| name);
        let is_named = (variable.is_some() || !label.starts_with(UNNAMED)) && Name::of(&label).is_sensitive();
        if is_named || secrets::holds_token(&value) || value.contains(['@', '=']) && value.contains(':') {
            found.insert(variable.cloned().unwrap_or(label), value);
        }
    }
    for (name, value) in env.iter().filter(|(name, value)| is_credential(name) && !value.contains("://")) {
        found.entry(name.clone()).or_insert_with(|| value.clone());
    }
    found.retain(|_, value| value.len() >= SHORTEST_SECRET);
    found
}

pub(super) fn is_of_the_host(variable: &str) -> bool {
    OF_THE_HOST.is_match(variable)
}

struct Scrubber<'a> {
    /// Absent if paths need no stand-ins.
    host: Option<&'a Host>,
    /// For an image, where host folders are mounted. Its other paths are its own.
    mounts: Option<&'a [String]>,
    files: BTreeMap<String, String>,
    /// What each host path became.
    stand_ins: BTreeMap<String, String>,
    /// The names that are taken, so that different secrets get different canaries.
    labels: BTreeSet<String>,
    /// The label of each value that was replaced.
    secrets: BTreeMap<String, String>,
    depth: usize,
}

impl<'a> Scrubber<'a> {
    fn new(host: Option<&'a Host>, mounts: Option<&'a [String]>, labels: BTreeSet<String>) -> Self {
        let (files, stand_ins, secrets) = Default::default();
        Self { host, mounts, files, stand_ins, labels, secrets, depth: 0 }
    }

    fn args(&mut self, args: &[String]) -> Vec<String> {
        let mut name = Name::default();
        let mut scrubbed = Vec::new();
        for arg in args {
            let (flag, value) =
                arg.split_once('=').map_or((arg.as_str(), None), |(flag, value)| (flag, Some(value)));
            let is_password = name.is_secret() && !flag.starts_with("--") && flag.len() > 2;
            let is_flag = FLAG.is_match(flag) && !secrets::holds_token(flag) && !is_password;
            let given = std::mem::take(&mut name);
            scrubbed.push(match value {
                Some(value) if is_flag => format!("{flag}={}", self.value(&Name::of(flag), value)),
                None if is_flag => {
                    name = Name::of(flag);
                    arg.clone()
                }
                // `-p` is a port or a password.
                _ if given.has("P K") && arg.parse::<u16>().is_err() => {
                    self.value(&Name::of("PASSWORD"), arg)
                }
                _ => self.value(&given, arg),
            });
        }
        scrubbed
    }

    fn environment(
        &mut self,
        given: &BTreeMap<String, String>,
        notes: &mut Vec<String>,
    ) -> BTreeMap<String, EnvValue> {
        let mut env = BTreeMap::new();
        let mut left_out = Vec::new();
        for (variable, value) in given {
            let name = Name::of(variable);
            if references::is_unknown_setting(&name, value) || OF_THE_HOST.is_match(variable) {
                left_out.push(variable.as_str());
                continue;
            }
            // While its own value is read, a variable's name is free to be a label.
            self.labels.remove(variable);
            let scrubbed = self.value(&name, value);
            self.labels.insert(variable.clone());
            let value = if is_reference(&scrubbed) { EnvValue::Canary } else { EnvValue::Plain(scrubbed) };
            env.insert(variable.clone(), value);
        }
        if !left_out.is_empty() {
            notes.push(format!("left out, as the value belongs to your machine: {}", left_out.join(", ")));
        }
        env
    }

    fn value(&mut self, name: &Name, value: &str) -> String {
        if self.depth == DEPTH_LIMIT || value.len() > VALUE_LIMIT {
            return self.canary(name, value);
        }
        self.depth += 1;
        let kept = self.path(name, value).or_else(|| self.shaped(name, value));
        self.depth -= 1;
        kept.unwrap_or_else(|| self.whole(name, value))
    }

    /// A value with no parts.
    fn whole(&mut self, name: &Name, value: &str) -> String {
        if let Some(address) = references::address(name, value) {
            return address;
        }
        let has_room = value.contains("://") || value.contains(['=', '{', '\n']);
        // What looks like `$NAME` may be the password itself, which must not live on as a canary's label.
        let is_filled_in = is_reference(value) && !name.is_secret();
        if is_filled_in || (name.allows(value) && !has_room) {
            value.into()
        } else {
            self.canary(name, value)
        }
    }

    fn canary(&mut self, name: &Name, secret: &str) -> String {
        if let Some(label) = self.secrets.get(secret) {
            return placeholder(label);
        }
        let base = if name.as_str().len() > 1 { name.as_str() } else { UNNAMED };
        let label = unused(base, "_", |label| self.labels.contains(label));
        self.labels.insert(label.clone());
        self.secrets.insert(secret.into(), label.clone());
        placeholder(&label)
    }
}

/// `base`, or if that is taken, the first of `base` with a number that is not.
pub(super) fn unused(base: &str, joint: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = base.to_owned();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{base}{joint}{number}");
    }
    name
}
