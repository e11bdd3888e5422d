//! The system calls that a server may make: one table, for both runtimes.
//!
//! Anything not listed fails with ENOSYS, so that libraries fall back as on an older kernel. That covers
//! `clone3`, whose flags a filter cannot read, and io_uring. A 32-bit call kills the caller.

use std::collections::BTreeMap;
use std::env::consts::ARCH;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    TargetArch,
};
use serde_json::{Value, json};

/// A call's name with libc's `SYS_` prefix, and its number.
type Call = (&'static str, i64);

macro_rules! calls {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name)),*] };
}

#[rustfmt::skip]
const ALLOWED: &[Call] = calls![
    // Files
    SYS_read SYS_write SYS_openat SYS_openat2 SYS_close SYS_close_range SYS_lseek SYS_pread64 SYS_pwrite64 SYS_readv
    SYS_writev SYS_preadv SYS_pwritev SYS_preadv2 SYS_pwritev2 SYS_fstat SYS_newfstatat SYS_statx SYS_statfs
    SYS_fstatfs SYS_faccessat SYS_faccessat2 SYS_ioctl SYS_fcntl SYS_flock SYS_fsync SYS_fdatasync SYS_truncate
    SYS_ftruncate SYS_fallocate SYS_fadvise64 SYS_readahead SYS_getdents64 SYS_getcwd SYS_chdir SYS_fchdir
    SYS_renameat2 SYS_mkdirat SYS_linkat SYS_unlinkat SYS_symlinkat SYS_readlinkat SYS_fchmod SYS_fchmodat
    SYS_fchown SYS_fchownat SYS_umask SYS_utimensat SYS_mknodat SYS_dup SYS_dup3 SYS_pipe2 SYS_sendfile SYS_splice
    SYS_tee SYS_copy_file_range SYS_memfd_create SYS_getxattr SYS_lgetxattr SYS_fgetxattr SYS_listxattr
    SYS_llistxattr SYS_flistxattr SYS_setxattr SYS_lsetxattr SYS_fsetxattr SYS_removexattr SYS_lremovexattr
    SYS_fremovexattr SYS_inotify_init1 SYS_inotify_add_watch SYS_inotify_rm_watch
    // Waiting and time
    SYS_ppoll SYS_pselect6 SYS_epoll_create1 SYS_epoll_ctl SYS_epoll_pwait SYS_epoll_pwait2 SYS_eventfd2
    SYS_signalfd4 SYS_timerfd_create SYS_timerfd_settime SYS_timerfd_gettime SYS_futex SYS_futex_waitv SYS_nanosleep
    SYS_clock_nanosleep SYS_clock_gettime SYS_clock_getres SYS_gettimeofday SYS_times SYS_getitimer SYS_setitimer
    SYS_timer_create SYS_timer_settime SYS_timer_gettime SYS_timer_getoverrun SYS_timer_delete SYS_restart_syscall
    // Memory
    SYS_brk SYS_mmap SYS_munmap SYS_mremap SYS_mprotect SYS_msync SYS_mincore SYS_madvise SYS_mlock SYS_mlock2
    SYS_munlock SYS_mlockall SYS_munlockall SYS_membarrier SYS_pkey_alloc SYS_pkey_free SYS_pkey_mprotect
    SYS_get_mempolicy SYS_shmget SYS_shmat SYS_shmdt SYS_shmctl SYS_semget SYS_semop SYS_semtimedop SYS_semctl
    // Processes and signals
    SYS_execve SYS_execveat SYS_exit SYS_exit_group SYS_wait4 SYS_waitid SYS_kill SYS_tkill SYS_tgkill
    SYS_pidfd_open SYS_pidfd_send_signal SYS_rt_sigaction SYS_rt_sigprocmask SYS_rt_sigreturn SYS_rt_sigpending
    SYS_rt_sigtimedwait SYS_rt_sigqueueinfo SYS_rt_tgsigqueueinfo SYS_rt_sigsuspend SYS_sigaltstack SYS_getpid
    SYS_getppid SYS_gettid SYS_getpgid SYS_setpgid SYS_getsid SYS_setsid SYS_getuid SYS_geteuid SYS_getgid
    SYS_getegid SYS_getresuid SYS_getresgid SYS_getgroups SYS_setuid SYS_setgid SYS_setreuid SYS_setregid
    SYS_setresuid SYS_setresgid SYS_setgroups SYS_setfsuid SYS_setfsgid SYS_capget SYS_capset SYS_prctl SYS_seccomp
    SYS_landlock_create_ruleset SYS_landlock_add_rule SYS_landlock_restrict_self SYS_set_tid_address
    SYS_set_robust_list SYS_rseq SYS_prlimit64 SYS_getrusage SYS_getpriority SYS_setpriority SYS_ioprio_get
    SYS_sched_yield SYS_sched_getaffinity SYS_sched_setaffinity SYS_sched_getparam SYS_sched_setparam
    SYS_sched_getscheduler SYS_sched_setscheduler SYS_sched_getattr SYS_sched_get_priority_max
    SYS_sched_get_priority_min SYS_getcpu SYS_uname SYS_sysinfo SYS_getrandom
    // Sockets
    SYS_socketpair SYS_connect SYS_bind SYS_listen SYS_accept SYS_accept4 SYS_shutdown SYS_sendto SYS_recvfrom
    SYS_sendmsg SYS_recvmsg SYS_sendmmsg SYS_recvmmsg SYS_getsockname SYS_getpeername SYS_setsockopt SYS_getsockopt
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[Call] = calls![
    SYS_access SYS_alarm SYS_arch_prctl SYS_chmod SYS_chown SYS_creat SYS_dup2 SYS_epoll_create SYS_epoll_wait
    SYS_eventfd SYS_fork SYS_futimesat SYS_getdents SYS_getpgrp SYS_getrlimit SYS_inotify_init SYS_lchown SYS_link
    SYS_lstat SYS_mkdir SYS_mknod SYS_open SYS_pause SYS_pipe SYS_poll SYS_readlink SYS_rename SYS_renameat
    SYS_rmdir SYS_select SYS_setrlimit SYS_signalfd SYS_stat SYS_symlink SYS_sync_file_range SYS_time SYS_unlink
    SYS_utime SYS_utimes SYS_vfork
];
/// The libc crate names none of these on arm64.
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_HERE: &[Call] =
    &[("SYS_renameat", 38), ("SYS_sync_file_range", 84), ("SYS_getrlimit", 163), ("SYS_setrlimit", 164)];

/// These fail with EPERM, as they do for any unprivileged program in a container.
#[rustfmt::skip]
const REFUSED: &[Call] = calls![
    SYS_ptrace SYS_process_vm_readv SYS_process_vm_writev SYS_bpf SYS_perf_event_open SYS_mount SYS_umount2
    SYS_pivot_root SYS_chroot SYS_fsopen SYS_fsmount SYS_move_mount SYS_open_tree SYS_unshare SYS_setns
    SYS_init_module SYS_finit_module SYS_delete_module SYS_open_by_handle_at
];

const NEW_NAMESPACES: i32 = libc::CLONE_NEWNS
    | libc::CLONE_NEWCGROUP
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUSER
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET;

/// Calls allowed when their first argument, masked, has a value. Other socket families are left out
/// because some, such as vsock, lead out of a network namespace.
const GUARDED: [(Call, u32, i32); 5] = [
    (("SYS_clone", libc::SYS_clone), NEW_NAMESPACES as u32, 0),
    (("SYS_socket", libc::SYS_socket), u32::MAX, libc::AF_UNIX),
    (("SYS_socket", libc::SYS_socket), u32::MAX, libc::AF_INET),
    (("SYS_socket", libc::SYS_socket), u32::MAX, libc::AF_INET6),
    (("SYS_socket", libc::SYS_socket), u32::MAX, libc::AF_NETLINK),
];

/// The filters for the embedded runtime, in the order to install them. Of two errors, the later one's wins.
pub fn filters() -> Result<[BpfProgram; 2]> {
    let whole =
        |calls: &[Call]| calls.iter().map(|&(_, number)| (number, Vec::new())).collect::<BTreeMap<_, _>>();
    let mut allowed = whole(&[ALLOWED, ALLOWED_HERE].concat());
    for ((_, number), mask, value) in GUARDED {
        let operation = SeccompCmpOp::MaskedEq(mask.into());
        let condition = SeccompCondition::new(0, SeccompCmpArgLen::Dword, operation, value as u64)?;
        allowed.entry(number).or_default().push(SeccompRule::new(vec![condition])?);
    }
    let fail = |errno: i32| SeccompAction::Errno(errno as u32);
    let arch = TargetArch::try_from(ARCH)?;
    Ok([
        SeccompFilter::new(allowed, fail(libc::ENOSYS), SeccompAction::Allow, arch)?.try_into()?,
        SeccompFilter::new(whole(REFUSED), SeccompAction::Allow, fail(libc::EPERM), arch)?.try_into()?,
    ])
}

/// The same table as a Docker profile.
pub(super) fn docker_profile() -> Value {
    let name = |(name, _): &Call| &name["SYS_".len()..];
    let names = |calls: &[Call]| calls.iter().map(name).collect::<Vec<_>>();
    let mut rules = vec![
        json!({ "names": names(&[ALLOWED, ALLOWED_HERE].concat()), "action": "SCMP_ACT_ALLOW" }),
        json!({ "names": names(REFUSED), "action": "SCMP_ACT_ERRNO", "errnoRet": libc::EPERM }),
        // Engines before 23.0 ignore `defaultErrnoRet`, and glibc makes no thread unless this is ENOSYS.
        json!({ "names": ["clone3", "io_uring_setup"], "action": "SCMP_ACT_ERRNO", "errnoRet": libc::ENOSYS }),
    ];
    rules.extend(GUARDED.iter().map(|(call, mask, value)| {
        let argument = json!({ "index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": mask, "valueTwo": value });
        json!({ "names": [name(call)], "action": "SCMP_ACT_ALLOW", "args": [argument] })
    }));
    json!({
        "defaultAction": "SCMP_ACT_ERRNO",
        "defaultErrnoRet": libc::ENOSYS,
        "architectures": [format!("SCMP_ARCH_{}", ARCH.to_uppercase())],
        "syscalls": rules,
    })
}
