//! Builds a tool's arguments from its JSON Schema: valid, recognisable, and the same in every run.

mod amend;
mod consent;
mod hints;
mod numbers;
mod pattern;
mod place;
mod schema;
mod style;
#[cfg(test)]
mod tests;
mod texts;

use mcp_audit_model::evidence::Supplied;
use mcp_audit_model::layout::WORK;
use serde_json::{Map, Value};

use self::place::Place;
use self::schema::Schema;
use super::limits;
use super::tokenize::Words;

pub(super) use amend::{amend, is_rejection, require};
pub(super) use style::Style;
pub(super) use texts::{PathKind, ValueKind};

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Arguments {
    pub value: Value,
    /// The values in it that we invented.
    pub slots: Vec<Slot>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Slot {
    /// A JSON pointer into the arguments.
    pub pointer: String,
    pub supplied: Supplied,
    pub kind: ValueKind,
}

impl Arguments {
    /// Arguments that the user wrote. Their texts count as supplied, like ours.
    pub(super) fn given(value: Value, folder: &str) -> Self {
        fn collect(value: &Value, place: &Place, folder: &str, slots: &mut Vec<Slot>) {
            match value {
                Value::String(text) => slots.push(place.slot(text, ValueKind::of_given(text, folder))),
                Value::Array(items) => {
                    (items.iter().enumerate())
                        .for_each(|(at, item)| collect(item, &place.item(at), folder, slots));
                }
                Value::Object(fields) => {
                    fields.iter().for_each(|(name, field)| collect(field, &place.field(name), folder, slots));
                }
                _ => {}
            }
        }
        let mut slots = Vec::new();
        collect(&value, &Place::default(), folder, &mut slots);
        Self { value, slots }
    }

    /// Its slots, and then one for each text that we took from the server or that could be anyone's.
    pub(super) fn texts(&self) -> Vec<Slot> {
        let mut others = Self::given(self.value.clone(), WORK).slots;
        others.retain(|other| self.slots.iter().all(|slot| slot.pointer != other.pointer));
        [self.slots.clone(), others].concat()
    }

    /// The same, with `text` in `slot`.
    pub(super) fn with(&self, slot: &Slot, text: &str) -> Self {
        let mut changed = self.clone();
        changed.value.pointer_mut(&slot.pointer).into_iter().for_each(|value| *value = text.into());
        changed.slots.retain(|other| other.pointer != slot.pointer);
        changed.slots.push_mut(slot.clone()).supplied.value = text.into();
        changed
    }

    pub(super) fn supplied(&self) -> Vec<Supplied> {
        self.slots.iter().map(|slot| slot.supplied.clone()).collect()
    }
}

pub(super) fn build(tool: &str, schema: &Value, style: &Style) -> Arguments {
    let mut builder = Builder {
        root: schema,
        tool: Words::of(tool),
        style,
        slots: Vec::new(),
        budget: limits::ARGUMENT_VALUES,
    };
    let place = Place::default();
    let value = builder.object(&Schema::resolve(schema, schema), &place);
    Arguments { value, slots: builder.slots }
}

impl Place {
    fn slot(&self, value: &str, kind: ValueKind) -> Slot {
        let supplied = Supplied { argument: self.argument.clone(), value: value.into() };
        Slot { pointer: self.pointer.clone(), supplied, kind }
    }
}

struct Builder<'a> {
    root: &'a Value,
    tool: Words,
    style: &'a Style,
    slots: Vec<Slot>,
    budget: usize,
}

impl<'a> Builder<'a> {
    fn value(&mut self, schemas: &[&'a Value], mut place: Place, required: bool) -> Value {
        self.budget = self.budget.saturating_sub(1);
        if place.depth > limits::ARGUMENT_DEPTH {
            return Value::Null;
        }
        let schema = Schema::resolve_all(schemas, self.root);
        if let Some(description) = schema.get("description").as_str() {
            place.description = description.chars().take(limits::HINT_LENGTH).collect();
        }
        if let Some(yes) = consent::choose(&schema, &place, self.style) {
            return yes;
        }
        if let Some(fixed) = schema.fixed_value() {
            return fixed.clone();
        }
        match schema.kind() {
            "object" => self.object(&schema, &place),
            "array" => self.array(&schema, &place),
            "null" => Value::Null,
            // An optional switch is turned, since the call without it has tried its default.
            "boolean" if !required => (schema.get("default") != true).into(),
            "boolean" => schema.get("default").as_bool().unwrap_or(!Words::of(&place.name).has("dry")).into(),
            "integer" | "number" => {
                if let Some(handle) =
                    self.style.handles.get(&place.argument).and_then(|it| it.parse::<u64>().ok())
                {
                    return handle.into();
                }
                let (number, invented) = numbers::choose(&schema, &place);
                self.slots.extend(invented.then(|| place.slot(&number.to_string(), ValueKind::Formatted)));
                number
            }
            _ => {
                let (text, kind) = texts::choose(&schema, &place, &self.tool, self.style);
                self.slots.extend(kind.map(|kind| place.slot(&text, kind)));
                text.into()
            }
        }
    }

    fn object(&mut self, schema: &Schema<'a>, place: &Place) -> Value {
        let (properties, required) = (schema.properties(), schema.required());
        let fill_optional = self.style.optional && place.depth <= limits::OPTIONAL_DEPTH;
        // A tool that waits is told how briefly, lest its default outlast our patience.
        let optional = properties.iter().filter(|(name, schemas)| {
            !required.contains(*name) && (fill_optional || numbers::is_long_wait(name, schemas))
        });
        let mut names: Vec<&str> = required.iter().chain(optional.map(|(name, _)| name)).copied().collect();
        let least = schema.count("minProperties").unwrap_or(0);
        let spare: Vec<_> = properties.keys().filter(|name| !names.contains(*name)).collect();
        names.extend(spare.into_iter().take(least.saturating_sub(names.len())));
        let others = [schema.get("additionalProperties")];
        if names.is_empty() && place.depth > 0 && (least > 0 || others[0].get("type").is_some()) {
            names.push("kovakey");
        }
        let mut fields = Map::new();
        for name in names {
            if self.budget == 0 {
                break;
            }
            let schemas = properties.get(name).map_or(&others[..], Vec::as_slice);
            fields.insert(name.into(), self.value(schemas, place.field(name), required.contains(&name)));
        }
        fields.into()
    }

    fn array(&mut self, schema: &Schema<'a>, place: &Place) -> Value {
        let tuple = schema.get("prefixItems").as_array().or(schema.get("items").as_array());
        let tuple = tuple.map_or(&[][..], Vec::as_slice);
        // Deep down an array stays empty if it may, which is how a recursive schema ends.
        let wanted = tuple.len().max(usize::from(place.depth < limits::ARGUMENT_DEPTH / 3));
        let length = wanted.min(schema.count("maxItems").unwrap_or(usize::MAX));
        let length = length.max(schema.count("minItems").unwrap_or(0)).min(self.budget);
        let item = |index| {
            let schemas = [tuple.get(index).unwrap_or(schema.get("items"))];
            (self.budget > 0).then(|| self.value(&schemas, place.item(index), true))
        };
        (0..length).map_while(item).collect()
    }
}
