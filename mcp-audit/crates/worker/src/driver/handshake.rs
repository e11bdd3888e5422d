//! Finds the transport and the revision that a launched server speaks.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Action, Address, Capture, SocketOperation};
use mcp_audit_model::manifest::{Outcome, Protocol, Transport};
use mcp_audit_model::text::shorten;
use mcp_audit_targets::target::Listens;
use regex::Regex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::client::{Endpoint, Era, Reply, STATELESS};
use super::conversation::{Answer, Conversation, Silence};
use super::tokenize::pattern;
use super::wait_budget::WaitBudget;
use super::{AuditSandbox, limits};

/// Where servers usually answer, in the order tried.
const USUAL_PATHS: [(Transport, &str); 5] = [
    (Transport::Http, "/mcp"),
    (Transport::Sse, "/sse"),
    (Transport::Http, "/"),
    (Transport::Sse, "/mcp"),
    (Transport::Sse, "/"),
];

/// Why a launch did not serve.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Failure {
    Silent(Silence),
    /// It answered with this error.
    Declined(String),
    /// It listens, but its likeliest endpoint gave this answer.
    NoEndpoint(String),
}

type Greeting = Result<Protocol, Failure>;

impl<S: AuditSandbox> Conversation<'_, S> {
    /// Greets the server in the conversation's era, on whichever transport it answers.
    pub(super) async fn handshake(&mut self, listens: Option<&Listens>) -> Result<Greeting, SandboxError> {
        let began = Instant::now();
        let greeting = self.find_transport(listens).await;
        self.greeted_in = began.elapsed();
        greeting
    }

    async fn find_transport(&mut self, listens: Option<&Listens>) -> Result<Greeting, SandboxError> {
        let listens = listens.filter(|listens| listens.transport != Transport::Stdio);
        let mut budget = WaitBudget::new(self.options.start_limit);
        let id = self.greet(self.era)?;
        let (mut tried, mut refusal) = (Vec::new(), None);
        loop {
            let answer = self.poll(id, &mut budget).await?;
            let is_silent = matches!(answer, Some(Err(Silence::Stuck | Silence::OutOfTime)));
            if is_silent || (answer.is_none() && budget.asleep >= limits::HORIZON) {
                budget.asleep = Default::default();
                match self.try_listeners(listens, &mut tried).await? {
                    Some(Ok(protocol)) => return Ok(Ok(protocol)),
                    Some(Err(failure)) => refusal = Some(failure),
                    None => {}
                }
            }
            match (answer, refusal.take_if(|_| is_silent)) {
                (_, Some(refusal)) => return Ok(Err(refusal)),
                (Some(answer), None) => return self.agree(answer).await,
                (None, None) => {}
            }
        }
    }

    /// Tries each endpoint not yet `tried`. Unless one serves, the client is left on stdio.
    async fn try_listeners(
        &mut self,
        listens: Option<&Listens>,
        tried: &mut Vec<Endpoint>,
    ) -> Result<Option<Greeting>, SandboxError> {
        self.capture().await?;
        let mut first_failure = None;
        let mut mute = BTreeSet::new();
        for endpoint in endpoints(&self.captured, listens) {
            if tried.contains(&endpoint) || tried.len() >= limits::ENDPOINTS {
                continue;
            }
            let endpoint = tried.push_mut(endpoint);
            if mute.contains(&endpoint.address) {
                continue;
            }
            let dialer = self.sandbox.dialer();
            self.client()?.switch(Some(endpoint), dialer.clone());
            let id = self.greet(self.era)?;
            let answer = self.wait(id, &mut WaitBudget::new(self.options.call_limit)).await?;
            let cause = match self.agree(answer).await? {
                Ok(protocol) => return Ok(Some(Ok(protocol))),
                Err(Failure::Declined(cause) | Failure::NoEndpoint(cause)) => cause,
                Err(Failure::Silent(_)) => {
                    mute.insert(endpoint.address);
                    "no answer".into()
                }
            };
            first_failure.get_or_insert(Failure::NoEndpoint(format!("{}: {cause}", endpoint.path)));
            self.client()?.switch(None, dialer);
        }
        Ok(first_failure.map(Err))
    }

    pub(super) fn greet(&mut self, era: Era) -> Result<u64, SandboxError> {
        Ok(self.client()?.greet(era))
    }

    /// Goes on from the answer to the greeting. A server that refuses `initialize` may be too old for our
    /// capabilities, or know only the stateless revision.
    pub(super) async fn agree(&mut self, mut answer: Answer) -> Result<Greeting, SandboxError> {
        if self.era == Era::Stateless {
            return self.accept(Era::Stateless, answer);
        }
        if let Ok(Reply::Error(error)) = &answer {
            self.inbox.keep(error);
            let id = self.client()?.greet_plainly();
            if let Ok(reply) = self.wait(id, &mut WaitBudget::new(self.options.call_limit)).await? {
                answer = Ok(reply);
            }
        }
        let failure = match self.accept(Era::Handshake, answer)? {
            Err(failure @ (Failure::Declined(_) | Failure::Silent(Silence::Stuck))) => failure,
            settled => return Ok(settled),
        };
        let id = self.greet(Era::Stateless)?;
        let answer = self.wait(id, &mut WaitBudget::new(self.options.call_limit)).await?;
        Ok(self.accept(Era::Stateless, answer)?.or(Err(failure)))
    }

    /// Enters `era`, if that is what the answer to its greeting allows.
    pub(super) fn accept(&mut self, era: Era, answer: Answer) -> Result<Greeting, SandboxError> {
        let (is_result, mut reply) = match answer {
            Ok(reply) => (matches!(reply, Reply::Result(_)), reply.into_value()),
            Err(silence) => return Ok(Err(Failure::Silent(silence))),
        };
        self.inbox.keep(&reply);
        let client = self.client()?;
        match era {
            Era::Handshake if is_result && reply.is_object() => {
                client.revision = shorten(reply["protocolVersion"].as_str().unwrap_or("unknown"), 40).into();
                client.notify("notifications/initialized");
            }
            Era::Stateless if is_result && reply["supportedVersions"].is_array() => {
                client.revision = STATELESS.into();
                client.listen(
                    &json!({ "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true }),
                );
            }
            _ => return Ok(Err(Failure::Declined(message_of(&reply)))),
        }
        let protocol = Protocol {
            revision: client.revision.clone(),
            transport: client.transport(),
            instructions: reply["instructions"].as_str().map(str::to_owned),
            ..Protocol::default()
        };
        (self.era, self.capabilities) = (era, reply["capabilities"].take());
        Ok(Ok(protocol))
    }
}

/// The words of a JSON-RPC error.
pub(super) fn message_of(error: &Value) -> String {
    let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
    shorten(&message, limits::STDERR_WIDTH).into()
}

/// The usual paths, and those in a server's log.
pub(super) fn paths_in(stderr: &str) -> Vec<(Transport, String)> {
    static LOGGED_PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"http://(?:localhost|[0-9.]+|\[[0-9:]+\]):[0-9]+((?:/[\w-]+)+/?)"));
    let logged = LOGGED_PATH.captures_iter(stderr).map(|found| found.extract::<1>().1[0]).take(limits::PORTS);
    let logged = logged.flat_map(|path| [(Transport::Http, path), (Transport::Sse, path)]);
    USUAL_PATHS.into_iter().chain(logged).map(|(transport, path)| (transport, path.into())).collect()
}

