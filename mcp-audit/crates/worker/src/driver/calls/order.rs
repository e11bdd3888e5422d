//! Something to ask of a server.

use std::borrow::Cow;

use mcp_audit_model::evidence::Upstream;
use mcp_audit_model::manifest::{Definition, Phase};

use crate::driver::arguments::{Arguments, ValueKind};

#[derive(Debug, Clone)]
pub(super) struct Order<'a> {
    pub subject: Subject<'a>,
    pub arguments: Arguments,
    /// How the gateway answers during it, if not as between calls.
    pub upstream: Option<Upstream>,
    /// How many times it is sent, each as soon as the last is answered.
    pub times: u32,
    /// Whether to ask for a task even where the tool does not demand one.
    pub as_task: bool,
}

#[derive(Debug, Clone)]
pub(super) enum Subject<'a> {
    Tool(Cow<'a, Definition>),
    /// By the name of its phase. Its arguments hold the `uri`.
    Resource(String),
    Prompt(String),
}

impl<'a> Order<'a> {
    pub(super) fn new(subject: Subject<'a>, arguments: Arguments) -> Self {
        Self { subject, arguments, upstream: None, times: 1, as_task: false }
    }

    pub(super) fn of_tool(tool: &'a Definition, arguments: Arguments) -> Self {
        Self::new(Subject::Tool(Cow::Borrowed(tool)), arguments)
    }

    pub(super) fn into_owned(self) -> Order<'static> {
        let Self { subject, arguments, upstream, times, as_task } = self;
        let subject = match subject {
            Subject::Tool(tool) => Subject::Tool(Cow::Owned(tool.into_owned())),
            Subject::Resource(name) => Subject::Resource(name),
            Subject::Prompt(name) => Subject::Prompt(name),
        };
        Order { subject, arguments, upstream, times, as_task }
    }

    pub(super) fn names_a_path(&self) -> bool {
        self.arguments.slots.iter().any(|slot| matches!(slot.kind, ValueKind::Path(_)))
    }

    pub(super) fn phase(&self) -> Phase {
        match &self.subject {
            Subject::Tool(tool) => Phase::Tool(tool.name.clone()),
            Subject::Resource(name) => Phase::Resource(name.clone()),
            Subject::Prompt(name) => Phase::Prompt(name.clone()),
        }
    }
}
