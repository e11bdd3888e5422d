//! Raw system calls, so that a test makes exactly the call that it names.

use std::ffi::{CStr, CString};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use libc::*;

pub(crate) use crate::processor::*;

/// Something that fits a register.
pub(crate) trait Word {
    fn word(&self) -> i64;
}

macro_rules! words {
    ($($type:ty),*) => { $(impl Word for $type { fn word(&self) -> i64 { *self as i64 } })* };
}
words!(i32, u32, i64, u64, usize);

impl Word for &CStr {
    fn word(&self) -> i64 {
        self.as_ptr() as i64
    }
}

impl Word for CString {
    fn word(&self) -> i64 {
        self.as_ptr() as i64
    }
}

impl<T> Word for *const T {
    fn word(&self) -> i64 {
        *self as i64
    }
}

impl<T> Word for *mut T {
    fn word(&self) -> i64 {
        *self as i64
    }
}

pub(crate) fn system_call(number: i64, given: &[i64]) -> i64 {
    let (number, [a, b, c, d, e, f]) =
        native(number, std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)));
    // SAFETY: this runs in a throwaway child, and each test passes buffers as large as its call needs.
    match unsafe { syscall(number, a, b, c, d, e, f) } {
        -1 => -i64::from(nix::errno::Errno::last_raw()),
        result => result,
    }
}

/// Makes a call, and returns its result or its negated errno.
macro_rules! sys {
    ($number:expr $(, $argument:expr)*) => {
        $crate::calls::system_call($number, &[$($crate::calls::Word::word(&$argument)),*])
    };
}

/// Makes a call that must succeed.
macro_rules! must {
    ($($call:tt)*) => {{
        let result = sys!($($call)*);
        assert!(result >= 0, "{} failed with {result}", stringify!($($call)*));
        result
    }};
}

pub(crate) fn c_string(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap()
}

/// Room for whatever a call writes back.
pub(crate) fn buffer() -> *mut u8 {
    vec![0; 4096].leak().as_mut_ptr()
}

/// Runs `body` in a new process, which exits with 1 if it panics.
pub(crate) fn spawn(body: impl FnOnce()) -> i32 {
    // SAFETY: glibc's allocator works after a fork, and the child takes no other lock unless it panics.
    match unsafe { fork() } {
        0 => {
            let failure = catch_unwind(AssertUnwindSafe(body)).err();
            // The harness captures a panic's message, in memory that dies with this process.
            if let Some(message) = failure.as_ref().and_then(|failure| failure.downcast_ref::<String>()) {
                sys!(SYS_write, 2, format!("{message}\n").as_ptr(), message.len() + 1);
            }
            sys!(SYS_exit_group, i32::from(failure.is_some()));
            unreachable!()
        }
        pid => pid,
    }
}

/// Waits for a process, and returns its raw status.
pub(crate) fn wait_for(pid: i32) -> i32 {
    let mut status = 0;
    must!(SYS_wait4, pid, &raw mut status, __WALL, 0);
    status
}

pub(crate) fn become_nobody() {
    must!(SYS_setresuid, 65534, 65534, 65534);
}

/// Runs `body` on a second thread, and waits for that to end. The standard library's threads take locks
/// that a fork may have left held.
pub(crate) fn in_thread(body: extern "C" fn(*mut c_void) -> *mut c_void) {
    let mut thread = 0;
    // SAFETY: the body takes no argument, and the thread is joined once.
    unsafe {
        assert_eq!(pthread_create(&raw mut thread, std::ptr::null(), body, std::ptr::null_mut()), 0);
        pthread_join(thread, std::ptr::null_mut());
    }
}
