//! Finds struct offsets in the running kernel's type information. rustc emits no CO-RE relocations, so
//! this is what lets one object serve every kernel.

use std::collections::HashMap;
use std::io;
use std::iter::successors;

use btfparse::{Member, Offset, Readable, TypeInformation, TypeVariant};
use mcp_audit_common::ABSENT;

use super::TracerError;
use super::error::BTF_PATH;

pub(super) struct KernelTypes {
    types: TypeInformation,
    /// The ids of the structs of each name. Drivers reuse names.
    structs: HashMap<String, Vec<u32>>,
}

struct Bytes(Vec<u8>);

impl Readable for Bytes {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> btfparse::Result<()> {
        Ok(io::Read::read_exact(&mut self.0.get(offset as usize..).unwrap_or_default(), buffer)?)
    }
}

impl KernelTypes {
    pub(super) fn read() -> Result<Self, TracerError> {
        let bytes = std::fs::read(BTF_PATH).map_err(|error| TracerError::NoBtf(error.into()))?;
        let types = TypeInformation::new(&Bytes(bytes))
            .map_err(|error| TracerError::NoBtf(error.message().into()))?;
        let mut structs = HashMap::<_, Vec<_>>::new();
        for (id, kind) in types.get() {
            if let TypeVariant::Struct(layout) = kind
                && let Some(name) = layout.name()
            {
                structs.entry(name.clone()).or_default().push(*id);
            }
        }
        Ok(Self { types, structs })
    }

    /// The offset of `struct.member.member`, or the size of `struct`. With a final `?` it may be [`ABSENT`],
    /// and `+8` is that many bytes into an array.
    pub(super) fn offset(&self, path: &'static str) -> Result<u32, TracerError> {
        match path.strip_suffix('?') {
            Some(optional) => Ok(self.find(optional).unwrap_or(ABSENT)),
            None => self.find(path).ok_or(TracerError::UnknownLayout(path)),
        }
    }

    pub(super) fn id_of(&self, name: &str) -> Option<u32> {
        self.types.id_of(name)
    }

    /// How many arguments a tracepoint has, if the kernel has it.
    pub(super) fn tracepoint_arguments(&self, name: &str) -> Option<usize> {
        let TypeVariant::Ptr(pointer) = self.resolve(self.types.id_of(&format!("btf_trace_{name}"))?)? else {
            return None;
        };
        let TypeVariant::FuncProto(function) = self.resolve(*pointer.tid())? else { return None };
        // The first is the kernel's own.
        function.parameter_list().len().checked_sub(1)
    }

    fn find(&self, path: &str) -> Option<u32> {
        if let Some((array, bytes)) = path.split_once('+') {
            return Some(self.find(array)? + bytes.parse::<u32>().ok()?);
        }
        let names: Vec<&str> = path.split('.').collect();
        // The right one is the first with these members.
        self.structs.get(names[0])?.iter().find_map(|id| match (self.resolve(*id)?, &names[1..]) {
            (TypeVariant::Struct(layout), []) => (*layout.size()).try_into().ok(),
            (TypeVariant::Struct(layout), members) => self.find_in(layout.member_list(), members),
            _ => None,
        })
    }

    fn find_in(&self, members: &[Member], names: &[&str]) -> Option<u32> {
        members.iter().find_map(|member| {
            let rest = match member.name() {
                // The members of an anonymous struct or union count as its parent's.
                None => names,
                Some(name) if name == names[0] => &names[1..],
                Some(_) => return None,
            };
            let Offset::ByteOffset(offset) = member.offset() else { return None };
            let inner = match self.resolve(member.tid())? {
                _ if rest.is_empty() => 0,
                TypeVariant::Struct(layout) => self.find_in(layout.member_list(), rest)?,
                TypeVariant::Union(layout) => self.find_in(layout.member_list(), rest)?,
                _ => return None,
            };
            Some(offset + inner)
        })
    }

    /// A type, behind any typedefs and qualifiers.
    fn resolve(&self, id: u32) -> Option<&TypeVariant> {
        let types = self.types.get();
        let behind = |outer: &&TypeVariant| match outer {
            TypeVariant::Typedef(alias) => types.get(alias.tid()),
            TypeVariant::Const(qualified) => types.get(qualified.tid()),
            TypeVariant::Volatile(qualified) => types.get(qualified.tid()),
            TypeVariant::Restrict(qualified) => types.get(qualified.tid()),
            TypeVariant::TypeTag(qualified) => types.get(qualified.tid()),
            _ => None,
        };
        successors(types.get(&id), behind).last()
    }
}
