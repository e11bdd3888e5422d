//! The behaviour manifest: what a server does, with nothing that belongs to one run.
//!
//! Every collection is sorted, so two audits of one installed package serialise to the same bytes.

mod advice;
mod body;
mod code_run;
mod codes;
mod contradiction;
mod coverage;
mod definition;
mod facts;
mod flaw;
pub mod glossary;
mod phase;
mod power;
pub mod spelling;
pub mod store;
mod withhold;

use std::collections::{BTreeMap, BTreeSet};

pub use advice::advice;
pub use body::Body;
pub use code_run::{Api, CodeRun, Function};
pub use codes::{FindingCode, GapCode, Power, Severity};
pub use coverage::{Coverage, ToolOutcome, Unseen};
pub use definition::Definition;
pub use facts::*;
pub use flaw::Flaw;
pub use phase::Phase;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::service::Service;

/// The format that this release writes, and the newest that it reads.
pub const SCHEMA: u32 = 1;
/// The revision of our folding rules. It goes up when the same behaviour would be written differently.
pub const RULES: u32 = 4;
/// The first revision whose manifests hold the gap `tools-unseen`, and say why each tool is unseen.
pub const RULES_WITH_CAUSES: u32 = 3;

/// The `runtime` of a server that runs elsewhere.
pub const REMOTE_RUNTIME: &str = "remote";

/// What one version of one MCP server was seen to do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The manifest format's number.
    pub schema: u32,
    pub server: Server,
    pub status: Status,
    /// What could not be seen, or why the server never served.
    #[serde(default)]
    pub gaps: BTreeSet<Gap>,
    #[serde(default)]
    pub conditions: Conditions,
    #[serde(default)]
    pub coverage: Coverage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// The server's tool definitions, sorted by name, unknown fields included.
    #[serde(default)]
    pub tools: Vec<Definition>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Definition>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<Definition>,
    /// What each prompt and each `ui://` page holds, by the phase that fetched it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bodies: BTreeMap<Phase, Body>,
    /// Code that the package or a dependency runs when it is installed.
    #[serde(default)]
    pub install_scripts: BTreeSet<InstallScript>,
    #[serde(default)]
    pub phases: BTreeMap<Phase, Facts>,
    /// What each tool was seen to let the model do.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub powers: BTreeMap<String, BTreeSet<Power>>,
    /// Worst first.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// The versions of each package that the server's dependencies resolved to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<String, BTreeSet<String>>,
}

impl Manifest {
    /// Whether `watch` learnt it, and no audit.
    pub fn is_watched(&self) -> bool {
        self.phases.contains_key(&Phase::Running) || self.conditions.phases == ["running"]
    }

    /// The gap that its coverage earns, whether or not `gaps` holds it: fewer than half of the tools worked or
    /// reached their service. Tools that the user chose to leave out count neither way.
    pub fn tools_unseen(&self) -> Option<Gap> {
        let left_out =
            if self.conditions.leaves_tools_out() { self.coverage.count(ToolOutcome::NotCalled) } else { 0 };
        let summary = "fewer than half of its tools worked or reached their service, so most of what it does was not seen";
        (self.coverage.exercised() * 2 < self.coverage.tools.len() - left_out)
            .then(|| Gap::new(GapCode::ToolsUnseen, summary))
    }

    /// Its gaps, and the one that its coverage earns if it was written before there was such a gap.
    pub fn earned_gaps(&self) -> BTreeSet<Gap> {
        self.gaps.iter().cloned().chain(self.unwritten_gap()).collect()
    }

    /// The status that goes with [`Self::earned_gaps`].
    pub fn earned_status(&self) -> Status {
        if self.unwritten_gap().is_some() { Status::Incomplete } else { self.status }
    }

    fn unwritten_gap(&self) -> Option<Gap> {
        let is_old = self.conditions.rules < RULES_WITH_CAUSES && self.status != Status::Failed;
        self.tools_unseen().filter(|_| is_old && self.gaps.iter().all(|gap| gap.code != GapCode::ToolsUnseen))
    }

    /// The highest severity among the findings.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }
}

/// Which package was audited.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub version: String,
    /// The package's hash or the image's digest. Empty when it could not be fetched.
    #[serde(default)]
    pub integrity: String,
    /// Tells apart list entries that run one version in different ways.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = match self.ecosystem {
            Ecosystem::Pypi => "==",
            Ecosystem::Oci => ":",
            _ => "@",
        };
        write!(f, "{}:{}{separator}{}", self.ecosystem, self.name, self.version)?;
        self.id.iter().try_for_each(|id| write!(f, "~{id}"))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ecosystem {
    #[default]
    Npm,
    Pypi,
    Oci,
    Local,
    /// A git repository. Its version is a commit.
    Git,
    /// An `.mcpb` bundle.
    Mcpb,
    /// A server that runs elsewhere.
    Remote,
    /// A name in the MCP registry that led to no package.
    Registry,
}

/// How well the server was observed. It says nothing about what was seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Everything that the server did was seen.
    Complete,
    /// Something could not be seen; `gaps` says what.
    Incomplete,
    /// The server never served, or could not be observed; `gaps` says why.
    #[default]
    Failed,
}

/// Something that the audit could not see or do.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub code: GapCode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The host, URL or limit concerned. An acceptance names it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    pub summary: String,
    /// The last lines of the failing program's stderr.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stderr: Vec<String>,
}

impl Gap {
    pub fn new(code: GapCode, summary: impl Into<String>) -> Self {
        Self { code, phase: None, subject: String::new(), summary: summary.into(), stderr: Vec::new() }
    }

