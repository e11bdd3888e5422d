//! Has the probes read the kernel's memory with plain loads, where the kernel allows it, and not through a helper.

use mcp_audit_common::CAST;

use super::btf::KernelTypes;

/// Set to anything, it has the probes read as they must before Linux 6.2.
const PORTABLE: &str = "MCP_AUDIT_PORTABLE_PROBES";
/// An instruction's first bytes: `call`, and then whether a helper or a kernel function is meant.
const CALL_HELPER: [u8; 4] = [0x85, 0, 0, 0];
const CALL_KERNEL_FUNCTION: [u8; 4] = [0x85, 2 << 4, 0, 0];

/// The BTF ids that direct reads need.
#[derive(Clone, Copy)]
pub(super) struct DirectReads {
    function: u32,
    /// Any address is cast to this struct, whose first member is a 64-bit integer on every kernel.
    pub cast_type: u32,
}

impl DirectReads {
    pub(super) fn find(types: &KernelTypes) -> Option<Self> {
        let found =
            Self { function: types.id_of("bpf_rdonly_cast")?, cast_type: types.id_of("__kernel_timespec")? };
        std::env::var_os(PORTABLE).is_none().then_some(found)
    }

    /// The object with each call of [`CAST`] made real, in words that keep it aligned.
    pub(super) fn link(self, object: &[u8]) -> Vec<u64> {
        let call = |kind: [u8; 4], callee: u32| u64::from(u32::from_le_bytes(kind)) | u64::from(callee) << 32;
        let (placeholder, real) = (call(CALL_HELPER, CAST), call(CALL_KERNEL_FUNCTION, self.function));
        let word =
            |bytes: &[u8]| u64::from_le_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
        object.chunks(8).map(word).map(|word| if word == placeholder { real } else { word }).collect()
    }
}
