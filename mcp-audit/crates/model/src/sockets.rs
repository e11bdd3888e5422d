//! The two sockets that root opens inside a sandbox's namespace and hands to the gateway.

use std::io;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;

#[derive(Debug)]
pub struct Sockets {
    pub tcp: TcpListener,
    pub udp: UdpSocket,
}

impl Sockets {
    pub fn into_fds(self) -> Vec<OwnedFd> {
        vec![self.tcp.into(), self.udp.into()]
    }

    pub fn from_fds(fds: Vec<OwnedFd>) -> io::Result<Self> {
        let [tcp, udp] = <[OwnedFd; 2]>::try_from(fds)
            .map_err(|fds| io::Error::other(format!("the gateway needs 2 sockets, and got {}", fds.len())))?;
        Ok(Self { tcp: tcp.into(), udp: udp.into() })
    }
}
