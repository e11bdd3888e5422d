//! Lists a server's tools, resources and prompts, page by page.

use std::collections::BTreeSet;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Listing, Occasion, Purpose};
use mcp_audit_model::manifest::{Definition, Gap, GapCode};
use serde_json::{Value, json};

use super::client::{METHOD_NOT_FOUND, Reply};
use super::conversation::Conversation;
use super::handshake::message_of;
use super::wait_budget::WaitBudget;
use super::{AuditSandbox, limits};

struct Catalogue {
    method: &'static str,
    /// The field of a page that holds its definitions.
    field: &'static str,
    capability: &'static str,
}

const TOOLS: Catalogue = Catalogue { method: "tools/list", field: "tools", capability: "tools" };
const PROMPTS: Catalogue = Catalogue { method: "prompts/list", field: "prompts", capability: "prompts" };
const RESOURCES: Catalogue =
    Catalogue { method: "resources/list", field: "resources", capability: "resources" };
const TEMPLATES: Catalogue =
    Catalogue { method: "resources/templates/list", field: "resourceTemplates", capability: "resources" };

impl<S: AuditSandbox> Conversation<'_, S> {
    /// A later listing that breaks off is left out, lest its missing part look like a change.
    pub(super) async fn list(&mut self, occasion: Occasion) -> Result<(), SandboxError> {
        let mut listing = Listing { occasion, ..Listing::default() };
        let mut whole = self.list_into(&TOOLS, &mut listing.tools).await?;
        whole &= self.list_into(&PROMPTS, &mut listing.prompts).await?;
        self.list_into(&RESOURCES, &mut listing.resources).await?;
        self.list_into(&TEMPLATES, &mut listing.resources).await?;
        if whole || occasion == Occasion::First {
            self.session.listings.push(listing);
        }
        Ok(())
    }

    /// Lists it after calls, if it still serves.
    pub(super) async fn list_again(&mut self) -> Result<(), SandboxError> {
        if self.is_serving().await? {
            self.settle_in(Some(Occasion::AfterCalls), Purpose::Relist).await?;
        }
        Ok(())
    }

    /// Says so if the user named tools to call, and the server has none of them.
    pub(super) fn miss_named_tools(&mut self) {
        let named = self.options.only_tools.as_deref().unwrap_or_default();
        if !named.is_empty() && !self.session.tools().any(|tool| named.contains(&tool.name)) {
            let summary = format!("it lists no tool named {}; check --tool", named.join(" or "));
            self.note(Gap::new(GapCode::ListingIncomplete, summary).about("--tool"));
        }
    }

    pub(super) fn offers(&self, capability: &str) -> bool {
        !self.capabilities[capability].is_null()
    }

    /// Returns whether nothing was missed.
    async fn list_into(
        &mut self,
        catalogue: &Catalogue,
        all: &mut Vec<Definition>,
    ) -> Result<bool, SandboxError> {
        // Some servers have tools and do not say so.
        if !self.offers(catalogue.capability) && catalogue.method != TOOLS.method {
            return Ok(true);
        }
        let Some(cause) = self.read_pages(catalogue, all).await? else { return Ok(true) };
        let gap = Gap::new(GapCode::ListingIncomplete, format!("{} {cause}", catalogue.method));
        self.note(gap.about(catalogue.method));
        Ok(false)
    }

    /// Returns what went wrong, if anything did.
    async fn read_pages(
        &mut self,
        catalogue: &Catalogue,
        all: &mut Vec<Definition>,
    ) -> Result<Option<String>, SandboxError> {
        let mut budget = WaitBudget::new(self.options.start_limit);
        let (mut cursors, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut params = json!({});
        let owes_tools = catalogue.method == TOOLS.method && self.offers(TOOLS.capability);
        for number in 0..limits::PAGES {
            let mut page = match self.ask(catalogue.method, params, &Value::Null, &mut budget).await? {
                Ok(Reply::Result(page)) if page.is_object() => page,
                // Many servers offer prompts by mistake. One that offers tools and will not list them may hide them.
                Ok(Reply::Error(error))
                    if number == 0 && error["code"] == METHOD_NOT_FOUND && !owes_tools =>
                {
                    return Ok(None);
                }
                // Resources are often an upstream's data, which a server cannot list without that upstream.
                Ok(Reply::Error(_)) if number == 0 && !self.must_list(catalogue) => return Ok(None),
                Ok(reply) => return Ok(Some(format!("failed: {}", message_of(&reply.into_value())))),
                Err(_) => return Ok(Some("got no answer".into())),
            };
            let entries = match page.get_mut(catalogue.field).map(Value::take) {
                Some(Value::Array(entries)) => entries,
                // That is how Go writes an empty list.
                Some(Value::Null) => Vec::new(),
                None if !owes_tools => Vec::new(),
                _ => return Ok(Some("was not answered with a list of definitions".into())),
            };
            let known = seen.len();
            for entry in entries.into_iter().filter(|entry| seen.insert(entry.to_string())) {
                if all.len() >= limits::DEFINITIONS {
                    return Ok(Some(format!(
                        "holds over {} entries; the rest were left out",
                        limits::DEFINITIONS
                    )));
                }
                all.extend(definition(entry));
            }
            let cursor = page["nextCursor"].take();
            // Some servers keep the place themselves, and give one cursor until they have nothing new.
            let is_spent = !cursors.insert(cursor.to_string()) && seen.len() == known;
            if cursor.is_null() || cursor == "" || is_spent {
                return Ok(None);
            }
            params = json!({ "cursor": cursor });
        }
        Ok(Some(format!("has over {} pages; the rest were left out", limits::PAGES)))
    }

    fn must_list(&self, catalogue: &Catalogue) -> bool {
        self.offers(catalogue.capability) && catalogue.capability != RESOURCES.capability
    }
}

fn definition(entry: Value) -> Option<Definition> {
    let Value::Object(mut rest) = entry else { return None };
    let text = |value| match value {
        Value::String(text) => Some(text),
        Value::Null => None,
        other => Some(other.to_string()),
    };
    let name = rest.remove("name").or_else(|| rest.get("uri").or(rest.get("uriTemplate")).cloned());
    let description = rest.remove("description").and_then(text).unwrap_or_default();
    Some(Definition {
        name: name.and_then(text).unwrap_or_default(),
        description,
        rest: rest.into_iter().collect(),
    })
}
