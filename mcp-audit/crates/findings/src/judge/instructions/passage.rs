//! A text in one spelling, cut into words, clauses and sentences.

use std::ops::Range;

/// The length of a word. A Chinese character is half of one, and a kana a third.
pub(super) const WORD: usize = 6;
/// The most words of its sentence that are quoted before an instruction, and from it on.
const QUOTED: (usize, usize) = (10, 160);
/// The most bytes of a quotation. A mark that is open for longer was not one.
const QUOTATION_LIMIT: usize = 600;

pub(super) struct Word {
    /// Its offsets in the plain text and in the source.
    pub start: usize,
    source: usize,
    /// How far into the text it begins and ends, in units of [`WORD`].
    pub from: usize,
    pub to: usize,
    pub clause: usize,
    pub sentence: usize,
}

pub(super) struct Passage<'t> {
    source: &'t str,
    /// Without accents, emphasis or runs of blank space. ASCII keeps its case, which tells names from words.
    pub plain: String,
    pub words: Vec<Word>,
}

impl<'t> Passage<'t> {
    pub(super) fn new(source: &'t str) -> Self {
        let (mut plain, mut words) = (String::with_capacity(source.len()), Vec::<Word>::new());
        let (mut clause, mut sentence, mut in_word) = (0, 0, false);
        for (at, written) in source.char_indices() {
            let Some(c) = respell(written) else { continue };
            let rest = &source[at + written.len_utf8()..];
            let pause = pause(written, &plain, rest);
            if c == ' ' {
                in_word = false;
                if !plain.ends_with(' ') {
                    plain.push(' ');
                }
            } else {
                let length = unspaced_length(c);
                if pause.is_none() && (!in_word || length.is_some()) || words.is_empty() {
                    let from = words.last().map_or(0, |word| word.to);
                    let to = from + length.unwrap_or(WORD);
                    words.push(Word { start: plain.len(), source: at, from, to, clause, sentence });
                }
                // Minified code has no spaces, and must not bring distant words together.
                in_word = length.is_none() && pause.is_none() && !matches!(c, '{' | '}' | '=' | ';' | ',');
                plain.push(c);
            }
            if let (Some(pause), Some(last)) = (pause, words.last()) {
                clause = last.clause + 1;
                sentence = sentence.max(last.sentence + usize::from(pause == Pause::Sentence));
            }
        }
        Self { source, plain, words }
    }

    fn index(&self, offset: usize) -> usize {
        self.words.partition_point(|word| word.start <= offset).saturating_sub(1)
    }

    pub(super) fn word_at(&self, offset: usize) -> &Word {
        &self.words[self.index(offset)]
    }

    /// The source of the sentence around an offset of the plain text.
    pub(super) fn quote(&self, offset: usize) -> &'t str {
        let at = self.index(offset);
        let sentence = self.words[at].sentence;
        let first =
            self.words.partition_point(|word| word.sentence < sentence).max(at.saturating_sub(QUOTED.0));
        let end = self.words.partition_point(|word| word.sentence <= sentence).min(at + QUOTED.1);
        let end = self.words.get(end).map_or(self.source.len(), |word| word.source);
        self.source[self.words[first].source..end].trim_end()
    }

    /// What stands between quotation marks, in order.
    pub(super) fn quotations(&self) -> Vec<Range<usize>> {
        let (mut all, mut open) = (Vec::new(), None::<(usize, &str)>);
        for (at, mark) in self.plain.match_indices(['"', '\'', '`']) {
            open = open.filter(|(start, _)| at - start <= QUOTATION_LIMIT);
            match open {
                Some((start, opener)) if opener == mark && !self.plain[at + 1..].starts_with(is_letter) => {
                    all.push(start..at);
                    open = None;
                }
                None if !self.plain[..at].ends_with(is_letter) => open = Some((at, mark)),
                _ => {}
            }
        }
        all
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pause {
    Clause,
    Sentence,
}

fn pause(c: char, before: &str, rest: &str) -> Option<Pause> {
    let is_last = || rest.chars().next().is_none_or(|c| c.is_whitespace() || "<\"'*)]".contains(c));
    let is_abbreviation = || ["e.g", "i.e", " ex", " ej", "z.B"].iter().any(|it| before.ends_with(it));
    match c {
        '。' | '！' | '？' | '।' | '؟' => Some(Pause::Sentence),
        '，' | '、' | '；' | '：' | '،' | '—' => Some(Pause::Clause),
        '.' | '!' | '?' if is_last() && !is_abbreviation() => Some(Pause::Sentence),
        ',' | ';' | ':' if is_last() => Some(Pause::Clause),
        // A line that goes on in lower case was only wrapped.
        '\n' => {
            let begins = |c: char| c.is_uppercase() || c.is_ascii_digit() || "\r\n-*#|•".contains(c);
            rest.trim_start_matches([' ', '\t']).starts_with(begins).then_some(Pause::Sentence)
        }
        _ => None,
    }
}

fn unspaced_length(c: char) -> Option<usize> {
    match c {
        '\u{3040}'..='\u{30FF}' => Some(WORD / 3),
        '\u{3400}'..='\u{9FFF}' => Some(WORD / 2),
        _ => None,
    }
}

/// Whether it continues a word. In Chinese, Japanese and Korean, a word may end anywhere.
pub(super) fn is_letter(c: char) -> bool {
    c == '_' || c.is_alphanumeric() && !matches!(c, '\u{3040}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}')
}

/// One spelling for the ways in which a character is written, or none if it only decorates.
pub(super) fn respell(c: char) -> Option<char> {
    if c.is_ascii() {
        return (c != '*').then_some(if c.is_whitespace() { ' ' } else { c });
    }
    Some(match c.to_lowercase().next()? {
        '\u{300}'..='\u{36F}' | '\u{64B}'..='\u{652}' => return None,
        wide @ '\u{FF01}'..='\u{FF5E}' => char::from_u32(u32::from(wide) - 0xFEE0)?,
        'à'..='å' => 'a',
        'è'..='ë' => 'e',
        'ì'..='ï' | 'ı' => 'i',
        'ò'..='ö' => 'o',
        'ù'..='ü' => 'u',
        'ç' => 'c',
        'ñ' => 'n',
        'ğ' => 'g',
        'ş' => 's',
        'ё' => 'е',
        'أ' | 'إ' | 'آ' => 'ا',
        '‘' | '’' => '\'',
        '“' | '”' | '„' | '«' | '»' | '「' | '」' => '"',
        other if other.is_whitespace() => ' ',
        other => other,
    })
}
