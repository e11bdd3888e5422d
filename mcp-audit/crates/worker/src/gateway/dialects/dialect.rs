//! What a dialect is, and how one reads its input.

use mcp_audit_model::service::Service;

/// The server's side of a protocol, as a function of the bytes received.
pub(crate) trait Dialect: Send {
    /// Answers the first message of `input` into `output`. Gives its length, or `None` if it is not whole yet.
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Option<(usize, Then)>;

    /// How to bring a real service as far as the client has got, if that has logged in and `input` is its next message.
    fn login(&self, _input: &[u8]) -> Option<Login> {
        None
    }
}

#[derive(Clone)]
pub(crate) struct Login {
    pub service: Service,
    pub message: Vec<u8>,
    /// Whether the service has said all that it will in answer.
    pub is_accepted: fn(&[u8]) -> bool,
    /// The message that runs a statement, if the service speaks SQL.
    pub query: Option<fn(&str) -> Vec<u8>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Then {
    Listen,
    StartTls,
    HangUp,
}

pub(super) fn word_at(bytes: &[u8], offset: usize) -> Option<[u8; 4]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The first line without its ending, and its length with it.
pub(super) fn line(input: &[u8]) -> Option<(&[u8], usize)> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((input[..end].trim_ascii_end(), end + 1))
}