    pub fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), ..self }
    }

    pub fn during(self, phase: Phase) -> Self {
        Self { phase: Some(phase), ..self }
    }
}

/// How the server was run. Manifests made under different conditions differ for that reason alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Conditions {
    /// The server's arguments, given or learnt.
    pub args: Vec<String>,
    /// The names of the environment variables supplied to it, given or learnt.
    pub env: BTreeSet<String>,
    /// Files supplied to it, given or learnt.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub files: BTreeSet<String>,
    /// Which of the arguments, variables and files the audit worked out for itself.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub learnt: BTreeSet<String>,
    /// The real services that it used.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub services: BTreeSet<Service>,
    /// The programs that it lacked, and for which it got one that does nothing.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub stand_ins: BTreeSet<String>,
    pub network: NetworkMode,
    /// The kinds of phase that were run: `install`, `startup`, `idle`, `calls`, `shutdown`, `running`.
    pub phases: Vec<String>,
    /// Whether the audit made one launch, with no repeated calls, later dates, other clients or trials.
    #[serde(skip_serializing_if = "is_default")]
    pub quick: bool,
    /// How many times each tool was called beyond the usual.
    #[serde(skip_serializing_if = "is_default")]
    pub repeat: u32,
    /// Whether only tools that the user named were called, with no probes, resources or prompts.
    #[serde(skip_serializing_if = "is_default")]
    pub named_tools: bool,
    /// Whether `--idle` or `--linger` was shorter than usual.
    #[serde(skip_serializing_if = "is_default")]
    pub short_waits: bool,
    /// The language runtime and its major version, such as `node 22` or `python 3.11`.
    pub runtime: String,
    /// The date that dependencies were resolved as of, if not the day of the audit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<String>,
    /// How it was installed, where that is not the usual way, such as `with mcp<2` or `from uv.lock`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub installed: BTreeSet<String>,
    /// A digest of the resolved dependencies.
    pub dependencies: String,
    /// The revision of mcp-audit's folding rules.
    pub rules: u32,
}

impl Conditions {
    /// Whether the user asked for no calls, or for those of some tools only.
    pub fn leaves_tools_out(&self) -> bool {
        self.named_tools || self.is_startup_only()
    }

    /// Whether the user chose how it was installed. A lockfile, as in `from uv.lock`, is the package's choice.
    pub fn has_install_options(&self) -> bool {
        self.installed
            .iter()
            .any(|words| words.strip_prefix("from ").is_none_or(|source| source.contains(' ')))
    }

    /// Whether the server runs elsewhere, and was only asked for its definitions.
    pub fn is_remote(&self) -> bool {
        self.runtime == REMOTE_RUNTIME
    }

    pub fn is_startup_only(&self) -> bool {
        let ran = |phase: &str| self.phases.iter().any(|each| each == phase);
        ran("startup") && !ran("calls")
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkMode {
    /// The gateway answers everything itself, and nothing leaves the machine.
    #[default]
    Answer,
    /// Traffic reaches its real destination, and is recorded.
    Live,
}

/// How the server speaks MCP.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Protocol {
    pub revision: String,
    /// The revision that it agrees on with `initialize`, if it speaks that as well as the stateless one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub older_revision: Option<String>,
    pub transport: Transport,
    /// Text that the server asks clients to give the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// Whether it writes lines that are not messages on stdout.
    #[serde(skip_serializing_if = "is_default")]
    pub logs_on_stdout: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    #[default]
    Stdio,
    /// Streamable HTTP.
    Http,
    /// HTTP with server-sent events, from the 2024-11-05 revision.
    Sse,
}

/// A lifecycle script, or the build of a source distribution.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct InstallScript {
    pub package: String,
    /// `preinstall`, `install`, `postinstall` or `build`.
    pub hook: String,
    pub command: String,
}

/// A judgement of something that the server did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Severity,
    pub phase: Phase,
    /// The host, path, program, tool or argument concerned. An acceptance names it.
    #[serde(default)]
    pub subject: String,
    pub summary: String,
    /// The facts behind it, in the order in which they happened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<Step>,
    /// Present if it is a flaw that the server's maintainer can mend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Flaw>,
}

impl Finding {
    /// The most steps in a chain.
    const CHAIN_LIMIT: usize = 40;

    pub fn new(code: FindingCode, severity: Severity, phase: &Phase, subject: &str, summary: String) -> Self {
        let (phase, subject) = (phase.clone(), subject.into());
        Self { code, severity, phase, subject, summary, chain: Vec::new(), flaw: Flaw::of(code) }
    }

    pub fn because(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        for step in steps {
            if !self.chain.contains(&step) && self.chain.len() < Self::CHAIN_LIMIT {
                self.chain.push(step);
            }
        }
        self
    }
}

/// One link of a finding's chain.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub phase: Phase,
    pub kind: StepKind,
    /// The path, host or program as the manifest writes it. It also finds the step's evidence.
    pub subject: String,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    File,
    Program,
    Network,
    Call,
}

/// Gives unit-only enums the `Display` of their serialised name.
macro_rules! display_as_serialised {
    ($($name:ty),* $(,)?) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match serde_json::to_value(self) {
                    Ok(Value::String(name)) => f.pad(&name),
                    _ => Err(std::fmt::Error),
                }
            }
        }
    )*};
}

display_as_serialised!(
    Access,
    Channel,
    Ecosystem,
    FindingCode,
    GapCode,
    NetworkMode,
    Outcome,
    Power,
    Privilege,
    Sensitivity,
    Severity,
    SocketKind,
    Status,
    ToolOutcome,
    Transport,
);
