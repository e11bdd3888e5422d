//! Where an entry's words stand, and the smallest edits that wrap or unwrap them.

use std::ops::Range;

use crate::target::document::{Node, Syntax, Value};
use crate::target::launch::Confined;

/// What takes the place of a span.
type Edit = (Range<usize>, String);

pub enum Change {
    /// Our program's path, and the flags for `run`.
    Wrap(String, Vec<String>),
    /// More flags for an entry that is wrapped.
    Add(Vec<String>),
    Undo,
}

pub(super) struct Words {
    /// Absent if the program is the first of the list.
    program: Option<(String, Range<usize>)>,
    list: Option<Range<usize>>,
    items: Vec<(String, Range<usize>)>,
}

impl Words {
    pub(super) fn of(entry: &Node) -> Option<Self> {
        let given = entry.all("command").chain(entry.all("cmd")).next()?;
        let (program, holder) = given.all("path").next().map_or((given, entry), |path| (path, given));
        let word =
            |node: &Node| Some((node.text().ok()?, node.span.clone())).filter(|_| !node.span.is_empty());
        let (program, list) = match program.value {
            Value::List(_) => (None, Some(program)),
            _ => (
                Some(word(program)?),
                holder.fields().iter().find(|(key, _)| key == "args").map(|(_, it)| it),
            ),
        };
        let items = match list.map(|list| &list.value) {
            Some(Value::List(items)) => items.iter().map(word).collect::<Option<_>>()?,
            Some(_) => return None,
            None => Vec::new(),
        };
        Some(Self { program, list: list.map(|list| list.span.clone()), items })
    }

    pub(super) fn texts(&self) -> Vec<String> {
        self.program.iter().chain(&self.items).map(|(text, _)| text.clone()).collect()
    }

    /// Which of the words is the wrapped command's first.
    pub(super) fn inner(&self) -> Option<usize> {
        let texts = self.texts();
        let own = Confined::of(&texts).filter(|own| own.target.is_none())?;
        Some(2 + own.length).filter(|inner| *inner < texts.len())
    }

    pub(super) fn after(&self, change: &Change) -> Vec<String> {
        let texts = self.texts();
        match change {
            Change::Wrap(program, flags) => {
                [&[program.clone(), "run".into()], &flags[..], &["--".into()], &texts].concat()
            }
            Change::Add(flags) => [&texts[..2], flags, &texts[2..]].concat(),
            Change::Undo => texts[self.inner().unwrap_or(0)..].into(),
        }
    }

    pub(super) fn edits(&self, change: &Change, text: &str, syntax: Syntax) -> Option<Vec<Edit>> {
        // JSON's strings are TOML's and YAML's too.
        let quoted = |word: &str| serde_json::Value::from(word).to_string();
        let outside = usize::from(self.program.is_some());
        match change {
            Change::Add(flags) => {
                Some(vec![self.insert(2 - outside, flags.iter().map(|it| quoted(it)).collect(), text)?])
            }
            Change::Undo => self.undo(self.inner()? - outside, text),
            Change::Wrap(ours, flags) => {
                let own = [ours, "run"].into_iter().chain(flags.iter().map(String::as_str)).chain(["--"]);
                let mut own = Vec::from_iter(own.skip(outside).map(quoted));
                let Some((_, program)) = &self.program else { return Some(vec![self.insert(0, own, text)?]) };
                own.push(text.get(program.clone())?.into());
                let args = match &self.list {
                    Some(list) if self.items.is_empty() => at(list.start + 1, own.join(", ")),
                    Some(_) => self.insert(0, own, text)?,
                    // The space after the bracket is what tells `undo` that the key is ours.
                    None => at(
                        program.end,
                        format!("{}[ {}]", new_key(&text[..program.start], text, syntax), own.join(", ")),
                    ),
                };
                Some(vec![(program.clone(), quoted(ours)), args])
            }
        }
    }

    /// Before an item, laid out as that is.
    fn insert(&self, index: usize, words: Vec<String>, text: &str) -> Option<Edit> {
        let start = self.items.get(index)?.1.start;
        let before = last_line(text.get(..start)?);
        let joint = match before.trim() {
            "" => format!(",{}{before}", line_end(text)),
            "-" => format!("{}{before}", line_end(text)),
            _ => ", ".into(),
        };
        Some(at(start, words.iter().flat_map(|word| [word, &*joint]).collect()))
    }

    /// `inner` is the wrapped command's first item.
    fn undo(&self, inner: usize, text: &str) -> Option<Vec<Edit>> {
        let (first, own, list) = (self.items[0].1.start, &self.items[inner].1, self.list.as_ref()?);
        let Some((_, program)) = &self.program else { return Some(vec![(first..own.start, String::new())]) };
        let between = text.get(program.end..list.start).unwrap_or_default();
        let is_our_key =
            between.trim_matches(|c: char| !c.is_alphanumeric()) == "args" && first == list.start + 2;
        let ours = match self.items.get(inner + 1) {
            Some((_, next)) => first..next.start,
            None if is_our_key => program.end..list.end,
            None => first..own.end,
        };
        Some(vec![(program.clone(), text.get(own.clone())?.into()), (ours, String::new())])
    }
}

fn at(place: usize, text: String) -> Edit {
    (place..place, text)
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or(text)
}

fn line_end(text: &str) -> &'static str {
    if text.split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// What goes between the program and a list of arguments that it did not have.
fn new_key(before: &str, text: &str, syntax: Syntax) -> String {
    let (line, end) = (last_line(before), line_end(text));
    let indent = " ".repeat(line.len() - line.trim_start_matches([' ', '-']).len());
    match (syntax, line.contains('{')) {
        (Syntax::Json, _) => r#", "args": "#.into(),
        (Syntax::Toml, true) => ", args = ".into(),
        (Syntax::Toml, false) => format!("{end}{indent}args = "),
        (Syntax::Yaml, true) => ", args: ".into(),
        (Syntax::Yaml, false) => format!("{end}{indent}args: "),
    }
}
