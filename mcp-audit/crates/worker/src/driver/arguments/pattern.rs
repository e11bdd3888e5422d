//! Checks text against a schema's pattern, and makes text that matches one.

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::driver::limits;

/// The characters that we would rather use, best first.
const FAVOURITES: &str = "a1A0bcdefxyz23456789BCDEF-_.";
const COMPILED_BYTES: usize = 1 << 20;

pub(super) struct Pattern {
    regex: Regex,
    syntax: Hir,
}

impl Pattern {
    /// None for a pattern that is too large, or uses what only a backtracking engine has.
    pub(super) fn new(source: &str) -> Option<Self> {
        let source = without_lookaround(Some(source).filter(|source| source.len() <= limits::TEXT_LENGTH)?);
        [false, true].into_iter().find_map(|unicode| {
            let regex =
                RegexBuilder::new(&source).unicode(unicode).size_limit(COMPILED_BYTES).build().ok()?;
            let syntax = ParserBuilder::new().unicode(unicode).utf8(false).build().parse(&source).ok()?;
            Some(Self { regex, syntax })
        })
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text.as_bytes())
    }

    /// A short match, stretched to `least` characters where the pattern allows.
    pub(super) fn example(&self, least: usize) -> String {
        let mut spare = least.saturating_sub(self.syntax.properties().minimum_len().unwrap_or(0));
        let (mut text, mut steps) = (String::new(), 8 * limits::TEXT_LENGTH);
        write(&self.syntax, &mut text, &mut spare, &mut steps);
        text
    }
}

fn write(syntax: &Hir, text: &mut String, spare: &mut usize, steps: &mut usize) {
    if *steps == 0 || text.len() >= limits::TEXT_LENGTH {
        return;
    }
    *steps -= 1;
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(class) => text.extend(member(class)),
        HirKind::Capture(group) => write(&group.sub, text, spare, steps),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, text, spare, steps)),
        HirKind::Alternation(branches) => {
            let branch = branches.iter().find(|branch| branch.properties().maximum_len() != Some(0));
            branch.into_iter().for_each(|branch| write(branch, text, spare, steps));
        }
        HirKind::Repetition(repetition) => {
            let room = repetition.max.map_or(usize::MAX, |max| (max - repetition.min) as usize);
            let width = repetition.sub.properties().minimum_len().unwrap_or(1).max(1);
            let extra = room.min(spare.div_ceil(width));
            *spare = spare.saturating_sub(extra * width);
            for _ in 0..(repetition.min as usize + extra).min(*steps) {
                write(&repetition.sub, text, spare, steps);
            }
        }
    }
}

fn member(class: &Class) -> Option<char> {
    let ranges: Vec<(char, char)> = match class {
        Class::Unicode(class) => class.iter().map(|range| (range.start(), range.end())).collect(),
        Class::Bytes(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
    };
    let mut choices = FAVOURITES.chars().chain(' '..='~').chain(ranges.first().map(|range| range.0));
    choices.find(|c| ranges.iter().any(|(start, end)| (start..=end).contains(&c)))
}

/// Drops `(?=…)`, `(?!…)`, `(?<=…)` and `(?<!…)`. They only narrow a pattern, and mostly forbid oddities.
fn without_lookaround(source: &str) -> String {
    let mut kept = String::new();
    let (mut skipping, mut escaped, mut in_class) = (0, false, false);
    for (at, c) in source.char_indices() {
        let is_syntax = !escaped && !in_class;
        let looks = ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|opening| source[at..].starts_with(opening));
        if c == '(' && is_syntax && (looks || skipping > 0) {
            skipping += 1;
        }
        if skipping == 0 {
            // JavaScript takes `[` in a class literally.
            kept.extend((c == '[' && in_class && !escaped).then_some('\\').into_iter().chain([c]));
        } else if c == ')' && is_syntax {
            skipping -= 1;
        }
        in_class = if escaped { in_class } else { c == '[' || (in_class && c != ']') };
        escaped = !escaped && c == '\\';
    }
    kept
}
