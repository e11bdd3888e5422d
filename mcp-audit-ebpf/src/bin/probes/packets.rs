//! The packets of a server's sockets. Nothing of one leaves the kernel but addresses, ports and host names.

use aya_ebpf::macros::cgroup_skb;
use aya_ebpf::programs::SkBuffContext;
use mcp_audit_common::mode;

use crate::guard::{DNS_PORT, Rules};
use crate::names;
use crate::socket_buffer::{Layout, Packet};

/// A socket's states. A connected UDP socket is "established".
const ESTABLISHED: u32 = 1;
const SYN_SENT: u32 = 2;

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
