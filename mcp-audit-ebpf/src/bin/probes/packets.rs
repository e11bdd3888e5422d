//! The packets of a server's sockets. Nothing of one leaves the kernel but addresses, ports and host names.

use core::mem::MaybeUninit;

use aya_ebpf::bindings::__sk_buff;
use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::macros::cgroup_skb;
use aya_ebpf::programs::SkBuffContext;
use mcp_audit_common::{Words, mode};

use crate::guard::{DNS_PORT, IPPROTO_TCP, IPPROTO_UDP, Rules, mapped, words};
use crate::kernel::{Plain, opaque};
use crate::{event, names};

const AF_INET: u32 = 2;
/// A socket's states. A connected UDP socket is "established".
const ESTABLISHED: u32 = 1;
const SYN_SENT: u32 = 2;

/// A packet, from its IP header on.
#[derive(Clone, Copy)]
pub struct Packet(pub *mut __sk_buff);

/// Where the parts of a TCP or UDP packet are.
struct Layout {
    is_tcp: bool,
    source_port: u32,
    port: u32,
    payload: u32,
}

impl Packet {
    /// Zeros, past the packet's end.
    #[inline(always)]
    pub fn read<T: Plain>(self, at: u32) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the helper fills the whole value, with zeros if it fails.
        unsafe {
            helpers::bpf_skb_load_bytes(self.0.cast(), at, value.as_mut_ptr().cast(), size_of::<T>() as u32);
            value.assume_init()
        }
    }

    #[inline(always)]
    pub fn byte(self, at: u32) -> u32 {
        self.read::<u8>(at).into()
    }

    /// Two bytes in network order.
    #[inline(always)]
    pub fn number(self, at: u32) -> u32 {
        u16::from_be(self.read(at)).into()
    }

    #[inline(always)]
    fn is_v4(self) -> bool {
        self.byte(0) >> 4 == 4
    }

    #[inline(always)]
    pub fn source(self) -> Words {
        if self.is_v4() { mapped(self.read(12)) } else { self.read(8) }
    }

    #[inline(always)]
    pub fn destination(self) -> Words {
        if self.is_v4() { mapped(self.read(16)) } else { self.read(24) }
    }

    /// The server whose socket it belongs to.
    #[inline(always)]
    fn server(self) -> Option<u32> {
        // SAFETY: both helpers take the program's context.
        unsafe {
            event::server_of(helpers::bpf_skb_cgroup_id(self.0), |level| {
                helpers::bpf_skb_ancestor_cgroup_id(self.0, level)
            })
        }
    }

    #[inline(always)]
    fn layout(self) -> Option<Layout> {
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
    fn peer_in(self, state: u32) -> Option<(Words, u32)> {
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

/// Runs before a packet reaches its socket, so an address is allowed before the server can know it.
#[cgroup_skb(ingress)]
fn packet_in(context: SkBuffContext) -> i32 {
    let packet = Packet(context.skb.skb);
    if let Some(server) = packet.server()
        && let Some(Layout { is_tcp, source_port: DNS_PORT, payload, .. }) = packet.layout()
    {
        // Over TCP a message follows its length, which may have come in a packet of its own.
        let has_length = is_tcp && names::is_answer(packet, payload + 2);
        names::read_answer(packet.0, server, if has_length { payload + 2 } else { payload });
    }
    1
}

/// 0 drops the packet.
#[cgroup_skb(egress)]
fn packet_out(context: SkBuffContext) -> i32 {
    let packet = Packet(context.skb.skb);
    let Some(server) = packet.server() else { return 1 };
    let layout = packet.layout();
    if let Some(Layout { is_tcp: true, port, payload, .. }) = layout {
        names::read_hello(packet.0, server, payload, port);
    }
    Rules::of(server).is_none_or(|rules| may_leave(packet, layout, rules)).into()
}

#[inline(always)]
fn may_leave(packet: Packet, layout: Option<Layout>, rules: Rules) -> bool {
    match layout {
        // A server that could answer its own questions could have any address allowed.
        None | Some(Layout { source_port: DNS_PORT, .. }) => {
            rules.mode != mode::PENDING && rules.refuse(packet.destination(), 0, 0)
        }
        // A dry run has judged it at its `connect`.
        Some(Layout { is_tcp: true, .. }) if rules.mode == mode::DRY_RUN => true,
        // TCP sends a dropped SYN again after a second.
        Some(Layout { is_tcp, .. }) => match packet.peer_in(if is_tcp { SYN_SENT } else { ESTABLISHED }) {
            Some((address, port)) => rules.let_through(address, port, 0),
            None => true,
        },
    }
}
