//! MySQL's client protocol. It sends a password only as a hash, but the user, database and queries plainly.

use mcp_audit_model::service::Service;

use super::dialect::{Dialect, Login, Then, word_at};

/// Long passwords and flags, a database at login, protocol 4.1, TLS, transactions, secure connection; then
/// multiple results and authentication plugins.
const CAPABILITIES: [[u8; 2]; 2] = [0xaa0d_u16.to_le_bytes(), 0x000a_u16.to_le_bytes()];
const TLS: u32 = 0x800;
/// A login packet that ends before the user's name asks for TLS.
const TLS_REQUEST_LENGTH: usize = 32;
/// No rows affected, no id, autocommit, no warnings.
const OK: &[u8] = &[0, 0, 0, 2, 0, 0, 0];
const END: &[u8] = &[0xfe, 0, 0, 2, 0];
/// One text column named `a`.
const COLUMN: &[u8] = b"\x03def\0\0\0\x01a\0\x0c\x2d\0\xff\0\0\0\xfd\0\0\0\0\0";

const QUIT: u8 = 0x01;
const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;
const SEND_LONG_DATA: u8 = 0x18;
const CLOSE_STATEMENT: u8 = 0x19;

pub(super) fn greeting() -> Vec<u8> {
    let [low, high] = &CAPABILITIES;
    let fields: [&[u8]; 8] = [
        b"\x0a8.0.36\0\x01\0\0\0abcdefgh\0",
        low,
        b"\x2d\x02\0",
        high,
        &[21],
        &[0; 10],
        b"ijklmnopqrst\0",
        b"mysql_native_password\0",
    ];
    packets(0, &[&fields.concat()])
}

#[derive(Default)]
pub(super) struct MySql {
    is_logged_in: bool,
}

impl Dialect for MySql {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Option<(usize, Then)> {
        let [low, middle, high, sequence] = word_at(input, 0)?;
        let end = 4 + u32::from_le_bytes([low, middle, high, 0]) as usize;
        let mut reply = |bodies: &[&[u8]]| output.extend(packets(sequence.wrapping_add(1), bodies));
        match input.get(4..end)? {
            body if !self.is_logged_in && body.len() == TLS_REQUEST_LENGTH => {
                return Some((end, Then::StartTls));
            }
            _ if !self.is_logged_in => reply(&[OK]),
            [QUIT, ..] => return Some((end, Then::HangUp)),
            [SEND_LONG_DATA | CLOSE_STATEMENT, ..] => {}
            [QUERY, query @ ..] if has_rows(query) => reply(&[&[1], COLUMN, END, END]),
            [PREPARE, statement @ ..] => {
                let count = statement.iter().filter(|&&byte| byte == b'?').take(u8::MAX.into()).count();
                let prepared = [0, 1, 0, 0, 0, 0, 0, count as u8, 0, 0, 0, 0];
                reply(&[vec![&prepared[..]], vec![COLUMN; count], vec![END; count.min(1)]].concat());
            }
            _ => reply(&[OK]),
        }
        self.is_logged_in = true;
        Some((end, Then::Listen))
    }

    fn login(&self, input: &[u8]) -> Option<Login> {
        let capabilities = u32::from_le_bytes(*CAPABILITIES.as_flattened().first_chunk()?) & !TLS;
        // The longest packet, the character set, the user with no password, and the database.
        let body = [
            &capabilities.to_le_bytes()[..],
            b"\0\0\0\x01\x2d",
            &[0; 23],
            b"dev\0\0app\0mysql_native_password\0",
        ];
        (self.is_logged_in && !input.is_empty()).then(|| Login {
            service: Service::Mysql,
            message: packets(1, &[&body.concat()]),
            is_accepted: |answer| answer.ends_with(&packets(2, &[OK])),
            query: Some(|statement| packets(0, &[format!("\x03{statement}").as_bytes()])),
        })
    }
}

fn has_rows(query: &[u8]) -> bool {
    let verb = query.trim_ascii_start().first_chunk::<4>();
    verb.is_some_and(|verb| {
        [b"SELE", b"SHOW", b"DESC", b"EXPL", b"WITH"].iter().any(|known| verb.eq_ignore_ascii_case(*known))
    })
}

fn packets(first: u8, bodies: &[&[u8]]) -> Vec<u8> {
    let mut output = Vec::new();
    for (number, body) in bodies.iter().enumerate() {
        output.extend(&(body.len() as u32).to_le_bytes()[..3]);
        output.push(first.wrapping_add(number as u8));
        output.extend(*body);
    }
    output
}
