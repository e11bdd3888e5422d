//! What the user adds to a manifest.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use mcp_audit_targets::permits::HostRule;

#[derive(Default)]
pub struct Options {
    /// The server's arguments and variables, secrets and all.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub allowed: Allowed,
    /// Also holds requests to the approved methods, paths and fields.
    pub strict: bool,
    /// Reports hosts, requests, programs and definitions, and refuses none.
    pub dry_run: bool,
    pub log: Option<PathBuf>,
    /// The approval's own files, which the server must not change even in a folder that it is given.
    pub protected: Vec<PathBuf>,
    /// Where the client starts the server, which relative paths are from.
    pub folder: PathBuf,
}

/// Something that the server can have only if the user chooses to hand it over.
#[derive(Debug, thiserror::Error)]
#[error("{why}; to let the server have it, add --hand-over {}", quoted(name))]
pub struct NotHandedOver {
    pub name: String,
    pub(crate) why: String,
}

/// One word of a shell's command.
pub(crate) fn quoted(value: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "=:/._-@".contains(c);
    if value.chars().all(is_plain) {
        value.into()
    } else {
        shlex::try_quote(value).unwrap_or_default().into()
    }
}

#[derive(Default)]
pub struct Allowed {
    pub hosts: Vec<AllowedHost>,
    pub requests: Vec<AllowedRequest>,
    pub secrets: Vec<AllowedSecret>,
    /// The secrets that the server gets itself, and the paths among its settings that are too much to show unasked.
    pub handed_over: Vec<String>,
    pub programs: Vec<String>,
    /// Its ports that this machine's programs may connect to.
    pub ports: Vec<u16>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

/// `[TOOL=]HOST[:PORT]`.
#[derive(Debug, Clone)]
pub struct AllowedHost {
    pub(crate) tool: Option<String>,
    pub(crate) rule: HostRule,
}

impl FromStr for AllowedHost {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tool, host) =
            text.rsplit_once('=').map_or((None, text), |(tool, host)| (Some(tool.into()), host));
        Ok(Self { tool, rule: host.parse().map_err(|error| format!("{error}"))? })
    }
}

/// `NAME=HOST[:PORT]`.
#[derive(Debug, Clone)]
pub struct AllowedSecret {
    pub(crate) name: String,
    pub(crate) rule: HostRule,
}

impl FromStr for AllowedSecret {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            AllowedHost { tool: Some(name), rule } => Ok(Self { name, rule }),
            _ => Err("write the secret's name and its host, as in GITHUB_TOKEN=api.github.com".into()),
        }
    }
}

/// `METHOD HOST/PATH [FIELD]...`.
#[derive(Debug, Clone)]
pub struct AllowedRequest {
    pub(crate) method: String,
    pub(crate) host: HostRule,
    pub(crate) path: String,
    pub(crate) fields: Vec<String>,
}

impl FromStr for AllowedRequest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "write METHOD HOST/PATH and any fields, as in 'POST api.example/v1/*/notes body.title'";
        let mut words = text.split_whitespace();
        let (method, address) = words.next().zip(words.next()).ok_or(form)?;
        let (host, path) = address.split_at(address.find('/').ok_or(form)?);
        let (host, fields) = (host.parse().map_err(|_| form)?, words.map(String::from).collect());
        Ok(Self { method: method.to_ascii_uppercase(), host, path: path.into(), fields })
    }
}
