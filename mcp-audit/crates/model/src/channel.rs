//! Messages and descriptors between two of our own processes.
//!
//! A frame is a length and then JSON. Descriptors travel with the length.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FRAME_LIMIT: usize = 1 << 30;
const DESCRIPTOR_LIMIT: usize = 16;
/// How long a peer may stall in the middle of a frame.
const STALL_LIMIT: Duration = Duration::from_secs(120);

pub struct Channel(UnixStream);

impl Channel {
    /// Our end, and the end to give a child as its stdin.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        Self::pair_with_limit(STALL_LIMIT)
    }

    /// The same, where our end fails with `WouldBlock` once the peer has kept it waiting for `stall`.
    pub fn pair_with_limit(stall: Duration) -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(stall))?;
        ours.set_write_timeout(Some(stall))?;
        Ok((Self(ours), theirs.into()))
    }

    /// The child's end.
    pub fn from_stdin() -> io::Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    pub fn send(&self, message: &impl Serialize, descriptors: &[OwnedFd]) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        if body.len() > FRAME_LIMIT {
            return Err(io::Error::other("a message is larger than 1 GiB"));
        }
        let length = (body.len() as u32).to_le_bytes();
        let raw: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
        let rights = [ControlMessage::ScmRights(&raw)];
        let control = if raw.is_empty() { &[][..] } else { &rights };
        let header = [IoSlice::new(&length)];
        let sent =
            retry(|| sendmsg::<()>(self.0.as_raw_fd(), &header, control, MsgFlags::MSG_NOSIGNAL, None))?;
        (&self.0).write_all(&length[sent..])?;
        (&self.0).write_all(&body)
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut length = [0; 4];
        let (read, raw) = retry(|| {
            let mut space = nix::cmsg_space!([RawFd; DESCRIPTOR_LIMIT]);
            let mut header = [IoSliceMut::new(&mut length)];
            let message =
                recvmsg::<()>(self.0.as_raw_fd(), &mut header, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
            let rights = message.cmsgs()?.flat_map(|control| match control {
                ControlMessageOwned::ScmRights(raw) => raw,
                _ => Vec::new(),
            });
            Ok((message.bytes, rights.collect::<Vec<_>>()))
        })?;
        // SAFETY: the kernel has just made these descriptors for us, and nothing else knows them.
        let descriptors = raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }).collect();
        (&self.0).read_exact(&mut length[read..])?;
        let length = u32::from_le_bytes(length) as usize;
        if length > FRAME_LIMIT {
            return Err(io::Error::other("a message is larger than 1 GiB"));
        }
        let mut body = vec![0; length];
        (&self.0).read_exact(&mut body)?;
        Ok((serde_json::from_slice(&body)?, descriptors))
    }

    /// Whether a message, or the peer's end, arrives within `wait`.
    pub fn is_readable(&self, wait: Duration) -> io::Result<bool> {
        let wait = PollTimeout::try_from(wait).unwrap_or(PollTimeout::MAX);
        Ok(retry(|| poll(&mut [PollFd::new(self.as_fd(), PollFlags::POLLIN)], wait))? > 0)
    }
}

impl From<OwnedFd> for Channel {
    fn from(end: OwnedFd) -> Self {
        Self(end.into())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Bytes as a descriptor, to pass to another process.
pub fn memory_file(bytes: &[u8]) -> io::Result<OwnedFd> {
    let mut file = File::from(memfd_create("mcp-audit", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

fn retry<T>(mut call: impl FnMut() -> nix::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return Ok(result?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_arrives_with_its_descriptors_and_the_end_is_an_error() {
        let (ours, theirs) = Channel::pair().unwrap();
        let theirs = Channel(theirs.into());
        let (reader, mut writer) = io::pipe().unwrap();
        ours.send(&"hello", &[reader.into()]).unwrap();
        drop(ours);

        let (text, mut descriptors) = theirs.receive::<String>().unwrap();
        writer.write_all(b"through").unwrap();
        drop(writer);
        assert_eq!(text, "hello");
        assert_eq!(io::read_to_string(File::from(descriptors.remove(0))).unwrap(), "through");
        assert_eq!(theirs.receive::<String>().unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
