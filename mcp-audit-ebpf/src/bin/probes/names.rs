//! Reads host names out of DNS answers and TLS ClientHellos.
//!
//! The exported functions are verified once each, which keeps their nested loops within the verifier's limits.

use aya_ebpf::bindings::__sk_buff;
use aya_ebpf::helpers::generated as helpers;
use mcp_audit_common::{ANSWERS, NAME_BYTES, NameHash, Sighting, Words, kind};

use crate::guard::{self, Rules, mapped};
use crate::kernel::{config, opaque};
use crate::ring;
use crate::socket_buffer::Packet;

const DNS_HEADER: u32 = 12;
/// A name of 255 bytes has no more.
const LABELS: u32 = 128;
const TYPE_A: u32 = 1;
const TYPE_AAAA: u32 = 28;
/// Clients send about 20.
const EXTENSIONS: u32 = 48;

/// Whether a DNS response with one question starts here.
#[inline(always)]
pub(crate) fn is_answer(packet: Packet, message: u32) -> bool {
    packet.byte(message + 2) & 0xf8 == 0x80 && packet.number(message + 4) == 1
}

/// Reports the question and each address. Those of an approved name are allowed, whatever aliases lie between.
#[inline(never)]
#[unsafe(no_mangle)]
pub(crate) extern "C" fn read_answer(context: *mut __sk_buff, server: u32, message: u32) -> i32 {
    let (packet, name) = (Packet(context), message + DNS_HEADER);
    let end = name_end(context, name);
    if !is_answer(packet, message) || end <= name {
        return 0;
    }
    if let Some(rules) = Rules::of(server)
        && rules.believes(packet.source())
    {
        let mut label = name;
        for _ in 0..LABELS {
            let key = hash_name(context, label, end, rules.policy, u32::from(label != name));
            if guard::is_approved(key) {
                each_address(context, rules.policy, message, end, key);
            }
            let length = packet.byte(label);
            label += length + 1;
            if length == 0 || label >= end {
                break;
            }
        }
    }
    report(packet, server, kind::ANSWER, [0; 4], 0, name, end - name);
    each_address(context, server, message, end, 0)
}

/// Where a name ends, or 0 if it is malformed.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn name_end(context: *mut __sk_buff, mut at: u32) -> u32 {
    for _ in 0..LABELS {
        match Packet(context).byte(at) {
            0 => return at + 1,
            length @ 1..64 => at += length + 1,
            // A pointer to the rest.
            0xc0.. => return at + 2,
            _ => break,
        }
    }
    0
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn hash_name(context: *mut __sk_buff, start: u32, end: u32, policy: u32, beneath: u32) -> u64 {
    let seeds = [opaque(&config().seeds[0]), opaque(&config().seeds[1])];
    let mut hash = NameHash::new(seeds, policy, beneath != 0);
    for index in 0..NAME_BYTES as u32 {
        if start + index >= opaque(&end) {
            break;
        }
        hash.add(Packet(context).read(start + index));
    }
    hash.value
}

/// Reports each address to the server `owner`; or with the key of a name, allows each in the policy `owner`.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn each_address(
    context: *mut __sk_buff,
    owner: u32,
    message: u32,
    question_end: u32,
    key: u64,
) -> i32 {
    let (count, mut record) = (Packet(context).number(message + 6), question_end + 4);
    let name = u64::from(message + DNS_HEADER) << 32 | u64::from(question_end);
    for index in 0..ANSWERS {
        if index >= opaque(&count) || record == 0 {
            break;
        }
        record = one_address(context, owner, record, name, key);
    }
    0
}

/// Returns where the next record starts, or 0. `name` holds the start and the end of the question's.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn one_address(context: *mut __sk_buff, owner: u32, record: u32, name: u64, key: u64) -> u32 {
    let (packet, fields) = (Packet(context), name_end(context, record));
    let (data, length) = (fields + 10, packet.number(fields + 8));
    let address = match (packet.number(fields), length) {
        _ if fields == 0 => return 0,
        (TYPE_A, 4) => mapped(packet.read(data)),
        (TYPE_AAAA, 16) => packet.read(data),
        _ => return data + length,
    };
    let start = (name >> 32) as u32;
    match key {
        0 => report(packet, owner, kind::ANSWER, address, 0, start, name as u32 - start),
        _ => guard::admit(owner, key, address),
    }
    data + length
}

/// Reports the server name, if a TLS record that holds a ClientHello starts here.
#[inline(never)]
#[unsafe(no_mangle)]
pub(crate) extern "C" fn read_hello(context: *mut __sk_buff, server: u32, record: u32, port: u32) -> i32 {
    let packet = Packet(context);
    if !matches!(packet.read::<[u8; 6]>(record), [22, 3, _, _, _, 1]) {
        return 0;
    }
    // Past the two headers, the version and the random bytes; then the session, ciphers and compression.
    let mut at = record + 43;
    at += 1 + packet.byte(at);
    at += 2 + packet.number(at);
    at += 1 + packet.byte(at) + 2;
    for _ in 0..EXTENSIONS {
        // Past the packet's end this reads as a server name too, but an empty one.
        if packet.number(at) == 0 {
            report(packet, server, kind::HELLO, packet.destination(), port, at + 9, packet.number(at + 7));
            break;
        }
        at += 4 + packet.number(at + 2);
    }
    0
}

#[inline(always)]
fn report(packet: Packet, server: u32, kind: u8, address: Words, port: u32, name: u32, length: u32) {
    let length = opaque(&u64::from(length)).wrapping_sub(1);
    if length >= NAME_BYTES as u64 {
        return;
    }
    ring::send_in_place::<Sighting>(server, kind, |header, text| {
        // SAFETY: the text is reserved for this, and its name has room for that length.
        unsafe {
            ((*text).address, (*text).resolver) = (address, packet.source());
            let length = (opaque(&length) & 0xff) as u32 + 1;
            let status =
                helpers::bpf_skb_load_bytes(packet.0.cast(), name, (&raw mut (*text).name).cast(), length);
            header.length =
                core::mem::offset_of!(Sighting, name) as u32 + if status == 0 { length } else { 0 };
        }
        header.first = port;
    });
}
