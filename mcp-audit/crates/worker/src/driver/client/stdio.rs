//! The stdio transport: a message a line.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use super::inbox::{Excess, Inbox, Source, Unfinished};
use super::message::Outgoing;
use crate::driver::limits;

/// Keeps the server's input open until it is aborted, since many servers exit when that closes.
pub(super) async fn write(mut input: impl AsyncWrite + Unpin, mut outbox: mpsc::Receiver<Outgoing>) {
    while let Some(message) = outbox.recv().await {
        if input.write_all((message.body + "\n").as_bytes()).await.is_err() || input.flush().await.is_err() {
            return;
        }
    }
    std::future::pending().await
}

/// Past a limit the output stays open and unread, so that a flood blocks and costs nothing.
pub(super) async fn read(output: impl AsyncRead + Unpin, inbox: Inbox) {
    let mut output = BufReader::with_capacity(1 << 16, output);
    let mut unfinished = Unfinished::new(&inbox);
    let line = &mut unfinished.bytes;
    loop {
        match (&mut output).take(limits::MESSAGE_BYTES as u64 + 1).read_until(b'\n', line).await {
            Ok(0) | Err(_) => return inbox.wake(),
            Ok(length) if length > limits::MESSAGE_BYTES => break inbox.refuse(Excess::Length),
            Ok(_) if !inbox.receive(line, Source::Stdout) => break,
            // The gateway shares this thread, and buffered lines would never yield to it.
            Ok(_) => {
                line.clear();
                tokio::task::coop::consume_budget().await;
            }
        }
    }
    std::future::pending().await
}
