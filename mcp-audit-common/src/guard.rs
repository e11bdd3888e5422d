//! What a watched container may connect to, in the form that the cgroup programs read.

/// How many bytes of a cgroup's path are compared with the awaited ones, its NUL included.
pub const CGROUP_PATH_BYTES: usize = 256;
/// The longest host name, as DNS writes it.
pub const NAME_BYTES: usize = 255;
/// How many addresses of one DNS answer are read.
pub const ANSWERS: u32 = 64;

/// What is done about one server's connections.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Guard {
    /// One of [`mode`].
    pub mode: u32,
    /// Names the server's rules. Unlike an account's number, it is never used again.
    pub policy: u32,
    /// When [`mode::PENDING`] lapses, on the monotonic clock.
    pub until: u64,
    /// A digest of its approved names, for an agent that takes over. The programs do not read it.
    pub names: u64,
}

pub mod mode {
    pub const OPEN: u32 = 0;
    /// Refusals are reported, and not carried out.
    pub const DRY_RUN: u32 = 1;
    pub const ENFORCE: u32 = 2;
    /// The rules are not known yet, so connections wait.
    pub const PENDING: u32 = 3;
}

/// An IPv6 or IPv4-mapped address, in network order.
pub type Words = [u32; 4];

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Destination {
    pub policy: u32,
    /// Or [`ANY_PORT`].
    pub port: u32,
    pub address: Words,
}

impl Destination {
    /// How many bits of a prefix come before the address.
    pub const HEAD_BITS: u32 = 64;
}

pub const ANY_PORT: u32 = 0;
/// Fills the unused part of a list of [`Ports`].
pub const NO_PORT: u32 = u32::MAX;
/// The ports that are approved for one name.
pub type Ports = [u32; 16];

/// Why a range of addresses is allowed.
pub mod range {
    pub const APPROVED: u32 = 1;
    /// It is a name server whose answers are believed.
    pub const RESOLVER: u32 = 2;
}

/// The key of an approved name. It is seeded, so that a server cannot find a name that collides.
#[derive(Clone, Copy)]
pub struct NameHash {
    pub value: u64,
    multiplier: u64,
}

impl NameHash {
    /// With `beneath`, the key stands for every name under the one that is added.
    #[inline(always)]
    pub fn new([seed, multiplier]: [u64; 2], policy: u32, beneath: bool) -> Self {
        Self { value: seed ^ (u64::from(policy) << 32 | u64::from(beneath) << 16), multiplier }
    }

    /// Adds a byte of a name as DNS writes it, whatever its case.
    #[inline(always)]
    pub fn add(&mut self, byte: u8) {
        let mixed = (self.value ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(self.multiplier);
        self.value = (mixed ^ (mixed >> 32)).wrapping_mul(self.multiplier);
    }
}

/// The text of a record that a cgroup program sends. Only the start of `name` is counted in its length.
#[repr(C)]
pub struct Sighting {
    /// Where a connection leads, or what a name stands for. Zeros for an answer itself.
    pub address: Words,
    /// Who gave an answer.
    pub resolver: Words,
    pub name: [u8; NAME_BYTES + 1],
}
