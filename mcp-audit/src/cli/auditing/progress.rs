//! Progress on stderr: a live line for each running audit on a terminal, and a line for each step elsewhere.

use std::io::Write;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use mcp_audit_model::text::printable;
use mcp_audit_supervisor::audit::Progress;
use mcp_audit_targets::target::ServerSpec;

const TICK: Duration = Duration::from_millis(120);

pub(super) struct Board {
    bars: MultiProgress,
    total: ProgressBar,
}

pub(super) struct Line<'a> {
    board: &'a Board,
    bar: ProgressBar,
}

pub(super) fn name_of(spec: &ServerSpec) -> String {
    format!("{}{}", spec.target, spec.id.as_ref().map(|id| format!("~{id}")).unwrap_or_default())
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}

impl Board {
    pub(super) fn new(servers: usize) -> Self {
        let bars = MultiProgress::new();
        let total = ProgressBar::new(servers as u64).with_style(style("{pos} of {len} audited"));
        let total = if servers > 1 { bars.add(total) } else { ProgressBar::hidden() };
        Self { bars, total: total.with_finish(ProgressFinish::AndClear) }
    }

    pub(super) fn line(&self, name: &str) -> Line<'_> {
        let bar =
            ProgressBar::new_spinner().with_style(style("{spinner} {elapsed:>3} {prefix}  {wide_msg:.dim}"));
        let bar = self.bars.add(bar.with_prefix(printable(name).into_owned()));
        bar.enable_steady_tick(TICK);
        Line { board: self, bar }
    }

    pub(super) fn say(&self, text: &str) {
        // A closed stderr is no reason to stop.
        self.suspend(|| drop(writeln!(std::io::stderr(), "{}", printable(text))));
    }

    /// Takes the live lines away while something is printed.
    pub(super) fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bars.suspend(print)
    }
}

impl Progress for Line<'_> {
    fn note(&self, text: &str) {
        self.board.say(text);
    }

    fn step(&self, text: &str) {
        if self.board.bars.is_hidden() {
            self.board.say(&format!("{}: {text}", self.bar.prefix()));
        }
        self.detail(text);
    }

    fn detail(&self, text: &str) {
        log::debug!("{}: {}", self.bar.prefix(), printable(text));
        self.bar.set_message(printable(text).into_owned());
    }
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.board.bars.remove(&self.bar);
        self.board.total.inc(1);
    }
}
