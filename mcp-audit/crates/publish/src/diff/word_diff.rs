//! A changed text, word by word.

use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The most words that are aligned, which takes quadratic time. Beyond it the changed part is shown whole.
const ALIGNED_LIMIT: usize = 2000;
/// The unchanged words kept on each side of a change, where a text is abridged.
const CONTEXT: usize = 6;

/// A run of words with one fate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Words {
    pub edit: Edit,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    Same,
    Removed,
    Added,
}

impl Words {
    /// The text, without the middle of a long unchanged run.
    pub fn abridged(&self) -> String {
        let words: Vec<_> = self.text.split(' ').collect();
        if self.edit != Edit::Same || words.len() <= 2 * CONTEXT + 1 {
            return self.text.clone();
        }
        format!("{} … {}", words[..CONTEXT].join(" "), words[words.len() - CONTEXT..].join(" "))
    }
}

pub(super) fn between(old: &str, new: &str) -> Vec<Words> {
    let [old, new] = [old, new].map(|text| text.split_ascii_whitespace().collect::<Vec<_>>());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (before, after) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
    let mut runs = vec![(Edit::Same, &old[..head])];
    if before.len() + after.len() > ALIGNED_LIMIT {
        runs.extend([(Edit::Removed, before), (Edit::Added, after)]);
    } else {
        for operation in capture_diff_slices(Algorithm::Patience, before, after) {
            match operation.as_tag_tuple() {
                (DiffTag::Equal, kept, _) => runs.push((Edit::Same, &before[kept])),
                (_, gone, come) => runs.extend([(Edit::Removed, &before[gone]), (Edit::Added, &after[come])]),
            }
        }
    }
    runs.push((Edit::Same, &old[old.len() - tail..]));
    let runs = runs.into_iter().filter(|(_, words)| !words.is_empty());
    runs.map(|(edit, words)| Words { edit, text: words.join(" ") }).collect()
}
