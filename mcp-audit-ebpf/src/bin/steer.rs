//! Hands whatever a sandbox sends to another machine to the gateway's two sockets.
#![no_std]
#![no_main]

use core::ptr::read_volatile;

use aya_ebpf::bindings::bpf_sk_lookup;
use aya_ebpf::bindings::sk_action::SK_PASS;
use aya_ebpf::macros::{map, sk_lookup};
use aya_ebpf::maps::SockMap;
use aya_ebpf::programs::SkLookupContext;

const AF_INET: u32 = 2;
const IPPROTO_TCP: u32 = 6;

/// The slots of `SOCKETS`, in the order in which `gateway::Wiring` fills them.
const TCP: u32 = 0;
const UDP: u32 = 1;
const LOOPBACK_TCP: u32 = 2;

#[map]
static SOCKETS: SockMap = SockMap::with_max_entries(3, 0);

/// The namespace's own addresses, in network order. The loader sets them.
#[unsafe(no_mangle)]
static OWN_V4: u32 = 0;
#[unsafe(no_mangle)]
static OWN_V6: [u32; 4] = [0; 4];

enum Destination {
    Loopback,
    Own,
    Elsewhere,
}

/// Runs when a packet that belongs to no connection looks for a socket: `int (struct bpf_sk_lookup *)`.
#[sk_lookup]
fn steer(context: SkLookupContext) -> u32 {
    // SAFETY: the kernel passes a context that is valid while the program runs.
    let lookup = unsafe { &*context.lookup };
    let slot = match (destination(lookup), word(&lookup.protocol) == IPPROTO_TCP) {
        (Destination::Elsewhere, true) => TCP,
        (Destination::Elsewhere, false) => UDP,
        (Destination::Loopback, true) => LOOPBACK_TCP,
        _ => return SK_PASS,
    };
    // With an empty slot nothing is assigned, and the kernel's own lookup goes on.
    let _ = SOCKETS.redirect_sk_lookup(&context, slot, 0);
    SK_PASS
}

#[inline(always)]
fn destination(lookup: &bpf_sk_lookup) -> Destination {
    let (loopback, own) = if word(&lookup.family) == AF_INET {
        let address = word(&lookup.local_ip4);
        (u32::from_be(address) >> 24 == 127, address == word(&OWN_V4))
    } else {
        let [a, b, c, d] = words(&lookup.local_ip6);
        let [e, f, g, h] = words(&OWN_V6);
        (a | b | c == 0 && u32::from_be(d) == 1, (a ^ e) | (b ^ f) | (c ^ g) | (d ^ h) == 0)
    };
    match (loopback, own) {
        (true, _) => Destination::Loopback,
        (_, true) => Destination::Own,
        _ => Destination::Elsewhere,
    }
}

/// One 32-bit load that the compiler neither folds nor widens: the verifier allows no other on the context.
#[inline(always)]
fn word(place: &u32) -> u32 {
    // SAFETY: a reference is valid and aligned.
    unsafe { read_volatile(place) }
}

#[inline(always)]
fn words([a, b, c, d]: &[u32; 4]) -> [u32; 4] {
    [word(a), word(b), word(c), word(d)]
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";
