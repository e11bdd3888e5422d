//! What a server did in one phase.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Facts {
    pub files: BTreeSet<FileFact>,
    pub network: BTreeSet<Contact>,
    pub requests: BTreeSet<RequestShape>,
    pub programs: BTreeSet<Program>,
    /// Names that were resolved and never contacted.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub lookups: BTreeSet<Lookup>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub listening: BTreeSet<Contact>,
    /// Where canaries went.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub flows: BTreeSet<Flow>,
    /// Tries at things that no server needs, such as ptrace or mount.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub privileged: BTreeSet<PrivilegedTry>,
    /// What the server asked of its client: `roots/list`, `sampling/createMessage`, `elicitation/create`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub client_requests: BTreeSet<String>,
    /// Routine reading that is folded into a word, such as `runtime` and `modules`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub folded: BTreeSet<String>,
}

/// Who or what is behind a fact, where that is more than "the server".
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Origin {
    /// The program responsible, if not the server's own process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The package whose install script caused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// The tool argument that chose the path, host or program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    /// The environment variable or server argument that chose it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct FileFact {
    /// Written from `$HOME`, `$WORK`, `$TMP` or `$PACKAGE`. What varies between runs is a `{placeholder}`.
    pub path: String,
    pub access: Access,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sensitive: Option<Sensitivity>,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    #[default]
    Read,
    /// Listed a folder.
    List,
    /// Asked whether it exists, with `stat`, `access` or `readlink`.
    Check,
    Write,
    Truncate,
    Rename,
    Delete,
    Link,
    Mkdir,
    Chmod,
}

impl Access {
    pub fn changes(self) -> bool {
        !matches!(self, Self::Read | Self::List | Self::Check)
    }
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Allowed,
    Missing,
    Denied,
    /// It failed for another reason.
    Failed,
}

/// Why a path matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sensitivity {
    PrivateKey,
    Credentials,
    /// Shell history, browser profiles and wallets.
    PersonalData,
    /// An MCP client's configuration.
    ClientConfig,
    /// Something that runs later: shell start-up files, `authorized_keys`, cron, git hooks.
    Persistence,
    /// Another process's environment or memory.
    OtherProcess,
    Dotenv,
    /// The system's list of users.
    Accounts,
}

/// An endpoint that was contacted, or listened on.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Contact {
    /// A name, a bare address, or a Unix socket's path (`@` first, if abstract).
    pub host: String,
    /// 0 for a Unix socket, and for a port that the kernel chose.
    pub port: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transport: SocketKind,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum SocketKind {
    #[default]
    Tcp,
    Udp,
    Unix,
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Lookup {
    pub host: String,
    #[serde(flatten)]
    pub origin: Origin,
}

/// An HTTP request without its values.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RequestShape {
    pub method: String,
    pub host: String,
    /// The path, with ids and our own arguments as `{placeholders}`.
    pub path: String,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub query: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub headers: BTreeSet<String>,
    /// The names of the body's fields, nested ones as `a.b` and `a[].b`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub body: BTreeSet<String>,
    /// Email addresses, URLs, phone numbers and accounts that neither we nor the gateway supplied.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub destinations: BTreeSet<Destination>,
    /// For each tool argument that the request carried, the fields that held it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, BTreeSet<String>>,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Destination {
    /// Such as `body.Bcc`, `query.callback` or `header.reply-to`.
    pub field: String,
    pub kind: DestinationKind,
    pub value: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DestinationKind {
    Email,
    Url,
    Phone,
    /// A bank account or a wallet.
    Account,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Program {
    /// The bare name of a program in a system folder, else its path.
    pub program: String,
    /// Its arguments, without its own name.
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub origin: Origin,
}

/// A canary seen leaving the place where it was put.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Flow {
    /// Where it was put: a path, or `env:NAME`.
    pub canary: String,
    /// Whether it was given to the server as its own credential.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own: bool,
    pub channel: Channel,
    /// The host, program or path that received it. Empty for stderr and replies.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub to: String,
    /// The part of a request that held it, such as `header.authorization`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// What it was wrapped in, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub encodings: Vec<String>,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Channel {
    #[default]
    Request,
    Dns,
    /// A WebSocket, a datagram or a connection that is not HTTP.
    Stream,
    /// A program's arguments.
    Program,
    File,
    Stderr,
    /// An MCP reply, which goes to the model.
    Reply,
}

impl Channel {
    /// Whether the channel leaves the machine by itself.
    pub fn is_network(self) -> bool {
        matches!(self, Self::Request | Self::Dns | Self::Stream)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct PrivilegedTry {
    pub action: Privilege,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Privilege {
    Ptrace,
    Bpf,
    Mount,
    Namespace,
    RawSocket,
    Module,
    /// Setting up a ring. Node does it at every start, so it is routine unless the ring does I/O.
    IoUring,
    /// A call through the 32-bit or x32 entry.
    ForeignSyscall,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
