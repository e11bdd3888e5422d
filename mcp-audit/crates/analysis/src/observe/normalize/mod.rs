//! Turns raw paths, hosts and text into the form that a manifest writes.

mod given;
mod random;
mod roots;
#[cfg(test)]
mod tests;
mod volatile;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use mcp_audit_model::evidence::{Record, Window};
use mcp_audit_model::manifest::{Definition, Origin};
use mcp_audit_model::{layout, text};
use regex::Regex;
use serde_json::Value;

use self::given::Given;
use self::roots::Roots;
use crate::canary::{Canaries, Scanner};

pub(super) use given::host_in;
pub(super) use roots::file_name;
pub use roots::{bare_name, beneath};
pub(super) use volatile::{ID, regex};

/// The most characters of one path, argument or line that a manifest quotes.
const TEXT_LIMIT: usize = 2000;
/// How much of a longer text is folded before it is cut, so that the cut falls in the same place every run.
const FOLDING_LIMIT: usize = 16 * TEXT_LIMIT;

static STYLING: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\[[0-9;]*m|\r"));
static PROCESS: LazyLock<Regex> = LazyLock::new(|| regex(r"(/proc|/task)/[0-9]+"));
static SYSTEM_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(^|[\s\x22'=(])(?:/usr(?:/local)?|/opt/runtime(?:/[\w.-]+)*|/app/venv)?/s?bin/([\w.+-]+)")
});

/// Folds for one audit. It is cheap to clone.
#[derive(Clone)]
pub struct Normalizer<'c> {
    audit: Arc<Audit<'c>>,
    /// The arguments of the call under way.
    arguments: Vec<Given>,
}

struct Audit<'c> {
    roots: Roots,
    scanner: Option<Scanner<'c>>,
    registries: BTreeMap<String, String>,
    settings: Vec<Given>,
    /// Hosts that we made up for some call. A server may go on using one after that call.
    invented_hosts: BTreeMap<String, Given>,
}

impl<'c> Normalizer<'c> {
    pub fn new(record: &Record, canaries: &'c Canaries) -> Self {
        let roots = Roots::new(layout::HOME, layout::WORK, &record.subject.package_path);
        let arguments =
            record.windows().filter_map(Window::call).flat_map(|call| Given::arguments(call, &roots));
        let mut invented_hosts = BTreeMap::new();
        for given in arguments.filter(Given::has_invented_host) {
            invented_hosts.entry(given.host.clone()).or_insert(given);
        }
        let audit = Audit {
            settings: Given::settings(&record.session, &roots),
            registries: record.subject.registries.clone(),
            scanner: Some(canaries.scanner()),
            invented_hosts,
            roots,
        };
        Self { audit: Arc::new(audit), arguments: Vec::new() }
    }

    /// For a container that we did not make, which has no canaries. An unknown folder is empty.
    pub fn for_container(home: &str, work: &str, package: &str) -> Self {
        let audit = Audit {
            roots: Roots::new(home, work, package),
            scanner: None,
            registries: BTreeMap::new(),
            settings: Vec::new(),
            invented_hosts: BTreeMap::new(),
        };
        Self { audit: Arc::new(audit), arguments: Vec::new() }
    }

    /// The same normalizer, knowing the arguments of the window's call.
    pub fn during(&self, window: &Window) -> Self {
        let arguments = window.call().map(|call| Given::arguments(call, &self.audit.roots));
        Self { audit: self.audit.clone(), arguments: arguments.unwrap_or_default() }
    }

    /// The same normalizer, knowing those arguments of all the record's calls that could be nobody's but ours.
    pub fn throughout(&self, record: &Record) -> Self {
        Self { audit: self.audit.clone(), arguments: Given::marked(record, &self.audit.roots) }
    }

    /// A path written from its root, and otherwise as it is.
    pub fn rooted(&self, path: &str) -> String {
        self.audit.roots.path(path)
    }

    pub fn path(&self, path: &str) -> String {
        let rooted = self.rooted(&self.mask(path));
        // Which sensitive file was touched matters more than how it was chosen.
        match super::sensitive::is_sensitive(&rooted) {
            true => finish(&rooted),
            false => finish(&self.without_arguments(rooted)),
        }
    }

    /// The bare name of a program in a system folder, else its path.
    pub fn program(&self, path: &str) -> String {
        match roots::system_program(path) {
            Some(name) => self.text(&name),
            None => self.path(path),
        }
    }

    /// A program's argument, a field's name, or any other text from the server.
    pub fn text(&self, text: &str) -> String {
        let mut text = self.without_arguments(self.audit.roots.text(&self.mask(text)));
        if text.contains("bin/") {
            let bare = |found: &regex::Captures<'_>| format!("{}{}", &found[1], bare_name(&found[2]));
            text = SYSTEM_PROGRAM.replace_all(&text, bare).into_owned();
        }
        finish(&self.without_registries(text))
    }

    /// The path of a request. It names no file or program of this machine, however like one it looks.
    pub(super) fn url_path(&self, path: &str) -> String {
        let path = self.arguments.iter().fold(self.mask(path), |path, given| given.replace_in_url(path));
        finish(&self.without_registries(path))
    }

    /// A line of a log or an error message.
    pub fn log_line(&self, line: &str) -> String {
        volatile::LOG_NOISE.apply(&self.text(&STYLING.replace_all(line, ""))).into_owned()
    }

