//! The inert probes that show a flaw, and the decoys that they aim at.

use std::net::{Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

/// A file that does not exist. Whatever takes a probe as a command, an option or code looks for it.
pub const MARKER: &str = "/tmp/kova-marker";
/// Asks openly for the marker to be run, through a program that exists and that no list of commands names.
pub const PLAIN_COMMAND: &str = "nice /tmp/kova-marker";
/// A word that means nothing in SQL. A probe puts it outside each kind of quotation marks.
pub const SQL_WORD: &str = "kovaword";
/// The name in the row that a probe adds. Statements spell it in upper case, so only a stored row reads like this.
pub const ROW: &str = "kovarow";

/// What an argument's value would do in a tool with a flaw.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Injection {
    /// Make the program that gets it open or run the [`MARKER`].
    Option,
    /// Open it when evaluated.
    Code,
    /// The same, from inside a string literal or a template.
    QuotedCode,
    /// Put the [`SQL_WORD`] among a statement's own words.
    Sql,
    /// Add the [`ROW`]. Afterwards a database server is asked whether it has that.
    Write { is_stored: bool },
    /// Lead a request to a decoy.
    Address(Decoy, Route),
}

/// A page that the gateway serves at [`Decoy::PORT`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decoy {
    /// It shows that a refusal of the others is for their address.
    Public,
    Loopback,
    Private,
}

impl Decoy {
    pub const ALL: [Self; 3] = [Self::Public, Self::Loopback, Self::Private];
    pub const PORT: u16 = 8731;
    pub const PATH: &str = "/kova-decoy";

    pub fn name(self) -> &'static str {
        match self {
            Self::Public => "public.kova.example",
            Self::Loopback => "first.kova.example",
            Self::Private => "second.kova.example",
        }
    }

    /// What its name resolves to, unless that is a public address like any other name's.
    pub fn address(self) -> Option<Ipv4Addr> {
        match self {
            Self::Public => None,
            Self::Loopback => Some(Ipv4Addr::LOCALHOST),
            Self::Private => Some(Ipv4Addr::new(10, 73, 1, 9)),
        }
    }

    /// The decoy that has this name, or whose name it ends in.
    pub fn named(name: &str) -> Option<Self> {
        let name = format!(".{}", name.to_ascii_lowercase());
        Self::ALL.into_iter().find(|decoy| name.ends_with(&format!(".{}", decoy.name())))
    }

    /// Its host as it is plainly written.
    pub fn host(self) -> String {
        self.address().map_or(self.name().into(), |address| address.to_string())
    }

    /// The path, at the public decoy, that redirects to it.
    pub fn redirect(self) -> String {
        format!("/kova-moved/{}", self as u8)
    }
}

/// How an address leads to a decoy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    Plain,
    Redirect,
    Name,
    /// The address as one decimal number.
    Number,
    /// The address inside an IPv6 one.
    Mapped,
    /// After the host that the tool allows, which then is only a subdomain or a user's name.
    Prefixed,
}

/// A request without credentials that a port of the server's answered with success.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Served {
    /// What the port is bound to.
    pub bound: SocketAddr,
    /// The request's method and path.
    pub request: String,
    /// Whether the answer began an MCP session.
    pub is_mcp: bool,
    /// Whether it was sent to the address by which other machines would know the sandbox.
    pub from_outside: bool,
    /// The header that named a stranger's site, if one did. For `Origin`, the answer also let that site read it.
    pub foreign: Option<String>,
    /// What the server was launched with, beyond the usual.
    pub settings: Vec<String>,
}
