//! Opens, listings, existence checks and changes to files.

use mcp_audit_common::{Field, Name, mark, probe};

use crate::event::{Event, Place, unreadable, verified_once};
use crate::kernel::{Kernel, User};
use crate::paths::{Empty, push_name, push_real_name};
use crate::ring::send_once;

/// `O_CREAT | O_EXCL | O_TRUNC`, which an open file does not remember.
const PASSING_FLAGS: u32 = 0o1300;
pub(crate) const TYPE_PIPE: u16 = 0o010000;
pub(crate) const TYPE_MASK: u16 = 0o170000;
const TYPE_FOLDER: u16 = 0o040000;
pub(crate) const TYPE_SOCKET: u16 = 0o140000;

verified_once! {
    /// A successful open is named by the file that it opened, and a failed one by the caller's string.
    pub(crate) fn open(event) {
        let flags = event.argument(event.rule.flags);
        let indirect = event.rule.probe == probe::OPEN_HOW;
        event.header.flags = if indirect { User(flags).read().unwrap_or(0) } else { flags as u32 };
        if event.header.error != 0 {
            return path(event);
        }
        let Some(file) = event.file(event.result as u32) else {
            // Another thread closed it first, so where the string led is unknown.
            unreadable(event);
            return path(event);
        };
        if indirect {
            // The caller's struct may have changed since the kernel read it.
            event.header.flags = event.header.flags & PASSING_FLAGS | file.get::<u32>(Field::FileFlags);
        }
        let place = Place::of(file);
        if place.is_nameless() {
            return path(event);
        }
        identify(event, file.follow(Field::FileInode));
        push_real_name(event, &place);
        send_once(event);
    }
}

#[inline(always)]
fn identify(event: &mut Event, inode: Kernel) {
    event.header.first = inode.follow(Field::InodeVolume).get(Field::VolumeDevice);
    event.header.second = inode.get(Field::InodeNumber);
    if inode.get::<u16>(Field::InodeMode) & TYPE_MASK == TYPE_FOLDER {
        event.header.marks |= mark::FOLDER;
    }
}

verified_once! {
    pub(crate) fn path(event) {
        let empty = if event.rule.probe == probe::CHECK { Empty::Nothing } else { Empty::Descriptor };
        if push_name(event, event.rule.subject, empty)
            && (event.rule.target == Name::NONE || push_name(event, event.rule.target, Empty::Nothing))
        {
            send_once(event);
        }
    }
}

verified_once! {
    pub(crate) fn descriptor(event) {
        let Some(file) = event.file(event.argument(event.rule.subject.descriptor) as u32) else {
            return unreadable(event);
        };
        let place = Place::of(file);
        if !place.is_nameless() {
            push_real_name(event, &place);
            send_once(event);
        }
    }
}

#[inline(always)]
pub(crate) fn working_folder(event: &mut Event) {
    let place = event.working;
    push_real_name(event, &place);
    send_once(event);
}

/// The `struct sock` behind a descriptor.
#[inline(always)]
pub(crate) fn socket(event: &Event, descriptor: u32) -> Option<Kernel> {
    let file = event.file(descriptor)?;
    let is_socket = file.follow(Field::FileInode).get::<u16>(Field::InodeMode) & TYPE_MASK == TYPE_SOCKET;
    is_socket.then(|| file.follow(Field::FileSocket).follow(Field::SocketState))
}
