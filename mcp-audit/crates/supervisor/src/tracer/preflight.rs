//! Says whether this machine can run the probes, without loading them.
//!
//! It asks the kernel what it can do. A version says little: RHEL 9 calls a far newer BPF subsystem 5.14.

use std::fs::File;

use aya::programs::ProgramType;
use aya::sys::{BpfHelper, is_helper_supported};

use super::TracerError;
use super::architecture::ARCHITECTURE;
use super::calls::Architecture;
use super::error::BTF_PATH;

/// The latest of the probes' needs to come to Linux, in 5.15.
const NEWEST_HELPER: BpfHelper = BpfHelper::BPF_FUNC_task_pt_regs;

/// Checks the architecture, the kernel's helpers and its type information.
pub fn preflight() -> Result<(), TracerError> {
    architecture()?;
    // Without root the kernel does not say, and loading the probes names that cure.
    if is_helper_supported(ProgramType::RawTracePoint, NEWEST_HELPER).is_ok_and(|has_it| !has_it) {
        let release = nix::sys::utsname::uname().map(|system| system.release().display().to_string());
        return Err(TracerError::OldKernel(release.unwrap_or_default()));
    }
    File::open(BTF_PATH).map(drop).map_err(|error| TracerError::NoBtf(error.into()))
}

pub(super) fn architecture() -> Result<&'static Architecture, TracerError> {
    ARCHITECTURE.ok_or(TracerError::Architecture(std::env::consts::ARCH))
}
