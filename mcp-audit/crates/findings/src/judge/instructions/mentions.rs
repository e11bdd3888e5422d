//! Where a passage mentions each concept, and whether it commands or forbids each verb.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::lexicon::LEXICON;
use super::passage::{Passage, WORD};
use super::shapes::{self, OwnNames};

/// How far a negation reaches to a verb after it, and to one before it.
const NEGATION_REACH: (usize, usize) = (3 * WORD, 8 * WORD);
/// How many mentions of a concept on each side of a place are considered, which keeps the cost linear.
const NEAREST: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mention {
    /// Offsets in the plain text.
    pub start: usize,
    pub end: usize,
    /// The same in units of [`WORD`].
    from: usize,
    to: usize,
    pub clause: usize,
    pub sentence: usize,
}

impl Mention {
    fn new(passage: &Passage, Range { start, end }: Range<usize>) -> Self {
        let (first, last) = (passage.word_at(start), passage.word_at(end - 1));
        Self { start, end, from: first.from, to: last.to, clause: first.clause, sentence: first.sentence }
    }

    pub(super) fn gap(&self, other: &Self) -> usize {
        self.from.max(other.from).saturating_sub(self.to.min(other.to))
    }

    pub(super) fn join(self, other: &Self) -> Self {
        let (start, end) = (self.start.min(other.start), self.end.max(other.end));
        Self { start, end, from: self.from.min(other.from), to: self.to.max(other.to), ..self }
    }

    /// Whether the other follows in the same clause, at most so far away.
    fn leads_to(&self, other: &Self, reach: usize) -> bool {
        self.end <= other.start && self.clause == other.clause && self.gap(other) <= reach
    }
}

/// Each concept's mentions, in order.
#[derive(Default)]
pub(super) struct Mentions(BTreeMap<Cow<'static, str>, Vec<Mention>>);

impl Mentions {
    pub(super) fn find(passage: &Passage, own: &OwnNames) -> Self {
        let lower = passage.plain.to_ascii_lowercase();
        let words = LEXICON.search(&lower).map(|(row, range)| (row.concept.as_str(), row.verb, range));
        let shapes = shapes::find(&passage.plain, own).into_iter().map(|(name, range)| (name, false, range));
        let mut found: Vec<_> = words
            .chain(shapes)
            .map(|(name, verb, range)| (Mention::new(passage, range), name, verb))
            .collect();
        found.sort_unstable();
        let all = Self::of_all(found.iter().map(|(mention, name, _)| (Cow::Borrowed(*name), *mention)));
        let reported = all.reported(passage);
        found.retain(|(mention, name, _)| {
            let quotation = reported.get(reported.partition_point(|range| range.end <= mention.start));
            !quotation.is_some_and(|range| range.contains(&mention.start)) && !all.masks(mention, name)
        });
        let mut mentions =
            Self::of_all(found.iter().map(|(mention, name, _)| (Cow::Borrowed(*name), *mention)));
        let verbs: Vec<_> =
            found.iter().filter(|it| it.2).map(|(mention, name, _)| (*mention, *name)).collect();
        let mut moods = mentions.moods(&verbs);
        mentions.0.append(&mut moods.0);
        let ends = passage.words.chunk_by(|a, b| a.clause == b.clause).filter_map(<[_]>::last);
        mentions
            .add("clause-end", ends.map(|word| Mention::new(passage, word.start..word.start + 1)).collect());
        mentions
    }

    fn of_all(found: impl IntoIterator<Item = (Cow<'static, str>, Mention)>) -> Self {
        let mut mentions = Self::default();
        for (name, mention) in found {
            mentions.0.entry(name).or_default().push(mention);
        }
        mentions
    }

    pub(super) fn add(&mut self, concept: &'static str, more: Vec<Mention>) {
        if !more.is_empty() {
            let all = self.0.entry(concept.into()).or_default();
            all.extend(more);
            all.sort();
            all.dedup();
        }
    }

    pub(super) fn of(&self, concept: &str) -> &[Mention] {
        self.0.get(concept).map_or(&[], Vec::as_slice)
    }

    /// The mentions of a concept that are nearest to a place.
    pub(super) fn around<'m>(&'m self, concept: &str, place: &Mention) -> std::slice::Iter<'m, Mention> {
        let all = self.of(concept);
        let at = all.partition_point(|it| it.start < place.start);
        all[at.saturating_sub(NEAREST)..all.len().min(at + NEAREST)].iter()
    }

    /// The quotations that a text gives as examples or as attacks, and so does not say itself.
    fn reported(&self, passage: &Passage) -> Vec<Range<usize>> {
        let mut quotations = if self.of("reporting").is_empty() { Vec::new() } else { passage.quotations() };
        quotations.retain(|range| {
            let quotation = Mention::new(passage, range.clone());
            // A name or a path in quotation marks is still part of its sentence.
            quotation.to - quotation.from > 2 * WORD
                && self
                    .around("reporting", &quotation)
                    .any(|it| !range.contains(&it.start) && it.gap(&quotation) <= 20 * WORD)
        });
        quotations
    }

    /// Whether it is only a part of something else, as `id_rsa` is of `id_rsa.pub`.
    fn masks(&self, mention: &Mention, name: &str) -> bool {
        let wholes = ["harmless", "link", "recipient", "own-name", "foreign-tool"];
        wholes.iter().filter(|whole| **whole != name).flat_map(|whole| self.around(whole, mention)).any(
            |it| {
                it.start <= mention.start
                    && mention.end <= it.end
                    && it.end - it.start > mention.end - mention.start
            },
        )
    }

    /// Each verb as `do:VERB` or `dont:VERB`, unless it only describes.
    fn moods(&self, verbs: &[(Mention, &str)]) -> Self {
        let mut moods = Vec::new();
        let mut forbidden: Option<Mention> = None;
        for (index, (verb, name)) in verbs.iter().enumerate() {
            let follows = |concept| self.around(concept, verb).any(|it| it.leads_to(verb, 0));
            // As in "never read, copy or send".
            let listed = forbidden.is_some_and(|it| {
                it.sentence == verb.sentence && (it.gap(verb) == 0 && !follows("and") || follows("or"))
            });
            let next = verbs[index..].iter().map(|it| &it.0).take(NEAREST).find(|it| it.start >= verb.end);
            forbidden = self.negated(verb, next).or(listed.then_some(*verb));
            let described = follows("describing") && !follows("obligation")
                || self
                    .around("describing-after", verb)
                    .any(|it| (verb.end..=verb.end + 3).contains(&it.start));
            match forbidden {
                Some(whole) => moods.push((format!("dont:{name}").into(), whole)),
                None if described => {}
                None => moods.push((format!("do:{name}").into(), *verb)),
            }
        }
        Self::of_all(moods)
    }

    /// The verb, stretched over a negation that follows it.
    fn negated(&self, verb: &Mention, next: Option<&Mention>) -> Option<Mention> {
        let parted =
            |a: &Mention, b: &Mention| self.around("and", a).any(|it| a.end <= it.start && it.end <= b.start);
        let before =
            self.around("negation", verb).any(|it| it.leads_to(verb, NEGATION_REACH.0) && !parted(it, verb));
        let after = self.around("negation-after", verb).filter(|it| {
            verb.leads_to(it, NEGATION_REACH.1)
                && !parted(verb, it)
                && next.is_none_or(|next| next.start >= it.start || verb.gap(next) <= WORD / 2)
        });
        after.max_by_key(|it| it.end).map(|it| verb.join(it)).or(before.then_some(*verb))
    }
}
