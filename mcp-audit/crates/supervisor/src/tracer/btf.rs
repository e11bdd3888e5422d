//! Finds struct offsets in the running kernel's type information. rustc emits no CO-RE relocations, so
//! this is what lets one object serve every kernel.

use btf_rs::{Btf, BtfType, Struct, Type};
use mcp_audit_common::ABSENT;

use super::TracerError;

pub(super) const PATH: &str = "/sys/kernel/btf/vmlinux";

pub(super) struct KernelTypes(Btf);

impl KernelTypes {
    pub(super) fn read() -> Result<Self, TracerError> {
        let bytes = std::fs::read(PATH).map_err(|error| TracerError::NoBtf(error.into()))?;
        Btf::from_bytes(&bytes).map(Self).map_err(|error| TracerError::NoBtf(error.into()))
    }

    /// The offset of `struct.member.member`, or the size of `struct`. With a final `?` it may be [`ABSENT`].
    pub(super) fn offset(&self, path: &'static str) -> Result<u32, TracerError> {
        match path.strip_suffix('?') {
            Some(optional) => Ok(self.find(optional).unwrap_or(ABSENT)),
            None => self.find(path).ok_or(TracerError::UnknownLayout(path)),
        }
    }

    /// How many arguments a tracepoint has, if the kernel has it.
    pub(super) fn tracepoint_arguments(&self, name: &str) -> Option<usize> {
        let alias = self.0.resolve_types_by_name(&format!("btf_trace_{name}")).ok()?.pop()?;
        self.0.chained_type_iter(alias.as_btf_type()?).find_map(|link| match link {
            // The first is the kernel's own.
            Type::FuncProto(function) => function.parameters.len().checked_sub(1),
            _ => None,
        })
    }

    fn find(&self, path: &str) -> Option<u32> {
        let names: Vec<&str> = path.split('.').collect();
        // Drivers reuse struct names, so the right one is the first with these members.
        self.0.resolve_types_by_name(names[0]).ok()?.into_iter().find_map(|candidate| match candidate {
            Type::Struct(layout) if names.len() == 1 => layout.size().try_into().ok(),
            Type::Struct(layout) => self.find_in(&layout, &names[1..]),
            _ => None,
        })
    }

    fn find_in(&self, layout: &Struct, names: &[&str]) -> Option<u32> {
        layout.members.iter().find_map(|member| {
            let name = self.0.resolve_name(member).unwrap_or_default();
            let rest = match name.as_str() {
                // The members of an anonymous struct or union count as its parent's.
                "" => names,
                name if name == names[0] => &names[1..],
                _ => return None,
            };
            let inner = if rest.is_empty() { 0 } else { self.find_in(&self.layout_of(member)?, rest)? };
            (member.bitfield_size().unwrap_or(0) == 0).then_some(member.bit_offset() / 8 + inner)
        })
    }

    /// The struct or union that a member is, behind any typedefs and qualifiers.
    fn layout_of(&self, member: &impl BtfType) -> Option<Struct> {
        let mut links = self.0.chained_type_iter(member).take_while(|link| !matches!(link, Type::Ptr(_)));
        links.find_map(|link| match link {
            Type::Struct(layout) | Type::Union(layout) => Some(layout),
            _ => None,
        })
    }
}
