//! A program's stderr or stdout, read as it comes so that the program never blocks on it.

use std::mem;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mcp_audit_model::ending::SandboxError;
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;

use super::link::broken;

/// How long the last of a stream may take to arrive after its writer has ended.
const END_LIMIT: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    overflowed: bool,
}

/// Keeps at most `limit` bytes between two takes. Beyond that the middle goes, and the two ends stay.
pub(super) struct Stream {
    pipe: Arc<pipe::Receiver>,
    buffer: Arc<Mutex<Buffer>>,
    limit: usize,
    reader: JoinHandle<()>,
}

impl Stream {
    pub(super) fn read(descriptor: OwnedFd, limit: usize) -> Result<Self, SandboxError> {
        let pipe = Arc::new(pipe::Receiver::from_owned_fd(descriptor).map_err(broken)?);
        let buffer = Arc::<Mutex<Buffer>>::default();
        let (source, sink) = (Arc::clone(&pipe), Arc::clone(&buffer));
        let reader = tokio::spawn(async move {
            let mut piece = vec![0; 64 << 10];
            while source.readable().await.is_ok() {
                match source.try_read(&mut piece) {
                    Ok(0) => break,
                    Ok(length) => lock(&sink).push(&piece[..length], limit),
                    Err(_) => {}
                }
                // A flood must not starve the gateway, which shares this thread.
                tokio::task::yield_now().await;
            }
        });
        Ok(Self { pipe, buffer, limit, reader })
    }

    /// Waits for the end of a stream whose writers have all ended.
    pub(super) async fn finish(&mut self) {
        if !self.reader.is_finished() {
            let _ = tokio::time::timeout(END_LIMIT, &mut self.reader).await;
        }
    }

    /// Whether every writer has closed it, so that a take gives the last of it.
    pub(super) fn has_ended(&self) -> bool {
        let mut pipe = [PollFd::new(self.pipe.as_fd(), PollFlags::empty())];
        poll(&mut pipe, PollTimeout::ZERO) == Ok(1)
    }

    /// All that was written since the last take, and whether some of it was dropped.
    pub(super) fn take(&self) -> (Vec<u8>, bool) {
        // The reader may not have been woken yet for what is in the pipe.
        // Its writer may have made the pipe larger, and one read empties it.
        let capacity = fcntl(&*self.pipe, FcntlArg::F_GETPIPE_SZ).map_or(self.limit, |size| size as usize);
        let mut piece = vec![0; capacity];
        let length = nix::unistd::read(&*self.pipe, &mut piece).unwrap_or(0);
        let mut buffer = lock(&self.buffer);
        buffer.push(&piece[..length], self.limit);
        let Buffer { bytes, overflowed } = mem::take(&mut *buffer);
        (bytes, overflowed)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

impl Buffer {
    fn push(&mut self, piece: &[u8], limit: usize) {
        self.bytes.extend_from_slice(piece);
        if self.bytes.len() > limit {
            self.bytes.drain(limit / 2..self.bytes.len() - limit / 4);
            self.overflowed = true;
        }
    }
}

fn lock(buffer: &Mutex<Buffer>) -> MutexGuard<'_, Buffer> {
    buffer.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_take_empties_an_enlarged_pipe_and_its_end_is_known() {
        let (reader, mut writer) = std::io::pipe().unwrap();
        fcntl(&writer, FcntlArg::F_SETPIPE_SZ(256 << 10)).unwrap();
        std::io::Write::write_all(&mut writer, &vec![b'.'; 200_000]).unwrap();
        let mut stream = Stream::read(reader.into(), 1 << 20).unwrap();
        assert_eq!((stream.take().0.len(), stream.has_ended()), (200_000, false));
        drop(writer);
        stream.finish().await;
        assert!(stream.has_ended());
    }

    #[test]
    fn a_flood_keeps_its_two_ends() {
        let mut buffer = Buffer::default();
        [&b"start"[..], &[b'.'; 1000], b"end"].iter().for_each(|piece| buffer.push(piece, 100));
        assert!(buffer.overflowed && buffer.bytes.len() <= 100);
        assert!(buffer.bytes.starts_with(b"start") && buffer.bytes.ends_with(b"end"));
    }
}
