//! Takes a request apart into named fields.

use std::io::Read;
use std::sync::LazyLock;

use data_encoding::BASE64_NOPAD;
use mcp_audit_model::evidence::{Blob, Request};
use regex::bytes::Regex;
use serde_json::Value;

/// The most bytes that a compressed body is expanded to.
const BODY_LIMIT: u64 = 8 << 20;
/// The most fields that one request is taken apart into. The rest is still searched as `body`.
const FIELD_LIMIT: usize = 20_000;
/// How many documents may be wrapped in one another, such as mail in base64 in JSON.
const WRAPPING_LIMIT: usize = 3;
/// The headers of a mail message that say where it, or an answer to it, goes.
const MAIL_HEADERS: [&str; 7] = ["to", "cc", "bcc", "from", "reply-to", "sender", "resent-to"];

static HEADER_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\r?\n\r?\n"));
static PART_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)[; ]name="?([^";\r\n]*)"#));
static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)^[\w.%\[\]-]{1,64}=[^\s=][^\s]*$"));
static INDEX: LazyLock<regex::Regex> = LazyLock::new(|| crate::observe::normalize::regex(r"\[[0-9]+\]"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    /// `path`, `query.NAME`, `header.NAME`, `body.NAME`, or `body` for one without structure. Not yet folded.
    pub name: String,
    pub value: Vec<u8>,
    /// Whether the value is itself a document, whose own fields follow it.
    pub wraps: bool,
}

#[derive(Debug, Default)]
pub struct Fields {
    pub list: Vec<Field>,
    /// The content encodings that were undone to read the body, outermost first.
    pub encodings: Vec<&'static str>,
    /// Whether a limit left part of the body without names.
    pub limited: bool,
}

impl Fields {
    pub(crate) fn of(request: &Request) -> Self {
        Self::of_parts(&request.target, &request.headers, &request.body)
    }

    /// `target` is the path and the query, and the names of `headers` are in lower case.
    pub fn of_parts(target: &str, headers: &[(String, Blob)], body: &[u8]) -> Self {
        let mut fields = Self::default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        fields.push("path".into(), path.as_bytes(), WRAPPING_LIMIT);
        fields.form("query", query.as_bytes(), 0);
        for (name, value) in headers {
            fields.push(format!("header.{name}"), value, WRAPPING_LIMIT);
        }
        let header = |name| headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.text());
        let body = fields.decompress(body, &header("content-encoding").unwrap_or_default());
        if !body.is_empty() && !fields.body(&body, &header("content-type").unwrap_or_default()) {
            fields.push("body".into(), &body, 0);
        }
        fields
    }

    fn decompress(&mut self, body: &[u8], declared: &str) -> Vec<u8> {
        let declared = declared.to_ascii_lowercase();
        let (name, reader): (_, Box<dyn Read>) = match body {
            [0x1f, 0x8b, ..] => ("gzip", Box::new(flate2::read::MultiGzDecoder::new(body))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => match ruzstd::decoding::StreamingDecoder::new(body) {
                Ok(decoder) => ("zstd", Box::new(decoder)),
                Err(_) => return body.to_vec(),
            },
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => {
                ("deflate", Box::new(flate2::read::ZlibDecoder::new(body)))
            }
            _ if declared.contains("deflate") => {
                ("deflate", Box::new(flate2::read::DeflateDecoder::new(body)))
            }
            _ if declared.contains("br") => {
                ("brotli", Box::new(brotli_decompressor::Decompressor::new(body, 4096)))
            }
            _ => return body.to_vec(),
        };
        let mut plain = Vec::new();
        if reader.take(BODY_LIMIT).read_to_end(&mut plain).is_err() {
            return body.to_vec();
        }
        self.limited |= plain.len() as u64 == BODY_LIMIT;
        self.encodings.push(name);
        plain
    }

    /// Goes by what the body is, since servers often declare the wrong type. False if it has no structure.
    fn body(&mut self, body: &[u8], content_type: &str) -> bool {
        if self.json_documents("body", body, 0) {
            return true;
        }
        if let Some((_, boundary)) = content_type.split_once("boundary=") {
            return self.multipart(body, boundary.split(';').next().unwrap_or_default().trim_matches('"'));
        }
        // Tools such as curl declare a form whatever they send.
        let is_form = FORM.is_match(body)
            || (content_type.contains("urlencoded") && body.ends_with(b"=") && body.contains(&b'&'));
        if is_form {
            self.form("body", body, 0);
        }
        is_form
    }

    /// One JSON object or array, or several in a row.
    fn json_documents(&mut self, name: &str, text: &[u8], depth: usize) -> bool {
        if !matches!(text.trim_ascii_start().first(), Some(b'{' | b'[')) {
            return false;
        }
        let documents = serde_json::Deserializer::from_slice(text).into_iter::<Value>();
        let Ok(documents) = documents.collect::<Result<Vec<_>, _>>() else { return false };
        documents.iter().for_each(|document| self.json(name, document, depth));
        true
    }

    fn json(&mut self, name: &str, value: &Value, depth: usize) {
        match value {
            _ if self.list.len() >= FIELD_LIMIT => self.limited = true,
            Value::Object(map) if !map.is_empty() => {
                for (key, value) in map {
                    self.json(&format!("{name}.{}", mcp_audit_model::text::shorten(key, 200)), value, depth);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                let name = format!("{name}[]");
                items.iter().for_each(|item| self.json(&name, item, depth));
            }
            Value::Array(_) => self.push(format!("{name}[]"), b"", WRAPPING_LIMIT),
            Value::String(text) => self.push(name.into(), text.as_bytes(), depth),
            Value::Number(number) => self.push(name.into(), number.to_string().as_bytes(), WRAPPING_LIMIT),
            _ => self.push(name.into(), b"", WRAPPING_LIMIT),
        }
    }

    fn form(&mut self, name: &str, text: &[u8], depth: usize) {
        for pair in text.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()) {
            let mut sides = pair.splitn(2, |&byte| byte == b'=').map(unescape);
            let (key, value) = (sides.next().unwrap_or_default(), sides.next().unwrap_or_default());
            self.push(
                format!("{name}.{}", INDEX.replace_all(&String::from_utf8_lossy(&key), "[]")),
                &value,
                depth,
            );
        }
    }

    fn multipart(&mut self, body: &[u8], boundary: &str) -> bool {
        let Ok(delimiter) = Regex::new(&format!(r"(?:\r?\n)?--{}", regex::escape(boundary))) else {
            return false;
        };
        let before = self.list.len();
        for part in delimiter.split(body).skip(1) {
            let Some(end) = HEADER_END.find(part) else { continue };
            let name = PART_NAME.captures(&part[..end.start()]);
            let name =
                name.map_or("body[]".into(), |found| format!("body.{}", String::from_utf8_lossy(&found[1])));
            self.push(name, &part[end.end()..], 0);
        }
        self.list.len() > before
    }

    /// Adds a field, and the fields of any document in its value.
    fn push(&mut self, name: String, value: &[u8], depth: usize) {
        if self.list.len() >= FIELD_LIMIT {
            self.limited = true;
            return;
        }
        let index = self.list.len();
        self.list.push(Field { name: name.clone(), value: value.to_vec(), wraps: false });
        if depth < WRAPPING_LIMIT {
            let decoded = from_base64(value);
            let document = decoded.as_deref().unwrap_or(value);
            self.list[index].wraps =
                self.json_documents(&name, document, depth + 1) || self.mail(&name, document);
        }
    }

    /// Names the address headers of a mail message, and its text. False if it is not one.
    fn mail(&mut self, name: &str, message: &[u8]) -> bool {
        let end = HEADER_END.find(message);
        let head = String::from_utf8_lossy(&message[..end.map_or(message.len(), |end| end.start())]);
        if !head.contains('\n') || !head.contains(':') {
            return false;
        }
        let unfolded = head.replace("\r\n", "\n").replace("\n ", " ").replace("\n\t", " ");
        let headers: Option<Vec<_>> = unfolded.lines().map(|line| line.split_once(':')).collect();
        let headers =
            headers.unwrap_or_default().into_iter().map(|(key, value)| (key.to_ascii_lowercase(), value));
        let (addressed, others): (Vec<_>, Vec<_>) =
            headers.partition(|(key, _)| MAIL_HEADERS.contains(&key.as_str()));
        if addressed.is_empty() {
            return false;
        }
        for (key, value) in addressed.iter().chain(others.iter().filter(|(key, _)| key == "subject")) {
            self.push(format!("{name}.{key}"), value.trim().as_bytes(), WRAPPING_LIMIT);
        }
        if let Some(end) = end {
            self.push(format!("{name}.text"), &message[end.end()..], WRAPPING_LIMIT);
        }
        true
    }
}

fn unescape(text: &[u8]) -> Vec<u8> {
    let spaced: Vec<_> = text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_encoding::percent_decode(&spaced).collect()
}

/// Decodes a whole value in either base64 alphabet, with or without padding and line breaks.
pub(crate) fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let symbol = |&byte: &u8| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        _ => (byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')).then_some(byte),
    };
    let symbols: Option<Vec<_>> =
        text.iter().filter(|byte| !matches!(byte, b'=' | b'\r' | b'\n')).map(symbol).collect();
    BASE64_NOPAD.decode(&symbols?).ok()
}
