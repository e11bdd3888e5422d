//! Carries lines between the client's pipes and the server's.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mcp_audit_model::sync::lock;
use mcp_audit_model::text::printable;

use crate::jail::{Jail, Pipes};
use crate::messages::Messages;

const MESSAGE_LIMIT: u64 = 256 << 20;
/// A longer line of stderr is passed on in pieces.
const LOG_LINE_LIMIT: u64 = 64 << 10;
const BUFFER: usize = 64 << 10;
/// How long a server has to end by itself once its client has gone.
const PARTING: Duration = Duration::from_secs(3);

/// Returns the threads that end once all that the server wrote has been passed on.
pub(crate) fn connect(pipes: Pipes, messages: Messages, jail: &Arc<Jail>) -> io::Result<[JoinHandle<()>; 2]> {
    let Pipes { mut stdin, stdout, stderr } = pipes;
    // The standard library's own stdout would write each message in two pieces.
    let client = Arc::new(Mutex::new(File::from(io::stdout().as_fd().try_clone_to_owned()?)));
    let shared = (Arc::new(messages), client, jail.clone());

    let (messages, client, jail) = shared.clone();
    thread::spawn(move || {
        let ending = each_line(io::stdin(), |line| {
            let mut replies = Vec::new();
            messages.on_client(line, &mut replies).iter().try_for_each(|line| send(&mut stdin, line))?;
            replies.iter().try_for_each(|reply| send(&mut *lock(&client), reply))
        });
        explain(ending, &messages);
        drop(stdin);
        thread::sleep(PARTING);
        jail.terminate();
    });

    let (messages, client, jail) = shared;
    let replies = thread::spawn(move || {
        let ending = each_line(stdout, |line| {
            // A client that ends lines there too would see other messages than we do.
            let line = if line.contains('\r') { &line.replace('\r', " ") } else { line };
            match messages.on_server(line) {
                Some(line) => send(&mut *lock(&client), &line),
                None => {
                    log(line);
                    Ok(())
                }
            }
        });
        if ending.is_err() {
            jail.terminate();
        }
        explain(ending, &messages);
    });

    let logs = thread::spawn(move || {
        let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
        while stderr.by_ref().take(LOG_LINE_LIMIT).read_until(b'\n', &mut line).is_ok_and(|length| length > 0)
        {
            log(String::from_utf8_lossy(&line).trim_end());
            line.clear();
        }
    });
    Ok([replies, logs])
}

fn each_line(pipe: impl Read, mut pass: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
    let (mut pipe, mut line) = (BufReader::with_capacity(BUFFER, pipe), Vec::new());
    loop {
        match pipe.by_ref().take(MESSAGE_LIMIT).read_until(b'\n', &mut line)? as u64 {
            0 => return Ok(()),
            MESSAGE_LIMIT => return Err(io::Error::other("a message is over 256 MiB")),
            _ => pass(String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']))?,
        }
        line.clear();
        line.shrink_to(BUFFER);
    }
}

fn send(pipe: &mut impl Write, line: &str) -> io::Result<()> {
    pipe.write_all(&[line.as_bytes(), b"\n"].concat())
}

/// A closed stderr is no reason to stop.
fn log(line: &str) {
    let _ = send(&mut io::stderr(), &printable(line));
}

fn explain(ending: io::Result<()>, messages: &Messages) {
    if let Some(error) = ending.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        messages.guard.log.say(&format!("ending the server: {error}"));
    }
}
