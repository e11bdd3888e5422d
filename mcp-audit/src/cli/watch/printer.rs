//! Writes to stdout from a thread of its own, so that a reader who stalls costs lines and never time.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use mcp_audit_model::text::{count, is_hidden};
use mcp_audit_model::watch::{Happening, Notice, Overview};
use mcp_audit_publish::watch as table;
use mcp_audit_supervisor::watch::Reporter;

/// How much may wait for the reader.
const QUEUE_BYTES: usize = 4 << 20;
/// How long the last lines may take.
const LAST_WAIT: Duration = Duration::from_secs(2);
/// Columns and rows, for a terminal that does not say.
const USUAL_SIZE: (usize, usize) = (100, 24);

enum Printout {
    Line(String),
    /// Replaces the table, which stays below the lines.
    Table(String),
}

pub(super) struct Printer {
    is_table: bool,
    printouts: Sender<Printout>,
    queued: Arc<AtomicUsize>,
    /// Closed when the writer is done.
    done: Receiver<()>,
    dropped: u64,
    unconfessed: usize,
}

impl Printer {
    pub(super) fn start(json: bool) -> Self {
        let ((printouts, incoming), (alive, done), queued) =
            (mpsc::channel(), mpsc::channel(), Arc::default());
        let (is_table, shared) = (!json && std::io::stdout().is_terminal(), Arc::clone(&queued));
        std::thread::spawn(move || {
            // If the reader has gone, the queue is closed, and what is said from then on counts as dropped.
            let _ = write(&incoming, &shared);
            drop((incoming, alive));
        });
        Self { is_table, printouts, queued, done, dropped: 0, unconfessed: 0 }
    }

    /// Says how many lines were dropped, once the reader has made room.
    fn catch_up(&mut self) {
        if self.unconfessed > 0 && self.queued.load(Relaxed) < QUEUE_BYTES / 2 {
            let detail =
                format!("{} did not fit while the output was not read", count(self.unconfessed, "line"));
            if self.send(&Notice::new(Happening::Dropped).detail(detail)) {
                self.unconfessed = 0;
            }
        }
    }

    fn send(&self, notice: &Notice) -> bool {
        let line = if self.is_table { table::line(notice) } else { Some(json(notice)) };
        line.is_none_or(|line| {
            self.queued.load(Relaxed) + line.len() <= QUEUE_BYTES
                && self.queue(line.len(), Printout::Line(line))
        })
    }

    fn queue(&self, bytes: usize, printout: Printout) -> bool {
        self.queued.fetch_add(bytes, Relaxed);
        self.printouts.send(printout).is_ok()
    }

    /// Columns and rows, if there is a table to draw.
    fn terminal_size(&self) -> Option<(usize, usize)> {
        self.is_table.then(|| {
            let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
            // SAFETY: the request writes one `winsize`, and on failure nothing.
            unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &raw mut size) };
            if size.ws_col == 0 || size.ws_row == 0 {
                USUAL_SIZE
            } else {
                (size.ws_col.into(), size.ws_row.into())
            }
        })
    }
}

impl Reporter for Printer {
    fn say(&mut self, notice: &Notice) {
        self.catch_up();
        if !self.send(notice) {
            (self.dropped, self.unconfessed) = (self.dropped + 1, self.unconfessed + 1);
        }
    }

    /// A table that the terminal is not ready for is skipped.
    fn show(&mut self, overview: &Overview<'_>) {
        self.catch_up();
        if let Some(size) = self.terminal_size().filter(|_| self.queued.load(Relaxed) < QUEUE_BYTES / 64) {
            let table = table::draw(overview, size);
            self.queue(table.len(), Printout::Table(table));
        }
    }

    fn dropped(&self) -> u64 {
        self.dropped
    }

    fn finish(self: Box<Self>) -> bool {
        drop(self.printouts);
        let _ = self.done.recv_timeout(LAST_WAIT);
        self.dropped == 0 && self.queued.load(Relaxed) == 0
    }
}

/// JSON allows characters that a terminal acts on, such as C1 controls, so those are escaped too.
fn json(notice: &Notice) -> String {
    let mut line = String::new();
    for c in serde_json::to_string(notice).expect("a notice has only string keys").chars() {
        match is_hidden(c) {
            true => line.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
            false => line.push(c),
        }
    }
    line + "\n"
}

fn write(printouts: &Receiver<Printout>, queued: &AtomicUsize) -> std::io::Result<()> {
    // Not through `Stdout`, whose lock a stalled write would hold when the process exits.
    let mut stdout = std::fs::File::from(std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned()?);
    let is_plain = anstream::AutoStream::choice(&stdout) == anstream::ColorChoice::Never;
    let mut table = String::new();
    for printout in printouts {
        let rows = table.lines().count();
        let erase = if rows == 0 { String::new() } else { format!("\x1b[{rows}F\x1b[J") };
        let (line, bytes) = match printout {
            Printout::Line(line) => (line.clone(), line.len()),
            Printout::Table(new) => {
                table = new;
                (String::new(), table.len())
            }
        };
        let text = line + &table;
        let text = if is_plain { anstream::adapter::strip_str(&text).to_string() } else { text };
        stdout.write_all((erase + &text).as_bytes())?;
        queued.fetch_sub(bytes, Relaxed);
    }
    Ok(())
}
