//! The bytes of one layer of a connection, whatever carries them.

use std::io::Cursor;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::limits;

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub(super) type Stream = Box<dyn Duplex>;

/// The next bytes, or `None` at the end. Nothing is lost if the wait is given up.
pub(super) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(limits::READ);
    stream.read_buf(&mut bytes).await.ok().filter(|&length| length > 0).map(|_| bytes)
}

/// Sends what it can. Whether the other side is still there shows on the next read.
pub(super) async fn send(stream: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) {
    if stream.write_all(bytes).await.is_ok() {
        let _ = stream.flush().await;
    }
}

/// The stream as it was before `first` was read from it.
pub(super) fn replay(first: Vec<u8>, stream: Stream) -> Stream {
    let (reader, writer) = tokio::io::split(stream);
    Box::new(tokio::io::join(Cursor::new(first).chain(reader), writer))
}
