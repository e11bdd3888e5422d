//! Gives a sandbox a clock of its own, through the library in `preload/clock.c`.

use std::fs::{self, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};

use mcp_audit_model::clock::Clock;

use super::Bind;
use super::scratch::Scratch;

pub(super) const LIBRARY: &str = "/opt/runtime/lib/libtz.so";
/// A process reads our clock if it has mapped this.
pub(super) const FILE: &str = env!("CLOCK_FILE");
/// glibc reads this, whatever a parent does to its child's environment. It is empty until the clock is set.
const PRELOADS: &str = "/etc/ld.so.preload";

pub(super) fn install(scratch: &Scratch) -> io::Result<Vec<Bind>> {
    let library = include_bytes!(concat!(env!("OUT_DIR"), "/clock.so"));
    let place = |(inside, bytes): (&str, &[u8])| {
        let path = scratch.place_for(inside)?;
        fs::write(&path, bytes)?;
        fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        Ok(Bind::read_only(path, inside))
    };
    [(LIBRARY, &library[..]), (FILE, &[]), (PRELOADS, &[])].into_iter().map(place).collect()
}

/// Writes in place: a mapped file that was emptied for a moment would end its readers.
pub(super) fn set(scratch: &Scratch, clock: &Clock) -> io::Result<()> {
    [(FILE, &clock.to_bytes()[..]), (PRELOADS, LIBRARY.as_bytes())].into_iter().try_for_each(
        |(inside, bytes)| {
            OpenOptions::new().write(true).open(scratch.folder.join(&inside[1..]))?.write_all_at(bytes, 0)
        },
    )
}
