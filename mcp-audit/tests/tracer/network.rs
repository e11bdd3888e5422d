//! Each program is alone in a network namespace that has only loopback.

use std::net::SocketAddr;

use nix::sys::socket::{SockaddrLike, SockaddrStorage};

use crate::calls::*;
use crate::scene::{observe, observe_after};

/// A `sockaddr`'s bytes.
struct Address(&'static [u8]);

fn inet(text: &str) -> Address {
    let address = SockaddrStorage::from(text.parse::<SocketAddr>().unwrap());
    // SAFETY: that is the address's own pointer and length.
    let bytes = unsafe { std::slice::from_raw_parts(address.as_ptr().cast::<u8>(), address.len() as usize) };
    Address(bytes.to_vec().leak())
}

fn unix(path: &str) -> Address {
    Address([&(AF_UNIX as u16).to_ne_bytes(), path.as_bytes()].concat().leak())
}

impl Address {
    fn socket(&self, style: i32) -> i64 {
        must!(SYS_socket, i32::from(self.0[0]), style, 0)
    }

    /// Gives this address to `connect` or `bind`, on a new socket.
    fn pass_to(&self, call: i64, style: i32) -> i64 {
        let socket = self.socket(style);
        sys!(call, socket, self.0.as_ptr(), self.0.len());
        socket
    }

    fn listen(&self) {
        must!(SYS_listen, self.pass_to(SYS_bind, SOCK_STREAM), 8);
    }

    fn send_on(&self, socket: i64, flags: i32) {
        sys!(SYS_sendto, socket, c"x", 1, flags, self.0.as_ptr(), self.0.len());
    }

    /// An `mmsghdr` with no data, which starts with a `msghdr`.
    fn message(&self) -> [usize; 8] {
        [self.0.as_ptr() as usize, self.0.len(), 0, 0, 0, 0, 0, 0]
    }
}

#[test]
fn connects() {
    observe_after(
        || inet("[::]:443").listen(),
        |()| {
            inet("127.0.0.1:443").pass_to(SYS_connect, SOCK_STREAM);
            inet("[::1]:443").pass_to(SYS_connect, SOCK_STREAM);
            inet("127.0.0.2:443").pass_to(SYS_connect, SOCK_STREAM | SOCK_NONBLOCK);
            inet("[::ffff:127.0.0.3]:443").pass_to(SYS_connect, SOCK_STREAM);
            inet("127.0.0.1:81").pass_to(SYS_connect, SOCK_STREAM);
            inet("127.0.0.1:53").pass_to(SYS_connect, SOCK_DGRAM);
            inet("[::1]:53").pass_to(SYS_connect, SOCK_DGRAM);
            inet("127.0.0.1:0").pass_to(SYS_connect, SOCK_DGRAM);
        },
    )
    .is(&[
        "Connect Tcp 127.0.0.1:443",
        "Connect Tcp [::1]:443",
        "Connect Tcp 127.0.0.2:443",
        "Connect Tcp 127.0.0.3:443",
        "Connect Tcp 127.0.0.1:81 (Failed)",
        "Connect Udp 127.0.0.1:53",
        "Connect Udp [::1]:53",
        "Connect Udp 127.0.0.1:0",
    ]);
}

#[test]
fn unconnected_sends() {
    observe(|| {
        let (v4, v6) = (inet("127.0.0.1:1"), inet("[::1]:2"));
        let socket = v4.socket(SOCK_DGRAM);
        v4.send_on(socket, 0);
        v6.send_on(v6.socket(SOCK_DGRAM), 0);
        must!(SYS_sendmsg, socket, inet("127.0.0.1:3").message().as_ptr(), 0);
        let mut messages = ["127.0.0.1:4", "127.0.0.1:5"].map(|address| inet(address).message());
        assert_eq!(sys!(SYS_sendmmsg, socket, messages.as_mut_ptr(), 2, 0), 2);
        // UDP takes an address with no family for IPv4.
        Address([&[0, 0], &inet("127.0.0.1:6").0[2..]].concat().leak()).send_on(socket, 0);
    })
    .is(&[
        "Send Udp 127.0.0.1:1",
        "Send Udp [::1]:2",
        "Send Udp 127.0.0.1:3",
        "Send Udp 127.0.0.1:4",
        "Send Udp 127.0.0.1:5",
        "Send Udp 127.0.0.1:6",
    ]);
}

#[test]
fn fast_open_is_the_only_tcp_send_with_a_destination() {
    observe_after(
        || inet("127.0.0.1:443").listen(),
        |()| {
            let address = inet("127.0.0.1:443");
            let socket = address.socket(SOCK_STREAM);
            address.send_on(socket, MSG_FASTOPEN);
            inet("127.0.0.9:9").send_on(socket, 0);
            must!(SYS_sendto, socket, c"x", 1, 0, 0, 0);
            must!(SYS_sendmsg, socket, [0_usize; 7].as_ptr(), 0);
        },
    )
    .is(&["Send Tcp 127.0.0.1:443"]);
}

#[test]
fn binds_and_listens() {
    observe(|| {
        inet("0.0.0.0:8080").listen();
        inet("[::1]:8081").listen();
        inet("127.0.0.1:5353").pass_to(SYS_bind, SOCK_DGRAM);
        become_nobody();
        inet("0.0.0.0:80").pass_to(SYS_bind, SOCK_STREAM);
    })
    .is(&[
        "Bind Tcp 0.0.0.0:8080",
        "Listen Tcp 0.0.0.0:8080",
        "Bind Tcp [::1]:8081",
        "Listen Tcp [::1]:8081",
        "Bind Udp 127.0.0.1:5353",
        "Bind Tcp 0.0.0.0:80 (Denied)",
    ]);
}

#[test]
fn a_listen_has_the_port_that_the_kernel_chose() {
    let leave_one_port = || std::fs::write("/proc/sys/net/ipv4/ip_local_port_range", "40000 40000").unwrap();
    observe_after(leave_one_port, |()| inet("127.0.0.1:0").listen())
        .is(&["Bind Tcp 127.0.0.1:0", "Listen Tcp 127.0.0.1:40000"]);
}

#[test]
fn unix_sockets() {
    observe(|| {
        unix("control.sock").listen();
        unix("/work/control.sock\0junk").pass_to(SYS_connect, SOCK_STREAM);
        unix("\0hidden").listen();
        unix("\0hidden").pass_to(SYS_connect, SOCK_STREAM);
        unix("../absent.sock").pass_to(SYS_connect, SOCK_STREAM);
        let log = unix("/log");
        log.pass_to(SYS_bind, SOCK_DGRAM);
        log.send_on(log.socket(SOCK_DGRAM), 0);
    })
    .is(&[
        "Bind Unix /work/control.sock",
        "Listen Unix /work/control.sock",
        "Connect Unix /work/control.sock",
        "Bind Unix @hidden",
        "Listen Unix @hidden",
        "Connect Unix @hidden",
        "Connect Unix /absent.sock (Missing)",
        "Bind Unix /log",
        "Send Unix /log",
    ]);
}

#[test]
fn netlink_and_disconnects_reach_no_one() {
    observe(|| {
        Address(&[AF_NETLINK as u8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]).pass_to(SYS_bind, SOCK_RAW);
        must!(SYS_connect, inet("127.0.0.1:1").socket(SOCK_DGRAM), [0_u8; 16].as_ptr(), 16);
    })
    .is(&[]);
}
