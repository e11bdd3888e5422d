//! Just enough of the common database and mail protocols that a client logs in and says what it came to say,
//! or else fails at once. Each pretends to be an empty service that accepts everyone.

/// The server's side of a protocol, as a function of the bytes received.
pub trait Dialect: Send {
    /// Answers the first message of `input` into `output`. Gives its length, or `None` if it is not whole yet.
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Option<(usize, Then)>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Then {
    Listen,
    StartTls,
    HangUp,
}

/// Services that we do not speak, whose clients would wait long for an answer.
const UNSPOKEN_PORTS: [u16; 13] =
    [389, 636, 1433, 1521, 1883, 5671, 5672, 7687, 8883, 9042, 9092, 9093, 11211];

/// The greeting and the dialect of a port on which the server speaks first.
pub fn greeter(_port: u16, _is_tls: bool) -> Option<(Vec<u8>, Box<dyn Dialect>)> {
    None
}

/// The dialect of a client that spoke first.
pub fn recognise(port: u16, first: &[u8]) -> Option<Box<dyn Dialect>> {
    (first.starts_with(b"SSH-") || UNSPOKEN_PORTS.contains(&port)).then(|| Box::new(Unspoken) as _)
}

/// Answers every whole message. Gives the bytes used, the answers, and what to do next.
pub fn answer(dialect: &mut dyn Dialect, input: &[u8]) -> (usize, Vec<u8>, Then) {
    let (mut used, mut output, mut next) = (0, Vec::new(), Then::Listen);
    while next == Then::Listen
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
