//! Puts the real secrets into a request, and only where the audit saw them.
//!
//! A stand-in anywhere else stays one. Otherwise a server could have us write the user's token into a public comment.

use bytes::Bytes;
use data_encoding::BASE64;
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use mcp_audit_analysis::observe::Fields;
use mcp_audit_targets::permits::Glob;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::kept::{Route, Secret, Secrets};
use super::mask::Mask;
use crate::grants::Destination;

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A request on its way out.
pub(crate) struct Outgoing {
    pub url: Url,
    pub headers: HeaderMap,
    /// Empty if it was not read.
    pub body: Bytes,
}

impl Outgoing {
    pub(crate) fn fields(&self) -> Fields {
        fields_of(&self.url[url::Position::BeforePath..url::Position::AfterQuery], &self.headers, &self.body)
    }
}

pub(crate) struct Swapped<'a> {
    /// What turns an answer's secrets back. Absent if no secret goes to this host.
    pub mask: Option<Mask>,
    /// The secrets that were left as stand-ins, and whether that was for want of TLS.
    pub withheld: Vec<(&'a str, bool)>,
}

impl Secrets {
    /// Whether a secret for this host may be in a body.
    pub(crate) fn need_body(&self, place: &Destination) -> bool {
        let mut routes = self.kept.iter().flat_map(|secret| secret.routes_to(place));
        routes.any(|route| route.field.as_ref().is_none_or(|field| field.starts_with("body")))
    }

    pub(crate) fn swap(&self, place: &Destination, request: &mut Outgoing) -> Swapped<'_> {
        let (mut back, mut withheld) = (Vec::new(), Vec::new());
        let is_safe = request.url.scheme() == "https" || place.address.is_loopback();
        for secret in &self.kept {
            let routes: Vec<_> = secret.routes_to(place).collect();
            if !routes.is_empty() {
                back.extend(secret.spellings());
            }
            let usable: Vec<_> = routes.iter().copied().filter(|route| is_safe || route.is_plain).collect();
            if !secret.put_in(request, &usable, &mut back) {
                withheld.push((&*secret.name, usable.len() < routes.len()));
            }
        }
        Swapped { mask: (!back.is_empty()).then(|| Mask::new(back)), withheld }
    }
}

impl Secret {
    /// The ways in which a host may repeat it, each with the stand-in's.
    fn spellings(&self) -> [(String, String); 4] {
        let real = &self.real;
        [real.clone(), in_url(real), in_json(real), in_json(real).replace('/', "\\/")]
            .map(|spelling| (spelling, self.stand_in.clone()))
    }

    /// False if a stand-in is left. What the answer may repeat in base64 is added to `back`.
    fn put_in(&self, request: &mut Outgoing, routes: &[&Route], back: &mut Vec<(String, String)>) -> bool {
        let Self { real, stand_in, .. } = self;
        let may_hold = |name: &str| {
            routes.iter().any(|route| route.field.as_ref().is_none_or(|field| Glob::new(field).matches(name)))
        };
        let mut is_whole = true;
        for (name, value) in &mut request.headers {
            let Ok(text) = value.to_str() else { continue };
            // As in `Basic …`.
            let word = text.rsplit(' ').next().unwrap_or(text);
            let login = BASE64.decode(word.as_bytes()).ok().and_then(|it| String::from_utf8(it).ok());
            let (old, new) = match login.filter(|login| login.contains(stand_in)) {
                Some(login) => (word.to_owned(), BASE64.encode(login.replace(stand_in, real).as_bytes())),
                None if text.contains(stand_in) => (stand_in.clone(), real.clone()),
                None => continue,
            };
            match HeaderValue::from_str(&text.replace(&old, &new)) {
                Ok(swapped) if may_hold(&format!("header.{name}")) => {
                    *value = swapped;
                    back.push((new, old));
                }
                _ => is_whole = false,
            }
        }

        // A part is swapped only if each stand-in among its bytes is in a field that may hold it. A marker shows
        // where they are, whatever is escaped or given twice.
        let mut swapped = |part: &str, text: &str, real: &str| {
            let spelling = [stand_in.clone(), in_url(stand_in)].into_iter().find(|it| text.contains(it))?;
            let marker = format!("m{:032x}", rand::random::<u128>());
            let marked = text.replace(&spelling, &marker);
            let fields = match part {
                "path" => fields_of(&marked, &HeaderMap::new(), b""),
                "query" => fields_of(&format!("/?{marked}"), &HeaderMap::new(), b""),
                _ => fields_of("/", &request.headers, marked.as_bytes()),
            };
            let approved = fields.list.iter().filter(|it| !it.wraps && may_hold(&it.name));
            let found: usize =
                approved.map(|it| String::from_utf8_lossy(&it.value).matches(&marker).count()).sum();
            let fits = found == marked.matches(&marker).count();
            is_whole &= fits;
            fits.then(|| marked.replace(&marker, real))
        };
        // A token in a path is written as it is, with any colon.
        if let Some(path) = swapped("path", request.url.path(), &in_url(real).replace("%3A", ":")) {
            request.url.set_path(&path);
        }
        if let Some(query) = swapped("query", request.url.query().unwrap_or_default(), &in_url(real)) {
            request.url.set_query(Some(&query));
        }
        if let Ok(body) = str::from_utf8(&request.body) {
            let real = match body.trim_start().chars().next() {
                Some('{' | '[') => in_json(real),
                Some('-' | '<') => real.clone(),
                _ => in_url(real),
            };
            if let Some(body) = swapped("body", body, &real) {
                request.body = body.into();
            }
        }
        is_whole
    }
}

fn fields_of(target: &str, headers: &HeaderMap, body: &[u8]) -> Fields {
    let headers = headers.iter().filter(|(name, _)| name.as_str().starts_with("content-"));
    let headers =
        Vec::from_iter(headers.map(|(name, value)| (name.to_string(), value.as_bytes().to_vec().into())));
    Fields::of_parts(target, &headers, body)
}

fn in_url(text: &str) -> String {
    utf8_percent_encode(text, IN_URL).to_string()
}

pub(super) fn in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}
