//! The sockets of the connections being served, to ask whether bytes wait in any.

use std::collections::HashSet;
use std::os::fd::RawFd;
use std::sync::Mutex;

use mcp_audit_model::sync::lock;

/// The descriptors of the connections being served. Each is taken out before it is closed.
#[derive(Default)]
pub(super) struct OpenSockets(pub Mutex<HashSet<RawFd>>);

impl OpenSockets {
    pub(super) fn have_unread_bytes(&self) -> bool {
        lock(&self.0).iter().any(|&socket| {
            let mut unread: libc::c_int = 0;
            // SAFETY: the descriptor is open while the lock is held, and FIONREAD writes one int.
            unsafe { libc::ioctl(socket, libc::FIONREAD, &mut unread) };
            unread > 0
        })
    }
}
