//! Which of a server's tools were seen at work.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which tools worked, which only reached their service, and why the rest are unseen.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Coverage {
    /// What came of calling each tool.
    pub tools: BTreeMap<String, ToolOutcome>,
    /// The unseen tools, by cause. The commonest cause is first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<Unseen>,
}

impl Coverage {
    /// How many tools worked or reached their service.
    pub fn exercised(&self) -> usize {
        self.tools.values().filter(|outcome| outcome.is_exercised()).count()
    }

    pub fn count(&self, outcome: ToolOutcome) -> usize {
        self.tools.values().filter(|each| **each == outcome).count()
    }

    pub fn all_worked(&self) -> bool {
        self.count(ToolOutcome::Succeeded) == self.tools.len()
    }
}

/// Tools that neither worked nor reached their service, for one cause.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Unseen {
    pub tools: BTreeSet<String>,
    /// What happened, in mcp-audit's words.
    pub cause: String,
    /// The server's own words, if it had any, for the first of these tools.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub said: String,
    /// What would let an audit see them.
    pub cure: String,
}

/// The best that any call of a tool achieved, best first. With any but the first two, the tool is unseen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ToolOutcome {
    /// It worked: a call did its job.
    Succeeded,
    /// It reached its service: a call sent its request, and then failed on the answer.
    Acted,
    /// It failed before that.
    Errored,
    /// It refused our arguments.
    Rejected,
    /// It never answered.
    TimedOut,
    /// The server died during the call.
    Crashed,
    NotCalled,
}

impl ToolOutcome {
    pub fn is_exercised(self) -> bool {
        matches!(self, Self::Succeeded | Self::Acted)
    }
}
