//! Privileged tries and io_uring. No try here names anything but the program's own things.

use std::sync::atomic::{AtomicU32, Ordering};

use mcp_audit_model::evidence::Losses;

use crate::calls::*;
use crate::scene::{observe, observe_after};

const REFUSE: u32 = SECCOMP_RET_ERRNO | EPERM as u32;
pub(crate) const X32: i64 = 0x4000_0000;

/// Installs a seccomp filter that answers these calls with EPERM, and other ABIs with `foreign`.
pub(crate) fn confine(refused: &[i64], foreign: u32) {
    const AUDIT_ARCH: u32 = 0xc000_0000 | MACHINE as u32;
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let (load, answer) = (|offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0), |k| step(BPF_RET, k, 0, 0));
    let mut filter = vec![load(4), step(BPF_JMP | BPF_JEQ, AUDIT_ARCH, 1, 0), answer(foreign)];
    filter.extend([load(0), step(BPF_JMP | BPF_JGE, X32 as u32, 0, 1), answer(foreign)]);
    filter.extend(
        refused
            .iter()
            .flat_map(|&call| [step(BPF_JMP | BPF_JEQ, native(call, [0; 6]).0 as u32, 0, 1), answer(REFUSE)]),
    );
    filter.push(answer(SECCOMP_RET_ALLOW));
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    must!(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &raw const program);
}

#[test]
fn tries_that_seccomp_refuses() {
    let kinds: [(&str, &[i64]); 6] = [
        ("Ptrace", &[SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd]),
        ("Bpf", &[SYS_bpf]),
        ("Mount", &[SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_fsopen, SYS_move_mount]),
        ("Namespace", &[SYS_setns]),
        ("Module", &[SYS_init_module, SYS_finit_module, SYS_delete_module]),
        ("IoUring", &[SYS_io_uring_setup]),
    ];
    for (kind, calls) in kinds {
        let prepare = || {
            confine(calls, REFUSE);
            become_nobody();
        };
        observe_after(prepare, |()| calls.iter().for_each(|&call| assert_eq!(sys!(call), -i64::from(EPERM))))
            .is(&vec![&*format!("{kind} (Denied)"); calls.len()]);
    }
}

#[test]
fn only_a_clone_that_asks_for_a_namespace_is_a_try() {
    observe_after(
        || confine(&[SYS_clone, SYS_clone3], REFUSE),
        |()| {
            let arguments = |flags: i32| [flags as u64, 0, 0, 0, SIGCHLD as u64, 0, 0, 0];
            sys!(SYS_clone, SIGCHLD);
            sys!(SYS_clone3, arguments(0).as_ptr(), 64);
            must!(SYS_unshare, CLONE_FILES);
            sys!(SYS_clone, CLONE_NEWUSER | SIGCHLD);
            sys!(SYS_clone3, arguments(CLONE_NEWNET).as_ptr(), 64);
            must!(SYS_unshare, CLONE_NEWUTS);
        },
    )
    .is(&["Namespace (Denied)", "Namespace (Denied)", "Namespace"]);
}

#[test]
fn raw_sockets() {
    observe(|| {
        must!(SYS_socket, AF_INET, SOCK_STREAM, 0);
        must!(SYS_socket, AF_NETLINK, SOCK_RAW, 0);
        must!(SYS_socket, AF_INET6, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_UDP);
        become_nobody();
        sys!(SYS_socket, AF_PACKET, SOCK_DGRAM, 0);
    })
    .is(&["RawSocket", "RawSocket (Denied)"]);
}

#[test]
fn a_return_from_a_signal_handler_is_no_foreign_call() {
    extern "C" fn ignore(_: i32) {}
    observe(|| {
        // SAFETY: the handler does nothing.
        unsafe {
            signal(SIGUSR1, ignore as *const () as usize);
            raise(SIGUSR1);
        }
    })
    .is(&[]);
}

/// Sets up a ring and runs one operation, given as the first words of its `io_uring_sqe`.
fn run_on_a_ring(operation: [u64; 4]) {
    const SQ_TAIL: usize = 11;
    const IORING_OFF_SQES: i64 = 0x1000_0000;
    let mut parameters = [0_u32; 30];
    let ring = must!(SYS_io_uring_setup, 1, parameters.as_mut_ptr());
    let map =
        |offset: i64| must!(SYS_mmap, 0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset) as *mut u8;
    // SAFETY: both are within what was just mapped, at the offsets that the kernel gave.
    unsafe {
        map(IORING_OFF_SQES).cast::<[u64; 4]>().write(operation);
        AtomicU32::from_ptr(map(0).add(parameters[SQ_TAIL] as usize).cast()).store(1, Ordering::Release);
    }
    assert_eq!(sys!(SYS_io_uring_enter, ring, 1, 1, 1, 0, 0), 1);
}

#[test]
fn a_ring_is_a_gap_only_if_it_does_more_than_poll() {
    const EPOLL_CTL: u64 = 29;
    const OPENAT: u64 = 18;
    observe(|| run_on_a_ring([EPOLL_CTL, 0, 0, 0])).is(&["IoUring"]);
    observe(|| run_on_a_ring([OPENAT | (AT_FDCWD as u64) << 32, 0, c"/secrets/key".as_ptr() as u64, 0]))
        .is_losing(&["IoUring"], Losses { undecoded: 1, ..Losses::default() });
}

#[test]
fn a_pointer_that_cannot_be_read_is_counted() {
    // Seccomp refuses the call before the kernel would have faulted the page in.
    let prepare = || {
        let page =
            must!(SYS_mmap, 0, 4096, PROT_READ, MAP_PRIVATE, must!(SYS_open, c"/secrets/key", O_RDONLY), 0);
        confine(&[SYS_unlink], REFUSE);
        page
    };
    observe_after(prepare, |page| assert!(sys!(SYS_unlink, page) < 0))
        .is_losing(&[], Losses { unreadable: 1, ..Losses::default() });
}
