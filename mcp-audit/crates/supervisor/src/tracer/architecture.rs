//! The table of system calls for the architecture that this build runs on.

use std::sync::LazyLock;

use mcp_audit_common::CALLS;

use super::calls::{Architecture, Call};

#[cfg(target_arch = "x86_64")]
pub(super) const ARCHITECTURE: Option<&Architecture> = Some(&super::x86_64::X86_64);
#[cfg(target_arch = "aarch64")]
pub(super) const ARCHITECTURE: Option<&Architecture> = Some(&super::aarch64::AARCH64);
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) const ARCHITECTURE: Option<&Architecture> = None;

/// The rows of this architecture's table, by number.
pub(super) fn by_number() -> &'static [Option<Call>; CALLS] {
    static TABLE: LazyLock<[Option<Call>; CALLS]> = LazyLock::new(|| {
        let mut table = [None; CALLS];
        for &(number, call) in ARCHITECTURE.iter().flat_map(|architecture| architecture.calls).flatten() {
            table[number as usize] = Some(call);
        }
        table
    });
    &TABLE
}
