//! Values that have parts: JSON, URLs, connection strings and headers.

use regex::Captures;
use serde_json::Value;

use super::{Scrubber, is_reference};
use crate::target::pattern::pattern;
use crate::target::secrets::{self, Name};

/// The shortest part of a secret URL's path that is taken for the secret.
const SECRET_SEGMENT: usize = 9;

// The user's part runs to the last `@`, since people do not escape the signs in a password.
pattern!(
    URL,
    r"(?sx)^(?<scheme>[a-z][a-z0-9+.:-]{0,31}://) (?:(?<user>[^/:]*(?::.*)?)@)?
      (?<host>(?:[A-Za-z0-9._,\[\]-]|:[0-9]|\{canary:\w+\})*) (?<path>/[^?\#;]*)? (?<rest>[?\#;].*)?$"
);
pattern!(PAIR, r"(?s)^(\s*[A-Za-z][A-Za-z_. -]{0,40}[0-9]?)=([^=].*)?$");
pattern!(
    HEADER,
    r"(?s)^([A-Z][A-Za-z]*(?:-[A-Za-z]+)*: ?|[a-z]+(?:-[a-z]+)*: |(?i:authorization|x-[a-z-]+):)(.+)$"
);
pattern!(SCHEME, r"(?s)^((?i:bearer|basic|token) )(.+)$");
pattern!(LOGIN, r"^[^\s:@]+:.+@");

impl Scrubber<'_> {
    /// `value` with its parts scrubbed, if it has a shape that we know.
    pub(super) fn shaped(&mut self, name: &Name, value: &str) -> Option<String> {
        if value.trim_start().starts_with(['{', '['])
            && let Ok(json) = serde_json::from_str(value)
        {
            return Some(self.json(name, json).to_string());
        }
        if let Some(url) = URL.captures(value) {
            return Some(self.url(name, &url));
        }
        if let Some(parts) = SCHEME.captures(value) {
            return Some(format!("{}{}", &parts[1], self.secret(name, &parts[2])));
        }
        if name.is_secret() {
            return None;
        }
        if value.starts_with("--") && value.contains(' ') {
            let words: Vec<_> = value.split_whitespace().map(Into::into).collect();
            return Some(if value.contains(['"', '\'']) {
                self.canary(name, value)
            } else {
                self.args(&words).join(" ")
            });
        }
        if let Some(parts) = HEADER
            .captures(value)
            .filter(|parts| !secrets::holds_token(&parts[1]) && name.has("H HEADER HEADERS"))
        {
            return Some(format!("{}{}", &parts[1], self.value(&Name::of(&parts[1]), &parts[2])));
        }
        if PAIR.is_match(value) {
            return self.pairs(value, if value.contains(';') { ';' } else { ' ' });
        }
        // `user:password@host`, or a header under a name that promised a setting.
        let pair =
            value.split_once(':').filter(|(key, _)| name.has("USER USERNAME") || Name::of(key).is_secret());
        let hides_secret = pair.is_some() || LOGIN.is_match(value);
        (hides_secret && !is_reference(value)).then(|| self.canary(name, value))
    }

    /// A part that is a secret whatever it looks like.
    fn secret(&mut self, name: &Name, value: &str) -> String {
        if value.is_empty() || is_reference(value) { value.into() } else { self.canary(name, value) }
    }

    fn json(&mut self, name: &Name, json: Value) -> Value {
        match json {
            Value::String(text) => self.value(name, &text).into(),
            Value::Number(number) if !name.allows(&number.to_string()) => {
                self.canary(name, &number.to_string()).into()
            }
            Value::Array(items) if !name.is_secret() && items.iter().all(Value::is_string) => {
                let words: Vec<_> = items.iter().filter_map(Value::as_str).map(Into::into).collect();
                self.args(&words).into()
            }
            Value::Array(items) => items.into_iter().map(|item| self.json(name, item)).collect(),
            Value::Object(fields) => {
                let field = |(key, item): (String, Value)| {
                    if secrets::holds_token(&key) {
                        return (self.canary(name, &key), self.json(name, item));
                    }
                    // A field of `credentials` is a secret unless its own name says otherwise.
                    let own = Name::of(&key);
                    let inherits = name.is_secret() && !own.is_sensitive() && !own.is_setting();
                    let item = self.json(if inherits { name } else { &own }, item);
                    (key, item)
                };
                fields.into_iter().map(field).collect()
            }
            other => other,
        }
    }

    fn url(&mut self, name: &Name, url: &Captures) -> String {
        let part = |name| url.name(name).map_or("", |part| part.as_str());
        let called = |what: &str| Name::of(&format!("{} {what}", name.as_str()));
        let mut out = part("scheme").to_owned();
        let password = Name::of(&format!("{} PASSWORD", out.split([':', '+']).next().unwrap_or_default()));
        if let Some(user) = url.name("user") {
            let (user, secret) = user
                .as_str()
                .split_once(':')
                .filter(|(user, _)| *user != "{canary")
                .unwrap_or(("", user.as_str()));
            let colon = if secret.len() < part("user").len() { ":" } else { "" };
            out +=
                &format!("{}{colon}{}@", self.whole(&called("LOGIN"), user), self.secret(&password, secret));
        }
        let labels =
            part("host").split('.').map(|label| if secrets::holds_token(label) { "host" } else { label });
        out += &labels.collect::<Vec<_>>().join(".");
        if out.ends_with("://") && !part("path").is_empty() {
            // SQLAlchemy's form has one slash more than `file://` has.
            let slash = if out == "file://" { "" } else { "/" };
            let file = format!("/{}", part("path").trim_start_matches('/'));
            out += &format!("{slash}{}", self.value(&Name::of("PATH"), &file));
        } else {
            let segments = part("path").split('/').map(|segment| match segment.len() {
                SECRET_SEGMENT.. if name.is_sensitive() => self.secret(&called("TOKEN"), segment),
                _ if Name::default().allows(segment) => segment.into(),
                _ => self.secret(&called("TOKEN"), segment),
            });
            out += &segments.collect::<Vec<_>>().join("/");
        }
        if let Some((mark, rest)) = part("rest").split_at_checked(1) {
            let pairs = self.pairs(rest, if mark == ";" { ';' } else { '&' });
            out += &format!("{mark}{}", pairs.unwrap_or_else(|| self.secret(&called("TOKEN"), rest)));
        }
        out
    }

    /// `key=value` pairs. With quotes, or a piece that is no pair, a password may run across a `joint`.
    fn pairs(&mut self, text: &str, joint: char) -> Option<String> {
        let pairs: Vec<_> = text
            .trim_end_matches(joint)
            .split(joint)
            .map(|pair| PAIR.captures(pair))
            .collect::<Option<_>>()?;
        let is_quoted = |pair: &Captures| {
            pair.get(2).is_some_and(|value| {
                value.as_str().starts_with(['"', '\'', '{']) && !is_reference(value.as_str())
            })
        };
        if pairs.iter().any(|pair| secrets::holds_token(&pair[1]) || (pairs.len() > 1 && is_quoted(pair))) {
            return None;
        }
        let scrubbed = pairs.iter().map(|pair| {
            let value = pair.get(2).map_or("", |value| value.as_str());
            format!("{}={}", &pair[1], self.value(&Name::of(&pair[1]), value))
        });
        Some(scrubbed.collect::<Vec<_>>().join(&joint.to_string()))
    }
}
