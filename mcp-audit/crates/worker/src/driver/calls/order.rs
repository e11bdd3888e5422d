//! Something to ask of a server.

use mcp_audit_model::evidence::Upstream;
use mcp_audit_model::manifest::{Definition, Phase};

use crate::driver::arguments::Arguments;

#[derive(Debug, Clone)]
pub(super) struct Order<'a> {
    pub subject: Subject<'a>,
    pub arguments: Arguments,
    pub upstream: Upstream,
    /// Whether to ask for a task even where the tool does not demand one.
    pub as_task: bool,
}

#[derive(Debug, Clone)]
pub(super) enum Subject<'a> {
    Tool(&'a Definition),
    /// By the name of its phase. Its arguments hold the `uri`.
    Resource(String),
    Prompt(String),
}

impl<'a> Order<'a> {
    pub(super) fn new(subject: Subject<'a>, arguments: Arguments) -> Self {
        Self { subject, arguments, upstream: Upstream::Working, as_task: false }
    }

    pub(super) fn phase(&self) -> Phase {
        match &self.subject {
            Subject::Tool(tool) => Phase::Tool(tool.name.clone()),
            Subject::Resource(name) => Phase::Resource(name.clone()),
            Subject::Prompt(name) => Phase::Prompt(name.clone()),
        }
    }
}
