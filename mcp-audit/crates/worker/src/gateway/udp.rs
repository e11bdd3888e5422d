//! Reads every datagram, and answers those that are DNS.

use std::collections::HashMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use mcp_audit_model::evidence::{Exchange, Peer};
use mcp_audit_model::manifest::SocketKind;
use nix::errno::Errno;
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrIn, SockaddrIn6, SockaddrStorage, recvmsg, sendmsg,
};
use tokio::io::Interest;
use tokio::net::UdpSocket;

use super::dns;
use super::limits::{self, Limit};
use super::shared::Shared;
use super::text_runs::TextRuns;

/// The first packet of a QUIC connection is padded to at least this size (RFC 9000, section 14.1).
const QUIC_INITIAL_SIZE: usize = 1200;
const QUIC_VERSIONS: [[u8; 4]; 2] = [[0, 0, 0, 1], [0x6b, 0x33, 0x43, 0xcf]];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Flow {
    from: SockaddrStorage,
    to: SocketAddr,
}

pub(super) async fn serve(shared: Arc<Shared>) {
    let Shared { datagrams: socket, journal, names, .. } = &*shared;
    let mut buffer = vec![0; limits::READ];
    let mut flows = HashMap::<Flow, Peer>::new();
    loop {
        let Ok((flow, length)) = socket.async_io(Interest::READABLE, || receive(socket, &mut buffer)).await
        else {
            journal.limit(Limit::SocketError);
            tokio::time::sleep(limits::RETRY).await;
            continue;
        };
        if flows.len() >= limits::RECORDS {
            flows.clear();
        }
        let peer = flows.entry(flow).or_insert_with(|| {
            let peer = names.peer(journal, flow.to, SocketKind::Udp);
            if !dns::is_resolver(&peer) {
                journal.record(Exchange::Connection(peer.clone()));
            }
            peer
        });
        let datagram = &buffer[..length];
        journal.touch();
        if flow.to.port() == dns::PORT {
            if let Some(reply) = names.answer(journal, peer, datagram) {
                // A reply that finds no room is lost as on any network, and the client asks again.
                let _ = send_back(socket, flow, &reply);
            }
        } else if is_quic(datagram) {
            journal.unreadable(peer, "QUIC");
            TextRuns::default().find(datagram).iter().for_each(|run| journal.data(peer, run));
        } else {
            journal.data(peer, datagram);
        }
    }
}

fn is_quic(datagram: &[u8]) -> bool {
    datagram.len() >= QUIC_INITIAL_SIZE
        && datagram[0] & 0x80 != 0
        && QUIC_VERSIONS.iter().any(|version| datagram[1..].starts_with(version))
}

fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> io::Result<(Flow, usize)> {
    let mut control = nix::cmsg_space!(libc::sockaddr_in6, libc::sockaddr_in6);
    let mut parts = [IoSliceMut::new(buffer)];
    let message = recvmsg(socket.as_raw_fd(), &mut parts, Some(&mut control), MsgFlags::empty())?;
    let to = message.cmsgs()?.find_map(|control| match control {
        ControlMessageOwned::Ipv4OrigDstAddr(address) => Some(SocketAddr::from(SockaddrIn::from(address))),
        ControlMessageOwned::Ipv6OrigDstAddr(address) => Some(SocketAddr::from(SockaddrIn6::from(address))),
        _ => None,
    });
    if message.flags.contains(MsgFlags::MSG_TRUNC) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let (from, to) = message.address.zip(to).ok_or(io::ErrorKind::InvalidData)?;
    Ok((Flow { from, to }, message.bytes))
}

/// Resolvers accept a reply only from the address that they asked.
fn send_back(socket: &UdpSocket, flow: Flow, reply: &[u8]) -> nix::Result<usize> {
    let send = |source: ControlMessage| {
        sendmsg(socket.as_raw_fd(), &[IoSlice::new(reply)], &[source], MsgFlags::empty(), Some(&flow.from))
    };
    match flow.to.ip() {
        IpAddr::V4(asked) => {
            let asked = libc::in_addr { s_addr: u32::from_ne_bytes(asked.octets()) };
            let source = libc::in_pktinfo { ipi_ifindex: 0, ipi_spec_dst: asked, ipi_addr: asked };
            send(ControlMessage::Ipv4PacketInfo(&source))
        }
        IpAddr::V6(asked) => {
            let source =
                libc::in6_pktinfo { ipi6_addr: libc::in6_addr { s6_addr: asked.octets() }, ipi6_ifindex: 0 };
            send(ControlMessage::Ipv6PacketInfo(&source))
        }
    }
}

/// Whether the kernel has ever dropped a datagram because the socket's queue was full.
pub(super) fn has_dropped(socket: &UdpSocket) -> nix::Result<bool> {
    let mut counters = [0u32; libc::SK_MEMINFO_DROPS as usize + 1];
    let mut size = size_of_val(&counters) as libc::socklen_t;
    // SAFETY: the kernel writes at most `size` bytes to `counters`, and both outlive the call.
    Errno::result(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_MEMINFO,
            counters.as_mut_ptr().cast(),
            &mut size,
        )
    })?;
    Ok(counters[libc::SK_MEMINFO_DROPS as usize] > 0)
}
