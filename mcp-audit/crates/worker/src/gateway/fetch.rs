//! Relays downloads from the configured registries, adding the token that the sandbox never sees.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Response, StatusCode};
use mcp_audit_model::evidence::{self, Exchange};
use mcp_audit_model::sync::lock;
use mcp_audit_model::text::explain;
use mcp_audit_targets::sources::{Registries, Registry};
use regex::bytes::Regex;
use reqwest::{Certificate, Client, NoProxy, Proxy, redirect};
use url::{Origin, Url};

use super::journal::Journal;
use super::limits;
use super::message::{Received, Reply, remove_hop_by_hop, whole};

/// The only headers that leave the sandbox.
const FORWARDED: [&str; 5] = ["accept", "accept-encoding", "range", "user-agent", "npm-command"];
/// Response headers that may hold a credential.
const WITHHELD: [&str; 2] = ["set-cookie", "authorization"];

pub(super) struct Fetcher {
    client: Client,
    registries: Vec<Registry>,
    /// Origins that an index has sent us to.
    learnt: Mutex<HashMap<Origin, OriginKind>>,
}

/// What a permitted origin serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OriginKind {
    Files,
    /// Its pages name further origins.
    Index,
}

impl Fetcher {
    pub(super) fn new(registries: Registries) -> Result<Self, String> {
        let mut client = Client::builder()
            .no_proxy()
            .http1_only()
            .redirect(redirect::Policy::none())
            .connect_timeout(limits::CONNECT)
            .read_timeout(limits::STALL)
            .danger_accept_invalid_certs(registries.insecure);
        if let Some(proxy) = &registries.proxy {
            // The address may hold a password, so it is not quoted.
            let proxy =
                Proxy::all(proxy).map_err(|_| "the proxy setting is not a URL such as http://host:3128")?;
            client =
                client.proxy(proxy.no_proxy(registries.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        let unusable = |error| format!("the registry's certificates cannot be used: {}", explain(&error));
        for pem in &registries.certificates {
            let certificates = Certificate::from_pem_bundle(pem.as_bytes()).map_err(unusable)?;
            client = certificates.into_iter().fold(client, reqwest::ClientBuilder::add_root_certificate);
        }
        Ok(Self {
            client: client.build().map_err(unusable)?,
            registries: registries.list,
            learnt: Mutex::default(),
        })
    }

    pub(super) async fn relay(
        &self,
        journal: &Arc<Journal>,
        request: &mut Received,
        record: &evidence::Request,
    ) -> Reply {
        let scheme = if record.tls { "https" } else { "http" };
        let Ok(url) = Url::parse(&format!("{scheme}://{}{}", request.authority(), request.target())) else {
            return Reply::text(StatusCode::BAD_REQUEST, "the request names no host");
        };
        let origin = url.origin().ascii_serialization();
        let Some(kind) = self.kind_of(&url) else {
            return Reply::text(StatusCode::FORBIDDEN, format!("{origin} is not a configured registry"));
        };
        if ![Method::GET, Method::HEAD].contains(&request.head.method) {
            return Reply::text(StatusCode::FORBIDDEN, "only GET and HEAD are relayed to a registry");
        }
        let reply = match self.download(&request.head.method, &url, forwarded(request, kind)).await {
            Ok(response) if kind == OriginKind::Index && is_page(&response) => {
                self.read_page(&url, response).await
            }
            Ok(response) => Ok(stream(journal.clone(), record.clone(), origin.clone(), response)),
            Err(cause) => Err(cause),
        };
        reply.unwrap_or_else(|cause| Reply::text(StatusCode::BAD_GATEWAY, format!("{origin} {cause}")))
    }

    fn kind_of(&self, url: &Url) -> Option<OriginKind> {
        let origin = url.origin();
        let configured = self.registries.iter().filter(|registry| registry.url.origin() == origin);
        let kinds = configured
            .map(|registry| if registry.follow_file_links { OriginKind::Index } else { OriginKind::Files });
        kinds.chain(lock(&self.learnt).get(&origin).copied()).max()
    }

    fn learn(&self, origin: Origin, kind: OriginKind) {
        let mut learnt = lock(&self.learnt);
        if learnt.len() < limits::FILE_HOSTS {
            learnt.entry(origin).and_modify(|known| *known = kind.max(*known)).or_insert(kind);
        }
    }

    /// Follows redirects here, so that each hop gets only the token that is meant for it.
    async fn download(
        &self,
        method: &Method,
        url: &Url,
        headers: HeaderMap,
    ) -> Result<reqwest::Response, String> {
        let mut url = url.clone();
        for _ in 0..=limits::REDIRECTS {
            let send = || {
                let request = self.client.request(method.clone(), url.clone()).headers(headers.clone());
                let token = authorization(&self.registries, &url);
                token
                    .into_iter()
                    .fold(request, |request, token| request.header(header::AUTHORIZATION, token))
                    .send()
            };
            let response = match send().await {
                // A connection that was kept may have been closed meanwhile.
                Err(error) if !error.is_timeout() && !error.is_connect() => send().await,
                outcome => outcome,
            };
            let response = response.map_err(failure)?;
            let location =
                response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
            match location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(format!("redirected more than {} times", limits::REDIRECTS))
    }

    /// Learns where an index page keeps its files, before the client can ask for one.
    async fn read_page(&self, asked: &Url, response: reqwest::Response) -> Result<Reply, String> {
        if response.url() != asked {
            // Relative links start from where the page really is, so the client has to know.
            self.learn(response.url().origin(), OriginKind::Index);
            return Ok(Reply::empty(StatusCode::FOUND).with("location", response.url().as_str()));
        }
        let (head, body) = passed_on(response).into_parts();
        let unreadable = |cause: String| format!("sent an index page that cannot be read: {cause}");
        let page = Limited::new(body, limits::INDEX_PAGE).collect().await;
        let page = page.map_err(|error| unreadable(explain(&*error)))?.to_bytes();
        let text = unpack(&head.headers, &page).map_err(|error| unreadable(error.to_string()))?;
        file_origins(asked, &text).into_iter().for_each(|origin| self.learn(origin, OriginKind::Files));
        // A page taken from the client's cache would teach us nothing.
        Ok(Reply { response: Response::from_parts(head, whole(page)), start: Bytes::new() }
            .with("cache-control", "no-store"))
    }
}

/// The token of the registry with the longest URL that `url` lies under.
fn authorization<'a>(registries: &'a [Registry], url: &Url) -> Option<&'a str> {
    // The registry may decode an escaped slash, and climb out of the prefix.
    let decoded = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
    if decoded.split(['/', '\\']).any(|segment| segment == "..") {
        return None;
    }
    let covers = |registry: &&Registry| {
        let below = url.path().strip_prefix(registry.url.path().trim_end_matches('/'));
        registry.url.origin() == url.origin()
            && below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
    };
    let holders = registries.iter().filter(covers).filter(|registry| registry.authorization.is_some());
    holders.max_by_key(|registry| registry.url.path().len())?.authorization.as_deref()
}

fn forwarded(request: &Received, kind: OriginKind) -> HeaderMap {
    let allowed = request.head.headers.iter().filter(|(name, _)| FORWARDED.contains(&name.as_str()));
    let mut headers: HeaderMap = allowed.map(|(name, value)| (name.clone(), value.clone())).collect();
    if kind == OriginKind::Index {
        let readable = if request.header("accept-encoding").contains("gzip") { "gzip" } else { "identity" };
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(readable));
    }
    headers
}

fn failure(error: reqwest::Error) -> String {
    match (error.is_timeout(), error.is_connect()) {
        (true, true) => format!("could not be reached within {} s", limits::CONNECT.as_secs()),
        (true, false) => format!("sent nothing for {} s", limits::STALL.as_secs()),
        // A signed URL is a credential.
        _ => format!("failed: {}", explain(&error.without_url())),
    }
}

fn passed_on(response: reqwest::Response) -> Response<reqwest::Body> {
    let mut response = Response::from(response);
    *response.version_mut() = hyper::Version::default();
    remove_hop_by_hop(response.headers_mut());
    for name in WITHHELD {
        response.headers_mut().remove(name);
    }
    response
}

/// Passes a body through as it comes. One that breaks off is recorded again, as a 502.
fn stream(
    journal: Arc<Journal>,
    record: evidence::Request,
    origin: String,
    response: reqwest::Response,
) -> Reply {
    let broke_off = move |error| {
        let cause = format!("{origin} {}", failure(error));
        let status = StatusCode::BAD_GATEWAY.as_u16();
        journal.record(Exchange::Request(evidence::Request {
            status,
            reply: cause.as_str().into(),
            ..record.clone()
        }));
        io::Error::other(cause)
    };
    Reply {
        response: passed_on(response).map(|body| body.map_err(broke_off).boxed_unsync()),
        start: Bytes::new(),
    }
}

/// Whether this is a page of the simple repository API, in HTML (PEP 503) or JSON (PEP 691).
fn is_page(response: &reqwest::Response) -> bool {
    let content_type = response.headers().get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    response.status() == StatusCode::OK
        && ["text/html", "application/vnd.pypi.simple."]
            .iter()
            .any(|kind| content_type.starts_with(kind.as_bytes()))
}

fn unpack(headers: &HeaderMap, page: &Bytes) -> io::Result<Bytes> {
    if page.is_empty() || headers.get(header::CONTENT_ENCODING).is_none_or(|encoding| encoding != "gzip") {
        return Ok(page.clone());
    }
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(&page[..]).take(limits::INDEX_PAGE as u64).read_to_end(&mut text)?;
    Ok(text.into())
}

/// The origins of a page's absolute links to wheels and source archives.
fn file_origins(page: &Url, text: &[u8]) -> Vec<Origin> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        let link = r#"(?i-u)(?:href\s*=|"url"\s*:)\s*["']((?:https?:)?(?:\\?/){2}[^/\\"'\s]+)[^"'\s]*\.(?:whl|zip|tgz|tar\.\w+)["'?#]"#;
        Regex::new(link).expect("a valid pattern")
    });
    let mut hosts: Vec<_> =
        LINK.captures_iter(text).filter_map(|link| Some(link.get(1)?.as_bytes())).collect();
    hosts.dedup();
    let origin = |host| Some(page.join(&String::from_utf8_lossy(host).replace('\\', "")).ok()?.origin());
    hosts.into_iter().filter_map(origin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_only_under_its_registrys_prefix() {
        let registry = |url: &str, token: &str| Registry {
            url: url.parse().unwrap(),
            authorization: Some(token.into()),
            follow_file_links: false,
        };
        let registries =
            [registry("https://r.test/npm/", "outer"), registry("https://r.test/npm/team", "inner")];
        for (url, token) in [
            ("https://r.test/npm/@a%2fb", Some("outer")),
            ("https://r.test/npm/team/x", Some("inner")),
            ("https://r.test/npm/teammate", Some("outer")),
            ("https://r.test/npm-other/x", None),
            ("https://r.test/npm/../admin", None),
            ("https://r.test/npm/..%2fadmin", None),
            ("http://r.test/npm/x", None),
            ("https://r.test:8443/npm/x", None),
            ("https://other.test/npm/x", None),
        ] {
            assert_eq!(authorization(&registries, &url.parse().unwrap()), token, "{url}");
        }
    }

    #[test]
    fn only_links_to_files_name_origins() {
        let page = br#"<a href="https://a.test/p/x-1.whl#sha256=0">x</a> <a href="../x-2.tar.gz">x</a>
            <a href="https://home.test/about">home</a> <a href='//b.test:8443/x.zip'>x</a>
            {"url": "http:\/\/c.test\/x-3.tar.gz"}"#;
        let origins = file_origins(&"https://index.test/simple/x/".parse().unwrap(), page);
        let origins: Vec<_> = origins.iter().map(Origin::ascii_serialization).collect();
        assert_eq!(origins, ["https://a.test", "https://b.test:8443", "http://c.test"]);
    }
}
