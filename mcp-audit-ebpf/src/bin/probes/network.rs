//! Connects, binds, listens, and sends that name their destination.

use aya_ebpf::helpers::generated as helpers;
use mcp_audit_common::{Argument, Field, probe};

use crate::event::{AT_FDCWD, Event, unreadable, verified_once};
use crate::files;
use crate::kernel::{Kernel, User, errno, offset, opaque};
use crate::paths::push_folder;
use crate::ring::send_once;

const AF_UNIX: u16 = 1;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const IPPROTO_TCP: u32 = 6;
const MSG_FASTOPEN: u64 = 0x2000_0000;
/// The size of `struct sockaddr_storage`.
const ADDRESS_BYTES: u32 = 128;
/// The size of `struct mmsghdr`, and how many the kernel sends in one call.
const MESSAGE_BYTES: u64 = 64;
const MESSAGES: u64 = 1024;

#[inline(always)]
pub(crate) fn is_inet(family: u16) -> bool {
    family == AF_INET || family == AF_INET6
}

/// The call's socket, unless it is of a family that reaches only the kernel, such as netlink.
#[inline(always)]
fn socket(event: &mut Event) -> Option<Kernel> {
    let Some(socket) = files::socket(event, event.argument(Argument(0)) as u32) else {
        unreadable(event);
        return None;
    };
    let family: u16 = socket.get(Field::SockFamily);
    event.header.second = family.into();
    event.header.flags = socket.get::<u16>(Field::SockProtocol).into();
    (is_inet(family) || family == AF_UNIX).then_some(socket)
}

verified_once! {
    pub(crate) fn connect_or_bind(event) {
        let Some(socket) = socket(event) else { return };
        // Another thread can change the caller's address, but not the one that the kernel kept.
        if event.rule.probe == probe::CONNECT
            && matches!(event.header.error, 0 | errno::INPROGRESS)
            && is_inet(event.header.second as u16)
            && let port @ 1.. = socket.get::<u16>(Field::SockPeerPort)
        {
            return send_inet(event, socket, port, Field::SockPeerV4, Field::SockPeerV6);
        }
        send_given(event, User(event.argument(Argument(1))), event.argument(Argument(2)) as u32);
    }
}

verified_once! {
    pub(crate) fn listen(event) {
        let Some(socket) = socket(event) else { return };
        if is_inet(event.header.second as u16) {
            let port = socket.get::<u16>(Field::SockOwnPort).to_be();
            return send_inet(event, socket, port, Field::SockOwnV4, Field::SockOwnV6);
        }
        let address = socket.follow(Field::UnixAddress);
        let length = address.get::<u32>(Field::UnixLength) & (ADDRESS_BYTES - 1);
        let name = address.at(offset(Field::UnixName));
        // SAFETY: the text is longer than any address.
        if unsafe { helpers::bpf_probe_read_kernel(event.text.as_mut_ptr().cast(), length, name.0 as _) } == 0 {
            send_address(event, length);
        } else {
            unreadable(event);
        }
    }
}

#[inline(always)]
pub(crate) fn send_to(event: &mut Event) {
    send_named(event, User(event.argument(Argument(4))), event.argument(Argument(5)) as u32);
}

verified_once! {
    pub(crate) fn send_messages(event) {
        let first = event.argument(Argument(1));
        // `sendmmsg` returns how many it sent. If it failed, it failed on the first.
        let several = event.rule.probe == probe::SEND_MESSAGES && event.header.error == 0;
        let count = if several { event.result as u64 } else { 1 };
        for index in 0..MESSAGES {
            if index >= opaque(&count) {
                break;
            }
            send_message(event, User(first.wrapping_add(index * MESSAGE_BYTES)));
        }
    }
}

verified_once! {
    /// `struct msghdr` starts with `void *msg_name; socklen_t msg_namelen`.
    fn send_message(event, message: User) {
        match message.read::<[u64; 2]>() {
            Some([name, length]) => send_named(event, User(name), length as u32),
            None => unreadable(event),
        }
    }
}

verified_once! {
    fn send_named(event, address: User, length: u32) {
        if address.0 == 0 || length == 0 || socket(event).is_none() {
            return;
        }
        // TCP ignores a destination, except for Fast Open.
        if event.header.flags != IPPROTO_TCP || event.argument(event.rule.flags) & MSG_FASTOPEN != 0 {
            send_given(event, address, length);
        }
    }
}

verified_once! {
    fn send_given(event, address: User, length: u32) {
        let length = opaque(&u64::from(length).min(ADDRESS_BYTES.into())) as u8;
        // SAFETY: the text is longer than any address.
        if unsafe { helpers::bpf_probe_read_user(event.text.as_mut_ptr().cast(), length.into(), address.0 as _) } == 0 {
            send_address(event, length.into());
        } else {
            unreadable(event);
        }
    }
}

/// Makes a `sockaddr_in` or `sockaddr_in6` from a socket's own members. The port is in network order.
#[inline(always)]
fn send_inet(event: &mut Event, socket: Kernel, port: u16, v4: Field, v6: Field) {
    let family = event.header.second as u16;
    let head = u64::from(family) | u64::from(port) << 16;
    let words = if family == AF_INET {
        [head | u64::from(socket.get::<u32>(v4)) << 32, 0, 0]
    } else {
        let [high, low] = socket.get::<[u64; 2]>(v6);
        [head, high, low]
    };
    // SAFETY: the text is aligned as the header is, and longer than this.
    unsafe { event.text.as_mut_ptr().cast::<[u64; 3]>().write(words) };
    send_address(event, size_of_val(&words) as u32);
}

verified_once! {
    /// Sends the address at the start of the text.
    fn send_address(event, length: u32) {
        (event.header.first, event.header.length) = (length, length);
        let is_relative = event.header.second == AF_UNIX.into() && !matches!(opaque(&event.text[2]), 0 | b'/');
        if !(is_relative && push_folder(event, AT_FDCWD)) {
            event.push(0);
        }
        send_once(event);
    }
}
