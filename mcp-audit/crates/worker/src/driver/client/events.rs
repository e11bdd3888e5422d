//! Splits a stream of server-sent events, holding no more than one message's worth.

use super::inbox::Excess;
use crate::driver::limits;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Event {
    pub name: Vec<u8>,
    pub data: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Events {
    line: Vec<u8>,
    event: Event,
    after_return: bool,
}

impl Events {
    /// The events that `chunk` completes.
    pub(super) fn feed(&mut self, chunk: &[u8]) -> Result<Vec<Event>, Excess> {
        let mut events = Vec::new();
        for &byte in chunk {
            match (byte, std::mem::replace(&mut self.after_return, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\n' | b'\r', _) => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
        }
        if self.line.len() + self.event.data.len() > limits::MESSAGE_BYTES {
            return Err(Excess::Length);
        }
        Ok(events)
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = std::mem::take(&mut self.line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.event.data.extend(data.iter().chain(b"\n"));
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.event.name = name.trim_ascii().into();
        }
        line.is_empty().then(|| std::mem::take(&mut self.event)).filter(|event| !event.data.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_stream_is_cut() {
        let stream = b": hello\r\n\r\nevent: endpoint\r\ndata: /a\r\n\r\ndata:1\rdata:2\n\ndata: unfinished";
        let expected = [
            Event { name: b"endpoint".into(), data: b" /a\n".into() },
            Event { name: Vec::new(), data: b"1\n2\n".into() },
        ];
        for cut in 0..stream.len() {
            let mut events = Events::default();
            let mut seen = events.feed(&stream[..cut]).unwrap();
            seen.extend(events.feed(&stream[cut..]).unwrap());
            assert_eq!(seen, expected, "cut at {cut}");
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        assert_eq!(Events::default().feed(&vec![b'x'; limits::MESSAGE_BYTES + 1]), Err(Excess::Length));
    }
}
