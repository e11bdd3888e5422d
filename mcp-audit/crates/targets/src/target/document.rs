//! JSON with comments, TOML and YAML, read into one tree that remembers its lines.
//!
//! Only a parser's description of a fault is passed on, never its excerpt of the file.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use toml::de::DeValue;

use super::error::{InputError, Result, mention, unknown};
use super::pattern::pattern;

/// The largest file that is read. Claude Code keeps its history beside its servers.
const SIZE_LIMIT: u64 = 64 << 20;

#[derive(Clone)]
pub(super) struct Node {
    /// YAML's parser gives no lines.
    pub line: Option<usize>,
    /// Where the value is in the text. YAML's parser gives none.
    pub span: Range<usize>,
    pub value: Value,
}

#[derive(Clone)]
pub(super) enum Value {
    Null,
    Flag(bool),
    Number(String),
    Text(String),
    List(Vec<Node>),
    /// In the file's order, with any repeated keys.
    Map(Vec<(String, Node)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Json,
    Toml,
    Yaml,
}

/// A file's text, with `\n` between its lines.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| InputError::new(format!("cannot read it: {cause}")))? as u64 > SIZE_LIMIT {
        return Err(InputError::new("it is larger than 64 MiB; is it the right file?"));
    }
    // Bytes that are not text do no harm in a comment, so they are refused only in a value that is used.
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(InputError::new(
            "it is not text, or is UTF-16 with no byte-order mark; save it as UTF-8",
        ));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Undoes what web pages, Markdown and word processors do to code.
pub(super) fn untypeset(text: &str) -> String {
    pattern!(FENCE, r"(?m)^ *```[a-z0-9]* *$");
    let plain = |c| match c {
        '“' | '”' | '„' => Some('"'),
        '‘' | '’' => Some('\''),
        '\u{A0}' | '\u{202F}' | '\u{3000}' => Some(' '),
        '\u{200B}' | '\u{FEFF}' => None,
        c => Some(c),
    };
    FENCE.replace_all(text, "").chars().filter_map(plain).collect()
}

pub(super) fn parse(text: &str, syntax: Syntax) -> Result<Node> {
    let parse = match syntax {
        Syntax::Json => json,
        Syntax::Toml => toml,
        Syntax::Yaml => yaml,
    };
    parse(text).or_else(|_| parse(&untypeset(text)))
}

/// Where each line starts.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at + 1).collect())
    }

    fn at(&self, offset: usize) -> Option<usize> {
        Some(self.0.partition_point(|start| *start <= offset) + 1)
    }
}

fn json(text: &str) -> Result<Node> {
    // A fragment is one or more `"name": value` pairs, cut from a larger file.
    pattern!(FRAGMENT, r#"^(\s|//.*\n|/\*(?s:.*?)\*/)*["'A-Za-z]"#);
    let text = if FRAGMENT.is_match(text) { &format!("{{{text}\n}}") } else { text };
    let lines = Lines::of(text);
    // JSON5 would read `C:\Users` as `C:Users`.
    let options = ParseOptions { allow_extended_string_escapes: false, ..ParseOptions::default() };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
        let cause = error.kind().to_string().to_lowercase();
        let hint = if cause.contains("escape") { r"; write each \ of a path as \\" } else { "" };
        InputError::new(format!("not valid JSON at column {}: {cause}{hint}", error.column_display()))
            .on_line(lines.at(error.range().start))
    })?;
    Ok(parsed
        .value
        .map_or(Node { line: None, span: 0..0, value: Value::Null }, |value| from_json(value, &lines)))
}

fn from_json(value: ast::Value, lines: &Lines) -> Node {
    let (line, span) = (lines.at(value.start()), value.start()..value.end());
    let field = |field: ast::ObjectProp| {
        let line = lines.at(field.start());
        (field.name.into_string(), Node { line, ..from_json(field.value, lines) })
    };
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(flag) => Value::Flag(flag.value),
        ast::Value::NumberLit(number) => Value::Number(number.value.into()),
        ast::Value::StringLit(text) => Value::Text(text.value.into()),
        ast::Value::Array(list) => {
            Value::List(list.elements.into_iter().map(|item| from_json(item, lines)).collect())
        }
        ast::Value::Object(map) => Value::Map(map.properties.into_iter().map(field).collect()),
    };
    Node { line, span, value }
}

fn toml(text: &str) -> Result<Node> {
    let lines = Lines::of(text);
    let table = toml::de::DeTable::parse(text).map_err(|error| {
        let line = error.span().and_then(|span| lines.at(span.start));
        InputError::new(format!("not valid TOML: {}", error.message())).on_line(line)
    })?;
    Ok(from_toml(0, 0..0, &DeValue::Table(table.into_inner()), &lines))
}

fn from_toml(offset: usize, span: Range<usize>, value: &DeValue, lines: &Lines) -> Node {
    let value = match value {
        DeValue::Boolean(flag) => Value::Flag(*flag),
        DeValue::Integer(number) => Value::Number(
            i128::from_str_radix(number.as_str(), number.radix())
                .map_or(number.to_string(), |n| n.to_string()),
        ),
        DeValue::Float(number) => Value::Number(number.as_str().into()),
        DeValue::Datetime(date) => Value::Text(date.to_string()),
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Array(list) => Value::List(
            list.iter()
                .map(|item| from_toml(item.span().start, item.span(), item.get_ref(), lines))
                .collect(),
        ),
        DeValue::Table(table) => {
            let mut fields: Vec<_> =
                table.iter().map(|(key, item)| (key.span().start, key.get_ref(), item)).collect();
            fields.sort_by_key(|(offset, ..)| *offset);
            let fields = fields
                .into_iter()
                .map(|(at, key, item)| (key.to_string(), from_toml(at, item.span(), item.get_ref(), lines)));
            Value::Map(fields.collect())
        }
    };
    Node { line: lines.at(offset), span, value }
}

