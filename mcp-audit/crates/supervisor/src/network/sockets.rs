//! Opens the gateway's two sockets.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};

use mcp_audit_model::sockets::Sockets;
use nix::sys::socket::{
    AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage, bind, listen, setsockopt, socket, sockopt,
};

const DNS_PORT: u16 = 53;
/// Connections that wait to be accepted.
pub(super) const BACKLOG: i32 = 4096;
/// Datagrams that wait to be read, as the kernel counts their size.
pub(super) const DATAGRAM_QUEUE: usize = 4 << 20;

/// Opens them in this thread's namespace. Both sit on the DNS port: replies must come from there, and it
/// takes no port that a server might want.
pub(super) fn open(ipv6: bool) -> io::Result<Sockets> {
    let tcp = bound(SockType::Stream, ipv6)?;
    listen(&tcp, Backlog::new(BACKLOG).unwrap_or(Backlog::MAXCONN))?;
    let udp = bound(SockType::Datagram, ipv6)?;
    setsockopt(&udp, sockopt::RcvBufForce, &DATAGRAM_QUEUE)?;
    setsockopt(&udp, sockopt::IpFreebind, &true)?;
    setsockopt(&udp, sockopt::Ipv4OrigDstAddr, &true)?;
    if ipv6 {
        setsockopt(&udp, sockopt::Ipv6OrigDstAddr, &true)?;
    }
    Ok(Sockets { tcp: tcp.into(), udp: udp.into() })
}

fn bound(kind: SockType, ipv6: bool) -> io::Result<OwnedFd> {
    let (family, any) = match ipv6 {
        true => (AddressFamily::Inet6, IpAddr::from(Ipv6Addr::UNSPECIFIED)),
        false => (AddressFamily::Inet, IpAddr::from(Ipv4Addr::UNSPECIFIED)),
    };
    let socket = socket(family, kind, SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK, None)?;
    if ipv6 {
        setsockopt(&socket, sockopt::Ipv6V6Only, &false)?;
    }
    // An accepted socket holds the port that was dialled, and must not keep the server from listening on it.
    setsockopt(&socket, sockopt::ReuseAddr, &(kind == SockType::Stream))?;
    bind(socket.as_raw_fd(), &SockaddrStorage::from(SocketAddr::new(any, DNS_PORT)))?;
    Ok(socket)
}
