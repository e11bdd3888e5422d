//! What the tests need to know of arm64, which lacks the older calls. Each is made as the C library would make it.
#![allow(non_upper_case_globals, reason = "they stand in for libc's names")]

use libc::*;

pub(crate) const MACHINE: u64 = EM_AARCH64 as u64;
/// `mov x0, #0; mov x8, #SYS_exit_group; svc #0`
pub(crate) const EXIT_CODE: &[u8] = b"\0\0\x80\xd2\xc8\x0b\x80\xd2\x01\0\0\xd4";

pub(crate) const SYS_renameat: i64 = 38;
pub(crate) const SYS_getdents: i64 = SYS_getdents64;
pub(crate) const SYS_dup2: i64 = SYS_dup3;
pub(crate) const SYS_access: i64 = -1;
pub(crate) const SYS_chmod: i64 = -2;
pub(crate) const SYS_creat: i64 = -3;
pub(crate) const SYS_link: i64 = -4;
pub(crate) const SYS_lstat: i64 = -5;
pub(crate) const SYS_mkdir: i64 = -6;
pub(crate) const SYS_open: i64 = -7;
pub(crate) const SYS_readlink: i64 = -8;
pub(crate) const SYS_rename: i64 = -9;
pub(crate) const SYS_rmdir: i64 = -10;
pub(crate) const SYS_stat: i64 = -11;
pub(crate) const SYS_symlink: i64 = -12;
pub(crate) const SYS_unlink: i64 = -13;

pub(crate) fn native(number: i64, arguments: [i64; 6]) -> (i64, [i64; 6]) {
    let ([a, b, c, ..], here) = (arguments, AT_FDCWD.into());
    let (number, [a, b, c, d]) = match number {
        SYS_access => (SYS_faccessat, [here, a, b, 0]),
        SYS_chmod => (SYS_fchmodat, [here, a, b, 0]),
        SYS_creat => (SYS_openat, [here, a, (O_CREAT | O_WRONLY | O_TRUNC).into(), b]),
        SYS_link => (SYS_linkat, [here, a, here, b]),
        SYS_lstat => (SYS_newfstatat, [here, a, b, AT_SYMLINK_NOFOLLOW.into()]),
        SYS_mkdir => (SYS_mkdirat, [here, a, b, 0]),
        SYS_open => (SYS_openat, [here, a, b, c]),
        SYS_readlink => (SYS_readlinkat, [here, a, b, c]),
        SYS_rename => (SYS_renameat, [here, a, here, b]),
        SYS_rmdir => (SYS_unlinkat, [here, a, AT_REMOVEDIR.into(), 0]),
        SYS_stat => (SYS_newfstatat, [here, a, b, 0]),
        SYS_symlink => (SYS_symlinkat, [a, here, b, 0]),
        SYS_unlink => (SYS_unlinkat, [here, a, 0, 0]),
        _ => return (number, arguments),
    };
    (number, [a, b, c, d, 0, 0])
}
