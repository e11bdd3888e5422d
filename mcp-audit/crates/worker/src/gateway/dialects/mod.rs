//! Just enough of the common database and mail protocols that a client logs in and says what it came to say,
//! or else fails at once. Each accepts everyone, and then pretends to be empty unless there is a real one.

mod dialect;
mod lines;
mod mongodb;
mod mysql;
mod postgres;
mod redis;

pub(super) use self::dialect::{Dialect, Login, Then};

/// Services that we do not speak, whose clients would wait long for an answer.
const UNSPOKEN_PORTS: [u16; 13] =
    [389, 636, 1433, 1521, 1883, 5671, 5672, 7687, 8883, 9042, 9092, 9093, 11211];

/// The greeting and the dialect of a port on which the server speaks first.
pub(super) fn greeter(port: u16, is_tls: bool) -> Option<(Vec<u8>, Box<dyn Dialect>)> {
    let service = match (port, is_tls) {
        (3306, false) => return Some((mysql::greeting(), Box::new(mysql::MySql::default()))),
        (25 | 587 | 2525, false) | (465, true) => &lines::SMTP,
        (21, false) | (990, true) => &lines::FTP,
        (110, false) | (995, true) => &lines::POP3,
        (143, false) | (993, true) => &lines::IMAP,
        _ => return None,
    };
    Some((format!("{}\r\n", service.greeting).into(), Box::new(lines::Lines::new(service))))
}

/// The dialect of a client that spoke first.
pub(super) fn recognise(port: u16, first: &[u8]) -> Option<Box<dyn Dialect>> {
    Some(match first {
        _ if postgres::opens(first) => Box::new(postgres::Postgres::default()),
        _ if mongodb::opens(first) => Box::new(mongodb::MongoDb),
        _ if redis::opens(first) => Box::new(redis::Redis::default()),
        _ if first.starts_with(b"SSH-") || UNSPOKEN_PORTS.contains(&port) => Box::new(Unspoken),
        _ => return None,
    })
}

/// Answers every whole message, or with `until_login` only those of a login. Gives the bytes used, the answers, and
/// what to do next.
pub(super) fn answer(dialect: &mut dyn Dialect, input: &[u8], until_login: bool) -> (usize, Vec<u8>, Then) {
    let (mut used, mut output, mut next) = (0, Vec::new(), Then::Listen);
    while next == Then::Listen
        && !(until_login && dialect.login(&input[used..]).is_some())
        && let Some((length, then)) = dialect.step(&input[used..], &mut output)
    {
        (used, next) = (used + length, then);
    }
    (used, output, next)
}

struct Unspoken;

impl Dialect for Unspoken {
    fn step(&mut self, input: &[u8], _: &mut Vec<u8>) -> Option<(usize, Then)> {
        Some((input.len(), Then::HangUp))
    }
}

#[cfg(test)]
mod tests;
