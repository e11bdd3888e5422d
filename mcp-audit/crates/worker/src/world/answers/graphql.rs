//! The answer to a GraphQL query, from its own selection.

use std::collections::BTreeMap;

use graphql_parser::query::{
    Definition, Field, OperationDefinition, Selection, SelectionSet, TypeCondition, parse_query,
};
use serde_json::{Map, Value, json};

use super::fields::value_for;

/// The most selections that are answered, and how deep. Fragments may hold one another many times over.
const SELECTIONS: usize = 2_000;
const DEPTH: usize = 24;

type Set<'q> = SelectionSet<'q, &'q str>;

struct Answerer<'d, 'q> {
    fragments: BTreeMap<&'q str, (&'q str, &'d Set<'q>)>,
    budget: usize,
}

/// What goes under `data`. None if `query` is no GraphQL.
pub(crate) fn data(query: &str) -> Option<Value> {
    let document = parse_query::<&str>(query).ok()?;
    let (mut fragments, mut operations) = (BTreeMap::new(), Vec::new());
    for definition in &document.definitions {
        match definition {
            Definition::Fragment(fragment) => {
                let TypeCondition::On(kind) = fragment.type_condition;
                fragments.insert(fragment.name, (kind, &fragment.selection_set));
            }
            Definition::Operation(OperationDefinition::SelectionSet(set)) => operations.push(set),
            Definition::Operation(OperationDefinition::Query(it)) => operations.push(&it.selection_set),
            Definition::Operation(OperationDefinition::Mutation(it)) => operations.push(&it.selection_set),
            Definition::Operation(OperationDefinition::Subscription(it)) => {
                operations.push(&it.selection_set)
            }
        }
    }
    let mut fields = Map::new();
    Answerer { fragments, budget: SELECTIONS }.fill(&mut fields, operations.first()?, "Query", 0);
    Some(fields.into())
}

impl<'d, 'q> Answerer<'d, 'q> {
    fn fill(&mut self, fields: &mut Map<String, Value>, set: &'d Set<'q>, kind: &str, depth: usize) {
        for selection in &set.items {
            if self.budget == 0 || depth > DEPTH {
                return;
            }
            self.budget -= 1;
            match selection {
                Selection::Field(field) => {
                    let value = self.value(field, kind, depth);
                    fields.entry(field.alias.unwrap_or(field.name)).or_insert(value);
                }
                Selection::InlineFragment(fragment) => {
                    let kind = fragment.type_condition.as_ref().map_or(kind, |TypeCondition::On(kind)| kind);
                    self.fill(fields, &fragment.selection_set, kind, depth + 1);
                }
                Selection::FragmentSpread(spread) => {
                    if let Some(&(kind, set)) = self.fragments.get(spread.fragment_name) {
                        self.fill(fields, set, kind, depth + 1);
                    }
                }
            }
        }
    }

    fn value(&mut self, field: &'d Field<'q, &'q str>, kind: &str, depth: usize) -> Value {
        let usual = value_for(field.name);
        if field.selection_set.items.is_empty() {
            return match usual {
                _ if field.name == "__typename" => kind.into(),
                Value::Object(_) => "example".into(),
                Value::Array(items) if items[0].is_object() => json!(["example"]),
                plain => plain,
            };
        }
        let mut fields = Map::new();
        self.fill(&mut fields, &field.selection_set, "Node", depth + 1);
        let is_connection =
            ["nodes", "edges", "pageInfo", "totalCount"].iter().any(|it| fields.contains_key(*it));
        match usual {
            Value::Null if field.name.ends_with('s') => json!([]),
            Value::Null => Value::Null,
            Value::Array(_) if !is_connection => json!([fields]),
            _ => fields.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_has_what_was_selected() {
        let query = "query($n: Int) { mine: issues(first: $n) { nodes { ...Issue } pageInfo { hasNextPage endCursor } }
            userErrors { message } } fragment Issue on Issue { __typename id labels { name } ...Issue }";
        let issue = json!({ "__typename": "Issue", "id": "1", "labels": [{ "name": "example" }] });
        let page = json!({ "hasNextPage": false, "endCursor": null });
        assert_eq!(
            data(query),
            Some(json!({ "mine": { "nodes": [issue], "pageInfo": page }, "userErrors": [] }))
        );
        assert_eq!(data("SELECT 1"), None);
    }
}
