//! One way of calling a tool: its arguments, and the world that it finds.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::Definition;
use serde_json::Value;

use crate::driver::arguments::{self, Arguments, Style};
use crate::driver::supplies::Supply;
use crate::world::answers::Shapes;

#[derive(Clone)]
pub(super) struct Guess<'a> {
    pub tool: &'a Definition,
    /// The tool's own, with what its refusals have added.
    pub schema: Value,
    pub style: Style,
    pub arguments: Arguments,
    pub shapes: Shapes,
    pub supplies: BTreeSet<Supply>,
    /// No failure pointed to it, so it is kept only if it works.
    pub is_blind: bool,
}

impl PartialEq for Guess<'_> {
    fn eq(&self, other: &Self) -> bool {
        (&self.arguments.value, &self.shapes, &self.supplies)
            == (&other.arguments.value, &other.shapes, &other.supplies)
    }
}

impl<'a> Guess<'a> {
    pub(super) fn first(tool: &'a Definition, style: Style, shapes: Shapes) -> Self {
        let schema = tool.rest.get("inputSchema").cloned().unwrap_or_default();
        let arguments = arguments::build(&tool.name, &schema, &style);
        Self { tool, schema, style, arguments, shapes, supplies: BTreeSet::new(), is_blind: false }
    }

    /// The same but for `change`.
    pub(super) fn but(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut guess = self.clone();
        change(&mut guess);
        guess.arguments = arguments::build(&guess.tool.name, &guess.schema, &guess.style);
        guess
    }
}
