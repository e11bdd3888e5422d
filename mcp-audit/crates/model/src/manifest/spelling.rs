//! How a contact and a program are written in a sentence. The text is still the server's.

use std::net::Ipv6Addr;

use super::{Contact, Program, SocketKind};

/// Such as `api.example:443` or `[::1]:53`.
pub fn address(host: &str, port: u16) -> String {
    if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// Such as `api.example:443`, `[::1]:53/udp` or `unix:/run/x.sock`.
pub fn endpoint(contact: &Contact) -> String {
    let Contact { host, port, transport, .. } = contact;
    let place = if *port == 0 { host.clone() } else { address(host, *port) };
    match transport {
        SocketKind::Tcp => place,
        SocketKind::Unix => format!("unix:{host}"),
        SocketKind::Udp | SocketKind::Other => format!("{place}/{transport}"),
    }
}

/// The program and its arguments, quoted where a word's ends would be unclear.
pub fn command(program: &Program) -> String {
    let quoted = |word: &String| match word.is_empty() || word.contains(char::is_whitespace) {
        true => format!("'{word}'"),
        false => word.clone(),
    };
    std::iter::once(&program.program).chain(&program.args).map(quoted).collect::<Vec<_>>().join(" ")
}
