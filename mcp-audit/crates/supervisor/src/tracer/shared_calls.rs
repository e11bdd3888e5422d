//! The system calls that every architecture has.

use libc::*;
use mcp_audit_common::probe;
use mcp_audit_common::stream::{BUFFER, MAY_PEEK, MESSAGE, OUTGOING, VECTOR};
use mcp_audit_model::evidence::SocketOperation as Socket;
use mcp_audit_model::manifest::{Access, Privilege};

use super::calls::{Call, at, path};

/// The calls that move a client's bytes, each with any of [`mcp_audit_common::stream`].
pub(super) const STREAMS: &[(i64, u8)] = &[
    (SYS_read, BUFFER),
    (SYS_readv, VECTOR),
    (SYS_recvfrom, BUFFER | MAY_PEEK),
    (SYS_recvmsg, MESSAGE | MAY_PEEK),
    (SYS_write, BUFFER | OUTGOING),
    (SYS_writev, VECTOR | OUTGOING),
    (SYS_sendto, BUFFER | OUTGOING),
    (SYS_sendmsg, MESSAGE | OUTGOING),
];

/// Calls that the libc crate does not name yet.
const FCHMODAT2: i64 = 452;
const GETXATTRAT: i64 = 464;
const LISTXATTRAT: i64 = 465;
const OPEN_TREE_ATTR: i64 = 467;
const FILE_GETATTR: i64 = 468;

pub(super) const CALLS: &[(i64, Call)] = &[
    (SYS_openat, Call::open(at(0), 0).flags(2)),
    (SYS_openat2, Call::open(at(0), 0).flags(2).read_as(probe::OPEN_HOW)),
    (SYS_open_by_handle_at, Call::open(mcp_audit_common::Name::NONE, 0).flags(2)),
    (SYS_getdents64, Call::on_descriptor(Access::List)),
    // Whatever tells a process that a path exists.
    (SYS_newfstatat, Call::check(at(0))),
    (SYS_statx, Call::check(at(0))),
    (SYS_statfs, Call::check(path(0))),
    (SYS_faccessat, Call::check(at(0))),
    (SYS_faccessat2, Call::check(at(0))),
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
    (SYS_renameat2, Call::change(Access::Rename, at(0)).to(at(2))),
    (SYS_linkat, Call::change(Access::Link, at(0)).to(at(2))),
    (SYS_symlinkat, Call::symlink(at(1))),
    (SYS_unlinkat, Call::change(Access::Delete, at(0))),
    (SYS_mkdirat, Call::change(Access::Mkdir, at(0))),
    (SYS_mknodat, Call::change(Access::Write, at(0))),
    (SYS_fchmodat, Call::change(Access::Chmod, at(0))),
    (FCHMODAT2, Call::change(Access::Chmod, at(0))),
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
