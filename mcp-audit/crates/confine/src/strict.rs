//! `--strict`: holds each request to the methods, paths and fields that the audit saw.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use mcp_audit_analysis::observe::Fields;
use mcp_audit_model::manifest::{Phase, RequestShape};
use mcp_audit_targets::permits::{Glob, Permits};
use percent_encoding::percent_decode_str;

use crate::calls::Moment;
use crate::grants::{Destination, Grant};
use crate::options::AllowedRequest;

/// How many fields one refusal names.
const NAMED_LIMIT: usize = 20;
const ID_DIGITS: usize = 6;

pub(crate) struct Shapes {
    seen: Vec<(Phase, RequestShape, OnceLock<Pattern>)>,
    allowed: Vec<(AllowedRequest, Pattern)>,
}

struct Pattern {
    path: Glob,
    /// Such as `body.to` and `query.page`.
    fields: Vec<String>,
    /// Those fields, and whatever lies in one that carried an argument.
    globs: Vec<Glob>,
}

impl Pattern {
    fn new(path: &str, fields: Vec<String>, free: impl Iterator<Item = String>) -> Self {
        let within = free.flat_map(|field| [format!("{field}.**"), format!("{field}[]**")]);
        let globs = fields.iter().cloned().chain(within).map(|field| Glob::new(&field)).collect();
        Self { path: Glob::new(&percent_decode_str(path).decode_utf8_lossy()), fields, globs }
    }

    fn of(shape: &RequestShape) -> Self {
        let in_body = |name: &String| format!("body{}{name}", if name.starts_with('[') { "" } else { "." });
        let mut fields: Vec<_> = shape.body.iter().map(in_body).collect();
        // A body with no structure has no names, and is approved where none was seen.
        fields.extend((fields.is_empty() && shape.method != "GET").then(|| "body".into()));
        fields.extend(shape.query.iter().map(|name| format!("query.{name}")));
        Self::new(&with_any_ids(&shape.path), fields, shape.arguments.values().flatten().cloned())
    }

    /// An approved object or list may also be empty.
    fn has(&self, name: &str, is_empty: bool) -> bool {
        let is_above =
            |field: &String| field.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '[']));
        self.globs.iter().any(|glob| glob.matches(name)) || (is_empty && self.fields.iter().any(is_above))
    }
}

/// A segment that is a number, or long and partly one, names one thing of many.
fn with_any_ids(path: &str) -> String {
    let is_id = |segment: &str| {
        let count = |kind: fn(&u8) -> bool| segment.bytes().filter(kind).count();
        let digits = count(u8::is_ascii_digit);
        (digits > 0 && count(u8::is_ascii_alphabetic) == 0) || digits >= ID_DIGITS
    };
    Vec::from_iter(path.split('/').map(|segment| if is_id(segment) { "*" } else { segment })).join("/")
}

pub(crate) struct Asked<'a> {
    pub place: &'a Destination,
    pub method: &'a str,
    pub path: &'a str,
    pub fields: &'a Fields,
}

impl Shapes {
    pub(crate) fn new(permits: Permits<'_>, allowed: &[AllowedRequest]) -> Self {
        let seen = permits.phases().flat_map(|(phase, facts)| {
            facts.requests.iter().map(|shape| (phase.clone(), shape.clone(), OnceLock::new()))
        });
        let compile =
            |it: &AllowedRequest| (it.clone(), Pattern::new(&it.path, it.fields.clone(), [].into_iter()));
        Self { seen: seen.collect(), allowed: allowed.iter().map(compile).collect() }
    }

    /// The error says what is not approved, and gives the value of `--allow-request` that approves it.
    pub(crate) fn check(
        &self,
        asked: &Asked<'_>,
        grants: &[&Grant],
        now: &Moment,
    ) -> Result<(), [String; 2]> {
        let Asked { place, method, fields, .. } = *asked;
        // A host that the user allowed, or that a tool was asked for, has no approved paths.
        if grants.iter().all(|grant| grant.seen_as.is_none()) {
            return Ok(());
        }
        let (keys, texts): (Vec<_>, Vec<_>) = now.0.iter().map(|call| call.words()).unzip();
        let keys: BTreeSet<_> = keys.into_iter().flatten().collect();
        let path = percent_decode_str(asked.path).decode_utf8_lossy();
        // An argument is one placeholder, however many slashes it has.
        let texts =
            texts.iter().flatten().map(|text| text.trim_matches('/')).filter(|text| text.contains('/'));
        let folded = texts.fold(path.to_string(), |path, text| path.replace(text, "x"));
        let fits = |pattern: &&Pattern| pattern.path.matches(&path) || pattern.path.matches(&folded);

        let grant_of =
            |shape: &RequestShape| grants.iter().find(|it| it.seen_as.as_ref() == Some(&shape.host));
        let mut patterns = Vec::new();
        for (phase, shape, pattern) in self.seen.iter().filter(|(_, shape, _)| shape.method == method) {
            match grant_of(shape).filter(|_| now.covers(phase)) {
                Some(grant) if grant.is_open() => return Ok(()),
                Some(_) => patterns.extend(Some(pattern.get_or_init(|| Pattern::of(shape))).filter(fits)),
                None => {}
            }
        }
        let allowed = self.allowed.iter().filter(|(it, _)| it.method == method && place.is_under(&it.host));
        patterns.extend(allowed.map(|(_, pattern)| pattern).filter(fits));

        let is_callers =
            |name: &str| name.rsplit('.').next().is_some_and(|key| keys.contains(key.trim_end_matches("[]")));
        let sent = fields
            .list
            .iter()
            .filter(|it| !it.wraps && ["body", "query."].iter().any(|part| it.name.starts_with(part)));
        let new =
            sent.filter(|it| !patterns.iter().any(|pattern| pattern.has(&it.name, it.value.is_empty())));
        let new: BTreeSet<_> = new.map(|it| it.name.as_str()).filter(|name| !is_callers(name)).collect();
        let new = Vec::from_iter(new.into_iter().take(NAMED_LIMIT));
        let request = format!("{method} {}{path}", place.host());
        let why = match (patterns.is_empty(), new.is_empty()) {
            (true, _) => "which is not an approved request".into(),
            (_, false) => format!("whose {} is not approved", new.join(", ")),
            _ if fields.limited => "which is too large to check".into(),
            _ => return Ok(()),
        };
        // In the flag's value, a space would end a path or a field.
        let words = [method.into(), format!("{}{}", place.host(), with_any_ids(asked.path))].into_iter();
        let words = words.chain(new.iter().map(|name| name.replace(char::is_whitespace, "*")));
        Err([format!("{request}, {why}"), Vec::from_iter(words).join(" ")])
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ids_may_vary_and_names_may_not() {
        let path = "/v1/oauth2/research/1/9f86d081-884c/-0.1,51.5/{arg:id}";
        assert_eq!(super::with_any_ids(path), "/v1/oauth2/research/*/*/*/{arg:id}");
    }
}
