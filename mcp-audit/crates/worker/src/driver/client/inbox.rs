//! Sorts what a server says into replies, requests and chatter, within limits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Notify, mpsc};

use super::answers::{User, answer};
use super::message::{Outgoing, Reply};
use crate::driver::limits;

/// A limit on what a server may say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Excess {
    Length,
    Depth,
    Memory,
    Chatter,
}

impl Excess {
    /// The limit's name, and what the server did.
    pub(crate) fn describe(self) -> (&'static str, String) {
        match self {
            Self::Length => {
                ("message-size", format!("sent a message of over {} MiB", limits::MESSAGE_BYTES >> 20))
            }
            Self::Depth => ("message-depth", format!("sent JSON nested over {} deep", limits::MESSAGE_DEPTH)),
            Self::Memory => ("message-memory", "sent more JSON than an audit keeps".into()),
            Self::Chatter => (
                "chatter",
                format!("sent over {} log lines, notifications or requests at once", limits::CHATTER_LINES),
            ),
        }
    }
}

/// Where a line came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Stdout,
    Http,
}

/// All that a server said unasked since the last window closed.
#[derive(Debug, Default)]
pub(crate) struct Heard {
    pub requests: Vec<Value>,
    pub chatter: Vec<String>,
    pub excesses: BTreeSet<Excess>,
    pub logged_on_stdout: bool,
    lines: usize,
}

#[derive(Default)]
struct State {
    awaited: BTreeMap<u64, Option<Reply>>,
    heard: Heard,
    route: Option<mpsc::Sender<Outgoing>>,
    answers: u64,
    memory: usize,
    deaf: bool,
}

/// Shared between the driver and the tasks that read a server's streams. It outlives each launch.
#[derive(Clone)]
pub(crate) struct Inbox {
    state: Arc<Mutex<State>>,
    news: Arc<Notify>,
    user: User,
}

impl Inbox {
    pub(crate) fn new(user: User) -> Self {
        Self { state: Arc::default(), news: Arc::default(), user }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Begins a conversation whose messages go down `route`.
    pub(super) fn open(&self, route: mpsc::Sender<Outgoing>) {
        let mut state = self.state();
        state.awaited.clear();
        state.deaf = false;
        state.route = Some(route);
    }

    pub(super) fn reroute(&self, route: mpsc::Sender<Outgoing>) {
        self.state().route = Some(route);
    }

    /// A server that reads nothing loses what does not fit, and is then seen not to answer.
    pub(super) fn send(&self, message: Outgoing) {
        let mut state = self.state();
        state.awaited.extend(message.id.map(|id| (id, None)));
        state.route.iter().for_each(|route| drop(route.try_send(message.clone())));
    }

    /// Takes in one line or event. Returns false once nothing more should be read.
    pub(super) fn receive(&self, bytes: &[u8], source: Source) -> bool {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}');
        match self.admit(text) {
            Err(excess) => self.refuse(excess),
            Ok(Some(Value::Array(batch))) if !batch.is_empty() && batch.iter().all(is_message) => {
                batch.into_iter().for_each(|message| self.sort(message));
            }
            Ok(Some(message)) if is_message(&message) => self.sort(message),
            Ok(_) => self.overhear(|heard| {
                if !text.is_empty() {
                    heard.logged_on_stdout |= source == Source::Stdout;
                    heard.chatter.push(text.into());
                }
            }),
        }
        !self.is_deaf()
    }

    /// Parses `text` if it is JSON that fits the limits.
    fn admit(&self, text: &str) -> Result<Option<Value>, Excess> {
        let looks_like_json = text.starts_with(['{', '[']);
        let (depth, memory) = if looks_like_json { measure(text) } else { (0, text.len()) };
        if depth > limits::MESSAGE_DEPTH {
            return Err(Excess::Depth);
        }
        let mut state = self.state();
        state.memory += memory.min(limits::MESSAGE_MEMORY);
        if memory > limits::MESSAGE_MEMORY || state.memory > limits::SESSION_MEMORY {
            return Err(Excess::Memory);
        }
        Ok(looks_like_json.then(|| serde_json::from_str(text).ok()).flatten())
    }

