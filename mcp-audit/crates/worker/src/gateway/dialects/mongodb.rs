//! MongoDB's wire protocol. A login fails at once: SCRAM makes the server prove that it knows the password.

use serde_json::{Value, json};

use super::dialect::{Dialect, Then, word_at};

const HEADER: usize = 16;
const OP_REPLY: u32 = 1;
const OP_QUERY: u32 = 2004;
const OP_MSG: u32 = 2013;
/// The flag of a message that expects no answer.
const MORE_TO_COME: u8 = 2;
/// In a message: the header, flags, the kind of section, the document's length and its first element's type.
const COMMAND_NAME: usize = HEADER + 4 + 1 + 4 + 1;

pub(super) fn opens(first: &[u8]) -> bool {
    word_at(first, 8) == Some([0; 4])
        && matches!(word_at(first, 12).map(u32::from_le_bytes), Some(OP_QUERY | OP_MSG))
}

pub(super) struct MongoDb;

impl Dialect for MongoDb {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Option<(usize, Then)> {
        let length = (u32::from_le_bytes(word_at(input, 0)?) as usize).max(COMMAND_NAME);
        let message = input.get(..length)?;
        let (operation, body) = match u32::from_le_bytes(word_at(message, 12)?) {
            // No flags, cursor or offset, and one document.
            OP_QUERY => (OP_REPLY, [&[0; 16][..], &1_u32.to_le_bytes(), &bson(&result(b"hello"))].concat()),
            OP_MSG if message[HEADER] & MORE_TO_COME != 0 => return Some((length, Then::Listen)),
            OP_MSG => {
                let command = message[COMMAND_NAME..].split(|&byte| byte == 0).next()?;
                (OP_MSG, [vec![0; 5], bson(&result(command))].concat())
            }
            _ => return Some((length, Then::HangUp)),
        };
        let size = ((HEADER + body.len()) as u32).to_le_bytes();
        output.extend([size, [0; 4], word_at(message, 4)?, operation.to_le_bytes()].concat());
        output.extend(body);
        Some((length, Then::Listen))
    }
}

fn result(command: &[u8]) -> Value {
    match command {
        b"saslStart" | b"authenticate" => json!({ "ok": 0, "code": 18, "errmsg": "Authentication failed." }),
        b"hello" | b"isMaster" | b"ismaster" => json!({
            "ok": 1, "ismaster": true, "isWritablePrimary": true, "minWireVersion": 0, "maxWireVersion": 21,
            "logicalSessionTimeoutMinutes": 30,
        }),
        _ => json!({
            "ok": 1, "n": 0, "nModified": 0, "version": "7.0.0", "databases": [], "values": [],
            "cursor": { "id": 0, "ns": "example.example", "firstBatch": [] },
        }),
    }
}

/// An object or an empty array as a BSON document.
fn bson(document: &Value) -> Vec<u8> {
    let sized =
        |extra: usize, bytes: &[u8]| [&((bytes.len() + extra) as u32).to_le_bytes(), bytes, &[0]].concat();
    let mut elements = Vec::new();
    for (name, value) in document.as_object().into_iter().flatten() {
        let (kind, bytes) = match value {
            Value::String(text) => (0x02, sized(1, text.as_bytes())),
            Value::Object(_) => (0x03, bson(value)),
            Value::Array(_) => (0x04, bson(value)),
            Value::Bool(value) => (0x08, vec![u8::from(*value)]),
            Value::Null => (0x0a, Vec::new()),
            Value::Number(number) => (0x12, number.as_i64().unwrap_or_default().to_le_bytes().to_vec()),
        };
        elements.extend([&[kind], name.as_bytes(), &[0], &bytes].concat());
    }
    sized(5, &elements)
}
