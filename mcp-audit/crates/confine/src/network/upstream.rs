//! Reaches real hosts, as the user's own programs would: with their proxy, and the authorities that they trust.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mcp_audit_model::text::explain;
use mcp_audit_targets::permits::{HostRule, hosts_in};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Client, redirect};
use tokio::net::TcpStream;

use crate::grants::{Destination, is_public};
use crate::guard::Guard;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// Besides the system's store, which `SSL_CERT_FILE` replaces.
const TRUST_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];

pub(super) struct Upstream {
    resolver: Arc<Resolver>,
    /// For HTTP/1 and for HTTP/2. Each is made when it is first needed, since reading the trust store takes a while.
    clients: [OnceLock<Result<Client, String>>; 2],
}

/// Lets only a host that is approved by name have a private address.
#[derive(Clone)]
struct Resolver {
    named: Arc<[HostRule]>,
}

impl Upstream {
    pub(super) fn new(guard: &Guard) -> Self {
        let approved =
            guard.grants.hosts.iter().filter(|grant| !grant.is_open()).map(|grant| grant.rule.clone());
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_proxy =
            |name: &str| ["http_proxy", "https_proxy", "all_proxy"].contains(&&*name.to_lowercase());
        let proxies = variables.filter(|(name, _)| is_proxy(name)).flat_map(|(_, value)| hosts_in(&value));
        let all = guard.dry_run.then(|| HostRule::new("*", 0));
        let named = approved.chain(proxies).chain(all).collect();
        Self { resolver: Arc::new(Resolver { named }), clients: Default::default() }
    }

    pub(super) fn client(&self, http2: bool) -> Result<Client, String> {
        let make = || {
            let mut client = Client::builder()
                .redirect(redirect::Policy::none())
                .connect_timeout(CONNECT_LIMIT)
                .dns_resolver(self.resolver.clone());
            let files = TRUST_VARIABLES.iter().filter_map(|name| std::fs::read(std::env::var_os(name)?).ok());
            for certificate in files.flat_map(|pem| Certificate::from_pem_bundle(&pem).unwrap_or_default()) {
                client = client.add_root_certificate(certificate);
            }
            if http2 { client } else { client.http1_only() }.build().map_err(|error| explain(&error))
        };
        self.clients[usize::from(http2)].get_or_init(make).clone()
    }

    pub(super) async fn dial(&self, place: &Destination) -> io::Result<TcpStream> {
        let addresses = match &place.name {
            Some(name) => self.resolver.look_up(name, place.port).await?,
            None if place.address.is_loopback() => {
                tokio::net::lookup_host(("localhost", place.port)).await?.collect()
            }
            None => vec![(place.address, place.port).into()],
        };
        let host = tokio::time::timeout(CONNECT_LIMIT, TcpStream::connect(&addresses[..])).await??;
        host.set_nodelay(true).map(|()| host)
    }
}

impl Resolver {
    async fn look_up(&self, name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let is_named = self.named.iter().any(|rule| rule.has_name(name));
        let found = tokio::net::lookup_host((name, port)).await?;
        let reachable: Vec<_> = found.filter(|it| may_reach(it.ip(), is_named)).collect();
        if reachable.is_empty() {
            let cure = crate::guard::cure("--allow-host", name);
            return Err(io::Error::other(format!("its address is not a public one. {cure}")));
        }
        Ok(reachable)
    }
}

/// No name leads to a link-local address, where clouds keep their credentials.
fn may_reach(address: IpAddr, is_named: bool) -> bool {
    let is_link_local = match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_public(address) || (is_named && !is_link_local)
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move { Ok(Box::new(resolver.look_up(name.as_str(), 0).await?.into_iter()) as Addrs) })
    }
}
