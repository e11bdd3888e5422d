//! Splits a stream of server-sent events, holding no more than one message's worth.

use super::inbox::Excess;
use crate::driver::limits;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Event {
    pub name: Vec<u8>,
    pub data: Vec<u8>,
    /// Its other lines: comments, ids and a name that no client knows.
    pub other: Vec<u8>,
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
        if self.line.len() + self.event.data.len() + self.event.other.len() > limits::MESSAGE_BYTES {
            return Err(Excess::Length);
        }
        Ok(events)
    }

    /// What has come of an event that is not complete.
    pub(super) fn unfinished(&self) -> Vec<u8> {
        [&self.event.other[..], &self.event.data, &self.line].concat()
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = std::mem::take(&mut self.line);
        let name = line.strip_prefix(b"event:").map(<[u8]>::trim_ascii);
        if line.is_empty() {
            return Some(std::mem::take(&mut self.event)).filter(|event| *event != Event::default());
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.event.data.extend(data.iter().chain(b"\n"));
        } else if let Some(name @ (b"message" | b"endpoint")) = name {
            self.event.name = name.into();
        } else {
            self.event.other.extend(line.iter().chain(b"\n"));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_stream_is_cut() {
        let stream = b": hello\r\n\r\nevent: endpoint\r\ndata: /a\r\n\r\ndata:1\rdata:2\n\ndata: unfinished";
        let expected = [
            Event { other: b": hello\n".into(), ..Event::default() },
            Event { name: b"endpoint".into(), data: b" /a\n".into(), ..Event::default() },
            Event { data: b"1\n2\n".into(), ..Event::default() },
        ];
        for cut in 0..stream.len() {
            let mut events = Events::default();
            let mut seen = events.feed(&stream[..cut]).unwrap();
            seen.extend(events.feed(&stream[cut..]).unwrap());
            assert_eq!(seen, expected, "cut at {cut}");
            assert_eq!(events.unfinished(), b"data: unfinished");
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        assert_eq!(Events::default().feed(&vec![b'x'; limits::MESSAGE_BYTES + 1]), Err(Excess::Length));
    }
}
