//! Refuses connections that a server's rules do not allow.

use aya_ebpf::bindings::{BPF_F_NO_PREALLOC, bpf_sock_addr};
use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::macros::{cgroup_sock_addr, map};
use aya_ebpf::maps::lpm_trie::Key;
use aya_ebpf::maps::{Array, HashMap, LpmTrie, LruHashMap};
use aya_ebpf::programs::SockAddrContext;
use mcp_audit_common::{ANY_PORT, Destination, Guard, NO_PORT, Ports, Sighting, Words, kind, mode, range};

use crate::kernel::{Kernel, config, opaque};
use crate::{event, pids, ring};

/// Indexed as the accounts are. The loader sets the sizes of these maps.
#[map]
static GUARDS: Array<Guard> = Array::with_max_entries(1, 0);

/// Addresses that are allowed without a lookup. A value is one of [`range`].
#[map]
static RANGES: LpmTrie<Destination, u32> = LpmTrie::with_max_entries(1, BPF_F_NO_PREALLOC);

/// Approved names, by their `NameHash`.
#[map]
static NAMES: HashMap<u64, Ports> = HashMap::with_max_entries(1, BPF_F_NO_PREALLOC);

/// What approved names have been resolved to.
#[map]
static ADMITTED: LruHashMap<Destination, u8> = LruHashMap::with_max_entries(1, 0);

pub(crate) const DNS_PORT: u32 = 53;
pub(crate) const IPPROTO_TCP: u32 = 6;
pub(crate) const IPPROTO_UDP: u32 = 17;

#[inline(always)]
pub(crate) fn mapped(v4: u32) -> Words {
    [0, 0, 0xffff_u32.to_be(), v4]
}

/// One 32-bit load each, which is all that the verifier allows on a context.
#[inline(always)]
pub(crate) fn words([a, b, c, d]: &Words) -> Words {
    [opaque(a), opaque(b), opaque(c), opaque(d)]
}

#[inline(always)]
fn now() -> u64 {
    // SAFETY: the helper takes nothing.
    unsafe { helpers::bpf_ktime_get_ns() }
}

#[inline(always)]
pub(crate) fn make_pending(server: u32) {
    let seconds = u64::from(opaque(&config().pending_seconds));
    if seconds != 0 {
        // Every account has a guard.
        let _ = GUARDS.set(
            server,
            Guard { mode: mode::PENDING, policy: 0, until: now() + seconds * 1_000_000_000, names: 0 },
            0,
        );
    }
}

/// One server's guard, as it stands now.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    server: u32,
    pub mode: u32,
    pub policy: u32,
}

impl Rules {
    /// Nothing, if the server may do as it likes.
    #[inline(always)]
    pub(crate) fn of(server: u32) -> Option<Self> {
        let guard = GUARDS.get(server)?;
        let (mode, policy) = (opaque(&guard.mode), opaque(&guard.policy));
        let has_lapsed = mode == mode::PENDING && now() > opaque(&guard.until);
        (mode != mode::OPEN && !has_lapsed).then_some(Self { server, mode, policy })
    }

    #[inline(always)]
    fn range(self, address: Words, port: u32) -> Option<u32> {
        RANGES
            .get(Key::new(Destination::HEAD_BITS + 128, Destination { policy: self.policy, port, address }))
            .copied()
    }

    #[inline(always)]
    fn lists(self, address: Words, port: u32) -> bool {
        self.range(address, port).is_some()
            || ADMITTED.get_ptr(Destination { policy: self.policy, port, address }).is_some()
    }

    #[inline(always)]
    pub(crate) fn believes(self, resolver: Words) -> bool {
        self.range(resolver, DNS_PORT) == Some(range::RESOLVER)
    }

    /// Whether something may go there now. A refusal is reported.
    #[inline(always)]
    pub(crate) fn let_through(self, address: Words, port: u32, pid: u32) -> bool {
        if self.mode == mode::PENDING {
            return port == DNS_PORT;
        }
        if self.lists(address, port) || self.lists(address, ANY_PORT) {
            return true;
        }
        self.refuse(address, port, pid)
    }

    /// Reports a refusal, and says whether it is only a dry run's.
    #[inline(always)]
    pub(crate) fn refuse(self, address: Words, port: u32, pid: u32) -> bool {
        ring::send_in_place::<Words>(self.server, kind::REFUSED, |header, text| {
            const { assert!(core::mem::offset_of!(Sighting, address) == 0) };
            (header.pid, header.first, header.length) = (pid, port, size_of::<Words>() as u32);
            // SAFETY: the text is reserved for this.
            unsafe { text.write(address) };
        });
        self.mode == mode::DRY_RUN
    }
}

#[inline(always)]
pub(crate) fn is_approved(name: u64) -> bool {
    NAMES.get_ptr(name).is_some()
}

/// Allows an address on each port that is approved for a name.
#[inline(always)]
pub(crate) fn admit(policy: u32, name: u64, address: Words) {
    // SAFETY: the value is integers, and stays readable while the program runs.
    let Some(ports) = (unsafe { NAMES.get(name) }) else { return };
    for port in ports.iter().map(opaque).take_while(|port| *port != NO_PORT) {
        // The map makes room by itself.
        let _ = ADMITTED.insert(Destination { policy, port, address }, 1, 0);
    }
}

/// 1 lets the call go on, and 0 fails it with `EPERM`.
#[inline(always)]
fn judge(context: &SockAddrContext, is_connect: bool, address: impl Fn(&bpf_sock_addr) -> Words) -> i32 {
    let Some(rules) = event::server().and_then(Rules::of) else { return 1 };
    // SAFETY: the kernel passes a context that is valid while the program runs.
    let call = unsafe { &*context.sock_addr };
    // Resolvers connect UDP sockets only to sort addresses. What such a socket sends is judged as a
    // packet, as is a connection that has to wait for its rules.
    if is_connect && (opaque(&call.protocol) == IPPROTO_UDP || rules.mode == mode::PENDING) {
        return 1;
    }
    let port = u16::from_be(opaque(&call.user_port) as u16);
    rules.let_through(address(call), port.into(), pids::of(Kernel::task())).into()
}

#[cgroup_sock_addr(connect4)]
fn connect_v4(context: SockAddrContext) -> i32 {
    judge(&context, true, |call| mapped(opaque(&call.user_ip4)))
}

#[cgroup_sock_addr(connect6)]
fn connect_v6(context: SockAddrContext) -> i32 {
    judge(&context, true, |call| words(&call.user_ip6))
}

#[cgroup_sock_addr(sendmsg4)]
fn send_v4(context: SockAddrContext) -> i32 {
    judge(&context, false, |call| mapped(opaque(&call.user_ip4)))
}

#[cgroup_sock_addr(sendmsg6)]
fn send_v6(context: SockAddrContext) -> i32 {
    judge(&context, false, |call| words(&call.user_ip6))
}
