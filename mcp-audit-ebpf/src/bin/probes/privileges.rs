//! Tries at what no server needs, and the two ways round the other probes: 32-bit calls and io_uring.

use aya_log_ebpf::debug;
use mcp_audit_common::{ABSENT, Argument, Field, probe};

use crate::event::{Event, count, unreadable};
use crate::kernel::{Kernel, User, config, errno, opaque};
use crate::network::is_inet;
use crate::ring::send_once;

/// `CLONE_NEWTIME`, `NEWNS`, `NEWCGROUP`, `NEWUTS`, `NEWIPC`, `NEWUSER`, `NEWPID` and `NEWNET`.
const NAMESPACE_FLAGS: u64 = 0x7e02_0080;

/// The io_uring operations that only use descriptors which are open already, whose opening was seen:
/// reads, writes, syncs, polls, timeouts, accepts, closes, splices and the ring's own upkeep.
const HARMLESS_OPERATIONS: u64 = {
    let opcodes = [
        0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15, 17, 19, 20, 22, 23, 24, 25, 27, 29, 30, 31, 32,
        33, 34,
    ];
    let (mut bits, mut index) = (0, 0);
    while index < opcodes.len() {
        bits |= 1 << opcodes[index];
        index += 1;
    }
    bits
};

#[inline(always)]
pub(crate) fn clone(event: &mut Event) {
    let mut flags = event.argument(event.rule.flags);
    if event.rule.probe == probe::CLONE_HOW {
        // The child returns too, with 0, and perhaps before its copy of the struct can be read.
        if event.result == 0 {
            return;
        }
        let Some(given) = User(flags).read() else { return unreadable(event) };
        flags = given;
    }
    if flags & NAMESPACE_FLAGS != 0 {
        send_once(event);
    }
}

/// `socket(int family, int type, int protocol)`
#[inline(always)]
pub(crate) fn socket(event: &mut Event) {
    const AF_PACKET: u32 = 17;
    const AF_VSOCK: u32 = 40;
    const AF_XDP: u32 = 44;
    const SOCK_RAW: u64 = 3;
    const SOCK_PACKET: u64 = 10;
    let (family, style) = (event.argument(Argument(0)) as u32, event.argument(Argument(1)) & 0xf);
    if matches!(family, AF_PACKET | AF_VSOCK | AF_XDP)
        || (is_inet(family as u16) && matches!(style, SOCK_RAW | SOCK_PACKET))
    {
        send_once(event);
    }
}

#[inline(always)]
pub(crate) fn foreign(event: &mut Event) {
    if !matches!(event.header.error, errno::PERM | errno::NOSYS) {
        event.header.error = 0;
        count!(event, undecoded);
    }
    send_once(event);
}

#[inline(always)]
pub(crate) fn uring_setup(event: &mut Event) {
    // Without the submission tracepoint, a ring could be doing anything.
    if event.header.error == 0 && opaque(&config().uring_request) == ABSENT {
        count!(event, undecoded);
    }
    send_once(event);
}

#[inline(always)]
pub(crate) fn uring_submit(event: &mut Event, request: Kernel) {
    let opcode: u8 = request.get(Field::UringOpcode);
    if opcode >= 64 || HARMLESS_OPERATIONS >> opcode & 1 == 0 {
        count!(event, undecoded);
        debug!(event, target: "mcp_audit::probes", "process {}: io_uring operation {} is not decoded", event.header.pid, opcode);
    }
}
