//! The answer of one endpoint, and how it is changed to suit a server.

use serde_json::{Map, Value, json};

use super::fields::{item, value_for};

/// What follows the first bracket of an answer that the preloads may add to.
const OPEN: &str = " \t\r";
/// The fields in which APIs commonly return a list.
const LISTS: [&str; 10] =
    ["data", "items", "results", "result", "value", "values", "records", "entries", "objects", "list"];
/// What APIs call a thing that went well. Servers compare it with their own, letter for letter.
const STATUSES: [&str; 6] = ["ok", "completed", "OK", "success", "succeeded", "done"];
/// The most bytes of learnt fields.
const SIZE: usize = 16 << 10;

/// What a server's complaint says of one place in an answer. In the path, an empty name is a list's item.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Lesson {
    pub path: Vec<String>,
    pub wanted: Wanted,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Wanted {
    /// Something of this JSON type, or of any if it is unknown.
    Kind(String),
    Exactly(Value),
    Nothing,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    /// The fields of its record that were learnt. A null one is left out.
    learnt: Map<String, Value>,
    /// It is a list of that record.
    is_list: bool,
    /// The items of its lists are that record too.
    is_spread: bool,
    /// Its lists are empty, and nothing is added as it is read.
    is_bare: bool,
    /// Which of the [`STATUSES`] it has.
    status: usize,
}

impl Shape {
    pub(crate) fn text(&self) -> String {
        let record =
            self.with_learnt(json!({ "id": "1", "name": "example", "status": STATUSES[self.status] }));
        let answer = if self.is_list { json!([record]) } else { self.with_learnt(self.envelope(&record)) };
        if self.is_bare { answer.to_string() } else { open(&answer) }
    }

    fn envelope(&self, record: &Value) -> Value {
        let count = usize::from(!self.is_bare);
        let mut answer = json!({
            "ok": true, "success": true, "status": STATUSES[self.status], "id": "1", "name": "example",
            "count": count, "total": count, "has_more": false,
        });
        if !self.is_bare {
            answer["url"] = value_for("url");
        }
        for list in LISTS {
            answer[list] = vec![if self.is_spread { record.clone() } else { item() }; count].into();
        }
        answer
    }

    fn with_learnt(&self, mut record: Value) -> Value {
        if let Some(fields) = record.as_object_mut() {
            fields.extend(self.learnt.clone());
            fields.retain(|_, value| !value.is_null());
        }
        record
    }

    /// The same with these lessons learnt. If they had been, the server was speaking of an item.
    pub(crate) fn after(&self, lessons: &[Lesson]) -> Self {
        let mut shape = self.clone();
        lessons.iter().for_each(|lesson| shape.learn(lesson));
        shape.is_spread |= shape == *self && !lessons.is_empty() && !self.is_list;
        if Value::from(shape.learnt.clone()).to_string().len() <= SIZE { shape } else { self.clone() }
    }

    fn learn(&mut self, Lesson { path, wanted }: &Lesson) {
        // A server may have put our list in a record of its own, and speak of that.
        let within = path.iter().take(2).position(String::is_empty).filter(|_| self.is_list).unwrap_or(0);
        let Some(start) =
            path.iter().skip(within).position(|name| !name.is_empty()).map(|start| within + start)
        else {
            if let Wanted::Kind(kind) = wanted {
                self.is_list = kind == "array" || !path.is_empty() && self.is_list;
            }
            return;
        };
        let (first, rest) = (&path[start], &path[start + 1..]);
        let usual = self.envelope(&item()).get(first).cloned().unwrap_or_default();
        if rest.is_empty() && usual.is_array() && !self.is_list && *wanted == Wanted::Kind("array".into()) {
            self.is_list = true;
            return;
        }
        put(self.learnt.entry(first).or_insert(usual), first, rest, wanted);
        // The server may have reached the place by other names than it now gives, and the preloads look here too.
        if let Some(last) =
            rest.last().filter(|last| !last.is_empty() && self.envelope(&item()).get(*last).is_none())
        {
            let value = made(last, wanted);
            if !value.is_object() && !value.is_array() && !value.is_null() {
                self.learnt.entry(last).or_insert(value);
            }
        }
    }

    pub(crate) fn status(&self) -> &'static str {
        STATUSES[self.status]
    }

    pub(crate) fn with_next_status(&self) -> Self {
        Self { status: (self.status + 1).min(STATUSES.len() - 1), ..self.clone() }
    }

    pub(crate) fn as_list(&self) -> Self {
        Self { is_list: true, ..self.clone() }
    }

    /// Typed languages often want this, and some do not say so.
    pub(crate) fn with_numeric_id(&self) -> Self {
        self.after(&[Lesson { path: vec!["id".into()], wanted: Wanted::Kind("number".into()) }])
    }

    pub(crate) fn bare() -> Self {
        Self { is_bare: true, ..Self::default() }
    }
}

/// As JSON that the preloads may add to.
pub(crate) fn open(answer: &Value) -> String {
    let mut text = answer.to_string();
    text.insert_str(1, OPEN);
    text
}

/// Puts what is wanted at the end of `path` in `value`, which is the field `name`.
fn put(value: &mut Value, name: &str, path: &[String], wanted: &Wanted) {
    match (path, &mut *value) {
        ([], _) => *value = made(name, wanted),
        ([next, rest @ ..], Value::Array(items)) if !items.is_empty() => match next.is_empty() {
            true => put(&mut items[0], name, rest, wanted),
            // Some errors leave a list's index out.
            false => put(&mut items[0], name, path, wanted),
        },
        ([next, rest @ ..], Value::Object(fields)) if !next.is_empty() => {
            put(fields.entry(next).or_insert(Value::Null), next, rest, wanted);
            fields.retain(|_, field| !field.is_null());
        }
        ([next, ..], _) => {
            *value = if next.is_empty() { json!([item()]) } else { item() };
            put(value, name, path, wanted);
        }
    }
}

fn made(name: &str, wanted: &Wanted) -> Value {
    let kind = match wanted {
        Wanted::Nothing => return Value::Null,
        Wanted::Exactly(value) => return value.clone(),
        Wanted::Kind(kind) => kind.as_str(),
    };
    match (kind, value_for(name)) {
        ("string", usual @ Value::String(_))
        | ("number", usual @ Value::Number(_))
        | ("boolean", usual @ Value::Bool(_))
        | ("array", usual @ Value::Array(_)) => usual,
        ("number", Value::Null) => 0.into(),
        ("number", _) => 1.into(),
        ("boolean", _) => false.into(),
        ("array", Value::Null) => json!([]),
        ("array", _) => json!([item()]),
        ("object", _) => item(),
        ("record", _) => json!({}),
        // A cursor or an error must be there, and says least when it is empty.
        (_, Value::Null) => "".into(),
        ("string", _) => "example".into(),
        (_, usual) => usual,
    }
}
