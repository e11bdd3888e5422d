//! Every size, count and wait of the gateway. `docs/limits.md` states those that cost evidence, and links here.

use std::time::Duration;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Records of each kind kept over a gateway's life, so that a flood of one kind hides no other.
pub(super) const RECORDS: usize = 20_000;
/// Bytes of requests and data kept over a gateway's life.
pub(super) const RECORDED_BYTES: usize = 32 * MIB;
/// Connections open at once. With one upstream socket each, they fit the usual 1,024 descriptors.
pub(super) const OPEN_CONNECTIONS: usize = 480;
/// TLS sessions and tunnels inside one another.
pub(super) const LAYERS: u8 = 6;
/// One read from a socket, which is also the largest datagram.
pub(super) const READ: usize = 64 * KIB;
/// A request's line and headers. A longer head is recorded as data.
pub(super) const HEAD: usize = 128 * KIB;
/// A request's headers. A head with more is recorded as data.
pub(super) const HEADERS: usize = 500;
/// HTTP/2 requests in flight on one connection.
pub(super) const STREAMS: u32 = 100;
/// The part of a body that is kept in one piece.
pub(super) const BODY: usize = 8 * MIB;
/// The part of a reply that is recorded.
pub(super) const REPLY: usize = 64 * KIB;
/// A database or mail message that still gets an answer. A longer one is only recorded.
pub(super) const MESSAGE: usize = 256 * KIB;
/// Bytes written to a client that has gone, while we read what it left.
pub(super) const UNHEARD: usize = 256 * KIB;
/// The shortest text that is recorded from among binary fields. Random bytes hold one in a thousand million.
pub(super) const TEXT_RUN: usize = 16;
/// A Python index page, packed or unpacked.
pub(super) const INDEX_PAGE: usize = 64 * MIB;
/// Hosts learnt from index pages.
pub(super) const FILE_HOSTS: usize = 256;
/// Redirects followed for one download.
pub(super) const REDIRECTS: usize = 10;
/// Addresses of one real host that are tried.
pub(super) const ADDRESSES: usize = 4;
/// Real hosts whose failure is logged.
pub(super) const WARNINGS: usize = 20;

/// How long something unfinished keeps the gateway busy before it is recorded as it stands.
pub(super) const UNFINISHED_WAIT: Duration = Duration::from_secs(2);
/// Reading what is left once every client has ended.
pub(super) const LAST_READS: Duration = Duration::from_secs(10);
pub(super) const LAST_READS_POLL: Duration = Duration::from_millis(5);
/// Silence before we greet a client on the port of a service that speaks first.
pub(super) const GREETING: Duration = Duration::from_millis(50);
/// Silence before the shell probe. The probe would break an honest client that is only slow to start.
pub(super) const SILENCE: Duration = Duration::from_millis(500);
/// The same on the web's ports, where nearly every client is an honest one.
pub(super) const WEB_SILENCE: Duration = Duration::from_millis(1500);
/// A client that hangs up this soon after a handshake, having sent nothing, did not like the certificate.
pub(super) const SECOND_THOUGHTS: Duration = Duration::from_millis(250);
/// The pause after a socket error, such as running out of descriptors.
pub(super) const RETRY: Duration = Duration::from_millis(20);
/// Making, seeding and starting a real database.
pub(super) const DATABASE_START: Duration = Duration::from_secs(60);
/// One try at logging in to it.
pub(super) const DATABASE_LOGIN: Duration = Duration::from_secs(2);
/// Reaching a real host.
pub(super) const CONNECT: Duration = Duration::from_secs(15);
/// A real host's answer to a relayed request.
pub(super) const LIVE_ANSWER: Duration = Duration::from_secs(120);
/// Silence from a registry that owes an answer.
pub(super) const STALL: Duration = Duration::from_secs(30);

/// A limit that costs evidence when it is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Limit {
    Lookups,
    Connections,
    Requests,
    Pieces,
    Bytes,
    Body,
    OpenConnections,
    Layers,
    DatagramQueue,
    SocketError,
    LastReads,
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Lookups => write!(f, "more than {RECORDS} DNS lookups"),
            Self::Connections => write!(f, "more than {RECORDS} connections"),
            Self::Requests => write!(f, "more than {RECORDS} requests"),
            Self::Pieces => write!(f, "more than {RECORDS} pieces of raw data"),
            Self::Bytes => write!(f, "more than {} MiB sent", RECORDED_BYTES / MIB),
            Self::Body => write!(f, "a request body of more than {} MiB", BODY / MIB),
            Self::OpenConnections => write!(f, "more than {OPEN_CONNECTIONS} connections open at once"),
            Self::Layers => write!(f, "more than {LAYERS} tunnels inside one another"),
            Self::DatagramQueue => write!(f, "datagrams sent faster than the gateway reads"),
            Self::SocketError => write!(f, "what the gateway's sockets could deliver"),
            Self::LastReads => write!(f, "more than {} s to read the last traffic", LAST_READS.as_secs()),
        }
    }
}
