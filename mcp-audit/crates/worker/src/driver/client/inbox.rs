//! Sorts what a server says into replies, requests and chatter, within limits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use data_encoding::BASE64;
use serde_json::Value;
use tokio::sync::{Notify, mpsc};

use super::answers::{Answerer, User};
use super::message::{Outgoing, Reply};
use crate::driver::limits;

/// Begins a line of chatter that the server did not volunteer: the part of an answer that we had no use for.
pub(crate) const UNUSED: &str = "(unused) ";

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
    /// The latest progress token that we gave out, and whether progress has been reported under it.
    progress: Option<(u64, bool)>,
    list_changed: bool,
}

/// Shared between the driver and the tasks that read a server's streams. It outlives each launch.
#[derive(Clone)]
pub(crate) struct Inbox {
    state: Arc<Mutex<State>>,
    news: Arc<Notify>,
    answerer: Arc<Mutex<Answerer>>,
}

impl Inbox {
    pub(crate) fn new(user: User) -> Self {
        Self { state: Arc::default(), news: Arc::default(), answerer: Arc::new(Answerer::new(user).into()) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Begins a conversation whose messages go down `route`.
    pub(super) fn open(&self, route: mpsc::Sender<Outgoing>) {
        self.keep_unclaimed();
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
        let is_binary = matches!(text, std::borrow::Cow::Owned(_));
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
        if is_binary {
            self.keep_bytes(bytes);
        }
        !self.is_deaf()
    }

    /// Parses `text` if it is JSON that fits the limits.
    fn admit(&self, text: &str) -> Result<Option<Value>, Excess> {
        let looks_like_json = text.starts_with(['{', '[']);
        let (depth, memory, keys) = if looks_like_json { measure(text) } else { (0, text.len(), 0) };
        if depth > limits::MESSAGE_DEPTH {
            return Err(Excess::Depth);
        }
        self.spend(memory)?;
        let value = looks_like_json.then(|| serde_json::from_str(text).ok()).flatten();
        // Of a key that is written twice, a parser keeps only the last.
        if value.as_ref().is_some_and(|value| count_keys(value) < keys) {
            self.keep(text);
        }
        Ok(value)
    }

    fn spend(&self, memory: usize) -> Result<(), Excess> {
        let mut state = self.state();
        state.memory += memory.min(limits::MESSAGE_MEMORY);
        let fits = memory <= limits::MESSAGE_MEMORY && state.memory <= limits::SESSION_MEMORY;
        if fits { Ok(()) } else { Err(Excess::Memory) }
    }

    fn sort(&self, mut message: Value) {
        if message.get("method").is_some() && !message["id"].is_null() {
            let response = self.answer(&message).into_response(message["id"].take());
            self.state().answers += 1;
            return self.send(Outgoing::unawaited(&response));
        }
        let Some(id) = number(&message["id"]).filter(|id| self.state().awaited.get(id) == Some(&None)) else {
            self.notice(&message);
            return self.overhear(|heard| heard.chatter.push(message.to_string()));
        };
        let reply = match message["error"].is_null() {
            true => Reply::Result(message["result"].take()),
            false => Reply::Error(message["error"].take()),
        };
        let is_telling = |(key, value): (&String, &Value)| match key.as_str() {
            "id" => false,
            "jsonrpc" => value != "2.0",
            "result" | "error" => !value.is_null(),
            _ => true,
        };
        if message.as_object().into_iter().flatten().any(is_telling) {
            self.keep(&message);
        }
        self.deliver(id, reply);
    }

    /// Notes what a notification means for the driver.
    fn notice(&self, notification: &Value) {
        let method = notification["method"].as_str().unwrap_or_default();
        let mut state = self.state();
        state.list_changed |= method.ends_with("/list_changed");
        if let Some((token, reported)) = &mut state.progress {
            *reported |= method == "notifications/progress"
                && number(&notification["params"]["progressToken"]) == Some(*token);
        }
    }

    /// Records a request from the server, and works out a harmless answer.
    pub(crate) fn answer(&self, request: &Value) -> Reply {
        match request["method"] == "ping" {
            true => self.keep(request),
            false => self.overhear(|heard| heard.requests.push(request.clone())),
        }
        self.answerer.lock().unwrap_or_else(PoisonError::into_inner).answer(request)
    }

    /// Keeps what the evidence would otherwise lack, since it may hold a canary.
    pub(crate) fn keep(&self, unused: impl std::fmt::Display) {
        self.overhear(|heard| heard.chatter.push(format!("{UNUSED}{unused}")));
    }

    /// The same for bytes that came outside any message. Those that are not text are kept as base64.
    pub(super) fn keep_bytes(&self, bytes: &[u8]) {
        match (self.spend(bytes.len()), str::from_utf8(bytes)) {
            (Err(excess), _) => self.refuse(excess),
            (_, Ok(text)) if text.trim().is_empty() => {}
            (_, Ok(text)) => self.keep(text),
            (_, Err(_)) => self.keep(BASE64.encode(bytes)),
        }
    }

    /// Keeps the replies that came when nobody was waiting any more.
    fn keep_unclaimed(&self) {
        let late: Vec<_> = self.state().awaited.extract_if(.., |_, reply| reply.is_some()).collect();
        late.into_iter().filter_map(|(_, reply)| reply).for_each(|reply| self.keep(reply.into_value()));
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

    pub(super) fn expect_progress(&self, token: u64) {
        self.state().progress = Some((token, false));
    }

    /// Whether the latest call has reported progress since this was last asked.
    pub(crate) fn take_progress(&self) -> bool {
        self.state().progress.as_mut().is_some_and(|(_, reported)| std::mem::take(reported))
    }

    /// Whether the server has said that a list changed since this was last asked.
    pub(crate) fn take_list_changed(&self) -> bool {
        std::mem::take(&mut self.state().list_changed)
    }

    pub(crate) fn take(&self) -> Heard {
        self.keep_unclaimed();
        std::mem::take(&mut self.state().heard)
    }
}

/// Bytes on their way to being a message. If their reader ends first, they are kept as they stand.
pub(super) struct Unfinished {
    pub bytes: Vec<u8>,
    inbox: Inbox,
}

impl Unfinished {
    pub(super) fn new(inbox: &Inbox) -> Self {
        Self { bytes: Vec::new(), inbox: inbox.clone() }
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if !self.inbox.is_deaf() {
            self.inbox.keep_bytes(&self.bytes);
        }
    }
}

/// An id or a token of ours, which some servers send back as text.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.len() + fields.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}

/// Tells a message from a structured log line.
fn is_message(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    has("jsonrpc") || (has("id") && (has("result") || has("error")))
}

/// The nesting of JSON text, roughly the memory that parsing it would take, and how many keys it has.
fn measure(text: &str) -> (usize, usize, usize) {
    const VALUE: usize = 48;
    const MAP: usize = 640;
    let (mut depth, mut deepest, mut memory, mut keys) = (0_usize, 0, text.len(), 0);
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
            b':' => keys += 1,
            _ => {}
        }
    }
    (deepest, memory, keys)
}
