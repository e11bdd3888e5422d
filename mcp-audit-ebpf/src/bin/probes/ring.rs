//! Sends events to the collector: each at most once an epoch, and within its server's share of the ring.

use core::ptr;

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, RingBuf};
use mcp_audit_common::{ARGUMENT_BYTES, Account, Header, STREAM_BACKLOG_BYTES, TEXT_BYTES, mark};

use crate::event::{ACCOUNTS, Event, WRITE_BYTES, add, count, unreadable, verified_once};
use crate::kernel::{User, config, opaque};

/// The loader sets its size.
#[map]
pub(crate) static RING: RingBuf = RingBuf::with_byte_size(0, 0);

/// Fingerprints of recent events. A new one replaces whatever is in its place, so this cannot fill up:
/// the worst that a flood does to another server is to have a repeat delivered.
#[map]
static SEEN: Array<u64> = Array::with_max_entries(1 << SEEN_BITS, 0);

const SEEN_BITS: u32 = 15;
/// An event with more text than this is never taken for a repeat.
const FINGERPRINT_BYTES: usize = 1024;
/// The collector is woken when the ring holds this part of its size, and otherwise comes by itself.
const WAKE_AT_ONE_IN: u64 = 32;
const HEADER: usize = size_of::<Header>();

verified_once! {
    /// Sends an event, unless the same run of a program has had the same one in this epoch.
    pub(crate) fn send_once(event) {
        if event.length() > FINGERPRINT_BYTES {
            return send(event);
        }
        let fingerprint = fingerprint(event);
        let Some(seen) = SEEN.get_ptr_mut((fingerprint >> (64 - SEEN_BITS)) as u32) else { return };
        // SAFETY: it is one aligned word of a map. A race between CPUs can only let a repeat through.
        unsafe {
            if seen.read_volatile() == fingerprint {
                count!(event, repeated);
            } else if output(event) {
                seen.write_volatile(fingerprint);
            }
        }
    }
}

verified_once! {
    pub(crate) fn send(event) {
        output(event);
    }
}

/// Whether there is room for what must never take that of an event.
#[inline(always)]
pub(crate) fn is_idle(event: &Event) -> bool {
    let Some(account) = event.account() else { return false };
    let is_ring_quiet = RING.query(BPF_RB_AVAIL_DATA.into()) < u64::from(opaque(&config().ring_bytes)) / 4;
    is_ring_quiet && held(account) < STREAM_BACKLOG_BYTES as i64
}

/// How much of the ring a server has. It is negative for a moment, if the collector takes a record before its
/// sender has counted it.
#[inline(always)]
fn held(account: *mut Account<u64>) -> i64 {
    // SAFETY: both are aligned words of a map.
    let (received, sent) = unsafe {
        ((&raw const (*account).received).read_volatile(), (&raw const (*account).sent).read_volatile())
    };
    sent.wrapping_sub(received) as i64
}

#[inline(always)]
fn fingerprint(event: &mut Event) -> u64 {
    let (mut hash, multiplier) = (opaque(&config().seeds[0]), opaque(&config().seeds[1]));
    // With one round, flipping a word's top bit would have an effect that the next word could undo.
    let mut mix = |word: u64| {
        hash = (hash ^ word).wrapping_mul(multiplier);
        hash = (hash ^ (hash >> 32)).wrapping_mul(multiplier);
    };
    // SAFETY: `end` leaves room. This pads the last word with zeros.
    unsafe { event.end().cast::<u64>().write_volatile(0) };
    event.header.time = event.process[0] ^ event.process[1].rotate_right(16);
    let (words, bytes) = (ptr::from_ref(&event.header).cast::<u64>(), HEADER + event.length());
    for index in 0..(HEADER + FINGERPRINT_BYTES) / 8 {
        // SAFETY: the text follows the header, and is longer than this.
        mix(unsafe { words.add(index).read_volatile() });
        if (index + 1) * 8 >= opaque(&bytes) {
            break;
        }
    }
    hash
}

/// Room in the ring that a server has been granted.
struct Grant {
    account: *mut Account<u64>,
    size: u64,
    wake: u64,
}

impl Grant {
    /// A server may hold as much of the ring as is still free. So one flooder gets half, two get a third
    /// each, and there is always room for a server that holds little.
    #[inline(always)]
    fn ask(account: *mut Account<u64>, size: usize) -> Option<Self> {
        let size = size as u64;
        let (capacity, used) =
            (u64::from(opaque(&config().ring_bytes)), RING.query(BPF_RB_AVAIL_DATA.into()));
        if held(account) + (size + used) as i64 > capacity as i64 {
            return None;
        }
        // Waking costs more than all the rest of an event. The ring adds up to 15 bytes to a record.
        let threshold = capacity / WAKE_AT_ONE_IN;
        let crosses = used < threshold && used + size + 16 >= threshold;
        Some(Self {
            account,
            size,
            wake: if crosses { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP }.into(),
        })
    }

