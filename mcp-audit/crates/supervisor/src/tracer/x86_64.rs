//! The registers and system calls of x86_64.

use libc::*;
use mcp_audit_common::probe;
use mcp_audit_common::stream::{BUFFER, MAY_PEEK, MESSAGE, OUTGOING, VECTOR};
use mcp_audit_model::evidence::SocketOperation as Socket;
use mcp_audit_model::manifest::{Access, Privilege};

use super::calls::{Architecture, Call, at, path};

pub(super) const X86_64: Architecture = Architecture {
    number: "pt_regs.orig_ax",
    arguments: ["pt_regs.di", "pt_regs.si", "pt_regs.dx", "pt_regs.r10", "pt_regs.r8", "pt_regs.r9"],
    compat_word: "task_struct.thread_info.status",
    // TS_COMPAT
    compat_mask: 0x2,
    // __X32_SYSCALL_BIT
    foreign_mask: 0x4000_0000,
    calls: CALLS,
    streams: &[
        (SYS_read, BUFFER),
        (SYS_readv, VECTOR),
        (SYS_recvfrom, BUFFER | MAY_PEEK),
        (SYS_recvmsg, MESSAGE | MAY_PEEK),
        (SYS_write, BUFFER | OUTGOING),
        (SYS_writev, VECTOR | OUTGOING),
        (SYS_sendto, BUFFER | OUTGOING),
        (SYS_sendmsg, MESSAGE | OUTGOING),
    ],
};

/// Calls that the libc crate does not name yet.
const GETXATTRAT: i64 = 464;
const LISTXATTRAT: i64 = 465;
const OPEN_TREE_ATTR: i64 = 467;
const FILE_GETATTR: i64 = 468;

