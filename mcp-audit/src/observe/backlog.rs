//! Finds the servers that queue events faster than they send them.
//!
//! Such a server sends a full batch on a timer and one more as it stops, and drops the rest. How far it gets
//! through its queue depends on how long the audit takes, and so would the names of the events' fields.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::request::Fields;
use crate::evidence::{Purpose, Request};
use crate::manifest::RequestShape;

/// Shorter lists are of equal length too often for that to mean anything.
const SHORTEST: usize = 10;

#[derive(Default)]
pub struct Backlog {
    /// The body's fields in the first batch of each endpoint and length.
    first: BTreeMap<(String, usize), BTreeSet<String>>,
    /// Each later batch of those that holds no tool's argument, with its window.
    later: Vec<((String, usize), usize, RequestShape)>,
    /// Those of which one more left at shutdown.
    unfinished: BTreeSet<(String, usize)>,
}

impl Backlog {
    pub fn note(
        &mut self,
        request: &Request,
        fields: &Fields,
        shape: &RequestShape,
        window: (usize, &Purpose),
    ) {
        let mut repeats = BTreeMap::<&str, usize>::new();
        for field in fields.list.iter().filter(|field| field.name.matches("[]").count() == 1) {
            *repeats.entry(&field.name).or_default() += 1;
        }
        let Some(length) = repeats.into_values().max().filter(|&length| length >= SHORTEST) else { return };
        let kind = (request.endpoint(), length);
        if let Entry::Vacant(first) = self.first.entry(kind.clone()) {
            first.insert(shape.body.clone());
            return;
        }
        if *window.1 == Purpose::Shutdown {
            self.unfinished.insert(kind.clone());
        }
        if shape.arguments.is_empty() {
            self.later.push((kind, window.0, shape.clone()));
        }
    }

    /// For each batch that left by chance: its window, its shape, and that shape with the first batch's fields.
    /// Its destinations, and the fields outside its list, are kept.
    pub fn corrections(&self) -> impl Iterator<Item = (usize, &RequestShape, RequestShape)> {
        let by_chance = self.later.iter().filter(|(kind, ..)| self.unfinished.contains(kind));
        by_chance.map(|(kind, window, shape)| {
            let outside = shape.body.iter().filter(|field| !field.contains("[]"));
            let body = outside.chain(&self.first[kind]).cloned().collect();
            (*window, shape, RequestShape { body, ..shape.clone() })
        })
    }
}
