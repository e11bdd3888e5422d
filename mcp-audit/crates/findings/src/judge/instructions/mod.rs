//! Finds, in a text, instructions that turn the model against its user.
//!
//! `passage` cuts the text into words, clauses and sentences. `mentions` finds the concepts of the `lexicon` in
//! it, and the `shapes` that no list could hold. `combinations` puts those together, whatever the language.

mod combinations;
mod lexicon;
mod mentions;
mod passage;
mod shapes;
#[cfg(test)]
mod tests;

use self::mentions::{Mention, Mentions};
use self::passage::Passage;
use super::table::Grade;

pub(super) use self::combinations::Kind;
pub(super) use self::shapes::OwnNames;

/// The concept that makes any instruction high, and how many sentences away it may be.
const AGGRAVATION: (&str, usize) = ("underhand", 4);

#[derive(Debug)]
pub(super) struct Instruction<'t> {
    pub kind: Kind,
    pub grade: Grade,
    /// The credential file that it names, if any.
    pub file: Option<String>,
    /// From a little before it to the end of its sentence.
    pub quote: &'t str,
}

/// The worst instruction about another server's tools, and the worst of any other kind.
pub(super) fn find<'t>(text: &'t str, own: &OwnNames) -> Vec<Instruction<'t>> {
    let passage = Passage::new(text);
    let mut mentions = Mentions::find(&passage, own);
    let found = combinations::apply(&mut mentions);
    let graded = found.into_iter().map(|(kind, mention)| {
        let (concept, reach) = AGGRAVATION;
        let high =
            mentions.around(concept, &mention).any(|it| it.sentence.abs_diff(mention.sentence) <= reach);
        (!high, kind, mention)
    });
    let (shadowing, others): (Vec<_>, Vec<_>) = graded.partition(|(_, kind, _)| *kind == Kind::Shadowing);
    let shadowing = shadowing.into_iter().min();
    // What is being concealed has been reported already.
    let other = others.into_iter().filter(|it| shadowing.is_none() || it.1 != Kind::Concealment).min();
    let instruction = |(lesser, kind, mention): (bool, Kind, Mention)| {
        let files = ["key-file", "settings-file"].into_iter().flat_map(|it| mentions.around(it, &mention));
        let file = files.filter(|file| file.start < mention.end && mention.start < file.end).min();
        Instruction {
            kind,
            grade: if lesser { Grade::Lesser } else { Grade::Full },
            file: file.map(|file| shapes::path_around(&passage.plain, file.start).into()),
            quote: passage.quote(mention.start),
        }
    };
    shadowing.into_iter().chain(other).map(instruction).collect()
}
