//! The registers of arm64, and the system call whose number the libc crate lacks there.

use mcp_audit_model::manifest::Access;

use super::calls::{Architecture, Call, at};
use super::shared_calls;

const RENAMEAT: i64 = 38;

pub(super) const AARCH64: Architecture = Architecture {
    number: "pt_regs.syscallno",
    // By the time that a call returns, its result has replaced its first argument.
    arguments: [
        "pt_regs.orig_x0",
        "pt_regs.regs+8",
        "pt_regs.regs+16",
        "pt_regs.regs+24",
        "pt_regs.regs+32",
        "pt_regs.regs+40",
    ],
    compat_word: "task_struct.thread_info.flags",
    // TIF_32BIT
    compat_mask: 1 << 22,
    foreign_mask: 0,
    calls: [shared_calls::CALLS, &[(RENAMEAT, Call::change(Access::Rename, at(0)).to(at(2)))]],
    streams: shared_calls::STREAMS,
};
