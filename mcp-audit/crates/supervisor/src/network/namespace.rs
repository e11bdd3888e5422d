//! Network namespaces in which every address is local. Needs root.

use std::fs::{self, File};
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use mcp_audit_model::evidence::OWN_ADDRESSES;
use netlink_packet_core::{
    NLM_F_ACK, NLM_F_CREATE, NLM_F_REPLACE, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload,
};
use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};
use netlink_packet_route::link::{LinkFlags, LinkMessage};
use netlink_packet_route::route::{RouteAttribute, RouteMessage, RouteProtocol, RouteScope, RouteType};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::socket::{self, MsgFlags, SockFlag, SockProtocol, SockType};

/// The index of `lo` in every namespace.
const LOOPBACK: u32 = 1;
/// Docker switches IPv6 off in a container without a network.
const DISABLE_IPV6: &str = "/proc/sys/net/ipv6/conf/lo/disable_ipv6";
/// How often, a millisecond apart, to offer a route whose source the kernel still holds tentative.
const ROUTE_TRIES: usize = 2000;

/// An empty network namespace, which lives as long as the descriptor or anything inside it.
pub fn new_namespace() -> io::Result<OwnedFd> {
    on_scratch_thread(|| {
        unshare(CloneFlags::CLONE_NEWNET)?;
        Ok(File::open("/proc/thread-self/ns/net")?.into())
    })
}

/// An unconnected TCP socket that belongs to the namespace.
pub fn tcp_socket_in(netns: BorrowedFd, ipv6: bool) -> io::Result<OwnedFd> {
    let family = if ipv6 { socket::AddressFamily::Inet6 } else { socket::AddressFamily::Inet };
    inside(netns, || Ok(socket::socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?))
}

/// Gives a namespace its loopback, and no more.
pub(crate) fn bring_up(netns: BorrowedFd) -> io::Result<()> {
    inside(netns, || ask(&open_netlink()?, loopback_up()))
}

fn open_netlink() -> io::Result<OwnedFd> {
    let family = socket::AddressFamily::Netlink;
    Ok(socket::socket(family, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkRoute)?)
}

pub(super) fn inside<T: Send>(
    netns: BorrowedFd,
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    on_scratch_thread(|| {
        setns(netns, CloneFlags::CLONE_NEWNET)?;
        work()
    })
}

/// A namespace belongs to a thread, so no thread that lives on may change its own.
fn on_scratch_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Switches IPv6 on in this thread's namespace, and says whether the kernel has it.
pub(super) fn enable_ipv6() -> bool {
    let is_on = fs::read_to_string(DISABLE_IPV6).is_ok_and(|value| value.trim() == "0");
    is_on || fs::write(DISABLE_IPV6, "0").is_ok()
}

/// Brings `lo` up in this thread's namespace, gives it the own addresses, and routes everything to it.
pub fn make_everything_local(ipv6: bool) -> io::Result<()> {
    let netlink = open_netlink()?;
    ask(&netlink, loopback_up())?;
    for own in OWN_ADDRESSES.into_iter().filter(|own| ipv6 || own.is_ipv4()) {
        ask(&netlink, address(own))?;
        add_route(&netlink, own)?;
    }
    Ok(())
}

fn add_route(netlink: &OwnedFd, own: IpAddr) -> io::Result<()> {
    for _ in 1..ROUTE_TRIES {
        match ask(netlink, local_route(own)) {
            Err(error) if own.is_ipv6() && error.kind() == io::ErrorKind::InvalidInput => {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            outcome => return outcome,
        }
    }
    ask(netlink, local_route(own))
}

fn loopback_up() -> RouteNetlinkMessage {
    let mut link = LinkMessage::default();
    link.header.index = LOOPBACK;
    link.header.flags = LinkFlags::Up;
    link.header.change_mask = LinkFlags::Up;
    RouteNetlinkMessage::SetLink(link)
}

fn address(own: IpAddr) -> RouteNetlinkMessage {
    let mut address = AddressMessage::default();
    address.header.family = family_of(own);
    address.header.prefix_len = if own.is_ipv4() { 32 } else { 128 };
    address.header.flags = AddressHeaderFlags::Nodad;
    address.header.index = LOOPBACK;
    address.attributes = vec![AddressAttribute::Local(own), AddressAttribute::Address(own)];
    RouteNetlinkMessage::NewAddress(address)
}

/// Without a source, a client would send from the address that it dials, and our replies would be steered too.
fn local_route(own: IpAddr) -> RouteNetlinkMessage {
    let mut route = RouteMessage::default();
    route.header.address_family = family_of(own);
    route.header.table = libc::RT_TABLE_LOCAL;
    route.header.protocol = RouteProtocol::Static;
    route.header.scope = RouteScope::Host;
    route.header.kind = RouteType::Local;
    route.attributes = vec![RouteAttribute::Oif(LOOPBACK), RouteAttribute::PrefSource(own.into())];
    RouteNetlinkMessage::NewRoute(route)
}

fn family_of(address: IpAddr) -> AddressFamily {
    if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 }
}

fn ask(netlink: &OwnedFd, request: RouteNetlinkMessage) -> io::Result<()> {
    let mut message = NetlinkMessage::from(request);
    message.header.flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE;
    message.finalize();
    let mut buffer = [0; 4096];
    let request = &mut buffer[..message.buffer_len()];
    message.serialize(request);
    socket::send(netlink.as_raw_fd(), request, MsgFlags::empty())?;
    let length = socket::recv(netlink.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
    let reply = NetlinkMessage::<RouteNetlinkMessage>::deserialize(&buffer[..length]);
    match reply.map_err(io::Error::other)?.payload {
        NetlinkPayload::Error(error) if error.code.is_some() => Err(error.to_io()),
        _ => Ok(()),
    }
}
