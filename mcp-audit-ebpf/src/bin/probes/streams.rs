//! Copies what passes between a server and its client, so that `watch` can tell which call is under way.
//!
//! A stream is followed once a read of it starts as a request does: stdin with `{`, or a socket with `POST`.
//! Nothing else that a process reads or writes leaves the kernel.

use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::macros::map;
use aya_ebpf::maps::LruHashMap;
use mcp_audit_common::{Argument, Field, kind, probe, stream};

use crate::event::{Event, count, verified_once};
use crate::files::{TYPE_MASK, TYPE_PIPE, TYPE_SOCKET};
use crate::kernel::{User, opaque};
use crate::ring;

/// By process and descriptor. The loader sets its size.
#[map]
static STREAMS: LruHashMap<u64, Stream> = LruHashMap::with_max_entries(1, 0);

#[repr(C)]
#[derive(Clone, Copy)]
struct Stream {
    /// With the inode, this tells it from a later one that has the same key.
    process_start: u64,
    inode: u64,
    received: u64,
    sent: u64,
}

const PIECE_BYTES: u64 = 4096;
/// How many pieces of one buffer of requests are copied. Of replies it is one, since only their ids matter.
const PIECES: u64 = 64;
/// How much of the end of a longer buffer is copied too. A reply's id may come last.
const TAIL_BYTES: u64 = 256;
/// How many buffers of one call are looked at.
const BUFFERS: u64 = 32;
const MSG_PEEK: u64 = 2;

/// Has a contact that one tool makes after another reported again.
#[inline(always)]
pub(crate) fn note_turn(event: &mut Event) {
    if matches!(
        event.rule.probe,
        probe::CONNECT | probe::SEND_TO | probe::SEND_MESSAGE | probe::SEND_MESSAGES
    ) && let Some(account) = event.account()
    {
        // SAFETY: it is one aligned word of a map.
        event.process[1] ^= unsafe { (&raw const (*account).turn).read_volatile() } << 24;
    }
}

verified_once! {
    pub(crate) fn copy_stream(event) {
        let how = event.rule.stream;
        let flags = event.argument(Argument(if how & stream::MESSAGE != 0 { 2 } else { 3 }));
        if event.result <= 0 || (how & stream::MAY_PEEK != 0 && flags & MSG_PEEK != 0) {
            return;
        }
        let Some(position) = advance(event) else { return };
        let header = &mut event.header;
        (header.kind, header.flags, header.second) = (kind::STREAM, how.into(), position);
        if how & stream::BUFFER != 0 {
            return copy_buffer(event, User(event.argument(Argument(1))), event.result as u64);
        }
        copy_vector(event, vector(event));
    }
}

/// `struct msghdr` has its `iovec *` after a name and that name's length.
#[inline(always)]
fn vector(event: &Event) -> User {
    let given = event.argument(Argument(1));
    let is_message = event.rule.stream & stream::MESSAGE != 0;
    User(if is_message { User(given.wrapping_add(16)).read().unwrap_or(0) } else { given })
}

/// Where in its stream the call's bytes start, if that is a client's.
#[inline(always)]
fn advance(event: &mut Event) -> Option<u64> {
    let (descriptor, is_outgoing) =
        (event.argument(Argument(0)) as u32, event.rule.stream & stream::OUTGOING != 0);
    let is_stdout = is_outgoing && descriptor == 1;
    event.header.first = if is_stdout { 0 } else { descriptor };
    let (key, length) =
        (u64::from(event.header.pid) << 32 | u64::from(event.header.first), event.result as u64);
    let inode = event.file(descriptor)?.follow(Field::FileInode);
    let style = inode.get::<u16>(Field::InodeMode) & TYPE_MASK;
    if style != TYPE_SOCKET && (style != TYPE_PIPE || event.header.first != 0) {
        return None;
    }
    let (process_start, inode) = (event.process[0], inode.get(Field::InodeNumber));
    // SAFETY: the value is integers. Two threads that use one stream at once can only garble its positions.
    if let Some(known) = STREAMS.get_ptr_mut(key).map(|known| unsafe { &mut *known })
        && known.process_start == process_start
        && (is_stdout || known.inode == inode)
    {
        count!(event, turn);
        if is_outgoing {
            known.sent += length;
            return Some(known.sent - length);
        }
        known.received += length;
        return Some(known.received - length);
    }
    if is_outgoing || !starts_a_request(event) {
        return None;
    }
    count!(event, turn);
    STREAMS.insert(key, Stream { process_start, inode, received: length, sent: 0 }, 0).ok().map(|()| 0)
}

#[inline(always)]
fn starts_a_request(event: &Event) -> bool {
    let is_buffer = event.rule.stream & stream::BUFFER != 0;
    let first = if is_buffer { event.argument(Argument(1)) } else { vector(event).read().unwrap_or(0) };
    match event.header.first {
        0 => User(first).read() == Some(b'{'),
        _ => event.result >= 4 && User(first).read() == Some(u32::from_ne_bytes(*b"POST")),
    }
}

verified_once! {
    fn copy_vector(event, list: User) {
        for index in 0..BUFFERS {
            let left = opaque(&event.result) as u64;
            if left == 0 {
                break;
            }
            copy_element(event, User(list.0.wrapping_add(index * 16)));
        }
    }
}

verified_once! {
    /// Takes what it copies from the call's result.
    fn copy_element(event, element: User) {
        let left = event.result as u64;
        let Some([start, length]) = element.read::<[u64; 2]>() else { return event.result = 0 };
        event.result = (left - length.min(left)) as i64;
        copy_buffer(event, User(start), length.min(left));
    }
}

verified_once! {
    /// The position moves past the buffer, so that whatever is left out shows.
    fn copy_buffer(event, start: User, length: u64) {
        let is_outgoing = event.rule.stream & stream::OUTGOING != 0;
        let (position, head) = (event.header.second, length.min(PIECE_BYTES * if is_outgoing { 1 } else { PIECES }));
        for index in 0..PIECES {
            let done = index * PIECE_BYTES;
            if done >= opaque(&head) {
                break;
            }
            copy_piece(event, User(start.0.wrapping_add(done)), head - done, position + done);
        }
        let tail = (length - head).min(TAIL_BYTES);
        copy_piece(event, User(start.0.wrapping_add(length - tail)), tail, position + length - tail);
        event.header.second = position + length;
    }
}

verified_once! {
    fn copy_piece(event, start: User, length: u64, position: u64) {
        let length = opaque(&length.min(PIECE_BYTES)) as u32 & (2 * PIECE_BYTES as u32 - 1);
        // SAFETY: the text is longer than two pieces.
        if length != 0 && unsafe { helpers::bpf_probe_read_user(event.text.as_mut_ptr().cast(), length, start.0 as _) } == 0 {
            if ring::is_idle(event) {
                (event.header.length, event.header.second) = (length, position);
                ring::send(event);
            } else if event.rule.stream & stream::OUTGOING == 0 {
                // There may be no next piece whose position would show that this one is missing.
                (event.header.length, event.header.second) = (0, stream::UNREAD);
                ring::send_once(event);
            }
        }
    }
}