/// Where the server may be answering, likeliest first.
fn endpoints(capture: &Capture, listens: Option<&Listens>) -> Vec<Endpoint> {
    let given = listens.and_then(|listens| Some((listens.transport, listens.path.clone()?)));
    let paths: Vec<_> = given.into_iter().chain(paths_in(&capture.stderr.text())).collect();

    let mut addresses: Vec<_> = listening(capture).map(on_loopback).collect();
    let port = listens.and_then(|listens| listens.port);
    addresses.sort_by_key(|address| (Some(address.port()) != port, address.port(), address.is_ipv6()));
    addresses.dedup_by_key(|address| address.port());
    let at = |address| {
        paths.iter().map(move |(transport, path)| Endpoint {
            transport: *transport,
            address,
            path: path.clone(),
        })
    };
    let mut endpoints: Vec<_> = addresses.into_iter().take(limits::PORTS).flat_map(at).collect();
    endpoints.sort_by_key(|endpoint| listens.is_some_and(|listens| listens.transport != endpoint.transport));
    endpoints
}

/// What the ports that were opened in a capture are bound to.
pub(super) fn listening(capture: &Capture) -> impl Iterator<Item = SocketAddr> {
    capture.events.iter().filter(|event| event.outcome == Outcome::Allowed).filter_map(|event| {
        match event.action {
            Action::Socket {
                operation: SocketOperation::Listen, address: Address::Inet(address), ..
            } => Some(address).filter(|address| address.port() != 0),
            _ => None,
        }
    })
}

fn on_loopback(address: SocketAddr) -> SocketAddr {
    let ip = match address {
        _ if !address.ip().is_unspecified() => address.ip(),
        SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    };
    SocketAddr::new(ip, address.port())
}
