//! What the kernel reports of a watched container.

use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use crate::evidence::{Blob, Event, Time};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signal {
    Event(Event),
    /// A DNS answer comes once by itself, and then once with each of its addresses.
    Answer {
        time: Time,
        name: String,
        address: Option<IpAddr>,
        resolver: IpAddr,
    },
    /// The server name in a TLS ClientHello.
    Hello {
        time: Time,
        name: String,
        to: SocketAddr,
    },
    /// The process is 0 where only a packet was seen, and the port where it was not TCP or UDP.
    Refused {
        time: Time,
        pid: u32,
        to: SocketAddr,
    },
    Stream(StreamPiece),
}

/// Bytes between a server and its client.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamPiece {
    pub time: Time,
    pub pid: u32,
    /// A socket that speaks HTTP, or 0 for stdin and stdout.
    pub descriptor: u32,
    pub is_outgoing: bool,
    /// How many bytes went this way before. A stream starts with an incoming piece at 0.
    pub position: u64,
    pub bytes: Blob,
}
