//! A web server of our own on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Debug, Clone)]
pub(crate) struct Request {
    /// The request line and the headers.
    pub head: String,
    pub path: String,
    pub body: String,
}

pub(crate) struct Site {
    pub address: SocketAddr,
    heard: Arc<Mutex<Vec<Request>>>,
}

/// A status, with any headers on further lines, and a body.
pub(crate) type Reply = (String, Vec<u8>);

pub(crate) fn json(value: &serde_json::Value) -> Reply {
    ("200 OK\r\ncontent-type: application/json".into(), value.to_string().into())
}

pub(crate) fn status(line: &str) -> Reply {
    (line.into(), Vec::new())
}

impl Site {
    pub(crate) fn start(answer: impl Fn(&Request, SocketAddr) -> Reply + Send + 'static) -> Self {
        let (listener, heard) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (address, log) = (listener.local_addr().unwrap(), Arc::clone(&heard));
        thread::spawn(move || {
            serve(listener.incoming().flatten(), |request| {
                log.lock().unwrap().push(request.clone());
                answer(request, address)
            })
        });
        Self { address, heard }
    }

    pub(crate) fn heard(&self) -> Vec<Request> {
        self.heard.lock().unwrap().clone()
    }
}

pub(crate) fn serve_at(socket: &Path, answer: impl Fn(&Request) -> Reply + Send + 'static) {
    let listener = UnixListener::bind(socket).unwrap();
    thread::spawn(move || serve(listener.incoming().flatten(), answer));
}

fn serve(streams: impl Iterator<Item = impl Read + Write>, answer: impl Fn(&Request) -> Reply) {
    for mut stream in streams {
        let Some(request) = read(&mut stream) else { continue };
        let (status, body) = answer(&request);
        let head =
            format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
        let _ = stream.write_all(&[head.as_bytes(), &body].concat());
    }
}

fn read(stream: impl Read) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    // A client that tries TLS first would wait for an answer.
    reader.fill_buf().ok()?.first().filter(|byte| byte.is_ascii_uppercase())?;
    let lines: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        lines.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).ok()?;
    Some(Request { path: lines.first()?.split(' ').nth(1)?.into(), head: lines.join("\n"), body })
}
