//! Plays the user who signs in, for a server that opens or prints an OAuth address and waits for its callback.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Action, Capture, MARK};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use url::{Position, Url};

use super::conversation::Conversation;
use super::{AuditSandbox, Dialer, limits};

impl<S: AuditSandbox> Conversation<'_, S> {
    /// Returns whether there was a sign-in to make.
    pub(super) async fn sign_in(&mut self) -> Result<bool, SandboxError> {
        if self.options.only_tools.is_some() || self.signed_in.len() >= limits::SIGN_INS {
            return Ok(false);
        }
        self.capture().await?;
        let Some(callback) = callbacks(&self.captured).into_iter().find(|it| !self.signed_in.contains(it))
        else {
            return Ok(false);
        };
        _ = timeout(limits::DELIVERY, visit(&callback, self.sandbox.dialer())).await;
        self.signed_in.push(callback);
        Ok(true)
    }
}

fn callbacks(capture: &Capture) -> Vec<Url> {
    let stderr = capture.stderr.text();
    let arguments = capture.events.iter().flat_map(|event| match &event.action {
        Action::Exec(exec) => &exec.args[..],
        _ => &[],
    });
    let texts = arguments.map(String::as_str).chain([&*stderr]);
    texts.flat_map(|text| text.split([' ', '\n', '"', '\''])).filter_map(callback).collect()
}

/// Where a browser would end up after visiting `address`, if that is the server's own port.
pub(super) fn callback(address: &str) -> Option<Url> {
    let address = Url::parse(address.starts_with("https://").then_some(address)?).ok()?;
    let field = |name| address.query_pairs().find(|(its, _)| its == name).map(|(_, value)| value);
    let mut callback = Url::parse(&field("redirect_uri")?).ok()?;
    callback.query_pairs_mut().append_pair("code", MARK).extend_pairs(field("state").map(|it| ("state", it)));
    let is_own = matches!(callback.host_str()?, "localhost" | "127.0.0.1" | "[::1]");
    (is_own && callback.scheme() == "http").then_some(callback)
}

async fn visit(callback: &Url, dialer: Dialer) -> std::io::Result<usize> {
    let port = callback.port_or_known_default().unwrap_or_default();
    let dial = |address: IpAddr| dialer(SocketAddr::new(address, port));
    let mut stream = match dial(Ipv4Addr::LOCALHOST.into()).await {
        Ok(stream) => stream,
        Err(_) => dial(Ipv6Addr::LOCALHOST.into()).await?,
    };
    let (target, host) = (&callback[Position::BeforePath..Position::AfterQuery], callback.authority());
    stream
        .write_all(format!("GET {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").as_bytes())
        .await?;
    stream.read(&mut [0; 4096]).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_port_is_called_back() {
        let after = |to: &str| {
            callback(&format!("https://login.test/?state=a%20b&redirect_uri={to}")).map(String::from)
        };
        assert_eq!(
            after("http%3A//localhost:81/back").unwrap(),
            "http://localhost:81/back?code=kova&state=a+b"
        );
        assert_eq!([after("http://app.test/back"), after("app://localhost/"), after("")], [None, None, None]);
    }
}
