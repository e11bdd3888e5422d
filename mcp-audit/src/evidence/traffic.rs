//! What the gateway saw.

use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::{Blob, Time};
use crate::manifest::SocketKind;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub time: Time,
    pub exchange: Exchange,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exchange {
    /// A DNS question, with its letter case kept and no final dot, and the addresses that we answered.
    Lookup {
        name: String,
        record: String,
        addresses: Vec<IpAddr>,
    },
    /// A connection was accepted, or a first datagram arrived.
    Connection(Peer),
    Request(Request),
    /// Bytes that are not an HTTP request, in the order of arrival: after TLS, and unmasked for a WebSocket.
    Data {
        peer: Peer,
        data: Blob,
    },
    /// We sent an inert shell command down a silent connection. A shell that obeys it opens `path`.
    ShellProbe {
        peer: Peer,
        path: String,
    },
    /// The client gave up on the gateway's certificate.
    CertificateRejected(Peer),
    /// Traffic that could not be read, such as QUIC or a broken TLS handshake.
    Unreadable {
        peer: Peer,
        cause: String,
    },
    /// A limit cut the record short. `limit` names it, the same way in every run.
    Limit {
        limit: String,
    },
}

/// Whom the server meant to reach.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// Numbers the connection within one gateway.
    pub connection: u64,
    /// The address that the server dialled.
    pub address: SocketAddr,
    /// The name that the gateway gave that address to. A `Host` header or SNI cannot change it.
    pub name: Option<String>,
    pub transport: SocketKind,
}

impl Peer {
    /// The name, or the bare address.
    pub fn host(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.address.ip().to_canonical().to_string())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub peer: Peer,
    pub tls: bool,
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// Names in lower case. HTTP/2's authority appears as `host`; trailers follow the headers.
    pub headers: Vec<(String, Blob)>,
    /// As sent: its content encoding is not undone.
    pub body: Blob,
    pub status: u16,
    /// The start of the body that the server got back. What it repeats from this is not its own.
    pub reply: Blob,
}

/// How the gateway's pretended upstream behaves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Upstream {
    #[default]
    Working,
    Failing,
}
