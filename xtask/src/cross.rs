//! Building for a processor other than this machine's.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{ebpf, shell};

/// A processor, by Debian's name for it.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Architecture {
    Amd64,
    Arm64,
}

impl Architecture {
    pub(crate) const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::Amd64 };

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    /// What the kernel and Rust call it.
    pub(crate) fn machine(self) -> &'static str {
        match self {
            Self::Amd64 => "x86_64",
            Self::Arm64 => "aarch64",
        }
    }

    pub(crate) fn triple(self) -> String {
        format!("{}-unknown-linux-gnu", self.machine())
    }

    /// Cargo, up to the arguments of a subcommand that builds.
    pub(crate) fn cargo(self, subcommand: &str) -> Result<Command> {
        let mut cargo = shell::cargo();
        cargo.args([subcommand, "--locked"]);
        if self == Self::HOST {
            return Ok(cargo);
        }
        ensure!(self == Self::Arm64, "build for amd64 on an amd64 machine");
        shell::apt(&["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"])?;
        cargo
            .args(["--target", &self.triple()])
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
        let prebuilt =
            shell::read(ebpf::rustc().args(["--print", "target-libdir", "--target", &self.triple()]))?;
        if !Path::new(&prebuilt).exists() {
            shell::say(&format!(
                "building the standard library too; `rustup target add {}` spares that",
                self.triple()
            ));
            cargo
                .args(["-Z", "build-std"])
                .env("RUSTC_BOOTSTRAP", "1")
                .env("__CARGO_TESTS_ONLY_SRC_ROOT", ebpf::library()?);
        }
        // Those variables would have this machine's own builds made again.
        cargo.arg("--target-dir").arg(shell::target()?.join(self.name()));
        Ok(cargo)
    }

    /// Where that puts what it builds under a profile.
    pub(crate) fn output(self, profile: &str) -> Result<PathBuf> {
        let target = shell::target()?;
        Ok(if self == Self::HOST { target } else { target.join(self.name()).join(self.triple()) }
            .join(profile))
    }
}
