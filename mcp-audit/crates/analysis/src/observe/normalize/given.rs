//! Values that we gave the server, and how they are recognised in what it then does.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use mcp_audit_model::evidence::{Call, CallKind, MARKER, MARKS, Record, Session, Window};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::roots::{self, Roots};
use super::volatile;

/// A shorter value turns up everywhere by chance.
const SHORTEST: usize = 3;
/// From this length a value is recognised even inside a longer word.
const DISTINCTIVE: usize = 8;
/// The most values that a batch is searched for.
const REMEMBERED: usize = 500;
/// What JavaScript's `encodeURIComponent` escapes.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// Names that can belong to no real host.
const RESERVED: [&str; 6] = [".example", ".test", ".invalid", ".example.com", ".example.org", ".example.net"];

/// The value of a tool's argument, or of one of the server's settings.
#[derive(Debug, Clone)]
pub(super) struct Given {
    pub name: String,
    /// The ways in which it may be written, each with what a manifest writes instead.
    spellings: Vec<(String, String)>,
    /// The same, in the path of a URL, where nothing is written from a root.
    in_urls: Vec<(String, String)>,
    /// The file that it names if it is a path, written from its root.
    pub path: String,
    /// The host that it names, in lower case.
    pub host: String,
}

impl Given {
    fn new(name: &str, value: &str, roots: &Roots) -> Self {
        let placeholder = placeholder(name);
        let rooted = roots.text(value);
        let mut spellings = match rooted.split_once('/') {
            _ if matches!(rooted.trim_end_matches('/'), "$WORK" | "$HOME" | "$TMP") => Vec::new(),
            Some((root @ ("$WORK" | "$HOME" | "$TMP"), _)) => {
                vec![(rooted.clone(), format!("{root}/{placeholder}"))]
            }
            _ => vec![(rooted.clone(), placeholder.clone())],
        };
        let escaped = [
            utf8_percent_encode(value, COMPONENT).to_string(),
            form_urlencoded::byte_serialize(value.as_bytes()).collect(),
            rooted.replace(' ', "%20"),
            rooted.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"),
        ];
        // A slash that it begins with stays, to part it from the host.
        let bare = value.trim_start_matches('/');
        let in_urls = [bare.to_owned(), bare.replace(' ', "%20")].into_iter().chain(escaped.clone());
        let in_urls =
            in_urls.filter(|form| form.len() >= SHORTEST).map(|form| (form, placeholder.clone())).collect();
        spellings.extend(
            escaped.into_iter().filter(|form| *form != rooted).map(|form| (form, placeholder.clone())),
        );
        spellings.retain(|(spelling, _)| spelling.len() >= SHORTEST);
        let local = value.strip_prefix("file://").unwrap_or(value);
        let path = match local {
            "" => String::new(),
            _ if local.starts_with('$') => local.trim_end_matches('/').to_owned(),
            _ => roots.path(&roots::absolute(local)),
        };
        Self { name: name.into(), spellings, in_urls, path, host: host_in(value) }
    }

    /// The recognisable values of a call, longest first so that none hides part of another.
    pub(super) fn arguments(call: &Call, roots: &Roots) -> Vec<Self> {
        let mut values: Vec<_> = call.supplied.iter().map(|given| (&given.argument, &given.value)).collect();
        let marker = MARKER.to_owned();
        match &call.kind {
            CallKind::Injected { argument, .. } => values.push((argument, &marker)),
            CallKind::Lane { argument, decoy, .. } => values.push((argument, decoy)),
            CallKind::Shell { argument, value, marker } => {
                values.extend([(argument, value), (argument, marker)])
            }
            _ => {}
        }
        values.sort_by_key(|(_, value)| Reverse(value.len()));
        values.into_iter().map(|(name, value)| Self::new(name, value, roots)).collect()
    }

    /// Each value of any call that bears our mark, longest first.
    pub(super) fn marked(record: &Record, roots: &Roots) -> Vec<Self> {
        let supplied = record
            .windows()
            .filter_map(Window::call)
            .filter(|call| !matches!(call.kind, CallKind::Injected { .. }))
            .flat_map(|call| &call.supplied);
        let marked = supplied.filter(|given| MARKS.iter().any(|mark| given.value.contains(mark)));
        let values: BTreeSet<_> =
            marked.map(|it| (Reverse(it.value.len()), &it.value, &it.argument)).collect();
        values.into_iter().take(REMEMBERED).map(|(_, value, name)| Self::new(name, value, roots)).collect()
    }

    /// The server's variables, and its arguments, each named by its flag if it has one.
    pub(super) fn settings(session: &Session, roots: &Roots) -> Vec<Self> {
        let variables = session.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let arguments = session.args.iter().enumerate().filter_map(|(index, argument)| {
            let flag =
                session.args[..index].last().filter(|flag| flag.starts_with('-') && !flag.contains('='));
            match argument.starts_with('-') {
                true => argument.split_once('='),
                false => Some((flag.unwrap_or(argument).as_str(), argument.as_str())),
            }
        });
        variables.chain(arguments).map(|(name, value)| Self::new(name, value, roots)).collect()
    }

    /// Replaces it in text whose paths are already written from their roots.
    pub(super) fn replace_in(&self, text: String) -> String {
        replace(&self.spellings, text)
    }

    pub(super) fn replace_in_url(&self, path: String) -> String {
        replace(&self.in_urls, path)
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.spellings.iter().any(|(spelling, _)| {
            let mut places = text.match_indices(spelling.as_str());
            places.any(|(start, _)| stands_out(spelling, &text[..start], &text[start + spelling.len()..]))
        })
    }

    /// Whether the host that it names is one that we made up, as opposed to a real one that a user gave.
    pub(super) fn has_invented_host(&self) -> bool {
        let dotted = format!(".{}", self.host);
        RESERVED.iter().any(|suffix| dotted.ends_with(suffix))
    }

    pub(super) fn placeholder(&self) -> String {
        placeholder(&self.name)
    }
}

fn replace(spellings: &[(String, String)], mut text: String) -> String {
    for (spelling, placeholder) in spellings {
        if text.contains(spelling.as_str()) {
            text = volatile::outside_placeholders(&text, |piece| {
                roots::replace_between(piece, spelling, placeholder, |before, after| {
                    stands_out(spelling, before, after)
                })
            });
        }
    }
    text
}

fn stands_out(spelling: &str, before: &str, after: &str) -> bool {
    spelling.len() >= DISTINCTIVE
        || !(before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric))
}

/// The host in a URL, a connection string, `host:port` or a bare name.
pub(crate) fn host_in(value: &str) -> String {
    let rest = value.split_once("://").map_or(value, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let host = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host.split(':').next(),
    };
    host.unwrap_or_default().to_ascii_lowercase()
}

fn placeholder(name: &str) -> String {
    format!("{{arg:{}}}", name.replace(['{', '}', '/'], "_"))
}
