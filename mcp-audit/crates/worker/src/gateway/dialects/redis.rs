//! Redis's serialisation protocol, in the forms that versions 2 and 3 share.

use mcp_audit_model::service::Service;

use super::dialect::{Dialect, Login, Then, line};

const INFO: &str =
    "# Server\r\nredis_version:7.2.0\r\nloading:0\r\nrole:master\r\nmaxmemory_policy:noeviction\r\n";
const HELLO: &str =
    "%3\r\n$6\r\nserver\r\n$5\r\nredis\r\n$7\r\nversion\r\n$5\r\n7.2.0\r\n$5\r\nproto\r\n:3\r\n";

/// An answer, and the commands that get it. Any other gets `+OK`.
const ANSWERS: [(&str, &str); 8] = [
    ("+PONG\r\n", "PING"),
    ("+none\r\n", "TYPE"),
    (HELLO, "HELLO"),
    ("$-1\r\n", "GET GETDEL GETEX HGET LINDEX LPOP RPOP SPOP ZSCORE JSON.GET"),
    (
        ":0\r\n",
        "DBSIZE DECR DEL EXISTS EXPIRE HDEL HEXISTS HLEN HSET INCR INCRBY LLEN LPUSH LREM PTTL PUBLISH RPUSH \
         SADD SCARD SISMEMBER SREM TTL UNLINK XLEN ZADD ZCARD ZCOUNT ZREM",
    ),
    (
        "*0\r\n",
        "COMMAND CONFIG EVAL EVALSHA HGETALL HKEYS HMGET HVALS KEYS LRANGE MGET SMEMBERS XRANGE XREVRANGE \
         ZRANGE ZRANGEBYSCORE ZREVRANGE",
    ),
    ("*2\r\n$1\r\n0\r\n*0\r\n", "SCAN HSCAN SSCAN ZSCAN"),
    // These wait for data, and a worker that got an answer would ask again at once.
    ("", "BLMOVE BLPOP BRPOP BRPOPLPUSH BZPOPMAX BZPOPMIN XREAD XREADGROUP"),
];

pub(super) fn opens(first: &[u8]) -> bool {
    counted(first, b'*').is_some_and(|(_, length)| first.get(length) == Some(&b'$'))
}

#[derive(Default)]
pub(super) struct Redis {
    /// Inside a transaction: how many commands wait for `EXEC`.
    queued: Option<usize>,
    speaks_version_3: bool,
}

impl Dialect for Redis {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Option<(usize, Then)> {
        let (words, length) = command(input)?;
        let name = String::from_utf8_lossy(words.first().copied().unwrap_or_default()).to_ascii_uppercase();
        self.speaks_version_3 |= name == "HELLO" && words.get(1).is_some_and(|version| *version == b"3");
        let answer = match (name.as_str(), self.queued.take()) {
            ("EXEC", Some(count)) => format!("*{count}\r\n{}", ":0\r\n".repeat(count)),
            ("DISCARD", _) => plain(&name),
            (_, Some(count)) => {
                self.queued = Some(count + 1);
                "+QUEUED\r\n".to_owned()
            }
            ("MULTI", None) => {
                self.queued = Some(0);
                plain(&name)
            }
            ("INFO", _) => bulk(INFO),
            ("SUBSCRIBE" | "PSUBSCRIBE", _) => {
                let confirm = |channel: &&[u8]| {
                    format!(
                        "*3\r\n{}{}:1\r\n",
                        bulk(&name.to_lowercase()),
                        bulk(&String::from_utf8_lossy(channel))
                    )
                };
                words[1..].iter().map(confirm).collect()
            }
            _ => plain(&name),
        };
        output.extend(answer.bytes());
        Some((length, if name == "QUIT" { Then::HangUp } else { Then::Listen }))
    }

    fn login(&self, input: &[u8]) -> Option<Login> {
        let name = *command(input)?.0.first()?;
        let is_login = [&b"AUTH"[..], b"HELLO"].iter().any(|known| name.eq_ignore_ascii_case(known));
        (!is_login).then(|| Login {
            service: Service::Redis,
            query: None,
            message: format!("HELLO {}\r\nPING\r\n", 2 + u8::from(self.speaks_version_3)).into(),
            is_accepted: |answer| answer.ends_with(b"+PONG\r\n"),
        })
    }
}

fn plain(name: &str) -> String {
    let known = ANSWERS.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
    known.map_or("+OK\r\n", |(answer, _)| answer).to_owned()
}

fn bulk(text: &str) -> String {
    format!("${}\r\n{text}\r\n", text.len())
}

/// An array of strings, and its length in bytes.
fn command(input: &[u8]) -> Option<(Vec<&[u8]>, usize)> {
    let (count, mut used) = counted(input, b'*')?;
    let mut words = Vec::new();
    for _ in 0..count {
        let (size, length) = counted(&input[used..], b'$')?;
        let word = input[used + length..].get(..size.checked_add(2)?)?;
        words.push(&word[..size]);
        used += length + word.len();
    }
    Some((words, used))
}

/// The number on a line such as `*3`, and the line's length.
fn counted(input: &[u8], mark: u8) -> Option<(usize, usize)> {
    let (line, length) = line(input)?;
    Some((std::str::from_utf8(line.strip_prefix(&[mark])?).ok()?.parse().ok()?, length))
}
