//! Why the tracer cannot run, each with its cure.

use std::io;
use std::path::PathBuf;

/// Where the kernel describes its own types.
pub(super) const BTF_PATH: &str = "/sys/kernel/btf/vmlinux";

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum TracerError {
    #[error("the tracer does not support {0} yet; run mcp-audit on an x86_64 or arm64 Linux machine")]
    Architecture(&'static str),
    #[error(
        "Linux {0} does not offer the tracer `bpf_task_pt_regs`; run mcp-audit on Linux 5.15 or later, or on a \
         vendor's kernel that has its eBPF features"
    )]
    OldKernel(String),
    #[error(
        "cannot read the kernel's type information in {path}: {0}; use a kernel built with \
         CONFIG_DEBUG_INFO_BTF=y, as those of Debian, Ubuntu and Fedora are, with /sys mounted",
        path = BTF_PATH
    )]
    NoBtf(Cause),
    #[error("this kernel has no `{0}`, which the probes read; please report that, with `uname -r`")]
    UnknownLayout(&'static str),
    #[error(
        "the kernel does not let this process load eBPF programs; run mcp-audit as root, on the host or in \
         a privileged container, with kernel lockdown not set to `confidentiality`"
    )]
    NotPermitted,
    #[error("cannot {action}: {cause}; please report that, with `uname -r` and the output under -v")]
    Kernel { action: String, cause: Cause },
    #[error("cannot follow {}: {cause}; give a folder of the cgroup2 file system", path.display())]
    Cgroup { path: PathBuf, cause: io::Error },
    #[error("cannot use {} for pinned rules: {cause}", path.display())]
    Pins { path: PathBuf, cause: io::Error },
    #[error("cannot follow more than {} cgroups at once", mcp_audit_common::SERVERS)]
    TooManyServers,
}
