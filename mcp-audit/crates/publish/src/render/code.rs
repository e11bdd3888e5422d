//! How much of a package's own code ran.

use mcp_audit_model::manifest::CodeRun;

use super::style::{FAINT, Page, clipped, paint};

const WIDTH: usize = 100;

/// Names at most `most` of the functions that did not run.
pub fn code_run(run: &CodeRun, most: usize) -> String {
    let CodeRun { functions, ran, notable, not_run } = run;
    let mut page = Page::default();
    let rest = match notable {
        0 => String::new(),
        _ => format!("; of the others, {notable} can use the network, programs or files"),
    };
    let share = (ran * 100).checked_div(*functions).unwrap_or(0);
    page.labelled("code", format_args!("{ran} of its {functions} functions ran ({share}%){rest}"));
    for function in not_run.iter().take(most) {
        let name = if function.name.is_empty() { "(unnamed)" } else { &function.name };
        let kinds = Vec::from_iter(function.mentions.iter().map(|api| api.name())).join(", ");
        let place =
            paint(FAINT, format_args!("{}:{} ({kinds})", clipped(&function.file, WIDTH), function.line));
        page.labelled("", format_args!("{}  {place}", clipped(name, WIDTH)));
    }
    if let more @ 1.. = notable.saturating_sub(most.min(not_run.len())) {
        let cure = if most < not_run.len() { ", which `show --evidence` names" } else { "" };
        page.labelled("", paint(FAINT, format_args!("and {more} more{cure}")));
    }
    page.0
}
