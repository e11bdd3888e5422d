//! What the probes send through the ring, and what they count.
//!
//! A record is a [`Header`] and some text. The text is made of NUL-terminated strings:
//!
//! - a *walk* is a path's components, last first, then an empty string. A walk that stopped short of the
//!   root has [`CUT`] as its last component.
//! - a *name* is the caller's string, then the walk of the folder that it is relative to, which is empty
//!   if it is absolute. The name of an open file is an empty string and the file's own walk.

/// How many cgroups can be followed at once.
pub const SERVERS: u32 = 4096;
/// How many components and mounts a walk passes before it is cut.
pub const WALK_STEPS: usize = 128;
/// The most text in a record, apart from a program's arguments.
pub const TEXT_BYTES: usize = 16 << 10;
/// The longest argument list that is delivered whole.
pub const ARGUMENT_BYTES: usize = 256 << 10;
/// Streams are left out while a server has this many bytes waiting, so that they cost it no event.
pub const STREAM_BACKLOG_BYTES: usize = 2 << 20;
/// No file has this name.
pub const CUT: &[u8; 1] = b"/";

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    /// Nanoseconds on the monotonic clock.
    pub time: u64,
    /// The index of the server's [`Account`].
    pub server: u32,
    pub epoch: u32,
    pub pid: u32,
    /// How many bytes of text follow.
    pub length: u32,
    /// One of [`kind`].
    pub kind: u8,
    /// Any of [`mark`].
    pub marks: u8,
    /// The system call's number.
    pub call: u16,
    /// An open's flags, or a socket's protocol.
    pub flags: u32,
    /// The call's errno, or 0.
    pub error: u32,
    /// A file's device; an exec's parent; a fork's child; the length of a socket address.
    pub first: u32,
    /// A file's inode; an exec's id in its own pid namespace; a socket's family.
    pub second: u64,
}

pub mod kind {
    /// A system call that has a rule. Its text is its names, or a `sockaddr` and the working folder's walk.
    /// A failed exec's name is followed by its arguments.
    pub const CALL: u8 = 0;
    pub const FORK: u8 = 1;
    /// Its text is the program's name, the walk of the image that runs, and the arguments.
    pub const EXEC: u8 = 2;
    pub const EXIT: u8 = 3;
    /// A system call of another ABI.
    pub const FOREIGN: u8 = 4;
    /// A new cgroup has been given this account. Its id is in `second`, and its text is its path.
    pub const HELD: u8 = 5;
    /// A DNS answer, or one address in it. The text of this and the next two is a [`crate::Sighting`].
    pub const ANSWER: u8 = 6;
    /// The server name in a TLS ClientHello. The port is in `first`.
    pub const HELLO: u8 = 7;
    /// A connection outside the rules. The port is in `first`.
    pub const REFUSED: u8 = 8;
    /// Bytes to or from a client. The descriptor is in `first`, where 0 stands for stdout too; their position in
    /// `second`; and any of [`crate::stream`] in `flags`.
    pub const STREAM: u8 = 9;
}

pub mod mark {
    /// Descriptor 0 is a network socket. The next two bits say the same of 1 and 2.
    pub const NETWORK_STDIN: u8 = 1;
    /// What was opened is a folder.
    pub const FOLDER: u8 = 1 << 3;
    /// The program runs through an interpreter, which has put its own arguments first.
    pub const SCRIPT: u8 = 1 << 4;
    /// The program's name starts with `/dev/fd/N`, which stands for the name's walk.
    pub const BY_DESCRIPTOR: u8 = 1 << 5;
    pub const ARGUMENTS_CUT: u8 = 1 << 6;
}

/// One server's share of the ring and its losses, in memory that both sides map.
///
/// The probes see `Account<u64>` and the collector `Account<AtomicU64>`. Counters only go up, even when an
/// account passes to another server.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Account<T> {
    /// Advanced by the collector. An event is a repeat only within one epoch.
    pub epoch: T,
    /// Bytes put into the ring.
    pub sent: T,
    /// Bytes that the collector has taken out.
    pub received: T,
    /// Events dropped as repeats.
    pub repeated: T,
    /// Events that did not fit the server's share of the ring.
    pub lost: T,
    pub unreadable: T,
    pub undecoded: T,
    /// Reads from a client, and writes to one. A connect is a repeat only within one turn.
    pub turn: T,
}
