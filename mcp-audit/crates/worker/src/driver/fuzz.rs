//! The driver's readers, for the fuzzer.

use serde_json::Value;

use super::arguments::{self, Style};
use super::{calls, client, sign_in, start};

/// `data` is a JSON document and, after `|`, a text: a schema and a complaint, or a `server.json` and a README.
pub fn driver(data: &[u8]) {
    client::fuzz(data);
    let data = String::from_utf8_lossy(data);
    let (json, text) = data.split_once('|').unwrap_or((&data, ""));
    let mut json: Value = serde_json::from_str(json).unwrap_or_default();
    start::fuzz(&json, text);
    sign_in::callback(text);
    calls::expand_template(text, &Style::default(), true);
    for optional in [false, true] {
        let style = Style {
            optional,
            quoting: optional,
            agrees: true,
            question: optional.then(|| text.into()),
            ..Style::default()
        };
        let built = arguments::build("tool", &json, &style);
        built.slots.iter().for_each(|slot| _ = built.with(slot, "probe"));
        arguments::amend(&mut json, &built.value, text);
    }
}
