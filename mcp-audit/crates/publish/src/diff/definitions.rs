//! Changes to what a server tells the model: descriptions, instructions and schemas.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Definition, Manifest, Phase, Severity};
use serde_json::Value;

use super::{Change, Direction, Kind, normal, word_diff};

/// Keys whose text is written for the model to read.
const PROSE: [&str; 2] = ["description", "title"];
/// Keys that name the schema library's dialect.
const DIALECT: [&str; 1] = ["$schema"];

/// Every tool, resource and prompt, with the phase in which it is used.
pub(super) fn all(manifest: &Manifest) -> impl Iterator<Item = (Kind, Phase, &Definition)> {
    let tools = manifest.tools.iter().map(|d| (Kind::Tool, Phase::Tool(d.name.clone()), d));
    let resources = manifest.resources.iter().map(|d| (Kind::Resource, Phase::Resource(d.name.clone()), d));
    let prompts = manifest.prompts.iter().map(|d| (Kind::Prompt, Phase::Prompt(d.name.clone()), d));
    tools.chain(resources).chain(prompts)
}

/// The changes to the definitions that both sides have.
pub(super) fn changes(old: &Manifest, new: &Manifest) -> Vec<Change> {
    let (before, after) = (by_phase(old), by_phase(new));
    let mut changes = Vec::new();
    for (phase, definitions) in &after {
        let Some(earlier) = before.get(phase) else { continue };
        // A server may list one name twice, and a client may show the model either.
        for index in 0..definitions.len().max(earlier.len()) {
            let [old, new] = [earlier, definitions].map(|list| list[index.min(list.len() - 1)]);
            if old != new {
                changes
                    .extend(edits(old, new).into_iter().map(|c| Change { phases: vec![phase.clone()], ..c }));
            }
        }
    }
    if let (Some(old), Some(new)) = (&old.protocol, &new.protocol) {
        let [old, new] = [old, new].map(|protocol| protocol.instructions.as_deref().unwrap_or_default());
        let change = reworded("instructions", "the server's instructions", old, new);
        changes.extend(change.map(|change| Change { phases: vec![Phase::Startup], ..change }));
    }
    changes
}

fn by_phase(manifest: &Manifest) -> BTreeMap<Phase, Vec<&Definition>> {
    let mut definitions = BTreeMap::<_, Vec<_>>::new();
    all(manifest).for_each(|(_, phase, definition)| definitions.entry(phase).or_default().push(definition));
    definitions
}

fn edits(old: &Definition, new: &Definition) -> Vec<Change> {
    let name = &new.name;
    let mut changes = Vec::from_iter(reworded(name, "the description", &old.description, &new.description));
    let (before, after) = (Outline::of(old), Outline::of(new));
    let mut details = Vec::new();
    for path in before.leaves.keys().chain(after.leaves.keys()).collect::<BTreeSet<_>>() {
        let (was, is) = (before.leaves.get(path), after.leaves.get(path));
        if was == is {
            continue;
        }
        let place = path.join(".");
        if let Some((was, is)) = rewording(path, &before, &after) {
            changes.extend(reworded(name, &place, was, is));
            continue;
        }
        details.extend(match (was, is) {
            (Some(was), Some(is)) => Some(format!("~ {place}: {was} → {is}")),
            (None, is) => is.map(|is| format!("+ {place}: {is}")),
            (was, None) => was.map(|was| format!("- {place}: {was}")),
        });
    }
    if !details.is_empty() {
        changes.push(Change {
            details,
            ..Change::new(Direction::Changed, Kind::Schema, Severity::Low, name, "the schema")
        });
    }
    changes
}

/// The old and new text at `path`, if it describes something that both sides have, and was not merely moved.
fn rewording<'a>(path: &[String], before: &'a Outline, after: &'a Outline) -> Option<(&'a str, &'a str)> {
    let (key, owner) = path.split_last()?;
    if !PROSE.contains(&key.as_str()) || !before.has(owner) || !after.has(owner) {
        return None;
    }
    let (was, is) = (before.text(path), after.text(path));
    // Schema libraries derive a title from the name, and add or drop it as they please.
    let derived = key == "title" && [was, is].iter().all(|title| is_just_the_name(title, owner, before));
    let moved =
        if is.is_empty() { after.texts.contains(was) } else { was.is_empty() && before.texts.contains(is) };
    (!derived && !moved).then_some((was, is))
}

fn is_just_the_name(title: &str, owner: &[String], outline: &Outline) -> bool {
    let letters = |text: &str| text.replace([' ', '_', '-'], "").to_lowercase();
    let title = letters(title);
    title.is_empty() || owner.last().into_iter().chain([&outline.name]).any(|name| letters(name) == title)
}

fn reworded(subject: &str, what: &str, old: &str, new: &str) -> Option<Change> {
    let [before, after] = [old, new].map(normal::prose);
    if before == after {
        return None;
    }
    let change = |severity, summary: &str| {
        Change::new(Direction::Changed, Kind::Description, severity, subject, summary)
    };
    if before.split_ascii_whitespace().eq(after.split_ascii_whitespace()) {
        return Some(change(Severity::Low, &format!("the spacing of {what}")));
    }
    Some(Change { words: word_diff::between(old, new), ..change(Severity::Medium, what) })
}

/// A definition's other fields, as the value at each path.
struct Outline {
    name: String,
    leaves: BTreeMap<Vec<String>, Value>,
    /// Every description in it.
    texts: BTreeSet<String>,
}

impl Outline {
    fn of(definition: &Definition) -> Self {
        let mut outline =
            Self { name: definition.name.clone(), leaves: BTreeMap::new(), texts: BTreeSet::new() };
        definition.rest.iter().for_each(|(key, value)| outline.walk(vec![key.clone()], value));
        outline
    }

    fn walk(&mut self, path: Vec<String>, value: &Value) {
        let key = path.last().map_or("", String::as_str);
        let below = |step: &str| [&path[..], &[step.to_owned()]].concat();
        match value {
            Value::String(_) if DIALECT.contains(&key) => {}
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().for_each(|(key, value)| self.walk(below(key), value));
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                for (index, item) in items.iter().enumerate() {
                    // A prompt's arguments keep their names when one is inserted.
                    let name = item["name"].as_str().map(&below);
                    let free = name.filter(|path| !self.has(path));
                    self.walk(free.unwrap_or_else(|| below(&index.to_string())), item);
                }
            }
            Value::Array(items) if matches!(key, "required" | "enum" | "type") => {
                let mut items = items.clone();
                items.sort_by_cached_key(Value::to_string);
                self.leaves.insert(path, Value::Array(items));
            }
            _ => {
                self.texts.extend(value.as_str().filter(|_| PROSE.contains(&key)).map(String::from));
                self.leaves.insert(path, value.clone());
            }
        }
    }

    fn has(&self, path: &[String]) -> bool {
        path.is_empty()
            || self.leaves.range(path.to_vec()..).next().is_some_and(|(at, _)| at.starts_with(path))
    }

    fn text(&self, path: &[String]) -> &str {
        self.leaves.get(path).and_then(Value::as_str).unwrap_or_default()
    }
}
