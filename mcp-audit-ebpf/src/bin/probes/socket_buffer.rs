//! Reads a packet's headers and bytes out of the kernel's socket buffer.

use core::mem::MaybeUninit;

use aya_ebpf::bindings::__sk_buff;
use aya_ebpf::helpers::generated as helpers;
use mcp_audit_common::Words;

use crate::event;
use crate::guard::{IPPROTO_TCP, IPPROTO_UDP, mapped, words};
use crate::kernel::{Plain, opaque};

const AF_INET: u32 = 2;

/// A packet, from its IP header on.
#[derive(Clone, Copy)]
pub(crate) struct Packet(pub *mut __sk_buff);

/// Where the parts of a TCP or UDP packet are.
pub(crate) struct Layout {
    pub is_tcp: bool,
    pub source_port: u32,
    pub port: u32,
    pub payload: u32,
}

impl Packet {
    /// Zeros, past the packet's end.
    #[inline(always)]
    pub(crate) fn read<T: Plain>(self, at: u32) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the helper fills the whole value, with zeros if it fails.
        unsafe {
            helpers::bpf_skb_load_bytes(self.0.cast(), at, value.as_mut_ptr().cast(), size_of::<T>() as u32);
            value.assume_init()
        }
    }

    #[inline(always)]
    pub(crate) fn byte(self, at: u32) -> u32 {
        self.read::<u8>(at).into()
    }

    /// Two bytes in network order.
    #[inline(always)]
    pub(crate) fn number(self, at: u32) -> u32 {
        u16::from_be(self.read(at)).into()
    }

    #[inline(always)]
    fn is_v4(self) -> bool {
        self.byte(0) >> 4 == 4
    }

    #[inline(always)]
    pub(crate) fn source(self) -> Words {
        if self.is_v4() { mapped(self.read(12)) } else { self.read(8) }
    }

    #[inline(always)]
    pub(crate) fn destination(self) -> Words {
        if self.is_v4() { mapped(self.read(16)) } else { self.read(24) }
    }

    /// The server whose socket it belongs to.
    #[inline(always)]
    pub(crate) fn server(self) -> Option<u32> {
        // SAFETY: both helpers take the program's context.
        unsafe {
            event::server_of(helpers::bpf_skb_cgroup_id(self.0), |level| {
                helpers::bpf_skb_ancestor_cgroup_id(self.0, level)
            })
        }
    }

    #[inline(always)]
    pub(crate) fn layout(self) -> Option<Layout> {
        let head = self.read::<[u8; 10]>(0);
        let (protocol, start) =
            if head[0] >> 4 == 4 { (head[9], u32::from(head[0] & 15) * 4) } else { (head[6], 40) };
        let length = match protocol.into() {
            IPPROTO_TCP => (self.byte(start + 12) >> 4) * 4,
            IPPROTO_UDP => 8,
            _ => return None,
        };
        let [source_port, port] = self.read::<[u16; 2]>(start).map(|port| u16::from_be(port).into());
        Some(Layout {
            is_tcp: u32::from(protocol) == IPPROTO_TCP,
            source_port,
            port,
            payload: start + length,
        })
    }

    /// The peer that its socket was connected to, which NAT may have replaced in the packet by now.
    #[inline(always)]
    pub(crate) fn peer_in(self, state: u32) -> Option<(Words, u32)> {
        // SAFETY: the context and its socket, if it has one, are valid while the program runs.
        let socket = unsafe { opaque(&(*self.0).__bindgen_anon_2.sk).as_ref()? };
        if opaque(&socket.state) != state {
            return None;
        }
        // Both are read, since the verifier allows no load at an offset that a branch has chosen.
        let (v4, v6) = (opaque(&socket.dst_ip4), words(&socket.dst_ip6));
        let address = if opaque(&socket.family) == AF_INET { mapped(v4) } else { v6 };
        Some((address, u16::from_be(opaque(&socket.dst_port)).into()))
    }
}
