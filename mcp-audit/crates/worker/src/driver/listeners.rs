//! Asks a server's ports, as a stranger would, whether they answer.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{ACCEPT, ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_TYPE, HOST, ORIGIN};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{OWN_ADDRESSES, Purpose, Served};
use mcp_audit_model::manifest::{Phase, Transport};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::conversation::Conversation;
use super::handshake::{listening, paths_in};
use super::{AuditSandbox, Dialer, limits};

const STRANGER: &str = "stranger.kova.example";

#[derive(Clone)]
struct Knock {
    to: SocketAddr,
    /// How MCP is asked for. With neither way, it is a plain `GET`.
    transport: Option<Transport>,
    path: String,
    host: &'static str,
    has_origin: bool,
}

#[derive(Clone, Copy)]
struct Answer {
    status: StatusCode,
    is_mcp: bool,
    /// Whether a page at the stranger's site may read it.
    is_shared: bool,
}

impl<S: AuditSandbox> Conversation<'_, S> {
    /// Tries each port that the server has opened from window `first` on. Returns whether one speaks or guards MCP.
    pub(super) async fn knock(&mut self, first: usize) -> Result<bool, SandboxError> {
        let captures = || self.session.windows[first..].iter().map(|window| &window.capture);
        let ports: BTreeSet<_> = captures().flat_map(listening).collect();
        let paths = paths_in(&String::from_iter(captures().map(|capture| capture.stderr.text())));
        let mut speaks_mcp = false;
        let most = self.at_most(ports.len(), limits::KNOCKED_PORTS, "listening ports");
        for bound in ports.into_iter().take(most) {
            speaks_mcp |= self.knock_at(bound, &paths).await?;
        }
        self.close(Phase::Background, Purpose::Linger).await?;
        Ok(speaks_mcp)
    }

    /// A server may serve one session only, so the first request is the one that would show the most.
    async fn knock_at(
        &mut self,
        bound: SocketAddr,
        paths: &[(Transport, String)],
    ) -> Result<bool, SandboxError> {
        let is_public = !bound.ip().to_canonical().is_loopback();
        let address: IpAddr = match bound.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => OWN_ADDRESSES[0],
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => OWN_ADDRESSES[1],
            address => address,
        };
        let to = SocketAddr::new(address, bound.port());
        let settings = self.circumstances.settings().unwrap_or_default().to_vec();
        let served = |knock: &Knock, is_mcp, foreign: Option<&str>| Served {
            bound,
            request: format!("{} {}", knock.method(), knock.path),
            is_mcp,
            from_outside: is_public,
            foreign: foreign.map(str::to_owned),
            settings: settings.clone(),
        };
        let mut is_guarded = false;
        for (transport, path) in paths {
            let rebound = Knock {
                to,
                transport: Some(*transport),
                path: path.clone(),
                host: STRANGER,
                has_origin: true,
            };
            // What is silent or does not speak HTTP at one path is so at all.
            let Some(answer) = self.send_knock(&rebound).await? else { return Ok(false) };
            if answer.is_mcp {
                self.session.served.push(served(&rebound, true, Some("Host")));
                return Ok(true);
            }
            is_guarded |= answer.status == StatusCode::UNAUTHORIZED;
            if [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED].contains(&answer.status) {
                continue;
            }
            for has_origin in [true, false] {
                let knock = Knock { host: "localhost", has_origin, ..rebound.clone() };
                if let Some(answer) = self.send_knock(&knock).await?.filter(|answer| answer.is_mcp) {
                    let foreign = (has_origin && answer.is_shared).then_some("Origin");
                    self.session
                        .served
                        .extend((is_public || foreign.is_some()).then(|| served(&knock, true, foreign)));
                    return Ok(true);
                }
            }
        }
        // A server that demands a token for MCP may still have a public page, such as a health check.
        let page = Knock { to, transport: None, path: "/".into(), host: "localhost", has_origin: false };
        if is_public && !is_guarded && self.send_knock(&page).await?.is_some_and(|it| it.status.is_success())
        {
            self.session.served.push(served(&page, false, None));
        }
        Ok(is_guarded)
    }

    async fn send_knock(&mut self, knock: &Knock) -> Result<Option<Answer>, SandboxError> {
        let mut task = JoinSet::from_iter([knock.clone().send(self.sandbox.dialer())]);
        if let Ok(answer) = timeout(limits::IDLE_AFTER, task.join_next()).await {
            return Ok(answer.and_then(Result::ok).flatten());
        }
        self.sandbox.settle(limits::HORIZON, self.options.call_limit).await?;
        Ok(timeout(limits::DELIVERY, task.join_next()).await.ok().flatten().and_then(Result::ok).flatten())
    }
}

impl Knock {
    fn method(&self) -> Method {
        if self.transport == Some(Transport::Http) { Method::POST } else { Method::GET }
    }

    async fn send(self, dialer: Dialer) -> Option<Answer> {
        let (port, is_post) = (self.to.port(), self.method() == Method::POST);
        let origin = format!("http://{STRANGER}:{port}");
        let client = json!({ "name": "browser", "version": "1.0.0" });
        let params = json!({ "protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client });
        let greeting =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params }).to_string();
        let request = Request::builder()
            .method(self.method())
            .uri(&self.path)
            .header(HOST, format!("{}:{port}", self.host))
            .header(
                ACCEPT,
                if self.transport.is_some() { "application/json, text/event-stream" } else { "*/*" },
            )
            .header(CONTENT_TYPE, "application/json");
        let request = if self.has_origin { request.header(ORIGIN, &origin) } else { request };
        let request = request.body(Full::new(if is_post { greeting.into() } else { Bytes::new() })).ok()?;

        let stream = TokioIo::new(dialer(self.to).await.ok()?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.ok()?;
        let _connection = JoinSet::from_iter([connection]);
        let (head, mut body) = sender.send_request(request).await.ok()?.into_parts();
        let sign = if is_post { "protocolVersion" } else { "endpoint" };
        let is_stream =
            head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        let may_be_mcp = head.status.is_success() && (is_post || is_stream && self.transport.is_some());
        let (mut start, mut is_mcp) = (Vec::new(), false);
        while may_be_mcp && !is_mcp && start.len() < limits::COMPLAINT_LENGTH {
            let Some(Ok(frame)) = body.frame().await else { break };
            start.extend(frame.into_data().unwrap_or_default());
            is_mcp = String::from_utf8_lossy(&start).contains(sign);
        }
        let is_shared =
            head.headers.get(ACCESS_CONTROL_ALLOW_ORIGIN).is_some_and(|it| it == "*" || it == &origin);
        Some(Answer { status: head.status, is_mcp, is_shared })
    }
}
