//! Writes walks and names, as `mcp_audit_common` describes them.

use mcp_audit_common::{CUT, Field, Name, WALK_STEPS};

use crate::event::{AT_FDCWD, Event, Place, unreadable, verified_once};
use crate::kernel::{Kernel, User, errno, offset, opaque};

const NAME_BYTES: usize = 256;

impl Place {
    #[inline(always)]
    pub(crate) fn of(file: Kernel) -> Self {
        Self { mount: file.follow(Field::FileMount), entry: file.follow(Field::FileEntry) }
    }

    /// Whether this is a pipe, a socket or the like: outside every folder, and not a memfd.
    #[inline(always)]
    pub(crate) fn is_nameless(self) -> bool {
        self.entry.follow(Field::EntryParent) == self.entry
            && whole(self.mount).follow(Field::MountRoot) != self.entry
            && self.entry.follow(Field::EntryName).read::<u32>() != u32::from_ne_bytes(*b"memf")
    }
}

/// The `struct mount` around a `struct vfsmount`.
#[inline(always)]
fn whole(mount: Kernel) -> Kernel {
    mount.at(offset(Field::MountPublic).wrapping_neg())
}

#[inline(always)]
pub(crate) fn push_walk(event: &mut Event, place: &Place) {
    walk(event, opaque(&place.mount), opaque(&place.entry));
}

verified_once! {
    /// Climbs to the process's root, as the kernel's `d_path` does.
    fn walk(event, mount: Kernel, entry: Kernel) {
        if !climb(event, whole(mount), entry) {
            event.push(CUT[0]);
            event.push(0);
        }
        event.push(0);
    }
}

#[inline(always)]
fn climb(event: &mut Event, mut mount: Kernel, mut entry: Kernel) -> bool {
    let mut top = mount.follow(Field::MountRoot);
    for _ in 0..WALK_STEPS {
        if entry == opaque(&event.root.entry) && mount == whole(opaque(&event.root.mount)) {
            return true;
        }
        if entry == top {
            let below = mount.follow(Field::MountParent);
            if below == mount {
                return true;
            }
            (entry, mount, top) = (mount.follow(Field::MountPoint), below, below.follow(Field::MountRoot));
            continue;
        }
        if !event.has_room() || event.push_kernel_string::<NAME_BYTES>(entry.follow(Field::EntryName)) == 0 {
            return false;
        }
        let parent = entry.follow(Field::EntryParent);
        // A memfd is its own parent.
        if parent == entry {
            return true;
        }
        entry = parent;
    }
    false
}

/// Appends the name of an open file.
#[inline(always)]
pub(crate) fn push_real_name(event: &mut Event, place: &Place) {
    event.push(0);
    push_walk(event, place);
}

/// Appends the walk of what a descriptor, or `AT_FDCWD`, stands for. False if there is nothing to say.
#[inline(always)]
pub(crate) fn push_folder(event: &mut Event, descriptor: i32) -> bool {
    let mut place = event.working;
    if descriptor != AT_FDCWD {
        let Some(file) = event.file(descriptor as u32) else {
            unreadable(event);
            return false;
        };
        place = Place::of(file);
        if place.is_nameless() {
            return false;
        }
    }
    push_walk(event, &place);
    true
}

/// What an empty string means to a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Empty {
    /// The descriptor's own file, as with `AT_EMPTY_PATH`.
    Descriptor,
    Nothing,
}

/// Appends the name that a call gave. False if it gave none.
#[inline(always)]
pub(crate) fn push_name(event: &mut Event, name: Name, empty: Empty) -> bool {
    let (string, start) = (User(event.argument(name.path)), event.end());
    if string.0 == 0 {
        return false;
    }
    match event.push_user_string(string) {
        0 => {
            unreadable(event);
            return false;
        }
        1 if empty == Empty::Nothing || event.header.error == errno::NOENT => return false,
        _ => {}
    }
    // SAFETY: the string was just written there.
    if unsafe { start.read_volatile() } == b'/' {
        event.push(0);
        return true;
    }
    push_folder(event, event.argument(name.descriptor) as i32)
}
