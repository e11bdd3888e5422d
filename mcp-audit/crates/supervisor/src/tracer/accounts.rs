//! The counters that the probes and the collector share, mapped so that reading one needs no system call.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use mcp_audit_common::{Account, SERVERS};
use mcp_audit_model::evidence::Losses;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};

type Table = [Account<AtomicU64>; SERVERS as usize];

const BYTES: NonZeroUsize = NonZeroUsize::new(size_of::<Table>()).unwrap();

pub(super) struct Accounts(NonNull<Table>);

// SAFETY: the mapping belongs to no thread, and holds only atomics.
unsafe impl Send for Accounts {}

impl Accounts {
    pub(super) fn map(array: impl AsFd) -> io::Result<Self> {
        let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        Ok(Self(unsafe { mmap(None, BYTES, protection, MapFlags::MAP_SHARED, array, 0) }?.cast()))
    }

    /// Gives a server back its share of the ring.
    pub(super) fn receive(&self, server: u32, bytes: usize) {
        // Only the collector writes this, so it needs no locked instruction.
        let received = &self[server as usize].received;
        received.store(received.load(Relaxed) + bytes as u64, Release);
    }

    /// What the probes have counted against an account, under all its owners.
    pub(super) fn losses(&self, server: u32) -> Losses {
        let Account { lost, unreadable, undecoded, .. } = &self[server as usize];
        let [lost, unreadable, undecoded] =
            [lost, unreadable, undecoded].map(|counter| counter.load(Relaxed));
        Losses { lost, unreadable, undecoded, cut: 0 }
    }
}

impl Deref for Accounts {
    type Target = Table;

    fn deref(&self) -> &Table {
        // SAFETY: the mapping is as large as the table, and lasts as long as `self`.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Accounts {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and no reference outlives `self`.
        let _ = unsafe { munmap(self.0.cast(), BYTES.get()) };
    }
}
