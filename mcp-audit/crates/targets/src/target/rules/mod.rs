//! A team's rules: what no server may do, and the exceptions.

mod hosts;
mod schema;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use jiff::civil::Date;
use mcp_audit_model::manifest::{FindingCode, Power, Server, glossary, store};
use serde::de::DeserializeOwned;

use super::document::{self, Node, Syntax};
use super::error::{InputError, Result, mention, unknown};

pub use hosts::HostPattern;
pub use schema::schema;

const KEYS: [&str; 5] = ["deny", "min_coverage", "require_pinned", "hosts", "except"];
const HOST_KEYS: [&str; 2] = ["allow", "deny"];
const EXCEPTION_KEYS: [&str; 5] = ["server", "rule", "subject", "reason", "expires"];
pub const HOSTS: &str = "hosts";
pub const MIN_COVERAGE: &str = "min_coverage";
pub const REQUIRE_PINNED: &str = "require_pinned";
/// The most entries in each list of a file.
const ENTRY_LIMIT: usize = 1000;

#[derive(Debug, Clone, PartialEq)]
pub struct Rules {
    pub path: PathBuf,
    pub denied: Vec<OnLine<Denied>>,
    /// The least share of tools, in percent, that must have worked or reached their service.
    pub min_coverage: Option<OnLine<u8>>,
    /// The line that requires it, if one does.
    pub require_pinned: Option<usize>,
    /// If there is such a list, even an empty one, every other host breaks it.
    pub allowed_hosts: Option<OnLine<Vec<HostPattern>>>,
    pub denied_hosts: Vec<OnLine<HostPattern>>,
    pub exceptions: Vec<Exception>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OnLine<T> {
    pub value: T,
    pub line: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denied {
    Finding(FindingCode),
    Power(Power),
}

/// Lets one server break one rule for a time.
#[derive(Debug, Clone, PartialEq)]
pub struct Exception {
    pub line: usize,
    /// `ECOSYSTEM:NAME`, perhaps with a version and an id.
    pub server: String,
    /// A denied code or power, or one of [`HOSTS`], [`MIN_COVERAGE`] and [`REQUIRE_PINNED`].
    pub rule: String,
    /// The one host, tool or finding's subject that it is for.
    pub subject: Option<String>,
    pub reason: String,
    /// The last day on which it holds, in UTC.
    pub expires: Date,
}

impl Rules {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || parse(&document::read_text(path)?, path);
        read().map_err(|error| error.in_file(path))
    }

    pub fn exceptions_for(&self, server: &Server) -> Vec<&Exception> {
        let package = format!("{}:{}", server.ecosystem, server.name);
        let release = Server { id: None, ..server.clone() }.to_string();
        let with_id = server.id.iter().flat_map(|id| [format!("{package}~{id}"), server.to_string()]);
        let names: Vec<_> = with_id.chain([package.clone(), release]).collect();
        self.exceptions.iter().filter(|exception| names.contains(&exception.server)).collect()
    }
}

/// A finding's code as a user types it.
pub fn finding_code(text: &str) -> Result<FindingCode> {
    named(text).ok_or_else(|| unknown("a finding's code", text, &names(&glossary::FINDINGS)))
}

/// A power as a user types it.
pub fn power(text: &str) -> Result<Power> {
    named(text).ok_or_else(|| unknown("a power", text, &names(&glossary::POWERS)))
}

fn named<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(text.trim().to_ascii_lowercase().into()).ok()
}

fn names(terms: &[glossary::Term]) -> Vec<&str> {
    terms.iter().map(|term| term.name.as_str()).collect()
}

fn parse(text: &str, path: &Path) -> Result<Rules> {
    let root = document::parse(text, Syntax::Toml)?;
    if let Some(node) = root.all("server").next() {
        return Err(node.fault("`server` belongs in a list of servers, or under an [[except]] line"));
    }
    root.only("a key of a rules file", &KEYS)?;
    let (mut allowed_hosts, mut denied_hosts) = (None, Vec::new());
    if let Some(hosts) = root.get(HOSTS)? {
        only(hosts, "a key of [hosts]", &HOST_KEYS)?;
        denied_hosts = each(hosts, "deny", str::parse)?;
        let allowed = each(hosts, "allow", str::parse)?.into_iter().map(|it| it.value).collect();
        allowed_hosts = hosts.get("allow")?.map(|node| on_line(node, allowed));
    }
    let rules = Rules {
        path: path.into(),
        denied: each(&root, "deny", denied)?,
        min_coverage: one(&root, MIN_COVERAGE, percent)?,
        require_pinned: one(&root, REQUIRE_PINNED, switch)?.filter(|it| it.value).map(|it| it.line),
        allowed_hosts,
        denied_hosts,
        exceptions: limited(&root, "except")?.iter().map(exception).collect::<Result<_>>()?,
    };
    // A file that was emptied by mistake must not let everything pass.
    if root.fields().iter().all(|(key, node)| key == "except" || (key == HOSTS && node.fields().is_empty())) {
        return Err(InputError::new("it states no rule; add one, such as deny = [\"shell-injection\"]"));
    }
    Ok(rules)
}

