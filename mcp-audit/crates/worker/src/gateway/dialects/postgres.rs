//! PostgreSQL's frontend protocol, version 3.

use mcp_audit_model::service::Service;

use super::dialect::{Dialect, Login, Then, word_at};

const VERSION_3: [u8; 2] = [0, 3];
const ASKS_FOR_TLS: [u8; 4] = 80_877_103_u32.to_be_bytes();
const ASKS_FOR_GSS: [u8; 4] = 80_877_104_u32.to_be_bytes();
const TEXT_TYPE: [u8; 4] = 25_u32.to_be_bytes();
const SETTINGS: [&str; 6] = [
    "server_version\x0016.0\0",
    "server_encoding\0UTF8\0",
    "client_encoding\0UTF8\0",
    "DateStyle\0ISO, MDY\0",
    "integer_datetimes\0on\0",
    "standard_conforming_strings\0on\0",
];

pub(super) fn opens(first: &[u8]) -> bool {
    let is_known =
        |code: [u8; 4]| code.starts_with(&VERSION_3) || [ASKS_FOR_TLS, ASKS_FOR_GSS].contains(&code);
    first.starts_with(&[0, 0]) && word_at(first, 4).is_some_and(is_known)
}

#[derive(Default)]
pub(super) struct Postgres {
    has_started: bool,
    is_logged_in: bool,
    /// How many parameters the last statement has.
    parameters: u8,
}

impl Dialect for Postgres {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Option<(usize, Then)> {
        // Only the first messages have no type byte.
        let start = usize::from(self.has_started);
        let end = start + (u32::from_be_bytes(word_at(input, start)?) as usize).max(4);
        let body = input.get(start + 4..end)?;
        Some((
            end,
            if self.has_started { self.serve(input[0], body, output) } else { self.start(body, output) },
        ))
    }

    fn login(&self, input: &[u8]) -> Option<Login> {
        let body = b"\0\x03\0\0user\0dev\0database\0app\0\0";
        (self.is_logged_in && !input.is_empty()).then(|| Login {
            service: Service::Postgres,
            message: [&(body.len() as u32 + 4).to_be_bytes()[..], body].concat(),
            is_accepted: |answer| answer.ends_with(b"Z\0\0\0\x05I"),
            query: Some(|statement| {
                let mut message = Vec::new();
                put(&mut message, b'Q', format!("{statement}\0").as_bytes());
                message
            }),
        })
    }
}

impl Postgres {
    fn start(&mut self, body: &[u8], output: &mut Vec<u8>) -> Then {
        match word_at(body, 0) {
            Some(ASKS_FOR_TLS) => {
                output.push(b'S');
                return Then::StartTls;
            }
            Some(ASKS_FOR_GSS) => output.push(b'N'),
            _ => {
                self.has_started = true;
                // The method in which the password travels as it is, and so can be followed.
                put(output, b'R', &3_u32.to_be_bytes());
            }
        }
        Then::Listen
    }

    fn serve(&mut self, kind: u8, body: &[u8], output: &mut Vec<u8>) -> Then {
        match kind {
            b'p' => {
                self.is_logged_in = true;
                put(output, b'R', &[0; 4]);
                SETTINGS.iter().for_each(|setting| put(output, b'S', setting.as_bytes()));
                put(output, b'K', &[0, 0, 0, 1, 0, 0, 0, 1]);
            }
            b'P' => {
                self.parameters = highest_parameter(body);
                put(output, b'1', &[]);
            }
            b'B' => put(output, b'2', &[]),
            b'C' => put(output, b'3', &[]),
            b'D' | b'Q' => {
                if kind == b'D' && body.first() == Some(&b'S') {
                    let types = TEXT_TYPE.repeat(self.parameters.into());
                    put(output, b't', &[&[0, self.parameters], types.as_slice()].concat());
                }
                // A result without columns. With no result at all, fetching from it would be an error.
                put(output, b'T', &[0, 0]);
            }
            b'X' => return Then::HangUp,
            _ => {}
        }
        if b"QE".contains(&kind) {
            put(output, b'C', b"SELECT 0\0");
        }
        if b"pQS".contains(&kind) {
            put(output, b'Z', b"I");
        }
        Then::Listen
    }
}

/// The greatest `$N` in a statement.
fn highest_parameter(statement: &[u8]) -> u8 {
    let number = |after: &[u8]| {
        let digits = after.iter().take_while(|byte| byte.is_ascii_digit()).count();
        std::str::from_utf8(&after[..digits]).ok()?.parse().ok()
    };
    statement.split(|&byte| byte == b'$').skip(1).filter_map(number).max().unwrap_or(0)
}

fn put(output: &mut Vec<u8>, kind: u8, body: &[u8]) {
    output.push(kind);
    output.extend((body.len() as u32 + 4).to_be_bytes());
    output.extend(body);
}
