//! Picks methods, tools' names and ids out of JSON-RPC as it flows by, and keeps nothing else.
//!
//! A message comes in pieces of any size, and perhaps with holes, so no parser of whole documents would do.

use std::mem;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

/// The longest key, method, name or id, as it is written.
const TOKEN_BYTES: usize = 256;
/// How much of the end of a message with a hole is kept, to find its id.
const TAIL_BYTES: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Message {
    Request {
        id: Value,
        method: String,
        name: Option<String>,
    },
    Cancellation(Value),
    /// It comes as soon as it is known for one, and again with its id if that was still to come.
    Reply(Option<Value>),
    /// An HTTP request, whose connection has no earlier one under way.
    HttpRequest,
    /// An HTTP response that holds no reply.
    HttpEmptyResponse,
    /// One that leaves the reply to an event stream on another connection, which is not followed.
    HttpAccepted,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Key {
    #[default]
    Other,
    Id,
    Method,
    Params,
    Name,
    RequestId,
}

#[derive(Default)]
enum Place {
    #[default]
    Json,
    /// With how many line ends in a row.
    HttpHead(u8),
    /// With the latest bytes of the line.
    AfterHole(Vec<u8>),
}

/// One direction of a stream.
#[derive(Default)]
pub(super) struct Scanner {
    is_http: bool,
    place: Place,
    object: Object,
}

/// The message under way.
#[derive(Default)]
struct Object {
    depth: u32,
    in_string: bool,
    is_escaped: bool,
    /// Whether a key of the message, or of its `params`, is next.
    at_key: bool,
    in_params: bool,
    key: Key,
    token: Vec<u8>,
    id: Option<Value>,
    method: Option<Value>,
    name: Option<Value>,
    request_id: Option<Value>,
    is_reply: bool,
    owes_id: bool,
}

impl Scanner {
    pub(super) fn new(is_http: bool) -> Self {
        Self { is_http, ..Self::default() }
    }

    /// Says that bytes are missing before the next.
    pub(super) fn skip(&mut self) {
        self.place = Place::AfterHole(Vec::new());
    }

    pub(super) fn feed(&mut self, bytes: &[u8], found: &mut Vec<Message>) {
        if self.is_http && (bytes.starts_with(b"POST /") || bytes.starts_with(b"HTTP/1.")) {
            (self.place, self.object) = (Place::HttpHead(0), Object::default());
            match (bytes[0], bytes.get(9..12)) {
                (b'P', _) => found.push(Message::HttpRequest),
                (_, Some(b"100" | b"200") | None) => {}
                (_, Some(b"202")) => found.push(Message::HttpAccepted),
                _ => found.push(Message::HttpEmptyResponse),
            }
        }
        for &byte in bytes {
            match (&mut self.place, byte) {
                (Place::Json, b'\n') if !self.is_http => self.object = Object::default(),
                (Place::Json, _) => self.object.take(byte, found),
                (Place::HttpHead(_), b'\r') => {}
                (Place::HttpHead(1), b'\n') => self.place = Place::Json,
                (Place::HttpHead(ends), _) => *ends = (byte == b'\n').into(),
                (Place::AfterHole(tail), b'\n') => {
                    let owes_id = mem::take(&mut self.object).owes_id;
                    found.extend(last_id(tail).filter(|_| owes_id).map(|id| Message::Reply(Some(id))));
                    self.place = Place::Json;
                }
                (Place::AfterHole(tail), _) => {
                    if tail.len() >= 2 * TAIL_BYTES {
                        tail.drain(..TAIL_BYTES);
                    }
                    tail.push(byte);
                }
            }
        }
    }
}

/// What stands just before a message's last brace is its own, and no part of its result.
fn last_id(tail: &[u8]) -> Option<Value> {
    static LAST: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?-u),\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    serde_json::from_slice(&LAST.captures(tail)?[1]).ok()
}