/// In TOML a key belongs to the section above it, which is easily missed.
fn only(section: &Node, noun: &str, known: &[&str]) -> Result<()> {
    let is_astray = |key: &str| KEYS.contains(&key) && !known.contains(&key);
    match section.fields().iter().find(|(key, _)| is_astray(key)) {
        Some((key, node)) => {
            Err(node.fault(format!("`{key}` is not {noun}; move it above the first section")))
        }
        None => section.only(noun, known),
    }
}

fn on_line<T>(node: &Node, value: T) -> OnLine<T> {
    OnLine { value, line: node.line.unwrap_or(1) }
}

fn value<T>(node: &Node, read: fn(&str) -> Result<T>) -> Result<OnLine<T>> {
    Ok(on_line(node, read(node.text()?.trim()).map_err(|error| error.on_line(node.line))?))
}

fn one<T>(table: &Node, key: &str, read: fn(&str) -> Result<T>) -> Result<Option<OnLine<T>>> {
    table.get(key)?.map(|node| value(node, read)).transpose()
}

fn each<T>(table: &Node, key: &str, read: fn(&str) -> Result<T>) -> Result<Vec<OnLine<T>>> {
    limited(table, key)?.iter().map(|node| value(node, read)).collect()
}

fn limited<'a>(table: &'a Node, key: &str) -> Result<&'a [Node]> {
    let items = table.list(key)?;
    match items.get(ENTRY_LIMIT) {
        Some(item) => Err(item.fault(format!("`{key}` has more than {ENTRY_LIMIT} entries; shorten it"))),
        None => Ok(items),
    }
}

fn deniable() -> Vec<&'static str> {
    [names(&glossary::FINDINGS), names(&glossary::POWERS)].concat()
}

fn denied(text: &str) -> Result<Denied> {
    if names(&glossary::GAPS).contains(&text) {
        let cure = "a gap that the list does not accept already exits with 3, so remove it";
        return Err(InputError::new(format!("`{text}` is a gap's code; {cure}")));
    }
    let denied = named(text).map(Denied::Finding).or_else(|| named(text).map(Denied::Power));
    denied.ok_or_else(|| unknown("a finding's code or a power", text, &deniable()))
}

fn percent(text: &str) -> Result<u8> {
    let share = text.trim_end_matches(['%', ' ']).parse().ok().filter(|share| *share <= 100);
    share.ok_or_else(|| InputError::new("`min_coverage` is a whole percentage from 0 to 100, such as 60"))
}

fn switch(text: &str) -> Result<bool> {
    text.parse().map_err(|_| InputError::new("`require_pinned` is true or false"))
}

fn exception(node: &Node) -> Result<Exception> {
    only(node, "a key of an exception", &EXCEPTION_KEYS)?;
    let lacks = |key: &str, what: &str| node.fault(format!("this exception has no `{key}`; add {what}"));
    let reason = node.string("reason")?.filter(|reason| !reason.trim().is_empty());
    Ok(Exception {
        line: node.line.unwrap_or(1),
        server: one(node, "server", server)?
            .ok_or_else(|| lacks("server", "one, such as \"npm:NAME\""))?
            .value,
        rule: one(node, "rule", rule)?.ok_or_else(|| lacks("rule", "the one that it may break"))?.value,
        subject: node.string("subject")?,
        reason: reason.ok_or_else(|| lacks("reason", "why it is acceptable"))?,
        expires: one(node, "expires", day)?
            .ok_or_else(|| lacks("expires", "its last day, as YYYY-MM-DD"))?
            .value,
    })
}

fn server(text: &str) -> Result<String> {
    match text.split_once(':') {
        Some((ecosystem, name)) if store::ECOSYSTEM_FOLDERS.contains(&ecosystem) && !name.is_empty() => {
            Ok(text.into())
        }
        _ => Err(InputError::new(format!(
            "{} is not a server; write it as `audit` prints it, with or without the version, as in npm:NAME",
            mention(text)
        ))),
    }
}

fn exceptable() -> Vec<&'static str> {
    [vec![HOSTS, MIN_COVERAGE, REQUIRE_PINNED], deniable()].concat()
}

fn rule(text: &str) -> Result<String> {
    let (known, lower) = (exceptable(), text.to_ascii_lowercase());
    if known.contains(&lower.as_str()) { Ok(lower) } else { Err(unknown("a rule", text, &known)) }
}

fn day(text: &str) -> Result<Date> {
    let date = Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() >= 1000);
    date.ok_or_else(|| InputError::new(format!("{} is not a date; write YYYY-MM-DD", mention(text))))
}
