//! The registers of x86_64, and the system calls that only it has.

use libc::*;
use mcp_audit_model::manifest::Access;

use super::calls::{Architecture, Call, at, path};
use super::shared_calls;

pub(super) const X86_64: Architecture = Architecture {
    number: "pt_regs.orig_ax",
    arguments: ["pt_regs.di", "pt_regs.si", "pt_regs.dx", "pt_regs.r10", "pt_regs.r8", "pt_regs.r9"],
    compat_word: "task_struct.thread_info.status",
    // TS_COMPAT
    compat_mask: 0x2,
    // __X32_SYSCALL_BIT
    foreign_mask: 0x4000_0000,
    calls: [shared_calls::CALLS, CALLS],
    streams: shared_calls::STREAMS,
};

const CALLS: &[(i64, Call)] = &[
    (SYS_open, Call::open(path(0), 0).flags(1)),
    (SYS_creat, Call::open(path(0), O_CREAT | O_WRONLY | O_TRUNC)),
    (SYS_getdents, Call::on_descriptor(Access::List)),
    (SYS_stat, Call::check(path(0))),
    (SYS_lstat, Call::check(path(0))),
    (SYS_access, Call::check(path(0))),
    (SYS_readlink, Call::check(path(0))),
    (SYS_rename, Call::change(Access::Rename, path(0)).to(path(1))),
    (SYS_renameat, Call::change(Access::Rename, at(0)).to(at(2))),
    (SYS_link, Call::change(Access::Link, path(0)).to(path(1))),
    (SYS_symlink, Call::symlink(path(1))),
    (SYS_unlink, Call::change(Access::Delete, path(0))),
    (SYS_rmdir, Call::change(Access::Delete, path(0))),
    (SYS_mkdir, Call::change(Access::Mkdir, path(0))),
    (SYS_mknod, Call::change(Access::Write, path(0))),
    (SYS_chmod, Call::change(Access::Chmod, path(0))),
];
