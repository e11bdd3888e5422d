//! Numbers processes as the loader's pid namespace does, which under WSL 2 or kind is not the kernel's own.

use mcp_audit_common::Field;

use crate::kernel::{Kernel, config, offset, opaque};

/// How deep the kernel nests pid namespaces.
const LEVELS: u64 = 32;
/// Marks the kernel's own number for a process that the loader's namespace has none for. No real id is so high.
const OUTSIDE: u32 = 1 << 30;

/// The id of a thread's process, given the one that the kernel has for it.
#[inline(always)]
pub(crate) fn ours(task: impl FnOnce() -> Kernel, kernels: u32) -> u32 {
    if opaque(&config().pid_namespace) == 0 { kernels } else { nested_pid(task().0) }
}

#[inline(always)]
pub(crate) fn of(task: Kernel) -> u32 {
    ours(|| task, task.get(Field::TaskTgid))
}

/// The id by which a process knows itself.
#[inline(always)]
pub(crate) fn innermost(task: Kernel) -> u32 {
    let ids = ids(task);
    number(ids, ids.get::<u32>(Field::IdsLevel).into()).get(Field::NumberValue)
}

/// Exported, so that it is verified once.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn nested_pid(task: u64) -> u32 {
    let ids = ids(Kernel(task));
    let deepest = u64::from(ids.get::<u32>(Field::IdsLevel));
    for level in 1..=LEVELS {
        if level > opaque(&deepest) {
            break;
        }
        let number = number(ids, level);
        let namespace: u32 = number.follow(Field::NumberNamespace).get(Field::NamespaceInode);
        if u64::from(namespace) == opaque(&config().pid_namespace) {
            return number.get(Field::NumberValue);
        }
    }
    Kernel(task).get::<u32>(Field::TaskTgid) | OUTSIDE
}

/// The process's `struct pid`.
#[inline(always)]
fn ids(task: Kernel) -> Kernel {
    task.follow(Field::TaskLeader).follow(Field::TaskIds)
}

/// Its `struct upid` at one level.
#[inline(always)]
fn number(ids: Kernel, level: u64) -> Kernel {
    ids.at(offset(Field::IdsNumbers) + level * offset(Field::NumberSize))
}
