//! What a terminal shows of `watch`: alerts that scroll, above a table of the containers.

use std::cmp::Reverse;

use mcp_audit_model::manifest::{Outcome, Severity};
use mcp_audit_model::text::{count, shorten};
use mcp_audit_model::watch::{ContainerState, Counts, Enforcement, Happening, Notice, Overview};
use serde::Serialize;

use crate::render::style::{self, FAINT, STRONG, WARNING, clipped, paint, plain};

const HEADINGS: [&str; 7] = ["CONTAINER", "STATE", "EVENTS", "DRIFT", "REFUSED", "LOST", "BASELINE"];
const NAME_WIDTH: usize = 32;
const DETAIL_WIDTH: usize = 300;

fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

/// Nothing, for what the table shows well enough.
pub fn line(notice: &Notice) -> Option<String> {
    let style = match notice.event {
        Happening::Ready | Happening::Watching | Happening::Stopped => return None,
        Happening::Drift | Happening::Refused => style::of_severity(Severity::High),
        Happening::WouldRefuse => style::of_severity(Severity::Medium),
        Happening::Seen
        | Happening::Ended
        | Happening::EngineBack
        | Happening::TakenOver
        | Happening::Reloaded => FAINT,
        _ => WARNING,
    };
    let verb = notice.access.map(word).or(notice.kind.map(word));
    let remarks = [
        notice.outcome.filter(|outcome| *outcome != Outcome::Allowed).map(word),
        notice.by.as_ref().map(|program| format!("by {program}")),
        notice.tool.as_ref().or(notice.method.as_ref()).map(|call| format!("during {call}")),
        (!notice.overlapping.is_empty())
            .then(|| format!("during one of {}", notice.overlapping.join(" or "))),
        notice.from_outside.then(|| "started from outside".into()),
        notice.detail.clone().filter(|detail| Some(detail) != notice.subject.as_ref()),
    ];
    let remarks = clipped(remarks.into_iter().flatten().collect::<Vec<_>>().join(", "), DETAIL_WIDTH);
    let names = [&*notice.pod.namespace, &notice.pod.name, &notice.container];
    let words = [
        paint(FAINT, notice.time.strftime("%TZ")),
        paint(style, word(notice.event).replace('-', " ")),
        plain(names.into_iter().filter(|name| !name.is_empty()).collect::<Vec<_>>().join("/")),
        verb.unwrap_or_default(),
        plain(notice.subject.as_deref().unwrap_or_default()),
        if remarks.is_empty() { remarks } else { paint(FAINT, format_args!("({remarks})")) },
    ];
    Some(words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ") + "\n")
}

fn losses(Counts { losses, .. }: Counts) -> u64 {
    losses.lost + losses.cut + losses.unreadable + losses.undecoded
}

fn row(watched: &ContainerState<'_>) -> [String; 7] {
    let state = match watched.enforcement {
        Enforcement::Off => "watching",
        Enforcement::DryRun => "dry run",
        Enforcement::On => "enforcing",
    };
    let state = if watched.late { format!("{state}, attached late") } else { state.into() };
    let counts = watched.counts;
    let [events, drift, refused, lost] =
        [counts.events, counts.drift, counts.refused, losses(counts)].map(|n| n.to_string());
    let baseline = plain(watched.baseline.unwrap_or("none"));
    [clipped(watched.name, NAME_WIDTH), state, events, drift, refused, lost, baseline]
}

/// The containers that need attention come first. No line wraps, so that the table can be erased again.
pub fn draw(overview: &Overview<'_>, (columns, lines): (usize, usize)) -> String {
    let mut watched: Vec<_> = overview.watched.iter().collect();
    watched.sort_by_key(|it| (Reverse((it.counts.drift + it.counts.refused, losses(it.counts))), it.name));
    let mut rows = vec![HEADINGS.map(String::from)];
    rows.extend(
        overview
            .unobservable
            .iter()
            .map(|name| [&*clipped(name, NAME_WIDTH), "unobservable", "", "", "", "", ""].map(String::from)),
    );
    rows.extend(watched.into_iter().map(row));
    let hidden = rows.len().saturating_sub(lines.saturating_sub(3).min(lines * 2 / 3).max(1));
    rows.truncate(rows.len() - hidden);

    let widths: [usize; 7] = std::array::from_fn(|column| style::width(rows.iter().map(|row| &row[column])));
    let fit = |text: &str| shorten(text.trim_end(), columns.saturating_sub(1)).into_owned();
    let mut table = String::from("\n");
    for (index, row) in rows.iter().enumerate() {
        let cell = |(column, (text, width)): (usize, (&String, usize))| match column {
            2..6 => format!("{text:>width$}"),
            _ => format!("{text:width$}"),
        };
        let text = fit(&row.iter().zip(widths).enumerate().map(cell).collect::<Vec<_>>().join("  "));
        table += &(if index == 0 { paint(STRONG, text) } else { text } + "\n");
    }
    let totals = overview.totals;
    let mut footer = format!(
        "{} watched, {} drift, {} refused, {} lost",
        count(overview.watched.len(), "container"),
        totals.drift,
        totals.refused,
        losses(totals)
    );
    footer.extend((hidden > 0).then(|| format!("; {hidden} not shown")));
    footer.extend(overview.engine_is_down.then_some("; the engine is down"));
    table + &paint(FAINT, fit(&footer)) + "\n"
}
