//! Where a `watch` says what it sees, and what that adds up to.

use mcp_audit_model::watch::{Counts, Happening, Notice, Overview};
use mcp_audit_targets::watch::Container;

/// Only `finish` may wait, since containers may be waiting for us.
pub trait Reporter {
    /// A notice may hold a container's text.
    fn say(&mut self, notice: &Notice);
    /// It is called about once a second.
    fn show(&mut self, overview: &Overview<'_>);
    /// How many notices the reader was too slow for.
    fn dropped(&self) -> u64;
    /// Whether every notice was written.
    fn finish(self: Box<Self>) -> bool;
}

/// What decides the exit status.
#[derive(Debug, Clone, Copy)]
pub struct Summary {
    pub drifted: bool,
    /// Something went unseen, unjudged or unsaid.
    pub incomplete: bool,
}

/// A reporter, and whether it has been told of a shortfall.
pub(super) struct Notices {
    pub reporter: Box<dyn Reporter>,
    incomplete: bool,
}

impl Notices {
    pub(super) fn new(reporter: Box<dyn Reporter>) -> Self {
        Self { reporter, incomplete: false }
    }

    pub(super) fn say(&mut self, notice: Notice) {
        self.incomplete |= notice.event.is_shortfall();
        self.reporter.say(&notice);
    }

    pub(super) fn say_of(&mut self, container: &Container, notice: Notice) {
        let Container { name, id, image, pod, .. } = container;
        self.say(Notice {
            container: name.clone(),
            id: id.clone(),
            image: image.clone(),
            pod: pod.clone(),
            ..notice
        });
    }

    pub(super) fn gap(&mut self, detail: String) {
        self.say(Notice::new(Happening::Gap).detail(detail));
    }

    pub(super) fn finish(mut self, totals: Counts) -> Summary {
        self.say(Notice { counts: Some(totals), ..Notice::new(Happening::Stopped) });
        let all_said = self.reporter.finish();
        Summary { drifted: totals.drift + totals.refused > 0, incomplete: self.incomplete || !all_said }
    }
}
