//! Follows a cgroup from the moment at which it is made, before anyone can say whose it is.

use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::macros::{map, raw_tracepoint};
use aya_ebpf::maps::{Array, HashMap, Queue};
use aya_ebpf::programs::RawTracePointContext;
use mcp_audit_common::{CGROUP_PATH_BYTES, Field, kind};

use crate::event::{CGROUP_LEVELS, CGROUPS, add};
use crate::kernel::{Kernel, config, opaque};
use crate::{guard, ring};

/// Accounts that the collector has made ready. The loader sets the sizes of these maps.
#[map]
static SPARE: Queue<u32> = Queue::with_max_entries(1, 0);

/// The paths of cgroups to hold, padded with zeros.
#[map]
static AWAITED: HashMap<[u8; CGROUP_PATH_BYTES], u8> = HashMap::with_max_entries(1, 0);

/// The ids of cgroups whose every child is held.
#[map]
static PARENTS: HashMap<u64, u8> = HashMap::with_max_entries(1, 0);

/// How many wanted cgroups could not be held.
#[map]
static UNHELD: Array<u64> = Array::with_max_entries(1, 0);

/// The kernel's limit on the path that it gives the tracepoint.
const PATH_BYTES: usize = 1024;
const ID_DIGITS: u64 = 64;

/// `cgroup_mkdir(struct cgroup *cgrp, const char *path)`
#[raw_tracepoint]
fn cgroup_made(context: RawTracePointContext) -> i32 {
    let (cgroup, path) = (Kernel(context.arg(0)), Kernel(context.arg(1)));
    let is_unified = cgroup.follow(Field::CgroupRoot).get::<u32>(Field::RootHierarchy) == 0;
    if is_unified
        && is_wanted(cgroup, path)
        && !is_inside_a_server(cgroup)
        && !hold(id(cgroup), path)
        && let Some(unheld) = UNHELD.get_ptr_mut(0)
    {
        add(unheld, 1);
    }
    0
}

#[inline(always)]
fn id(cgroup: Kernel) -> u64 {
    cgroup.follow(Field::CgroupNode).get(Field::NodeId)
}

#[inline(always)]
fn parent(cgroup: Kernel) -> Kernel {
    cgroup.follow(Field::CgroupParentState).follow(Field::StateCgroup)
}

#[inline(always)]
#[expect(clippy::needless_borrows_for_generic_args, reason = "a copy of the key would overflow the stack")]
fn is_wanted(cgroup: Kernel, path: Kernel) -> bool {
    let mut key = [0_u8; CGROUP_PATH_BYTES];
    // SAFETY: the helper writes no more than the key's size.
    let length =
        unsafe { helpers::bpf_probe_read_kernel_str(key.as_mut_ptr().cast(), key.len() as u32, path.0 as _) };
    AWAITED.get_ptr(&key).is_some()
        || PARENTS.get_ptr(id(parent(cgroup))).is_some()
        || (opaque(&config().holds_containers) != 0 && names_a_container(path, length as u64))
}

/// Engines end a path with `/ID`, `/ENGINE-ID` or `/ENGINE-ID.scope`. Podman and CRI-O name the cgroup of a
/// container's monitor `ENGINE-conmon-ID`.
#[inline(always)]
fn names_a_container(path: Kernel, length: u64) -> bool {
    let word = |text: &[u8; 8]| u64::from_ne_bytes(*text);
    if length < ID_DIGITS + 2 {
        return false;
    }
    let is_scope = path.at(length - 8).read::<u64>() >> 8 == word(b"?.scope\0") >> 8;
    let digits = path.at(length - 1 - ID_DIGITS - if is_scope { 6 } else { 0 });
    let before = Kernel(digits.0 - 8).read::<u64>();
    let starts_right = matches!((before >> 56) as u8, b'/' | b'-') && before != word(b"-conmon-");
    starts_right && (0..ID_DIGITS).all(|index| digits.at(index).read::<u8>().is_ascii_hexdigit())
}

/// A container that could have a cgroup of its own making held, and so discarded, could hide in it.
#[inline(always)]
fn is_inside_a_server(mut cgroup: Kernel) -> bool {
    for _ in 0..CGROUP_LEVELS {
        cgroup = parent(cgroup);
        if cgroup.is_null() {
            return false;
        }
        if CGROUPS.get_ptr(id(cgroup)).is_some() {
            return true;
        }
    }
    true
}

/// No process can be in the cgroup yet, so this record comes before all others of its account.
#[inline(always)]
fn hold(cgroup: u64, path: Kernel) -> bool {
    let Ok(Some(server)) = SPARE.pop() else { return false };
    guard::make_pending(server);
    let announced = CGROUPS.insert(cgroup, server, 0).is_ok()
        && ring::send_in_place::<[u8; PATH_BYTES]>(server, kind::HELD, |header, text| {
            // SAFETY: the helper writes no more than the text's size.
            let length =
                unsafe { helpers::bpf_probe_read_kernel_str(text.cast(), PATH_BYTES as u32, path.0 as _) };
            (header.second, header.length) = (cgroup, length.max(0) as u32);
        });
    if !announced {
        // Neither can fail: the entry is ours or absent, and the queue has just lost this account.
        let _ = CGROUPS.remove(cgroup);
        let _ = SPARE.push(server, 0);
    }
    announced
}
