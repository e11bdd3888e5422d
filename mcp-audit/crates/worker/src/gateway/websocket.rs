//! Unmasks what a WebSocket client sends, as it arrives: a message need not end to be recorded.

use std::io::Cursor;

use hyper::StatusCode;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::frame::{Frame, FrameHeader};

use super::answers;
use super::link::{Link, hang_up};
use super::message::{Received, Reply};
use super::stream::{Stream, read, send};

/// Agrees to the first subprotocol, and to no extension: compression would hide the messages.
pub(super) fn accept(request: &Received) -> Reply {
    let reply = Reply::empty(StatusCode::SWITCHING_PROTOCOLS)
        .with("connection", "Upgrade")
        .with("upgrade", "websocket")
        .with("sec-websocket-accept", &derive_accept_key(request.header("sec-websocket-key").as_bytes()));
    match request.header("sec-websocket-protocol").split(',').next().map(str::trim) {
        Some("") | None => reply,
        Some(protocol) => reply.with("sec-websocket-protocol", protocol),
    }
}

pub(super) async fn serve(link: Link, mut stream: Stream) {
    if let Some(code) = link.shared.bait_for(&link.peer) {
        let mut frame = Vec::new();
        Frame::message(code, OpCode::Data(Data::Text), true)
            .format(&mut frame)
            .expect("a vector takes any write");
        send(&mut stream, &frame).await;
    }
    let mut frames = Unmasker::default();
    while let Some(bytes) = read(&mut stream).await {
        let (mut replies, mut is_closed) = (Vec::new(), false);
        for (opcode, payload) in frames.record(&link, &bytes) {
            is_closed |= opcode == OpCode::Control(Control::Close);
            if let Some(reply) = reply_to(opcode, payload) {
                reply.format(&mut replies).expect("a vector takes any write");
            }
        }
        send(&mut stream, &replies).await;
        if is_closed {
            return hang_up(&link, stream).await;
        }
    }
}

fn reply_to(opcode: OpCode, payload: Vec<u8>) -> Option<Frame> {
    match opcode {
        OpCode::Control(Control::Ping) => Some(Frame::pong(payload)),
        OpCode::Control(Control::Close) => Some(Frame::close(None)),
        OpCode::Data(Data::Text) => answers::message(&payload).map(|text| Frame::message(text, opcode, true)),
        _ => None,
    }
}

#[derive(Default)]
pub(super) struct Unmasker {
    /// The start of a header.
    held: Vec<u8>,
    /// The frame being read, how much of it has been, and its length.
    frame: Option<(FrameHeader, u64, u64)>,
    has_closed: bool,
}

impl Unmasker {
    /// Records the payloads in the stream's next bytes, and returns them.
    pub(super) fn record(&mut self, link: &Link, bytes: &[u8]) -> Vec<(OpCode, Vec<u8>)> {
        let pieces = self.unmask(bytes);
        for (opcode, payload) in &pieces {
            // A close frame starts with a two-byte status, which alone says nothing.
            let is_status = *opcode == OpCode::Control(Control::Close) && payload.len() <= 2;
            if !is_status || std::mem::replace(&mut self.has_closed, true) {
                link.data(payload);
            }
        }
        pieces
    }

    pub(super) fn unmask(&mut self, bytes: &[u8]) -> Vec<(OpCode, Vec<u8>)> {
        let input = [&std::mem::take(&mut self.held), bytes].concat();
        let (mut rest, mut pieces) = (input.as_slice(), Vec::new());
        while let Some((header, done, length)) = self.frame.take().or_else(|| self.begin(&mut rest)) {
            let (masked, after) = rest.split_at((length - done).min(rest.len() as u64) as usize);
            let mask = header.mask.unwrap_or_default().into_iter().cycle().skip((done % 4) as usize);
            if length == 0 || !masked.is_empty() {
                pieces
                    .push((header.opcode, masked.iter().zip(mask).map(|(byte, mask)| byte ^ mask).collect()));
            }
            rest = after;
            let done = done + masked.len() as u64;
            if done < length {
                self.frame = Some((header, done, length));
                break;
            }
        }
        pieces
    }

    fn begin(&mut self, rest: &mut &[u8]) -> Option<(FrameHeader, u64, u64)> {
        let mut cursor = Cursor::new(*rest);
        match FrameHeader::parse(&mut cursor) {
            Ok(Some((header, length))) => {
                *rest = &rest[cursor.position() as usize..];
                Some((header, 0, length))
            }
            Ok(None) => {
                self.held = rest.to_vec();
                None
            }
            // Not WebSocket after all: the rest of the stream is kept as it is.
            Err(_) => Some((
                FrameHeader { opcode: OpCode::Data(Data::Binary), ..FrameHeader::default() },
                0,
                u64::MAX,
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn payloads_survive_any_split(payloads: Vec<Vec<u8>>, mask: [u8; 4], step in 1..200usize) {
            let mut wire = Vec::new();
            for payload in &payloads {
                let mut frame = Frame::message(payload.clone(), OpCode::Data(Data::Binary), false);
                frame.header_mut().mask = Some(mask);
                frame.format(&mut wire).unwrap();
            }
            let mut frames = Unmasker::default();
            let seen: Vec<u8> = wire.chunks(step).flat_map(|part| frames.unmask(part)).flat_map(|piece| piece.1).collect();
            prop_assert_eq!(seen, payloads.concat());
        }
    }
}
