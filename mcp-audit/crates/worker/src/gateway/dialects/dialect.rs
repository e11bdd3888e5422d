//! What a dialect is, and how one reads its input.

/// The server's side of a protocol, as a function of the bytes received.
pub(crate) trait Dialect: Send {
    /// Answers the first message of `input` into `output`. Gives its length, or `None` if it is not whole yet.
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Option<(usize, Then)>;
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
