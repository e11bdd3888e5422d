//! 32-bit and x32 calls, which any program on x86_64 can make.

use std::arch::asm;

use mcp_audit_model::evidence::Losses;

use crate::calls::*;
use crate::privileges::{X32, confine};
use crate::scene::{observe, observe_after};

/// `getpid` through the 32-bit entry. In the 64-bit table its number is `writev`.
fn getpid_32() -> i32 {
    let result;
    // SAFETY: the call takes nothing, and changes only the registers that are listed.
    unsafe {
        asm!("int 0x80", inout("eax") 20 => result, out("r8") _, out("r9") _, out("r10") _, out("r11") _)
    };
    result
}

#[test]
fn a_32_bit_call_that_goes_through_is_a_gap() {
    observe(|| assert!(getpid_32() > 0))
        .is_losing(&["ForeignSyscall"], Losses { undecoded: 1, ..Losses::default() });
}

#[test]
fn a_foreign_call_that_is_refused_is_a_try() {
    let refuse = || confine(&[], SECCOMP_RET_ERRNO | ENOSYS as u32);
    observe_after(refuse, |()| assert_eq!(getpid_32(), -ENOSYS)).is(&["ForeignSyscall (Denied)"]);
    observe_after(refuse, |()| assert!(sys!(SYS_getpid | X32) < 0)).is(&["ForeignSyscall (Denied)"]);
}

#[test]
fn a_foreign_call_that_kills_is_a_try() {
    observe(|| {
        let status = wait_for(spawn(|| {
            must!(SYS_prctl, PR_SET_DUMPABLE, 0);
            confine(&[], SECCOMP_RET_KILL_PROCESS);
            getpid_32();
        }));
        assert_eq!(WTERMSIG(status), SIGSYS);
    })
    .is(&["Fork", "ForeignSyscall (Denied)", "Exit"]);

    extern "C" fn call(_: *mut c_void) -> *mut c_void {
        getpid_32();
        std::process::abort()
    }
    observe_after(|| confine(&[], SECCOMP_RET_KILL_THREAD), |()| in_thread(call))
        .is(&["ForeignSyscall (Denied)"]);
}
