//! Lists a server's tools, resources and prompts, page by page.

use std::collections::BTreeSet;

use mcp_audit_analysis::observe::Normalizer;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Listing, Occasion, Purpose};
use mcp_audit_model::manifest::{Definition, Gap, GapCode};
use serde_json::{Value, json};

use super::client::{Era, METHOD_NOT_FOUND, Reply};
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
        let stateless = self.era == Era::Stateless;
        let mut listing = Listing { occasion, stateless, ..Listing::default() };
        self.inbox.take_list_changed();
        let mut whole = self.list_into(&TOOLS, &mut listing.tools).await?;
        whole &= self.list_into(&PROMPTS, &mut listing.prompts).await?;
        self.list_into(&RESOURCES, &mut listing.resources).await?;
        self.list_into(&TEMPLATES, &mut listing.resources).await?;
        if whole || self.session.listings.iter().all(|earlier| earlier.stateless != stateless) {
            self.session.listings.push(listing);
        } else {
            self.inbox.keep(json!(listing));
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

    /// Says so if the server declares tools and never listed one. Some SDKs declare them for every server, so one
    /// that lists resources or prompts instead is taken at its word.
    pub(super) fn miss_declared_tools(&mut self) {
        let is_bare = |it: &Listing| it.tools.is_empty() && it.resources.is_empty() && it.prompts.is_empty();
        let is_explained = self.session.gaps.iter().any(|gap| gap.subject == TOOLS.method);
        if self.declared_tools && self.session.listings.iter().all(is_bare) && !is_explained {
            let summary = "it declares tools and lists none; it may need a real credential, settings or \
                           `--network live` before it does";
            self.note(Gap::new(GapCode::ListingIncomplete, summary).about(TOOLS.method));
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
        let (mut cursors, mut seen, mut names) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let (mut params, mut barren) = (json!({}), 0);
        let owes_tools = catalogue.method == TOOLS.method && self.offers(TOOLS.capability);
        self.declared_tools |= owes_tools;
        let normalizer = Normalizer::for_container("", "", "");
        for number in 0..limits::PAGES {
            // Some servers mean the end by an empty cursor, and refuse it when it comes back.
            let may_have_ended = params["cursor"] == "";
            let mut page = match self.ask(catalogue.method, params, &Value::Null, &mut budget).await? {
                Ok(Reply::Result(page)) if page.is_object() => page,
                Ok(reply) => {
                    let (is_error, reply) = (matches!(reply, Reply::Error(_)), reply.into_value());
                    self.inbox.keep(&reply);
                    // Many servers offer prompts by mistake. One that offers tools and will not list them may
                    // hide them. Resources are often an upstream's data, which cannot be listed without it.
                    let has_none =
                        reply["code"] == METHOD_NOT_FOUND && !owes_tools || !self.must_list(catalogue);
                    let has_ended = is_error && (may_have_ended || number == 0 && has_none);
                    return Ok((!has_ended).then(|| format!("failed: {}", message_of(&reply))));
                }
                Err(_) => return Ok(Some("got no answer".into())),
            };
            let entries = match page.get_mut(catalogue.field) {
                Some(Value::Array(entries)) => Some(std::mem::take(entries)),
                // That is how Go writes an empty list.
                Some(Value::Null) => Some(Vec::new()),
                None if !owes_tools || number > 0 => Some(Vec::new()),
                _ => None,
            };
            self.inbox.keep(&page);
            let Some(entries) = entries else {
                return Ok(Some("was not answered with a list of definitions".into()));
            };
            let (known, mut unused) = (names.len(), Vec::new());
            for entry in entries {
                let name = json!([entry["name"], entry["uri"], entry["uriTemplate"]]).to_string();
                // A page that comes again may tell another time.
                let is_new = seen.insert((name.clone(), normalizer.prose(&entry.to_string())));
                names.insert(name);
                match entry {
                    Value::Object(_) if is_new && all.len() >= limits::DEFINITIONS => {
                        let most = limits::DEFINITIONS;
                        return Ok(Some(format!("holds over {most} entries; the rest were left out")));
                    }
                    Value::Object(fields) if is_new => all.push(fields.into()),
                    other => unused.push(other),
                }
            }
            if !unused.is_empty() {
                self.inbox.keep(Value::from(unused));
            }
            let cursor = page["nextCursor"].take();
            // Some servers keep the place themselves, and give one cursor until they have nothing new.
            let is_barren = !cursors.insert(cursor.to_string()) && names.len() == known;
            barren = if is_barren { barren + 1 } else { 0 };
            if cursor.is_null() || barren == limits::BARREN_PAGES {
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
