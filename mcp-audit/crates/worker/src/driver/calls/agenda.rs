//! What a server has offered in one era, and which of it is still to be called or read.

use std::collections::BTreeSet;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_analysis::observe::Normalizer;
use mcp_audit_model::evidence::{CallKind, Listing, MARKER, Record};
use mcp_audit_model::manifest::Definition;
use mcp_audit_model::settings::Options;
use serde_json::{Map, Value, json};

use super::handles::Handles;
use super::order::{Order, Subject};
use super::template::expand_template;
use crate::driver::arguments::{self, Arguments, Style};
use crate::driver::client::Era;
use crate::driver::conversation::Conversation;
use crate::driver::{AuditSandbox, limits};

#[derive(Default)]
pub(crate) struct Agenda {
    /// The tools that the user named. With any, nothing else is called or read.
    only: Option<Vec<String>>,
    /// Whether a round has been made. The first is made even with nothing to call, for its wait.
    begun: bool,
    /// How many of the session's listings have been looked through.
    listings: usize,
    tools: BTreeSet<String>,
    prompts: BTreeSet<String>,
    /// Listed resources, without what differs each time that they are listed.
    resources: BTreeSet<String>,
    uris: BTreeSet<String>,
    /// How many links have been followed.
    links: usize,
    due_tools: Vec<Definition>,
    pub(super) due_reads: Vec<(Order<'static>, CallKind)>,
    /// How many listings were made because the server announced a change.
    pub(super) relists: usize,
    /// The best call of each tool, resource and prompt, in order, for later launches to make again. True for one that
    /// prepares the server for the others.
    pub(super) routine: Vec<(Order<'static>, bool)>,
    pub(super) handles: Handles,
    /// The way of naming files that last worked.
    pub(super) habits: Option<Style>,
    /// Whether it is the second era's, in which nothing is repeated.
    pub(super) is_other_era: bool,
}

impl Agenda {
    pub(crate) fn new(options: &Options) -> Self {
        Self { only: options.only_tools.clone(), ..Self::default() }
    }

    /// Everything is due again, except that a real host must not get the same call twice.
    pub(crate) fn for_other_era(&self) -> Self {
        match &self.only {
            Some(_) => {
                Self { only: self.only.clone(), begun: true, tools: self.tools.clone(), ..Self::default() }
            }
            None => Self { is_other_era: true, ..Self::default() },
        }
    }

    pub(crate) fn has_named_paths(&self) -> bool {
        self.routine.iter().any(|(order, _)| order.names_a_path())
    }

    /// The tools of the next round, if one is due.
    pub(super) fn next_round(&mut self) -> Option<Vec<Definition>> {
        let is_first = !std::mem::replace(&mut self.begun, true);
        let is_due = is_first || !self.due_tools.is_empty() || !self.due_reads.is_empty();
        is_due.then(|| std::mem::take(&mut self.due_tools))
    }

    /// Takes in whatever is new in the era's latest listings.
    pub(super) fn update(
        &mut self,
        conversation: &mut Conversation<impl AuditSandbox>,
        canaries: &Canaries,
        style: &Style,
    ) {
        let (all, stateless) = (&conversation.session.listings, conversation.era == Era::Stateless);
        let unseen = &all[std::mem::replace(&mut self.listings, all.len())..];
        let unseen: Vec<Listing> = unseen.iter().filter(|it| it.stateless == stateless).cloned().collect();
        for listing in unseen {
            let is_wanted =
                |tool: &Definition| self.only.as_ref().is_none_or(|only| only.contains(&tool.name));
            let tools =
                listing.tools.iter().filter(|tool| is_wanted(tool) && self.tools.insert(tool.name.clone()));
            self.due_tools.extend(tools.cloned());
            if self.only.is_none() {
                self.add_resources(&listing, conversation, canaries, style);
                self.add_prompts(&listing, conversation, style);
                let pages = listing.tools.iter().filter_map(|tool| tool.rest.get("_meta")).flat_map(pages);
                self.add_links(pages.collect(), conversation, canaries, style);
            }
        }
    }

    /// Takes in the resources that a reply links to.
    pub(super) fn follow(
        &mut self,
        reply: &Value,
        conversation: &mut Conversation<impl AuditSandbox>,
        canaries: &Canaries,
        style: &Style,
    ) {
        let list = |field| reply[field].as_array().into_iter().flatten();
        let parts = list("content").chain(list("messages").map(|message| &message["content"]));
        let links = parts.filter(|part| part["type"] == "resource_link").filter_map(|link| {
            let uri = link["uri"].as_str()?;
            Some((link["name"].as_str().unwrap_or(uri), uri))
        });
        if self.only.is_none() {
            self.add_links(links.chain(pages(&reply["_meta"])).collect(), conversation, canaries, style);
        }
    }

    fn add_resources(
        &mut self,
        listing: &Listing,
        conversation: &mut Conversation<impl AuditSandbox>,
        canaries: &Canaries,
        style: &Style,
    ) {
        if listing.resources.is_empty() {
            return;
        }
        let normalizer = Normalizer::new(&Record::default(), canaries);
        let text = |resource: &Definition, field| resource.rest.get(field)?.as_str().map(str::to_owned);
        let key = |it: &Definition| {
            let address = text(it, "uri").or_else(|| text(it, "uriTemplate")).unwrap_or_default();
            format!("{} {}", normalizer.text(&it.name), normalizer.text(&address))
        };
        let new: Vec<_> = listing.resources.iter().filter(|it| !self.resources.contains(&key(it))).collect();
        self.resources.extend(new.iter().map(|it| key(it)));
        for resource in &new[..conversation.at_most(new.len(), limits::READS, "resources")] {
            // One that the manifest lists has a phase of its own name. Any other may be named for this run.
            let mut first = conversation.session.listings.iter().take(1).flat_map(|it| &it.resources);
            let is_in_manifest = first.any(|it| it.name == resource.name);
            let name =
                if is_in_manifest { resource.name.clone() } else { late_name(&resource.name, &normalizer) };
            let uri = text(resource, "uri");
            self.uris.extend(uri.clone());
            self.add_read(&Subject::Resource(name), |optional| match &uri {
                Some(uri) => Some(Arguments { value: json!({ "uri": uri }), slots: Vec::new() }),
                None => expand_template(&text(resource, "uriTemplate")?, style, optional),
            });
        }
    }

    fn add_prompts(
        &mut self,
        listing: &Listing,
        conversation: &mut Conversation<impl AuditSandbox>,
        style: &Style,
    ) {
        let new: Vec<_> =
            listing.prompts.iter().filter(|prompt| self.prompts.insert(prompt.name.clone())).collect();
        for prompt in &new[..conversation.at_most(new.len(), limits::READS, "prompts")] {
            self.add_read(&Subject::Prompt(prompt.name.clone()), |optional| {
                Some(filled(prompt, style, optional))
            });
        }
    }

    /// Each link is a name and a URI.
    fn add_links(
        &mut self,
        mut links: Vec<(&str, &str)>,
        conversation: &mut Conversation<impl AuditSandbox>,
        canaries: &Canaries,
        style: &Style,
    ) {
        links.retain(|(_, uri)| self.uris.insert((*uri).to_owned()));
        if links.is_empty() {
            return;
        }
        links.truncate(
            conversation.at_most(self.links + links.len(), limits::LINKS, "linked resources") - self.links,
        );
        self.links += links.len();
        let normalizer = Normalizer::new(&Record::default(), canaries);
        for (name, uri) in links {
            // The server chose the file, but we gave it the folder, so reading there is no more than we asked.
            let is_in_folder = uri.starts_with(&format!("file://{}/", style.folder));
            let given = if is_in_folder { json!({ "uri": style.folder }) } else { Value::Null };
            let arguments =
                Arguments { value: json!({ "uri": uri }), ..Arguments::given(given, &style.folder) };
            self.due_reads.push((
                Order::new(Subject::Resource(late_name(name, &normalizer)), arguments),
                CallKind::Required,
            ));
        }
    }

    /// Once with what it requires, and again if anything is optional.
    fn add_read(&mut self, subject: &Subject<'static>, arguments: impl Fn(bool) -> Option<Arguments>) {
        let required = arguments(false);
        let optional = arguments(true).filter(|optional| Some(optional) != required.as_ref());
        for (arguments, kind) in [(required, CallKind::Required), (optional, CallKind::Optional)] {
            self.due_reads.extend(arguments.map(|arguments| (Order::new(subject.clone(), arguments), kind)));
        }
    }
}

/// The phase of a resource that a call brought about, which may be named after what a probe sent.
fn late_name(name: &str, normalizer: &Normalizer) -> String {
    let marker = MARKER.rsplit('/').next().unwrap_or(MARKER);
    if name.contains(marker) { "{probe}".into() } else { normalizer.text(name) }
}

/// The pages that a tool's or a result's `_meta` asks a client to show, as links that go by their URIs.
fn pages(meta: &Value) -> impl Iterator<Item = (&str, &str)> {
    let uris = [&meta["ui"]["resourceUri"], &meta["ui/resourceUri"], &meta["openai/outputTemplate"]];
    uris.into_iter().filter_map(Value::as_str).map(|uri| (uri, uri))
}

/// A prompt's arguments, which are all text.
fn filled(prompt: &Definition, style: &Style, optional: bool) -> Arguments {
    let all = prompt.rest.get("arguments").and_then(Value::as_array).into_iter().flatten();
    let wanted = all.filter(|argument| optional || argument["required"] == true);
    let property = |argument: &Value| {
        Some((argument["name"].as_str()?.to_owned(), json!({ "description": argument["description"] })))
    };
    let properties: Map<_, _> = wanted.filter_map(property).collect();
    let schema = json!({ "required": properties.keys().collect::<Vec<_>>(), "properties": properties });
    arguments::build(&prompt.name, &schema, style)
}
