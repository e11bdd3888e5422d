//! What was not seen, as lines for a terminal.

use mcp_audit_model::text::count;

use super::coverage::Shortfall;
use super::facts::joined;
use super::style::{FAINT, Page, WARNING, clipped, paint};

/// The most causes that anything but `show` and a server's page spells out.
pub(crate) const CAUSES_SHOWN: usize = 3;
const NAMES_WIDTH: usize = 64;
const SENTENCE_WIDTH: usize = 240;

pub(crate) fn abridged(page: &mut Page, shortfalls: &[Shortfall]) {
    shortfalls.iter().take(CAUSES_SHOWN).for_each(|group| lines(page, group, NAMES_WIDTH, SENTENCE_WIDTH));
    if let Some(rest) = rest(shortfalls) {
        page.labelled("", paint(FAINT, rest));
    }
}

pub(crate) fn whole(page: &mut Page, shortfalls: &[Shortfall]) {
    shortfalls.iter().for_each(|group| lines(page, group, usize::MAX, usize::MAX));
}

/// What is said of the causes beyond [`CAUSES_SHOWN`].
pub(crate) fn rest(shortfalls: &[Shortfall]) -> Option<String> {
    let rest = shortfalls.get(CAUSES_SHOWN..).filter(|rest| !rest.is_empty())?;
    let names: usize = rest.iter().map(|group| group.names.len()).sum();
    Some(format!("and {names} more, for {}, which `mcp-audit show` lists", count(rest.len(), "other cause")))
}

fn lines(page: &mut Page, group: &Shortfall, names_width: usize, width: usize) {
    let Shortfall { word, what, names, cause, said, cure } = group;
    let label = paint(WARNING, format_args!("{word:<9}"));
    page.line(2, format_args!("{label} {what}: {}", clipped(joined(names), names_width)));
    for (label, text) in [("cause", cause), ("said", said), ("cure", cure)] {
        if !text.is_empty() {
            page.labelled(
                "",
                format_args!("{} {}", paint(FAINT, format_args!("{label:<5}")), clipped(text, width)),
            );
        }
    }
}
