//! Says whether this machine can run the probes, without loading them.

use std::fs::File;

use super::TracerError;
use super::architecture::ARCHITECTURE;
use super::calls::Architecture;
use super::error::BTF_PATH;

/// The first with `bpf_task_pt_regs`.
const OLDEST_KERNEL: (u32, u32) = (5, 15);

/// Checks the architecture, the kernel's version and its type information.
pub fn preflight() -> Result<(), TracerError> {
    architecture()?;
    if let Ok(system) = nix::sys::utsname::uname() {
        check_release(&system.release().to_string_lossy())?;
    }
    File::open(BTF_PATH).map(drop).map_err(|error| TracerError::NoBtf(error.into()))
}

pub(super) fn architecture() -> Result<&'static Architecture, TracerError> {
    ARCHITECTURE.ok_or(TracerError::Architecture(std::env::consts::ARCH))
}

/// A release that cannot be parsed passes: loading the probes is the real test.
fn check_release(release: &str) -> Result<(), TracerError> {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < OLDEST_KERNEL => {
            Err(TracerError::OldKernel(release.to_owned()))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_old_kernels_are_refused() {
        for release in ["5.15.0-91-generic", "6.1.0-18-amd64", "6.0-rc1", "10.2.1", "custom"] {
            assert!(check_release(release).is_ok(), "{release}");
        }
        let message = check_release("5.10.0-28-amd64").unwrap_err().to_string();
        assert!(message.contains("5.10.0-28-amd64") && message.contains("5.15 or later"), "{message}");
        assert!(check_release("4.19.0").is_err());
    }
}
