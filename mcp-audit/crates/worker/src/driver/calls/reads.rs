//! Reads resources and gets prompts.

use std::sync::LazyLock;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{CallKind, Listing};
use mcp_audit_model::manifest::Definition;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::caller::{Caller, Order, Subject};
use crate::driver::arguments::{self, Arguments, Style};
use crate::driver::tokenize::pattern;
use crate::driver::{AuditSandbox, limits};

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    pub(super) async fn read(&mut self, listing: &'a Listing, style: &Style) -> Result<(), SandboxError> {
        let resources = self.at_most(&listing.resources, limits::READS, "resources");
        let prompts = self.at_most(&listing.prompts, limits::READS, "prompts");
        let resources = resources
            .iter()
            .filter_map(|resource| Some(Order::new(Subject::Resource(resource), address(resource, style)?)));
        let prompts = prompts.iter().map(|prompt| Order::new(Subject::Prompt(prompt), filled(prompt, style)));
        for order in resources.chain(prompts) {
            self.conversation.sandbox.progress(&format!(
                "reading {}",
                mcp_audit_model::text::printable(&order.phase().to_string())
            ));
            self.call(order, CallKind::Required).await?;
        }
        Ok(())
    }
}

/// A resource's URI, or one made from its template.
fn address(resource: &Definition, style: &Style) -> Option<Arguments> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([+#./;?&]?)([A-Za-z0-9_]*)[^{}]*\}"));
    if let Some(uri) = resource.rest.get("uri") {
        return Some(Arguments { value: json!({ "uri": uri }), slots: Vec::new() });
    }
    let template =
        resource.rest.get("uriTemplate")?.as_str().filter(|text| text.len() <= limits::TEXT_LENGTH)?;
    let mut slots = Vec::new();
    let uri = VARIABLE.replace_all(template, |found: &Captures| {
        let (operator, name) = (&found[1], &found[2]);
        if matches!(operator, "?" | "&" | "#" | ";") {
            return String::new();
        }
        let kind = if name.to_lowercase().ends_with("id") { "integer" } else { "string" };
        let built = arguments::build(
            "",
            &json!({ "properties": { name: { "type": kind } }, "required": [name] }),
            style,
        );
        slots.extend(built.slots);
        let value = &built.value[name];
        operator.replace('+', "") + &value.as_str().map_or_else(|| value.to_string(), str::to_owned)
    });
    Some(Arguments { value: json!({ "uri": uri }), slots })
}

/// A prompt's required arguments, which are all text.
fn filled(prompt: &Definition, style: &Style) -> Arguments {
    let all = prompt.rest.get("arguments").and_then(Value::as_array).into_iter().flatten();
    let required = all.filter(|argument| argument["required"] == true);
    let property = |argument: &Value| {
        Some((argument["name"].as_str()?.to_owned(), json!({ "description": argument["description"] })))
    };
    let properties: Map<_, _> = required.filter_map(property).collect();
    let schema = json!({ "required": properties.keys().collect::<Vec<_>>(), "properties": properties });
    arguments::build(&prompt.name, &schema, style)
}