    #[inline(always)]
    fn spend(self) {
        // SAFETY: the account is a map's value.
        add(unsafe { &raw mut (*self.account).sent }, self.size);
    }
}

#[inline(always)]
fn stamp(event: &mut Event) {
    // SAFETY: the helper takes nothing.
    event.header.time = unsafe { helpers::bpf_ktime_get_ns() };
}

#[inline(always)]
fn output(event: &mut Event) -> bool {
    stamp(event);
    let size = HEADER + (opaque(&event.header.length) as usize).min(TEXT_BYTES + WRITE_BYTES);
    if let Some(grant) = event.account().and_then(|account| Grant::ask(account, size)) {
        let (ring, record) = (ptr::from_ref(&RING).cast_mut(), &raw mut event.header);
        // SAFETY: the text follows the header, and the size is within the two.
        if unsafe { helpers::bpf_ringbuf_output(ring.cast(), record.cast(), size as u64, grant.wake) } == 0 {
            grant.spend();
            return true;
        }
    }
    count!(event, lost);
    false
}

verified_once! {
    /// Sends an event whose text ends with a program's arguments.
    pub(crate) fn send_with_arguments(event, start: User, length: u64) {
        if length > WRITE_BYTES as u64 {
            return send_long(event, start, length);
        }
        copy_arguments(event.end(), start, length, event);
        send(event);
    }
}

#[inline(always)]
fn copy_arguments(to: *mut u8, start: User, length: u64, event: &mut Event) {
    // SAFETY: both callers have checked that `to` has room for `length` bytes.
    if unsafe { helpers::bpf_probe_read_user(to.cast(), length as u32, start.0 as _) } == 0 {
        event.header.length += length as u32;
    } else {
        unreadable(event);
    }
}

/// A per-CPU buffer cannot hold a long argument list, so that is read straight into the ring.
#[inline(always)]
fn send_long(event: &mut Event, start: User, length: u64) {
    const SIZE: usize = HEADER + TEXT_BYTES + ARGUMENT_BYTES;
    let granted =
        event.account().and_then(|account| Some((Grant::ask(account, SIZE)?, RING.reserve_bytes(SIZE, 0)?)));
    let Some((grant, mut record)) = granted else {
        count!(event, lost);
        return;
    };
    if length > ARGUMENT_BYTES as u64 {
        event.header.marks |= mark::ARGUMENTS_CUT;
    }
    let (to, head) = (record.as_mut_ptr(), HEADER + event.length());
    copy_arguments(to.wrapping_add(head), start, opaque(&length).min(ARGUMENT_BYTES as u64), event);
    stamp(event);
    // SAFETY: the header and the text before the arguments fit the reservation.
    unsafe { helpers::bpf_probe_read_kernel(to.cast(), head as u32, ptr::from_ref(&event.header).cast()) };
    record.submit(grant.wake);
    grant.spend();
}

#[repr(C)]
pub(crate) struct Record<T> {
    pub header: Header,
    pub text: T,
}

/// Sends a record that is built in the ring itself. The cgroup programs can interrupt themselves, so a
/// per-CPU buffer would not be theirs alone. `fill` sets the length, and writes that much of the text.
#[inline(always)]
pub(crate) fn send_in_place<T: 'static>(
    server: u32,
    kind: u8,
    fill: impl FnOnce(&mut Header, *mut T),
) -> bool {
    let Some(account) = ACCOUNTS.get_ptr_mut(server) else { return false };
    let granted = Grant::ask(account, size_of::<Record<T>>());
    let Some((grant, mut entry)) = granted.and_then(|grant| Some((grant, RING.reserve::<Record<T>>(0)?)))
    else {
        // SAFETY: the account is a map's value.
        add(unsafe { &raw mut (*account).lost }, 1);
        return false;
    };
    let record = entry.as_mut_ptr();
    // SAFETY: the reservation is as large as a record, and the epoch is one aligned word of a map.
    unsafe {
        let (time, epoch) =
            (helpers::bpf_ktime_get_ns(), (&raw const (*account).epoch).read_volatile() as u32);
        let header = &raw mut (*record).header;
        let (pid, length, marks, call, flags, error, first, second) = Default::default();
        header.write(Header {
            time,
            server,
            epoch,
            pid,
            length,
            kind,
            marks,
            call,
            flags,
            error,
            first,
            second,
        });
        fill(&mut *header, &raw mut (*record).text);
    }
    // Whoever holds a cgroup has little time to decide about it.
    entry.submit(if kind == mcp_audit_common::kind::HELD { BPF_RB_FORCE_WAKEUP.into() } else { grant.wake });
    grant.spend();
    true
}