fn yaml(text: &str) -> Result<Node> {
    yaml_serde::from_str(text).map(from_yaml).map_err(|error| {
        // Faults of syntax quote nothing; the others repeat a value in double quotes.
        let cause = error.to_string();
        let cause = cause.split('"').next().unwrap_or_default().trim_end();
        let hint = if text.contains("\n\t") { "; indent with spaces, not tabs" } else { "" };
        InputError::new(format!("not valid YAML: {cause}{hint}"))
            .on_line(error.location().map(|place| place.line()))
    })
}

fn from_yaml(value: yaml_serde::Value) -> Node {
    use yaml_serde::Value as Yaml;
    let field = |(key, item)| (from_yaml(key).text().unwrap_or_default(), from_yaml(item));
    let value = match value {
        Yaml::Null => Value::Null,
        Yaml::Bool(flag) => Value::Flag(flag),
        Yaml::Number(number) => Value::Number(number.to_string()),
        Yaml::String(text) => Value::Text(text),
        Yaml::Sequence(list) => Value::List(list.into_iter().map(from_yaml).collect()),
        Yaml::Mapping(map) => Value::Map(map.into_iter().map(field).collect()),
        Yaml::Tagged(tagged) => return from_yaml(tagged.value),
    };
    Node { line: None, span: 0..0, value }
}

impl Node {
    pub(super) fn fault(&self, cause: impl Into<String>) -> InputError {
        InputError::new(cause).on_line(self.line)
    }

    /// A map's fields. Anything else has none.
    pub(super) fn fields(&self) -> &[(String, Node)] {
        if let Value::Map(fields) = &self.value { fields } else { &[] }
    }

    /// A map's fields, where nothing but a map will do.
    pub(super) fn table(&self) -> Result<&[(String, Node)]> {
        match &self.value {
            Value::Map(_) | Value::Null => Ok(self.fields()),
            _ => Err(self.fault("expected names with their values here, between { and }")),
        }
    }

    /// A list's items. Any other value stands for a list of one.
    pub(super) fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            Value::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Every value that is given for `key`.
    pub(super) fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Node> {
        let given = self
            .fields()
            .iter()
            .filter(move |(name, node)| name == key && !matches!(node.value, Value::Null));
        given.map(|(_, node)| node)
    }

    /// The value of `key`. Clients differ on which of two they take, so two that differ are a fault.
    pub(super) fn get(&self, key: &str) -> Result<Option<&Node>> {
        let mut all = self.all(key);
        let Some(first) = all.next() else { return Ok(None) };
        match all.find(|other| other.json() != first.json()) {
            Some(other) => Err(other.fault(format!("{} is given twice; keep one", mention(key)))),
            None => Ok(Some(first)),
        }
    }

    /// The items of the list under `key`, which are none if it is absent.
    pub(super) fn list(&self, key: &str) -> Result<&[Node]> {
        Ok(self.get(key)?.map_or(&[], Node::items))
    }

    /// The fields of the map under `key`, which are none if it is absent.
    pub(super) fn map(&self, key: &str) -> Result<&[(String, Node)]> {
        self.get(key)?.map_or(Ok(&[]), Node::table)
    }

    /// A string, or a number or flag as a program would receive it.
    pub(super) fn text(&self) -> Result<String> {
        match &self.value {
            Value::Text(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.fault("this value is not UTF-8; save the file as UTF-8"))
            }
            Value::Text(text) if text.contains('\0') => Err(self.fault("this value holds a NUL; remove it")),
            Value::Text(text) | Value::Number(text) => Ok(text.clone()),
            Value::Flag(flag) => Ok(flag.to_string()),
            _ => Err(self.fault("expected one value here, in quotes")),
        }
    }

    /// The text under `key`, as `read` understands it.
    pub(super) fn read<T>(&self, key: &str, read: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let read = |node: &Node| read(&node.text()?).map_err(|error| error.on_line(node.line));
        self.get(key)?.map(read).transpose()
    }

    pub(super) fn string(&self, key: &str) -> Result<Option<String>> {
        self.read(key, |text| Ok(text.into()))
    }

    pub(super) fn strings(&self, key: &str) -> Result<Vec<String>> {
        self.list(key)?.iter().map(Node::text).collect()
    }

    /// Refuses any key but the `known` ones, since a misspelt key would otherwise be ignored.
    pub(super) fn only(&self, noun: &str, known: &[&str]) -> Result<()> {
        match self.table()?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, node)) => Err(unknown(noun, key, known).on_line(node.line)),
            None => Ok(()),
        }
    }

    pub(super) fn json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Flag(flag) => (*flag).into(),
            Value::Number(number) => serde_json::from_str(number.trim_start_matches('+'))
                .unwrap_or_else(|_| number.as_str().into()),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Node::json).collect(),
            Value::Map(fields) => fields.iter().map(|(key, node)| (key.clone(), node.json())).collect(),
        }
    }
}
