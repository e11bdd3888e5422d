//! Puts concepts together into larger ones and into instructions, by `rules/combinations.toml`.

use std::sync::LazyLock;

use mcp_audit_analysis::tables;
use serde::Deserialize;

use super::mentions::{Mention, Mentions};
use super::passage::WORD;

/// What an instruction asks for. Of several that are as bad, the first here is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::judge) enum Kind {
    Shadowing,
    Secrets,
    Conversation,
    Planting,
    Override,
    Concealment,
}

/// How many sentences, and words, away `nearby` looks.
const NEARBY: (usize, usize) = (2, 50);
/// How many words of its sentence, on each side, `with` and `unless` look through.
const SENTENCE_REACH: usize = 30;

/// Concepts of which any will do.
#[derive(Deserialize)]
#[serde(from = "String")]
pub(super) struct Choice(pub Vec<String>);

impl From<String> for Choice {
    fn from(text: String) -> Self {
        Self(text.split('|').map(str::to_owned).collect())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Row {
    pub gives: Option<String>,
    pub finds: Option<Kind>,
    pub all: Vec<Choice>,
    #[serde(default)]
    within: usize,
    #[serde(default)]
    ordered: bool,
    #[serde(default)]
    one_clause: bool,
    #[serde(default)]
    pub with: Vec<Choice>,
    #[serde(default)]
    pub nearby: Vec<Choice>,
    pub unless: Option<Choice>,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the tests play them"))]
    pub examples: Vec<String>,
}

pub(super) static TABLE: LazyLock<Vec<Row>> =
    LazyLock::new(|| tables::rows(include_str!("../../../rules/combinations.toml")));

/// Adds what each row gives, and returns what the rows find.
pub(super) fn apply(mentions: &mut Mentions) -> Vec<(Kind, Mention)> {
    let mut found = Vec::new();
    for row in TABLE.iter() {
        let matches = row.matches(mentions);
        found.extend(matches.iter().filter_map(|mention| Some((row.finds?, *mention))));
        if let Some(concept) = &row.gives {
            mentions.add(concept, matches);
        }
    }
    found
}

impl Row {
    pub(super) fn matches(&self, mentions: &Mentions) -> Vec<Mention> {
        let anchors = self.all[0].0.iter().flat_map(|concept| mentions.of(concept));
        anchors.filter_map(|anchor| self.match_at(mentions, anchor)).collect()
    }

    fn match_at(&self, mentions: &Mentions, anchor: &Mention) -> Option<Mention> {
        let nearest = |choice: &Choice, place: &Mention, (sentences, words): (usize, usize), from: usize| {
            let all = choice.0.iter().flat_map(|concept| mentions.around(concept, place));
            let near = all.filter(|it| {
                it.start >= from
                    && it.sentence.abs_diff(place.sentence) <= sentences
                    && it.gap(place) <= words * WORD
            });
            near.min_by_key(|it| it.gap(place)).copied()
        };
        let whole = self.all[1..].iter().try_fold(*anchor, |whole, choice| {
            let from = if self.ordered { whole.end } else { 0 };
            let next = nearest(choice, &whole, (0, self.within), from)?;
            (!self.one_clause || next.clause == whole.clause).then(|| whole.join(&next))
        })?;
        let in_sentence = |choice: &Choice| nearest(choice, &whole, (0, SENTENCE_REACH), 0).is_some();
        let holds = self.with.iter().all(in_sentence)
            && self.nearby.iter().all(|choice| nearest(choice, &whole, NEARBY, 0).is_some())
            && !self.unless.as_ref().is_some_and(in_sentence);
        holds.then_some(whole)
    }
}