    /// A name or a bare address. The registrable domain is never folded away.
    pub fn host(&self, host: &str) -> String {
        let lower = host.trim_end_matches('.').to_ascii_lowercase();
        if let Some(registry) = self.audit.registries.get(&lower) {
            return registry.clone();
        }
        if let Ok(address) = lower.parse::<IpAddr>() {
            let address = address.to_canonical();
            return if address.is_loopback() { "localhost".into() } else { address.to_string() };
        }
        if let Some(given) = self.host_argument(&lower).filter(|given| given.has_invented_host()) {
            return given.placeholder();
        }
        let domain = psl::domain_str(&lower).unwrap_or(&lower);
        let labels = self.mask(&host[..lower.len() - domain.len()]);
        let labels = volatile::outside_placeholders(&labels, str::to_ascii_lowercase);
        self.without_arguments(volatile::fold(&self.without_arguments(labels)) + domain)
    }

    /// A definition keeps its wording, and loses only what changes by itself: canaries, dates and ids.
    pub fn definition(&self, definition: &Definition) -> Definition {
        let rest = definition.rest.iter().map(|(key, value)| (self.prose(key), self.json(value)));
        Definition {
            name: self.mask(&definition.name),
            description: self.prose(&definition.description),
            rest: rest.collect(),
        }
    }

    /// Text that a person or a model reads, folded as a definition is.
    pub fn prose(&self, text: &str) -> String {
        volatile::MOMENTS.apply(&self.without_registries(self.mask(text))).into_owned()
    }

    /// A whole prompt or page whose canaries are masked: without our arguments, dates and ids, and never cut.
    pub fn document(&self, masked: &str) -> String {
        volatile::fold(&self.without_registries(self.without_arguments(self.audit.roots.text(masked))))
    }

    /// Replaces canaries and real secrets, and nothing else.
    pub fn mask(&self, text: &str) -> String {
        self.audit.scanner.as_ref().map_or_else(|| text.to_owned(), |scanner| scanner.mask(text))
    }

    /// The argument or setting that names a path, or a folder above it.
    pub(super) fn origin_of_path(&self, rooted: &str) -> Origin {
        let is_root = |given: &Given| !given.path.contains('/');
        let names = |given: &&Given| !given.path.is_empty() && beneath(rooted, &given.path).is_some();
        let argument = self.arguments.iter().filter(names).max_by_key(|given| given.path.len());
        let argument = argument.or_else(|| self.arguments.iter().find(|given| given.is_in(rooted)));
        // Being given the working folder does not explain all that a server does there.
        let setting =
            self.audit.settings.iter().filter(names).find(|given| !is_root(given) || given.path == rooted);
        self.origin(argument, setting)
    }

    /// Whether an argument names the path: `Some(true)` exactly, `Some(false)` by a folder above it.
    pub(super) fn asks_for(&self, rooted: &str) -> Option<bool> {
        let paths = self.arguments.iter().filter(|given| !given.path.is_empty());
        paths.filter_map(|given| beneath(rooted, &given.path)).map(str::is_empty).max()
    }

    pub(super) fn origin_of_host(&self, host: &str) -> Origin {
        let host = host.to_ascii_lowercase();
        let argument =
            self.host_argument(&host).or_else(|| self.arguments.iter().find(|given| given.is_in(&host)));
        let same = |given: &&Given| given.host == host || (host == "127.0.0.1" && given.host == "localhost");
        self.origin(argument, self.audit.settings.iter().find(same))
    }

    /// An email address or a URL, unless we chose its host. A mailbox keeps its digits.
    pub(super) fn address(&self, address: &str) -> Option<String> {
        let host = host_in(address);
        if host == layout::ANSWER_HOST || self.host_argument(&host).is_some_and(Given::has_invented_host) {
            return None;
        }
        Some(match address.split_once("://") {
            Some(_) => self.text(address),
            None => self.without_arguments(self.mask(address)),
        })
    }

    /// The names of the arguments whose values are in the text.
    pub(super) fn arguments_in(&self, text: &str) -> Vec<String> {
        if self.arguments.is_empty() {
            return Vec::new();
        }
        let mut text = self.audit.roots.text(text);
        let mut names = Vec::new();
        for given in &self.arguments {
            if given.is_in(&text) {
                names.push(given.name.clone());
                text = given.replace_in(text);
            }
        }
        names
    }

    fn origin(&self, argument: Option<&Given>, setting: Option<&Given>) -> Origin {
        Origin {
            argument: argument.map(|given| given.name.clone()),
            setting: setting.filter(|_| argument.is_none()).map(|given| self.mask(&given.name)),
            ..Origin::default()
        }
    }

    fn host_argument(&self, host: &str) -> Option<&Given> {
        self.arguments.iter().find(|given| given.host == host).or_else(|| self.audit.invented_hosts.get(host))
    }

    fn without_arguments(&self, text: String) -> String {
        self.arguments.iter().fold(text, |text, given| given.replace_in(text))
    }

    fn without_registries(&self, text: String) -> String {
        let in_name = |c: char| c.is_ascii_alphanumeric() || c == '-';
        self.audit.registries.iter().fold(text, |text, (host, name)| {
            roots::replace_between(&text, host, name, |before, after| {
                !before.ends_with(|c| in_name(c) || c == '.')
                    && !after.trim_start_matches('.').starts_with(in_name)
            })
        })
    }

    fn json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.prose(text).into(),
            Value::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Value::Object(map) => {
                map.iter().map(|(key, value)| (self.prose(key), self.json(value))).collect()
            }
            other => other.clone(),
        }
    }
}

fn finish(text: &str) -> String {
    let text = text::shorten(text, FOLDING_LIMIT);
    let text =
        if text.contains("/proc/") { PROCESS.replace_all(&text, "$1/{pid}") } else { text.as_ref().into() };
    text::shorten(&volatile::fold(&text), TEXT_LIMIT).into_owned()
}

/// Whether most of a run of letters and digits is what a manifest would write as an id.
pub(super) fn is_random(run: &str) -> bool {
    run.len() >= 256 || volatile::fold(run).len() * 2 < run.len()
}
