//! A small JSON-RPC client for MCP.
//!
//! It is written here because an audit needs what a library hides: raw definitions, lines that are not
//! messages, and a limit on everything that a server sends.

mod answers;
mod era;
mod events;
mod http;
mod inbox;
mod message;
mod stdio;
mod way;

pub(super) use answers::{METHOD_NOT_FOUND, User};

use data_encoding::BASE64;
use mcp_audit_model::manifest::Transport;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::message::Outgoing;
use self::way::Way;
use super::persona::Persona;
use super::{Dialer, Pipes, limits};

pub(super) use era::{Era, STATELESS};
pub(super) use http::Endpoint;
pub(super) use inbox::{Inbox, UNUSED};
pub(super) use message::Reply;
pub(crate) use way::Remote;

/// The streams of one launch.
pub(super) struct Client {
    inbox: Inbox,
    reader: AbortOnDrop,
    writer: AbortOnDrop,
    stdin: mpsc::Sender<Outgoing>,
    link: Option<(Endpoint, AbortOnDrop)>,
    persona: &'static Persona,
    last_id: u64,
    /// Empty until one is agreed.
    pub revision: String,
}

impl Client {
    pub(super) fn new(pipes: Pipes, inbox: Inbox, persona: &'static Persona) -> Self {
        let (stdin, outbox) = mpsc::channel(limits::OUTBOX);
        inbox.open(stdin.clone());
        let writer = spawn(stdio::write(pipes.input, outbox));
        let reader = spawn(stdio::read(pipes.output, inbox.clone()));
        Self { inbox, reader, writer, stdin, link: None, persona, last_id: 0, revision: String::new() }
    }

    /// Closes the server's input, and our connections to it.
    pub(super) async fn close_input(&mut self) {
        self.link = None;
        self.writer.shutdown().await;
    }

    /// Reads what the server wrote as it ended.
    pub(super) async fn finish(mut self) {
        drop(tokio::time::timeout(limits::IDLE_AFTER, self.reader.join_next()).await);
        self.reader.shutdown().await;
    }

    /// Talks to `endpoint` from now on, or over stdio again.
    pub(super) fn switch(&mut self, endpoint: Option<&Endpoint>, dialer: Dialer) {
        self.link = None;
        self.revision.clear();
        let Some(endpoint) = endpoint else { return self.inbox.reroute(self.stdin.clone()) };
        self.open(endpoint, Way::Sandbox(dialer));
    }

    /// Talks to a server that runs elsewhere from now on.
    pub(super) fn reach(&mut self, transport: Transport, remote: &Remote) {
        self.revision.clear();
        let endpoint = Endpoint { transport, address: ([0, 0, 0, 0], 0).into(), path: remote.path() };
        self.open(&endpoint, Way::Remote(remote.clone()));
    }

    fn open(&mut self, endpoint: &Endpoint, way: Way) {
        let (route, outbox) = mpsc::channel(limits::OUTBOX);
        self.inbox.reroute(route);
        let link = http::Link::new(endpoint.clone(), way, self.inbox.clone());
        self.link = Some((endpoint.clone(), spawn(link.run(outbox))));
    }

    /// Where the server answers, unless that is on stdio.
    pub(super) fn endpoint(&self) -> Option<&Endpoint> {
        self.link.as_ref().map(|(endpoint, _)| endpoint)
    }

    pub(super) fn transport(&self) -> Transport {
        self.endpoint().map_or(Transport::Stdio, |endpoint| endpoint.transport)
    }

    /// Sends the request that opens `era`, and returns its id.
    pub(super) fn greet(&mut self, era: Era) -> u64 {
        match era {
            Era::Handshake => self.initialize(&era.capabilities(self.persona)),
            Era::Stateless => {
                self.revision = STATELESS.into();
                self.request(era.greeting(), json!({}), &Value::Null)
            }
        }
    }

    /// Sends `initialize` as a client of the first revisions would.
    pub(super) fn greet_plainly(&mut self) -> u64 {
        self.initialize(&era::basic_capabilities())
    }

    fn initialize(&mut self, capabilities: &Value) -> u64 {
        self.revision.clear();
        let revision = era::WITH_HANDSHAKE;
        let params = json!({ "protocolVersion": revision, "capabilities": capabilities, "clientInfo": self.persona.client_info() });
        self.request(Era::Handshake.greeting(), params, &Value::Null)
    }

    /// Asks for `notifications` in the stateless revision. The request stays open until it is cancelled.
    pub(super) fn listen(&mut self, notifications: &Value) -> u64 {
        self.request("subscriptions/listen", json!({ "notifications": notifications }), &Value::Null)
    }

    pub(super) fn cancel(&self, id: u64) {
        let message =
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } });
        self.inbox.send(Outgoing { cancels: Some(id), ..Outgoing::unawaited(&message) });
    }

    /// Sends a request, and returns its id. `schema` is a called tool's, which may ask for HTTP headers.
    pub(super) fn request(&mut self, method: &str, mut params: Value, schema: &Value) -> u64 {
        self.last_id += 1;
        let mut headers = self.headers();
        if self.revision == STATELESS {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientInfo": self.persona.client_info(),
                "io.modelcontextprotocol/clientCapabilities": Era::Stateless.capabilities(self.persona),
            });
            headers.push(("mcp-method".into(), method.into()));
            let name = params.get("name").or(params.get("uri")).or(params.get("taskId"));
            headers.extend(name.map(|name| ("mcp-name".into(), header_value(name))));
            mirror(schema, &params["arguments"], &mut headers);
        }
        if matches!(method, "tools/call" | "resources/read" | "prompts/get") {
            params["_meta"]["progressToken"] = self.last_id.into();
            self.inbox.expect_progress(self.last_id);
        }
        let message = json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params });
        self.inbox.send(Outgoing { id: Some(self.last_id), headers, ..Outgoing::unawaited(&message) });
        self.last_id
    }

    pub(super) fn notify(&self, method: &str) {
        let message = Outgoing::unawaited(&json!({ "jsonrpc": "2.0", "method": method }));
        self.inbox.send(Outgoing { headers: self.headers(), ..message });
    }

    fn headers(&self) -> Vec<(String, String)> {
        let revision = Some(self.revision.as_str()).filter(|revision| !revision.is_empty());
        revision
            .map(|revision| ("mcp-protocol-version".into(), header_value(&revision.into())))
            .into_iter()
            .collect()
    }
}

/// A task that ends when this is dropped.
type AbortOnDrop = JoinSet<()>;

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDrop {
    JoinSet::from_iter([task])
}

/// Copies each argument that is marked `x-mcp-header` into a header.
fn mirror(schema: &Value, arguments: &Value, headers: &mut Vec<(String, String)>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        match (property["x-mcp-header"].as_str(), &arguments[name]) {
            (_, Value::Null) => {}
            (Some(header), value) => headers.push((format!("mcp-param-{header}"), header_value(value))),
            (None, value) => mirror(property, value, headers),
        }
    }
}

fn header_value(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_plain && text.trim() == text && !text.starts_with("=?base64?") {
        return text;
    }
    format!("=?base64?{}?=", BASE64.encode(text.as_bytes()))
}

pub(super) fn fuzz(data: &[u8]) {
    let _ = events::Events::default().feed(data);
    let inbox = Inbox::new(User { folder: String::new(), agrees: true });
    data.split(|&byte| byte == b'|').for_each(|line| _ = inbox.receive(line, inbox::Source::Stdout));
}
