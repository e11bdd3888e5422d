//! The two sockets that root opens inside a sandbox's namespace and hands to the gateway.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::sys::socket::{
    AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage, bind, listen, setsockopt, socket, sockopt,
};

use super::{dns, limits};

#[derive(Debug)]
pub struct Sockets {
    pub(super) tcp: TcpListener,
    pub(super) udp: UdpSocket,
}

impl Sockets {
    /// Opens them in this thread's namespace. Both sit on the DNS port: replies must come from there, and it
    /// takes no port that a server might want.
    pub(super) fn open(ipv6: bool) -> io::Result<Self> {
        let tcp = bound(SockType::Stream, ipv6)?;
        listen(&tcp, Backlog::new(limits::BACKLOG).unwrap_or(Backlog::MAXCONN))?;
        let udp = bound(SockType::Datagram, ipv6)?;
        setsockopt(&udp, sockopt::RcvBufForce, &limits::DATAGRAM_QUEUE)?;
        setsockopt(&udp, sockopt::IpFreebind, &true)?;
        setsockopt(&udp, sockopt::Ipv4OrigDstAddr, &true)?;
        if ipv6 {
            setsockopt(&udp, sockopt::Ipv6OrigDstAddr, &true)?;
        }
        Ok(Self { tcp: tcp.into(), udp: udp.into() })
    }

    pub fn into_fds(self) -> Vec<OwnedFd> {
        vec![self.tcp.into(), self.udp.into()]
    }

    pub fn from_fds(fds: Vec<OwnedFd>) -> io::Result<Self> {
        let [tcp, udp] = <[OwnedFd; 2]>::try_from(fds)
            .map_err(|fds| io::Error::other(format!("the gateway needs 2 sockets, and got {}", fds.len())))?;
        Ok(Self { tcp: tcp.into(), udp: udp.into() })
    }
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
    bind(socket.as_raw_fd(), &SockaddrStorage::from(SocketAddr::new(any, dns::PORT)))?;
    Ok(socket)
}