impl Object {
    fn take(&mut self, byte: u8, found: &mut Vec<Message>) {
        match byte {
            _ if self.in_string => {
                self.in_string = self.is_escaped || byte != b'"';
                self.is_escaped = !self.is_escaped && byte == b'\\';
                self.keep(byte);
            }
            // Between messages are a batch's brackets, an event stream's fields and the sizes of chunks.
            _ if self.depth == 0 && byte != b'{' => {}
            b'{' | b'[' => {
                self.in_params |= self.depth == 1 && self.key == Key::Params && byte == b'{';
                self.depth = self.depth.saturating_add(1);
                (self.key, self.at_key) = (Key::Other, self.is_of_interest());
            }
            b'}' | b']' => {
                self.end_value();
                self.depth -= 1;
                self.in_params &= self.depth > 1;
                if self.depth == 0 {
                    found.extend(mem::take(self).message());
                }
            }
            b',' => {
                self.end_value();
                self.at_key = self.is_of_interest();
            }
            b':' if self.at_key => self.end_key(found),
            _ => {
                self.in_string = byte == b'"';
                self.keep(byte);
            }
        }
    }

    fn is_of_interest(&self) -> bool {
        self.depth == 1 || (self.depth == 2 && self.in_params)
    }

    /// A token that is too long is cut, and so does not parse.
    fn keep(&mut self, byte: u8) {
        let is_wanted = self.at_key || !matches!(self.key, Key::Other | Key::Params);
        if is_wanted && self.token.len() < TOKEN_BYTES && (self.in_string || !byte.is_ascii_whitespace()) {
            self.token.push(byte);
        }
    }

    fn end_key(&mut self, found: &mut Vec<Message>) {
        let key: String = serde_json::from_slice(&self.token).unwrap_or_default();
        self.token.clear();
        self.at_key = false;
        self.key = match (self.depth, key.as_str()) {
            (1, "id") => Key::Id,
            (1, "method") => Key::Method,
            (1, "params") => Key::Params,
            (2, "name") => Key::Name,
            (2, "requestId") => Key::RequestId,
            (1, "result" | "error") if !self.is_reply => {
                (self.is_reply, self.owes_id) = (true, self.id.is_none());
                found.push(Message::Reply(self.id.clone()));
                Key::Other
            }
            _ => Key::Other,
        };
    }

    fn end_value(&mut self) {
        let value = match mem::take(&mut self.key) {
            Key::Id => Some(&mut self.id),
            Key::Method => Some(&mut self.method),
            Key::Name => Some(&mut self.name),
            Key::RequestId => Some(&mut self.request_id),
            Key::Other | Key::Params => None,
        };
        if let Some(value) = value {
            *value = serde_json::from_slice(&self.token).ok();
        }
        self.token.clear();
        self.at_key = false;
    }

    fn message(self) -> Option<Message> {
        let text = |value: Option<Value>| Some(value?.as_str()?.to_owned());
        match (text(self.method), self.id) {
            (_, id) if self.is_reply => self.owes_id.then_some(Message::Reply(id)),
            (Some(method), Some(id)) => Some(Message::Request { id, method, name: text(self.name) }),
            (Some(method), None) if method == "notifications/cancelled" => {
                self.request_id.map(Message::Cancellation)
            }
            _ => None,
        }
    }
}

/// However bytes are divided, the same is found in them, and what is kept of them is bounded.
pub fn fuzz(data: &[u8]) {
    let scan = |is_http, size: usize, has_holes| {
        let (mut scanner, mut found) = (Scanner::new(is_http), Vec::new());
        for piece in data.chunks(size.max(1)) {
            scanner.feed(piece, &mut found);
            assert!(scanner.object.token.len() <= TOKEN_BYTES);
            if has_holes {
                scanner.skip();
            }
        }
        found
    };
    assert_eq!(scan(false, data.len(), false), scan(false, 3, false));
    drop(
        [(true, false), (true, true), (false, true)].map(|(is_http, has_holes)| scan(is_http, 40, has_holes)),
    );
}