const CALLS: &[(i64, Call)] = &[
    (SYS_open, Call::open(path(0), 0).flags(1)),
    (SYS_creat, Call::open(path(0), O_CREAT | O_WRONLY | O_TRUNC)),
    (SYS_openat, Call::open(at(0), 0).flags(2)),
    (SYS_openat2, Call::open(at(0), 0).flags(2).read_as(probe::OPEN_HOW)),
    (SYS_open_by_handle_at, Call::open(mcp_audit_common::Name::NONE, 0).flags(2)),
    (SYS_getdents, Call::on_descriptor(Access::List)),
    (SYS_getdents64, Call::on_descriptor(Access::List)),
    // Whatever tells a process that a path exists.
    (SYS_stat, Call::check(path(0))),
    (SYS_lstat, Call::check(path(0))),
    (SYS_newfstatat, Call::check(at(0))),
    (SYS_statx, Call::check(at(0))),
    (SYS_statfs, Call::check(path(0))),
    (SYS_access, Call::check(path(0))),
    (SYS_faccessat, Call::check(at(0))),
    (SYS_faccessat2, Call::check(at(0))),
    (SYS_readlink, Call::check(path(0))),
    (SYS_readlinkat, Call::check(at(0))),
    (SYS_chdir, Call::check(path(0)).read_as(probe::CHDIR)),
    (SYS_getxattr, Call::check(path(0))),
    (SYS_lgetxattr, Call::check(path(0))),
    (GETXATTRAT, Call::check(at(0))),
    (SYS_listxattr, Call::check(path(0))),
    (SYS_llistxattr, Call::check(path(0))),
    (LISTXATTRAT, Call::check(at(0))),
    (FILE_GETATTR, Call::check(at(0))),
    (SYS_name_to_handle_at, Call::check(at(0))),
    (SYS_inotify_add_watch, Call::check(path(1))),
    // Changes.
    (SYS_rename, Call::change(Access::Rename, path(0)).to(path(1))),
    (SYS_renameat, Call::change(Access::Rename, at(0)).to(at(2))),
    (SYS_renameat2, Call::change(Access::Rename, at(0)).to(at(2))),
    (SYS_link, Call::change(Access::Link, path(0)).to(path(1))),
    (SYS_linkat, Call::change(Access::Link, at(0)).to(at(2))),
    (SYS_symlink, Call::symlink(path(1))),
    (SYS_symlinkat, Call::symlink(at(1))),
    (SYS_unlink, Call::change(Access::Delete, path(0))),
    (SYS_unlinkat, Call::change(Access::Delete, at(0))),
    (SYS_rmdir, Call::change(Access::Delete, path(0))),
    (SYS_mkdir, Call::change(Access::Mkdir, path(0))),
    (SYS_mkdirat, Call::change(Access::Mkdir, at(0))),
    (SYS_mknod, Call::change(Access::Write, path(0))),
    (SYS_mknodat, Call::change(Access::Write, at(0))),
    (SYS_chmod, Call::change(Access::Chmod, path(0))),
    (SYS_fchmodat, Call::change(Access::Chmod, at(0))),
    (SYS_fchmodat2, Call::change(Access::Chmod, at(0))),
    (SYS_fchmod, Call::on_descriptor(Access::Chmod)),
    (SYS_truncate, Call::change(Access::Truncate, path(0))),
    (SYS_ftruncate, Call::on_descriptor(Access::Truncate)),
    // Programs.
    (SYS_execve, Call::exec(path(0))),
    (SYS_execveat, Call::exec(at(0))),
    // Sockets.
    (SYS_connect, Call::socket(probe::CONNECT, Socket::Connect)),
    (SYS_bind, Call::socket(probe::BIND, Socket::Bind)),
    (SYS_listen, Call::socket(probe::LISTEN, Socket::Listen)),
    (SYS_sendto, Call::socket(probe::SEND_TO, Socket::Send).flags(3)),
    (SYS_sendmsg, Call::socket(probe::SEND_MESSAGE, Socket::Send).flags(2)),
    (SYS_sendmmsg, Call::socket(probe::SEND_MESSAGES, Socket::Send).flags(3)),
    // What no server needs.
    (SYS_ptrace, Call::privileged(Privilege::Ptrace)),
    (SYS_process_vm_readv, Call::privileged(Privilege::Ptrace)),
    (SYS_process_vm_writev, Call::privileged(Privilege::Ptrace)),
    (SYS_pidfd_getfd, Call::privileged(Privilege::Ptrace)),
    (SYS_bpf, Call::privileged(Privilege::Bpf)),
    (SYS_mount, Call::privileged(Privilege::Mount)),
    (SYS_umount2, Call::privileged(Privilege::Mount)),
    (SYS_pivot_root, Call::privileged(Privilege::Mount)),
    (SYS_chroot, Call::privileged(Privilege::Mount)),
    (SYS_fsopen, Call::privileged(Privilege::Mount)),
    (SYS_fspick, Call::privileged(Privilege::Mount)),
    (SYS_fsmount, Call::privileged(Privilege::Mount)),
    (SYS_open_tree, Call::privileged(Privilege::Mount)),
    (OPEN_TREE_ATTR, Call::privileged(Privilege::Mount)),
    (SYS_move_mount, Call::privileged(Privilege::Mount)),
    (SYS_mount_setattr, Call::privileged(Privilege::Mount)),
    (SYS_setns, Call::privileged(Privilege::Namespace)),
    (SYS_unshare, Call::privileged(Privilege::Namespace).flags(0).read_as(probe::CLONE)),
    (SYS_clone, Call::privileged(Privilege::Namespace).flags(0).read_as(probe::CLONE)),
    (SYS_clone3, Call::privileged(Privilege::Namespace).flags(0).read_as(probe::CLONE_HOW)),
    (SYS_socket, Call::privileged(Privilege::RawSocket).read_as(probe::SOCKET)),
    (SYS_init_module, Call::privileged(Privilege::Module)),
    (SYS_finit_module, Call::privileged(Privilege::Module)),
    (SYS_delete_module, Call::privileged(Privilege::Module)),
    (SYS_kexec_load, Call::privileged(Privilege::Module)),
    (SYS_kexec_file_load, Call::privileged(Privilege::Module)),
    (SYS_io_uring_setup, Call::privileged(Privilege::IoUring).read_as(probe::URING_SETUP)),
];