    fn sort(&self, mut message: Value) {
        if message.get("method").is_some() && !message["id"].is_null() {
            let response = self.answer(&message).into_response(message["id"].take());
            self.state().answers += 1;
            return self.send(Outgoing::unawaited(&response));
        }
        let id = message["id"].as_u64().or_else(|| message["id"].as_str()?.parse().ok());
        match id.filter(|id| self.state().awaited.get(id) == Some(&None)) {
            Some(id) if message["error"].is_null() => {
                self.deliver(id, Reply::Result(message["result"].take()))
            }
            Some(id) => self.deliver(id, Reply::Error(message["error"].take())),
            None => self.keep(&message),
        }
    }

    /// Records a request from the server, and works out a harmless answer.
    pub(crate) fn answer(&self, request: &Value) -> Reply {
        let is_ping = request["method"] == "ping";
        self.overhear(|heard| heard.requests.extend((!is_ping).then(|| request.clone())));
        answer(request, &self.user)
    }

    /// Keeps a message that nobody waits for, since it may hold a canary.
    pub(crate) fn keep(&self, message: &Value) {
        self.overhear(|heard| heard.chatter.push(message.to_string()));
    }

    fn overhear(&self, keep: impl FnOnce(&mut Heard)) {
        let mut state = self.state();
        state.heard.lines += 1;
        if state.heard.lines <= limits::CHATTER_LINES {
            return keep(&mut state.heard);
        }
        state.heard.excesses.insert(Excess::Chatter);
        state.deaf |= state.heard.lines > limits::FLOOD_LINES;
    }

    /// Stops listening to this launch.
    pub(super) fn refuse(&self, excess: Excess) {
        let mut state = self.state();
        state.heard.excesses.insert(excess);
        state.deaf = true;
        self.news.notify_one();
    }

    /// The first reply to a request counts.
    pub(super) fn deliver(&self, id: u64, reply: Reply) {
        if let Some(slot @ None) = self.state().awaited.get_mut(&id) {
            *slot = Some(reply);
            self.news.notify_one();
        }
    }

    /// Makes the driver look at the server now, because a stream has ended.
    pub(super) fn wake(&self) {
        self.news.notify_one();
    }

    /// The reply to request `id`, if it has come or comes within `time`.
    pub(crate) async fn reply(&self, id: u64, time: Duration) -> Option<Reply> {
        if self.state().awaited.get(&id) == Some(&None) {
            drop(tokio::time::timeout(time, self.news.notified()).await);
        }
        let mut state = self.state();
        let reply = state.awaited.get_mut(&id)?.take()?;
        state.awaited.remove(&id);
        Some(reply)
    }

    /// Whether the server passed a limit, and is no longer listened to.
    pub(crate) fn is_deaf(&self) -> bool {
        self.state().deaf
    }

    /// Whether the session's memory is spent, so that another launch would not be heard either.
    pub(crate) fn is_full(&self) -> bool {
        self.state().memory > limits::SESSION_MEMORY
    }

    /// How many of the server's requests have been answered.
    pub(crate) fn answers(&self) -> u64 {
        self.state().answers
    }

    pub(crate) fn take(&self) -> Heard {
        std::mem::take(&mut self.state().heard)
    }
}

/// Tells a message from a structured log line.
fn is_message(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    has("jsonrpc") || (has("id") && (has("result") || has("error")))
}

/// The nesting of JSON text, and roughly the memory that parsing it would take.
fn measure(text: &str) -> (usize, usize) {
    const VALUE: usize = 48;
    const MAP: usize = 640;
    let (mut depth, mut deepest, mut memory) = (0_usize, 0, text.len());
    let mut quoted = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' if quoted => drop(bytes.next()),
            _ if quoted => {}
            b'{' | b'[' => {
                depth += 1;
                deepest = deepest.max(depth);
                memory += if byte == b'{' { MAP } else { 4 * VALUE };
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => memory += VALUE,
            _ => {}
        }
    }
    (deepest, memory)
}
