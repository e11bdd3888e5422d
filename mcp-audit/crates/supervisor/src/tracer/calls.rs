//! The vocabulary of an architecture's table of system calls.
//!
//! Each row says how the probes read a call, and what the record then means. The probes themselves know
//! no call numbers and no registers.

use mcp_audit_common::{Argument, Name, Rule, probe};
use mcp_audit_model::evidence::SocketOperation;
use mcp_audit_model::manifest::{Access, Privilege};

/// The strings are BTF paths, and the rest is described at [`mcp_audit_common::Registers`].
pub(super) struct Architecture {
    pub number: &'static str,
    pub arguments: [&'static str; 6],
    pub compat_word: &'static str,
    pub compat_mask: u32,
    pub foreign_mask: u32,
    /// Those that all architectures have, and its own.
    pub calls: [&'static [(i64, Call)]; 2],
    /// The calls that move a client's bytes, each with any of [`mcp_audit_common::stream`].
    pub streams: &'static [(i64, u8)],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    /// `implied` are the flags that the call has without being given them.
    Open {
        implied: i32,
    },
    File(Access),
    /// A link whose target is relative to the link's own folder.
    Symlink,
    FailedExec,
    Socket(SocketOperation),
    Privileged(Privilege),
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub rule: Rule,
    pub meaning: Meaning,
}

/// A path at this position, relative to the working folder.
pub(super) const fn path(position: u8) -> Name {
    Name { descriptor: Argument::WORKING_FOLDER, path: Argument(position) }
}

/// A folder's descriptor at this position, and a path after it.
pub(super) const fn at(position: u8) -> Name {
    Name { descriptor: Argument(position), path: Argument(position + 1) }
}

impl Call {
    const fn new(probe: u8, subject: Name, meaning: Meaning) -> Self {
        Self { rule: Rule { subject, ..Rule::new(probe) }, meaning }
    }

    pub(super) const fn open(name: Name, implied: i32) -> Self {
        Self::new(probe::OPEN, name, Meaning::Open { implied })
    }

    pub(super) const fn check(name: Name) -> Self {
        Self::new(probe::CHECK, name, Meaning::File(Access::Check))
    }

    pub(super) const fn change(access: Access, name: Name) -> Self {
        Self::new(probe::PATH, name, Meaning::File(access))
    }

    pub(super) const fn symlink(link: Name) -> Self {
        Self::new(probe::PATH, path(0), Meaning::Symlink).to(link)
    }

    /// A call on the descriptor that is its first argument.
    pub(super) const fn on_descriptor(access: Access) -> Self {
        Self::new(probe::DESCRIPTOR, at(0), Meaning::File(access))
    }

    pub(super) const fn exec(name: Name) -> Self {
        Self::new(probe::EXEC, name, Meaning::FailedExec)
    }

    pub(super) const fn socket(probe: u8, operation: SocketOperation) -> Self {
        Self::new(probe, Name::NONE, Meaning::Socket(operation))
    }

    pub(super) const fn privileged(privilege: Privilege) -> Self {
        Self::new(probe::PRIVILEGED, Name::NONE, Meaning::Privileged(privilege))
    }

    pub(super) const fn to(mut self, target: Name) -> Self {
        self.rule.target = target;
        self
    }

    pub(super) const fn flags(mut self, position: u8) -> Self {
        self.rule.flags = Argument(position);
        self
    }

    pub(super) const fn read_as(mut self, probe: u8) -> Self {
        self.rule.probe = probe;
        self
    }
}
