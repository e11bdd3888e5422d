//! What a container's threads are doing: whether they run, when they mean to wake, and which clock they read.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{IoSliceMut, Read};
use std::time::Duration;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::time::ClockId;
use nix::unistd::Pid;

use super::clock;

pub(super) struct Thread {
    pub id: i32,
    /// It is running, waiting for a core, or waiting for the disk.
    pub is_busy: bool,
    /// Where its process's stack begins, which an exec changes. 0 once the process has ended.
    pub stack: u64,
    catches_alarms: bool,
}

/// When a sleeping thread will wake.
#[derive(Debug, PartialEq, Eq)]
enum Timeout {
    /// From when it went to sleep.
    Milliseconds(u64),
    /// The address of a `timespec`: from when it went to sleep, or on a clock.
    Pointer(usize, Option<ClockId>),
}

impl Thread {
    /// None if it has gone.
    pub(super) fn read(id: i32) -> Option<Self> {
        let status = line(id, "stat")?;
        // The name before the state is the server's to choose, and may hold anything.
        let fields: Vec<_> = status.rsplit_once(") ")?.1.split(' ').collect();
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        Some(Self {
            id,
            is_busy: matches!(fields[0], "R" | "D"),
            stack: number(28)?,
            catches_alarms: number(34)? >> (libc::SIGALRM - 1) & 1 == 1,
        })
    }

    /// In real time.
    pub(super) fn timeout(&self) -> Option<Duration> {
        let (base, clock) = match timeout(&line(self.id, "syscall")?)? {
            Timeout::Milliseconds(milliseconds) => return Some(Duration::from_millis(milliseconds)),
            Timeout::Pointer(base, clock) => (base, clock),
        };
        let mut fields = [[0; 8]; 2];
        let (ours, theirs) = (IoSliceMut::new(fields.as_flattened_mut()), RemoteIoVec { base, len: 16 });
        process_vm_readv(Pid::from_raw(self.id), &mut [ours], &[theirs]).ok()?;
        let [seconds, nanoseconds] = fields.map(u64::from_ne_bytes);
        let time = Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanoseconds));
        Some(
            time.saturating_sub(
                clock.and_then(|clock| clock.now().ok()).map(Duration::from).unwrap_or_default(),
            ),
        )
    }

    pub(super) fn reads_our_clock(&self) -> bool {
        let maps = fs::read(format!("/proc/{}/maps", self.id)).unwrap_or_default();
        maps.is_empty()
            || maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(clock::FILE.as_bytes()))
    }

    /// Has it work out its timeout again, if it has one.
    pub(super) fn nudge(&self) {
        if self.catches_alarms || self.timeout().is_some() {
            // SAFETY: the call takes no pointer. A thread that has ended is an error, which changes nothing.
            unsafe { libc::syscall(libc::SYS_tkill, self.id, libc::SIGURG) };
        }
    }
}

/// The programs that these threads run, by their paths in the container.
pub(super) fn programs<'a>(threads: impl Iterator<Item = &'a Thread>) -> Vec<String> {
    let paths = threads.filter_map(|thread| fs::read_link(format!("/proc/{}/exe", thread.id)).ok());
    paths.map(|path| path.to_string_lossy().into_owned()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// In one read, since a sandbox is sampled hundreds of times a second.
fn line(thread: i32, file: &str) -> Option<String> {
    let mut bytes = [0; 1024];
    let length = File::open(format!("/proc/{thread}/task/{thread}/{file}")).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

/// From a thread's line in `/proc/TID/syscall`.
fn timeout(line: &str) -> Option<Timeout> {
    let (call, rest) = line.split_once(' ')?;
    let argument =
        |index: usize| u64::from_str_radix(rest.split(' ').nth(index)?.strip_prefix("0x")?, 16).ok();
    let milliseconds = |index| u64::try_from(argument(index)? as i32).ok().map(Timeout::Milliseconds);
    let pointer =
        |index, clock| Some(Timeout::Pointer(argument(index).filter(|at| *at != 0)? as usize, clock));
    match call.parse().ok()? {
        libc::SYS_epoll_pwait => milliseconds(3),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => milliseconds(3),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => milliseconds(2),
        libc::SYS_nanosleep => pointer(0, None),
        libc::SYS_ppoll => pointer(2, None),
        libc::SYS_epoll_pwait2 => pointer(3, None),
        libc::SYS_pselect6 => pointer(4, None),
        libc::SYS_clock_nanosleep => {
            let is_absolute = argument(1)? as i32 & libc::TIMER_ABSTIME != 0;
            pointer(2, is_absolute.then_some(ClockId::from_raw(argument(0)? as i32)))
        }
        libc::SYS_futex => match argument(1)? as i32 & !libc::FUTEX_PRIVATE_FLAG {
            libc::FUTEX_WAIT => pointer(3, None),
            libc::FUTEX_WAIT_BITSET => pointer(3, Some(ClockId::CLOCK_MONOTONIC)),
            operation if operation == libc::FUTEX_WAIT_BITSET | libc::FUTEX_CLOCK_REALTIME => {
                pointer(3, Some(ClockId::CLOCK_REALTIME))
            }
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_read_from_the_call_that_a_thread_sleeps_in() {
        let lines = [
            ("281 0xd 0x7ffd0 0x400 0x1f4 0x0 0x8 0x7ffd1 0x7f00", Some(Timeout::Milliseconds(500))),
            ("281 0xd 0x7ffd0 0x400 0xffffffff 0x0 0x8 0x7ffd1 0x7f00", None),
            ("7 0x7ffd0 0x1 0xffffffffffffffff 0x0 0x0 0x0 0x7ffd1 0x7f00", None),
            ("202 0x10 0x189 0x0 0x0 0x0 0xffffffff 0x7ffd1 0x7f00", None),
            (
                "202 0x10 0x189 0x0 0x20 0x0 0xffffffff 0x7ffd1 0x7f00",
                Some(Timeout::Pointer(32, Some(ClockId::CLOCK_REALTIME))),
            ),
            ("230 0x1 0x0 0x20 0x0 0x0 0x0 0x7ffd1 0x7f00", Some(Timeout::Pointer(32, None))),
            ("running", None),
        ];
        for (line, expected) in lines {
            assert_eq!(timeout(line), expected, "{line}");
        }
    }
}
