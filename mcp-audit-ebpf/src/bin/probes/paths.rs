//! Writes walks and names, as `mcp_audit_common` describes them.

use mcp_audit_common::{CUT, Field, Name, WALK_STEPS};

use crate::event::{AT_FDCWD, Event, Place, unreadable, verified_once};
use crate::kernel::{Kernel, User, errno, offset, opaque, reads_directly};

const NAME_BYTES: usize = 256;
const SHORT_NAME_WORDS: usize = 4;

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
        if !event.has_room() {
            return false;
        }
        let before = opaque(&event.header.length);
        push_component(event, entry.follow(Field::EntryName));
        if opaque(&event.header.length) == before {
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

verified_once! {
    /// Appends nothing if it cannot be read.
    fn push_component(event, name: Kernel) {
        if !(reads_directly() && push_short_component(event, name)) {
            event.push_kernel_string::<NAME_BYTES>(name);
        }
    }
}

/// Copies a word at a time, up to the first that holds a NUL.
#[inline(always)]
fn push_short_component(event: &mut Event, name: Kernel) -> bool {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let to = event.end().cast::<u64>();
    for index in 0..SHORT_NAME_WORDS {
        let word: u64 = name.at(index as u64 * 8).read();
        // A failed read gives zeros too, and only the helper can tell.
        if word == 0 {
            return false;
        }
        // SAFETY: `end` leaves room, and BPF stores need no alignment on the processors that we support.
        unsafe { to.add(index).write_volatile(word) };
        // Its lowest set bit is the top one of the first NUL.
        let nuls = word.wrapping_sub(ONES) & !word & ONES << 7;
        if nuls != 0 {
            let with_nul = ((nuls ^ (nuls - 1)) & ONES).wrapping_mul(ONES) >> 56;
            event.header.length += (index as u64 * 8 + with_nul) as u32;
            return true;
        }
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
