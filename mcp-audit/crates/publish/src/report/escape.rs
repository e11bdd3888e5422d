//! Keeps a server's text from becoming markup.

use std::borrow::Cow;

use mcp_audit_model::text::printable;

/// Text that stays text in HTML and XML, in an element or a quoted attribute.
pub(super) fn escape(text: &str) -> Cow<'_, str> {
    let is_plain =
        |byte: u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'<' | b'>' | b'&' | b'"' | b'\'');
    let Some(first) = text.bytes().position(|byte| !is_plain(byte)) else { return text.into() };
    let mut escaped = String::with_capacity(text.len() + 32) + &text[..first];
    for c in printable(&text[first..]).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            // XML has no way to write these.
            '\u{FFFE}' | '\u{FFFF}' => escaped.push(char::REPLACEMENT_CHARACTER),
            c => escaped.push(c),
        }
    }
    escaped.into()
}
