//! 32-bit calls, which on arm64 only a 32-bit program can make.

use mcp_audit_model::evidence::Losses;

use crate::calls::*;
use crate::privileges::confine;
use crate::scene::{observe, observe_after};

/// A program that calls `getpid` and exits.
fn install() {
    const BASE: u32 = 0x1_0000;
    // mov r7, #20; svc #0; mov r0, #0; mov r7, #248; svc #0
    let code = [0xe3a0_7014, 0xef00_0000, 0xe3a0_0000, 0xe3a0_70f8, 0xef00_0000];
    let header = [0x464c_457f, 0x1_0101, 0, 0, 0x28_0002, 1, BASE + 84, 52, 0, 0x500_0000, 0x20_0034, 1, 0];
    let segment = [1, 0, BASE, BASE, 104, 104, 5, 4096];
    let program: Vec<u8> = header.into_iter().chain(segment).chain(code).flat_map(u32::to_le_bytes).collect();
    std::fs::write("/old", program).unwrap();
    must!(SYS_chmod, c"/old", 0o755);
}

fn run() {
    must!(SYS_execve, c"/old", [c"old".as_ptr(), std::ptr::null()].as_ptr(), 0);
}

/// The exec returns as a 32-bit call too.
#[test]
fn a_32_bit_call_that_goes_through_is_a_gap() {
    observe_after(install, |()| run())
        .is_losing(&["Exec /old [old]", "ForeignSyscall"], Losses { undecoded: 2, ..Losses::default() });
}

#[test]
fn a_foreign_call_that_kills_is_a_try() {
    let seen = observe(|| {
        install();
        let status = wait_for(spawn(|| {
            must!(SYS_prctl, PR_SET_DUMPABLE, 0);
            confine(&[], SECCOMP_RET_KILL_PROCESS);
            run();
        }));
        assert_eq!(WTERMSIG(status), SIGSYS);
    });
    assert_eq!(
        seen.lines()[2..],
        ["Fork", "Exec /old [old]", "ForeignSyscall", "ForeignSyscall (Denied)", "Exit"]
    );
}
