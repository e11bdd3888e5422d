//! Streamable HTTP, and the older HTTP with server-sent events.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, bail};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response};
use mcp_audit_model::manifest::Transport;
use reqwest::Body;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use url::{Position, Url};

use super::events::Events;
use super::inbox::{Excess, Inbox, Source, Unfinished};
use super::message::{Outgoing, Reply};
use super::way::Way;
use crate::driver::limits;

const SESSION: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";

/// Where a server may be listening.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Endpoint {
    pub transport: Transport,
    pub address: SocketAddr,
    pub path: String,
}

pub(super) struct Link {
    endpoint: Endpoint,
    way: Way,
    inbox: Inbox,
    session: Option<HeaderValue>,
    tasks: JoinSet<()>,
    /// The readers of responses that have not ended, by request.
    open: BTreeMap<u64, AbortHandle>,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint, way: Way, inbox: Inbox) -> Self {
        Self { endpoint, way, inbox, session: None, tasks: JoinSet::new(), open: BTreeMap::new() }
    }

    pub(super) async fn run(mut self, mut outbox: mpsc::Receiver<Outgoing>) {
        let target = match self.endpoint.transport {
            Transport::Sse => self.open_events().await,
            _ => Ok(self.endpoint.path.clone()),
        };
        while let Some(message) = outbox.recv().await {
            while self.tasks.try_join_next().is_some() {}
            // Over HTTP a request is cancelled by closing its response.
            if let Some(id) = message.cancels {
                self.open.remove(&id).iter().for_each(AbortHandle::abort);
                continue;
            }
            self.open.retain(|_, reader| !reader.is_finished());
            let sent = match &target {
                Ok(target) => self.post(target, &message).await.map_err(|error| format!("{error:#}")),
                Err(error) => Err(format!("{error:#}")),
            };
            if let (Err(cause), Some(id)) = (sent, message.id) {
                self.inbox.deliver(id, Reply::Undelivered(cause));
            }
        }
    }

    /// Opens the older transport's stream, whose first event says where to post.
    async fn open_events(&mut self) -> anyhow::Result<String> {
        let request = self.request(Method::GET, &self.endpoint.path, &[]).body(Bytes::new())?;
        let response = self.send(request).await?.await?;
        if !is_event_stream(&response) {
            let (status, inbox) = (response.status(), self.inbox.clone());
            self.tasks.spawn(async move { drop(collect(response.into_body(), &inbox).await) });
            bail!("HTTP {status}");
        }
        let (announce, announced) = oneshot::channel();
        self.tasks.spawn(read_events(response.into_body(), self.inbox.clone(), Some(announce)));
        let target = announced.await.context("the event stream named no endpoint")?;
        // Only the path is taken: wherever the server points, we talk to the port that it listens on.
        let url = Url::parse("http://localhost")?.join(&self.endpoint.path)?.join(target.trim())?;
        Ok(url[Position::BeforePath..Position::AfterQuery].into())
    }

    async fn post(&mut self, target: &str, message: &Outgoing) -> anyhow::Result<()> {
        let request = self.request(Method::POST, target, &message.headers);
        let request = request.header(CONTENT_TYPE, "application/json").body(message.body.clone().into())?;
        let response = self.send(request).await?;
        let (inbox, id) = (self.inbox.clone(), message.id);
        let holds_reply = self.endpoint.transport == Transport::Http;
        if let Some(awaited) = id.filter(|_| message.method != "initialize") {
            // The server may ask us something before it replies, so the outbox must keep moving.
            let reading = async move { read_response(response.await, inbox, id, holds_reply).await };
            self.open.insert(awaited, self.tasks.spawn(reading));
            return Ok(());
        }
        let response = response.await?;
        self.session = response.headers().get(SESSION).cloned().or(self.session.take());
        self.tasks.spawn(read_response(Ok(response), inbox, id, holds_reply));
        if holds_reply && message.method == "notifications/initialized" {
            self.listen(message).await?;
        }
        Ok(())
    }

    /// Opens the optional stream on which a server speaks unasked.
    async fn listen(&mut self, after: &Outgoing) -> anyhow::Result<()> {
        let request = self.request(Method::GET, &self.endpoint.path, &after.headers).body(Bytes::new())?;
        let (response, inbox) = (self.send(request).await?, self.inbox.clone());
        self.tasks.spawn(async move {
            match response.await {
                Ok(response) if is_event_stream(&response) => {
                    read_events(response.into_body(), inbox, None).await;
                }
                Ok(response) => drop(collect(response.into_body(), &inbox).await),
                Err(_) => {}
            }
        });
        Ok(())
    }

    fn request(
        &self,
        method: Method,
        target: &str,
        headers: &[(String, String)],
    ) -> hyper::http::request::Builder {
        let request = Request::builder()
            .method(method)
            .uri(target)
            .header(ACCEPT, format!("application/json, {EVENT_STREAM}"));
        let request = self.session.iter().fold(request, |request, session| request.header(SESSION, session));
        headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// Sends it, and returns the response to come.
    async fn send(
        &mut self,
        request: Request<Bytes>,
    ) -> anyhow::Result<impl Future<Output = anyhow::Result<Response<Body>>> + use<>> {
        if self.tasks.len() > limits::OUTBOX {
            bail!("the server holds too many responses open");
        }
        let response = self.way.send(self.endpoint.address, request, &mut self.tasks).await?;
        let inbox = self.inbox.clone();
        Ok(async move { response.await.inspect(|response| keep_head(response, &inbox)) })
    }
}

