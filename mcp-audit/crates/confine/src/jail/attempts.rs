//! Stops a program at each connect, listen and exec, to ask what should come of it.
//!
//! This tells us where to listen, and what to tell the user. What holds a server is the namespaces and Landlock.

use std::ffi::CStr;
use std::io::{self, IoSliceMut};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::PathBuf;

use mcp_audit_model::channel::Channel;
use nix::errno::Errno;
use nix::sys::socket::{SockType, getsockopt, sockopt};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::plan::{Attempt, Event, Verdict};

const STOPPED: [i64; 4] = [libc::SYS_connect, libc::SYS_listen, libc::SYS_execve, libc::SYS_execveat];
const PAGE: usize = 4096;

/// Installs the filter in this process. The other filters end a call of another architecture's.
pub(super) fn install() -> io::Result<OwnedFd> {
    let step = |code: u32, jt: usize, k: u32| libc::sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    let is_call = libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K;
    steps
        .extend(STOPPED.iter().enumerate().map(|(at, call)| step(is_call, STOPPED.len() - at, *call as u32)));
    steps
        .extend([libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF].map(|it| step(libc::BPF_RET, 0, it)));
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the filter and its steps outlive the call.
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const filter) }
    };
    // With the first flag, from Linux 5.19, a signal does not break a call that we are answering.
    adopt(install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)).or_else(|_| adopt(install(0)))
}

/// The result of a system call that makes a descriptor.
fn adopt(result: i64) -> io::Result<OwnedFd> {
    let fd = Errno::result(result)?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

pub(super) struct Attempts {
    listener: OwnedFd,
    /// The first exec is our own.
    has_started: bool,
}

impl From<OwnedFd> for Attempts {
    fn from(listener: OwnedFd) -> Self {
        Self { listener, has_started: false }
    }
}

impl AsFd for Attempts {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Attempts {
    /// Answers one that waits.
    pub(super) fn answer(&mut self, events: &Channel) -> io::Result<()> {
        // SAFETY: the struct is plain numbers, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request writes one such struct.
        if unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) }
            != 0
        {
            // Its caller has died.
            return Ok(());
        }
        let mut reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        let attempt = read(&call).filter(|_| std::mem::replace(&mut self.has_started, true));
        match attempt.map(|attempt| ask(attempt, events)).transpose()?.flatten() {
            Some(refusal) => reply.error = -refusal,
            None => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        }
        // SAFETY: the request reads one such struct. It fails only if the caller has died.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply) };
        Ok(())
    }
}

/// The error that the call is to end with, if any.
fn ask(attempt: Attempt, events: &Channel) -> io::Result<Option<i32>> {
    let place = if let Attempt::Connect(place) = attempt { Some(place) } else { None };
    events.send(&Event::Attempt(attempt), &[])?;
    match (events.receive()?.0, place) {
        (Verdict::Refuse, Some(_)) => return Ok(Some(libc::ECONNREFUSED)),
        (Verdict::Refuse, None) => return Ok(Some(libc::EACCES)),
        // If the place is taken, that is by our listener for an earlier connection.
        (Verdict::Serve, Some(place)) if let Ok(listener) = TcpListener::bind(place) => {
            listener.set_nonblocking(true)?;
            events.send(&Event::Listener, &[listener.into()])?;
        }
        _ => {}
    }
    Ok(None)
}

/// Nothing for a call that does not concern us, or that is bound to fail.
fn read(call: &libc::seccomp_notif) -> Option<Attempt> {
    let (thread, [first, second, ..]) = (call.pid as i32, call.data.args);
    match i64::from(call.data.nr) {
        libc::SYS_connect => {
            let place = address(&memory(thread, second, size_of::<libc::sockaddr_in6>()))?;
            stream_socket(thread, first).map(|_| Attempt::Connect(place))
        }
        libc::SYS_listen => {
            TcpListener::from(stream_socket(thread, first)?).local_addr().ok().map(Attempt::Listen)
        }
        libc::SYS_execve => program(thread, libc::AT_FDCWD, first),
        _ => program(thread, first as i32, second),
    }
}

/// Up to `length` bytes, as far as they are mapped.
fn memory(thread: i32, at: u64, length: usize) -> Vec<u8> {
    let (mut bytes, base) = (vec![0; length], at as usize);
    let in_page = (PAGE - base % PAGE).min(length);
    let pages = [(base, in_page), (base.wrapping_add(in_page), length - in_page)];
    let pages = pages.map(|(base, len)| RemoteIoVec { base, len });
    let read = process_vm_readv(Pid::from_raw(thread), &mut [IoSliceMut::new(&mut bytes)], &pages);
    bytes.truncate(read.unwrap_or(0));
    bytes
}

fn address(bytes: &[u8]) -> Option<SocketAddr> {
    let [family_low, family_high, port_high, port_low, rest @ ..] = bytes else { return None };
    let host = match i32::from(u16::from_ne_bytes([*family_low, *family_high])) {
        libc::AF_INET => Ipv4Addr::from(*rest.first_chunk()?).into(),
        libc::AF_INET6 => Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    // Connecting to the unspecified address reaches loopback.
    let host = if host.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { host };
    Some(SocketAddr::new(host, u16::from_be_bytes([*port_high, *port_low])))
}

/// A copy of a thread's descriptor, if that is a stream socket.
fn stream_socket(thread: i32, fd: u64) -> Option<OwnedFd> {
    let process = procfs::process::Process::new(thread).ok()?.status().ok()?.tgid;
    // SAFETY: it takes no pointer.
    let process = adopt(unsafe { libc::syscall(libc::SYS_pidfd_open, process, 0) }).ok()?;
    // SAFETY: nor does this.
    let socket = adopt(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), fd, 0) }).ok()?;
    (getsockopt(&socket, sockopt::SockType) == Ok(SockType::Stream)).then_some(socket)
}

fn program(thread: i32, folder: i32, path: u64) -> Option<Attempt> {
    let named = CStr::from_bytes_until_nul(&memory(thread, path, PAGE)).ok()?.to_string_lossy().into_owned();
    let own = format!("/proc/{thread}");
    let start = if folder == libc::AT_FDCWD { format!("{own}/cwd") } else { format!("{own}/fd/{folder}") };
    let from_inside = [("/proc/self", own.clone()), ("/dev/fd", format!("{own}/fd"))]
        .into_iter()
        .find_map(|(name, place)| Some(place + named.strip_prefix(name)?));
    let mut path = PathBuf::from(start);
    path.extend(Some(from_inside.as_ref().unwrap_or(&named)).filter(|it| !it.is_empty()));
    // A file in memory has no path but its descriptor's.
    let real = path.exists().then(|| path.canonicalize().unwrap_or(path))?;
    Some(Attempt::Run { named, real: real.to_string_lossy().into_owned() })
}
