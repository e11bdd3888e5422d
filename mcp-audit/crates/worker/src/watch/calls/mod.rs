//! Which of a client's calls were under way at a given time.

mod scanner;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use mcp_audit_model::evidence::Time;
use mcp_audit_model::watch::StreamPiece;
use serde_json::Value;

pub use self::scanner::fuzz;
use self::scanner::{Message, Scanner};

const TOOLS_CALL: &str = "tools/call";
/// The requests that ask a server to do something.
const METHODS: [&str; 3] = [TOOLS_CALL, "resources/read", "prompts/get"];
/// Stands for whatever was in a part of a stream that was not read.
const UNKNOWN: &str = "unknown";
/// How long a call whose reply is not seen counts as under way, and how long an unknown one does.
const CALL_LIMIT: Duration = Duration::from_secs(600);
const UNKNOWN_LIMIT: Duration = Duration::from_secs(60);
/// How long a call is remembered after its end. Some judgements are put off for a second.
const MEMORY: Duration = Duration::from_secs(3);
/// For one container: its streams, its calls under way, and the ended ones that are remembered.
const STREAM_LIMIT: usize = 4096;
const OPEN_LIMIT: usize = 1024;
const ENDED_LIMIT: usize = 8192;

/// All that is kept of a request, besides its id.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub method: &'static str,
    pub tool: Option<String>,
}

impl Call {
    pub(super) fn name(&self) -> &str {
        self.tool.as_deref().unwrap_or(self.method)
    }
}

/// A process and a descriptor.
type StreamId = (u32, u32);

struct Span {
    call: Call,
    stream: StreamId,
    /// An unknown call has none.
    id: Option<Value>,
    from: Time,
    until: Time,
}

#[derive(Default)]
pub(super) struct Calls {
    /// Each direction's scanner, and the position that it has come to.
    streams: HashMap<StreamId, [(Scanner, u64); 2]>,
    open: Vec<Span>,
    ended: VecDeque<Span>,
}

impl Calls {
    /// False if a request may have been missed, or its end will be.
    pub(super) fn absorb(&mut self, piece: &StreamPiece) -> bool {
        let &StreamPiece { time, pid, descriptor, is_outgoing, position, .. } = piece;
        let (stream, is_http) = ((pid, descriptor), descriptor != 0);
        if !is_outgoing && position == 0 {
            self.streams.remove(&stream);
        }
        if self.streams.len() >= STREAM_LIMIT && !self.streams.contains_key(&stream) {
            self.doubt(stream, time);
            return false;
        }
        let both = self.streams.entry(stream).or_insert_with(|| [(); 2].map(|()| (Scanner::new(is_http), 0)));
        let (scanner, expected) = &mut both[usize::from(is_outgoing)];
        let (has_hole, mut found) = (position != *expected, Vec::new());
        if has_hole {
            scanner.skip();
        }
        *expected = position.wrapping_add(piece.bytes.len() as u64);
        scanner.feed(&piece.bytes, &mut found);
        let mut is_whole = is_outgoing || !has_hole;
        for message in found {
            let is_here = |span: &Span| span.stream == stream && span.id.is_some();
            match (message, is_outgoing) {
                (Message::Request { id, method, name }, false) => {
                    let Some(method) = METHODS.into_iter().find(|known| *known == method) else { continue };
                    let call = Call { method, tool: name.filter(|_| method == TOOLS_CALL) };
                    self.end(time, |span| span.until < time);
                    is_whole &= self.open.len() < OPEN_LIMIT;
                    if self.open.len() < OPEN_LIMIT {
                        self.open.push(Span {
                            call,
                            stream,
                            id: Some(id),
                            from: time,
                            until: time.after(CALL_LIMIT),
                        });
                    }
                }
                (Message::HttpRequest, false) | (Message::HttpEmptyResponse, true) => self.end(time, is_here),
                (Message::HttpAccepted, true) => {
                    is_whole &= !self.open.iter().any(is_here);
                    self.end(time, is_here);
                }
                (Message::Reply(_), true) if is_http => self.end(time, is_here),
                (Message::Reply(Some(id)), true) | (Message::Cancellation(id), false) => {
                    self.end(time, |span| is_here(span) && span.id.as_ref() == Some(&id));
                }
                _ => {}
            }
        }
        if !is_whole {
            self.doubt(stream, time);
        }
        is_whole
    }

    pub(super) fn exit(&mut self, pid: u32, time: Time) {
        self.streams.retain(|(owner, _), _| *owner != pid);
        self.end(time, |span| span.stream.0 == pid);
    }

    /// Calls that are alike count as one.
    pub(super) fn during(&self, time: Time) -> BTreeSet<&Call> {
        let spans = self.open.iter().chain(&self.ended);
        spans.filter(|span| (span.from..=span.until).contains(&time)).map(|span| &span.call).collect()
    }

    /// One unknown call is enough for all streams.
    fn doubt(&mut self, stream: StreamId, from: Time) {
        self.end(from, |span| span.id.is_none());
        let call = Call { method: UNKNOWN, tool: None };
        self.open.push(Span { call, stream, id: None, from, until: from.after(UNKNOWN_LIMIT) });
    }

    fn end(&mut self, time: Time, is_over: impl Fn(&Span) -> bool) {
        let ended = self.open.extract_if(.., |span| is_over(span));
        self.ended.extend(ended.map(|span| Span { until: span.until.min(time), ..span }));
        while self.ended.len() > ENDED_LIMIT
            || self.ended.front().is_some_and(|it| it.until.after(MEMORY) < time)
        {
            self.ended.pop_front();
        }
    }
}
