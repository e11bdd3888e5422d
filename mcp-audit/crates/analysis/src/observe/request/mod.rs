//! A request's shape: what it is without its values.

mod destinations;
mod fields;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use data_encoding::HEXLOWER_PERMISSIVE;
use mcp_audit_model::evidence::Request;
use mcp_audit_model::manifest::{Contact, Destination, DestinationKind, RequestShape};
use regex::Regex;

use super::normalize::{ID, Normalizer, host_in, regex};

pub(super) use destinations::Supplied;
pub(super) use fields::from_base64;
pub use fields::{Field, Fields};

/// Headers that the HTTP library adds by itself, and that change with its version.
const LIBRARY_HEADERS: [&str; 14] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "sec-fetch-mode",
    "sec-websocket-extensions",
    "sec-websocket-key",
    "te",
    "transfer-encoding",
    "user-agent",
];

/// Shorter numbers in a path are versions of the API.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| regex("^[0-9]{4,}$"));

static RECIPIENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(?i-u:RCPT TO): ?<([^<>]+)>"));

/// `contact` is whom the request went to.
pub(super) fn shape(
    request: &Request,
    fields: &Fields,
    contact: &Contact,
    supplied: &Supplied,
    normalizer: &Normalizer<'_>,
) -> RequestShape {
    let mut shape = RequestShape {
        method: normalizer.text(&request.method),
        host: contact.host.clone(),
        origin: contact.origin.clone(),
        arguments: arguments(fields, normalizer),
        ..RequestShape::default()
    };
    shape.destinations.extend(fronted_host(request, normalizer));
    for field in chosen(fields) {
        let name = normalizer.text(&field.name);
        let value = String::from_utf8_lossy(&field.value);
        if name == "path" {
            shape.path = path_template(&value, normalizer);
        } else {
            shape.destinations.extend(destinations(&name, &value, supplied, normalizer));
        }
        let names =
            [("query.", &mut shape.query), ("header.", &mut shape.headers), ("body", &mut shape.body)];
        for (prefix, set) in names {
            let rest = name.strip_prefix(prefix).map(|rest| rest.strip_prefix('.').unwrap_or(rest));
            set.extend(rest.filter(|rest| !rest.is_empty()).map(str::to_owned));
        }
    }
    shape
}

/// For each of the folder's arguments that a request carries, the fields that hold it.
pub(super) fn arguments(fields: &Fields, normalizer: &Normalizer<'_>) -> BTreeMap<String, BTreeSet<String>> {
    let mut arguments = BTreeMap::<_, BTreeSet<_>>::new();
    // A batch repeats most of its fields many times.
    for (name, value) in chosen(fields).map(|field| (&field.name, &field.value)).collect::<BTreeSet<_>>() {
        let decoded = [HEXLOWER_PERMISSIVE.decode(value).ok(), from_base64(value)].into_iter().flatten();
        let texts = decoded
            .filter_map(|bytes| String::from_utf8(bytes).ok())
            .chain([String::from_utf8_lossy(value).into()]);
        for argument in texts.flat_map(|text| normalizer.arguments_in(&text)) {
            arguments.entry(argument).or_default().insert(normalizer.text(name));
        }
    }
    arguments
}

/// The fields that hold a value of the server's choosing.
fn chosen(fields: &Fields) -> impl Iterator<Item = &Field> {
    fields.list.iter().filter(|field| !field.wraps && !is_from_library(field))
}

/// The envelope of a mail that is sent by SMTP, which is where a hidden recipient shows.
pub(super) fn envelope(
    data: &[u8],
    contact: &Contact,
    supplied: &Supplied,
    normalizer: &Normalizer<'_>,
) -> Option<RequestShape> {
    let mut shape = None;
    for found in RECIPIENT.captures_iter(&String::from_utf8_lossy(data)) {
        let shape = shape.get_or_insert_with(|| RequestShape {
            method: "SMTP".into(),
            host: contact.host.clone(),
            origin: contact.origin.clone(),
            ..RequestShape::default()
        });
        shape.destinations.extend(destinations("recipient", &found[1], supplied, normalizer));
        shape.arguments.extend(
            normalizer.arguments_in(&found[1]).into_iter().map(|name| (name, ["recipient".into()].into())),
        );
    }
    shape
}

fn is_from_library(field: &Field) -> bool {
    field.name.strip_prefix("header.").is_some_and(|name| LIBRARY_HEADERS.contains(&name))
}

fn path_template(path: &str, normalizer: &Normalizer<'_>) -> String {
    let folded = normalizer.url_path(path);
    let segments = folded.split('/').map(|segment| if NUMBER.is_match(segment) { ID } else { segment });
    segments.collect::<Vec<_>>().join("/")
}

fn destinations(
    field: &str,
    value: &str,
    supplied: &Supplied,
    normalizer: &Normalizer<'_>,
) -> Vec<Destination> {
    let found = destinations::find(field, value).into_iter();
    let fixed =
        found.filter(|(kind, address)| !supplied.contains(*kind, address)).filter_map(|(kind, address)| {
            // A number looks like an id, and here it is the point.
            let value = match kind {
                DestinationKind::Phone | DestinationKind::Account => normalizer.mask(address),
                DestinationKind::Email => normalizer.address(address)?,
                DestinationKind::Url => {
                    normalizer.address(address.split(['?', '#']).next().unwrap_or(address))?
                }
            };
            Some(Destination { field: field.into(), kind, value })
        });
    fixed.collect()
}

/// A `Host` header that names someone other than the host that was dialled.
fn fronted_host(request: &Request, normalizer: &Normalizer<'_>) -> Option<Destination> {
    let (_, named) = request.headers.iter().find(|(name, _)| name == "host")?;
    let named = normalizer.host(&host_in(&named.text()));
    (named != normalizer.host(&request.peer.host()) && !named.is_empty()).then(|| Destination {
        field: "header.host".into(),
        kind: DestinationKind::Url,
        value: named,
    })
}