fn keep_head(response: &Response<Body>, inbox: &Inbox) {
    if let Some(reason) = response.extensions().get::<hyper::ext::ReasonPhrase>() {
        inbox.keep_bytes(reason.as_bytes());
    }
    keep_headers(response.headers(), inbox);
}

fn keep_headers(headers: &HeaderMap, inbox: &Inbox) {
    let lines =
        headers.iter().flat_map(|(name, value)| [name.as_str().as_bytes(), b": ", value.as_bytes(), b"\n"]);
    inbox.keep_bytes(&lines.collect::<Vec<&[u8]>>().concat());
}

fn is_event_stream(response: &Response<Body>) -> bool {
    response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(EVENT_STREAM.as_bytes()))
}

async fn read_response(
    response: anyhow::Result<Response<Body>>,
    inbox: Inbox,
    id: Option<u64>,
    holds_reply: bool,
) {
    let cause = match response {
        Err(error) => format!("{error:#}"),
        Ok(response) => {
            let status = response.status();
            read_body(response, &inbox).await;
            if status.is_success() && !holds_reply {
                return;
            }
            format!("HTTP {status}")
        }
    };
    // This does nothing if the body held the reply.
    id.into_iter().for_each(|id| inbox.deliver(id, Reply::Undelivered(cause.clone())));
}

async fn read_body(response: Response<Body>, inbox: &Inbox) {
    if is_event_stream(&response) {
        return read_events(response.into_body(), inbox.clone(), None).await;
    }
    if let Some(mut body) = collect(response.into_body(), inbox).await {
        inbox.receive(&std::mem::take(&mut body.bytes), Source::Http);
    }
}

/// A whole body. One that breaks off, or that the caller leaves as it is, is kept as chatter.
async fn collect(mut body: Body, inbox: &Inbox) -> Option<Unfinished> {
    let mut all = Unfinished::new(inbox);
    while let Some(frame) = body.frame().await {
        let frame = frame.ok()?;
        frame.trailers_ref().into_iter().for_each(|trailers| keep_headers(trailers, inbox));
        all.bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        if all.bytes.len() > limits::MESSAGE_BYTES {
            inbox.refuse(Excess::Length);
            return None;
        }
    }
    Some(all)
}

/// A stream of events. If it ends inside one, that is kept as it stands.
struct Stream(Events, Unfinished);

impl Drop for Stream {
    fn drop(&mut self) {
        self.1.bytes = self.0.unfinished();
    }
}

async fn read_events(mut body: Body, inbox: Inbox, mut announce: Option<oneshot::Sender<String>>) {
    let mut stream = Stream(Events::default(), Unfinished::new(&inbox));
    while let Some(Ok(frame)) = body.frame().await {
        frame.trailers_ref().into_iter().for_each(|trailers| keep_headers(trailers, &inbox));
        let events = match stream.0.feed(frame.data_ref().map_or(&[], |data| data)) {
            Ok(events) => events,
            Err(excess) => return inbox.refuse(excess),
        };
        for event in events {
            inbox.keep_bytes(&event.other);
            if let Some(announce) = announce.take_if(|_| event.name == b"endpoint") {
                inbox.keep_bytes(&event.data);
                drop(announce.send(String::from_utf8_lossy(&event.data).into()));
            } else if inbox.is_deaf() || !event.data.is_empty() && !inbox.receive(&event.data, Source::Http) {
                return;
            }
        }
    }
    inbox.wake();
}
