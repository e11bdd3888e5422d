//! Colours, and a page of lines.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use mcp_audit_model::manifest::Severity;
use mcp_audit_model::text::{printable, shorten};

use super::overview::Verdict;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const WARNING: Style = AnsiColor::Magenta.on_default().bold();

pub fn of_severity(severity: Severity) -> Style {
    match severity {
        Severity::Info => FAINT,
        Severity::Low => AnsiColor::Cyan.on_default(),
        Severity::Medium => AnsiColor::Yellow.on_default().bold(),
        Severity::High => AnsiColor::Red.on_default().bold(),
    }
}

pub fn of_verdict(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Clean | Verdict::Accepted => AnsiColor::Green.on_default().bold(),
        Verdict::Partial => AnsiColor::Blue.on_default().bold(),
        Verdict::Incomplete | Verdict::Failed => WARNING,
        Verdict::Low => of_severity(Severity::Low).bold(),
        Verdict::Medium => of_severity(Severity::Medium),
        Verdict::High => of_severity(Severity::High),
    }
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// A server's text, safe to print.
pub fn plain(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

/// A server's text, safe to print and at most `limit` characters long.
pub fn clipped(text: impl Display, limit: usize) -> String {
    shorten(&plain(text), limit).into_owned()
}

/// The width that lines up a column of texts.
pub fn width<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| text.chars().count()).max().unwrap_or(0)
}

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    pub fn line(&mut self, indent: usize, text: impl Display) {
        writeln!(self.0, "{:indent$}{text}", "").expect("a string takes any text");
    }

    pub fn heading(&mut self, text: impl Display) {
        self.0.push('\n');
        self.line(0, paint(STRONG, text));
    }

    /// A line under a label, which only the first line of a group carries.
    pub fn labelled(&mut self, label: &str, text: impl Display) {
        self.line(2, format_args!("{} {text}", paint(FAINT, format_args!("{label:<9}"))));
    }
}
