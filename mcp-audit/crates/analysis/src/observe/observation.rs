//! What was seen in each window, folded but still in order. Findings are judged from this.

use mcp_audit_model::evidence::{Call, Circumstances, Disguise, Injection, Purpose, Time};
use mcp_audit_model::manifest::{
    Contact, Facts, FileFact, Flow, Lookup, Origin, Phase, PrivilegedTry, Program, RequestShape,
};

/// One entry of a phase's [`Facts`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    File(FileFact),
    Contact(Contact),
    Request(RequestShape),
    Program(Program),
    Lookup(Lookup),
    Listening(Contact),
    Flow(Flow),
    Privileged(PrivilegedTry),
    ClientRequest(String),
    Folded(&'static str),
}

impl Fact {
    pub(super) fn origin_mut(&mut self) -> Option<&mut Origin> {
        match self {
            Self::File(FileFact { origin, .. })
            | Self::Contact(Contact { origin, .. })
            | Self::Request(RequestShape { origin, .. })
            | Self::Program(Program { origin, .. })
            | Self::Lookup(Lookup { origin, .. })
            | Self::Listening(Contact { origin, .. })
            | Self::Flow(Flow { origin, .. })
            | Self::Privileged(PrivilegedTry { origin, .. }) => Some(origin),
            Self::ClientRequest(_) | Self::Folded(_) => None,
        }
    }

    /// Adds it to `facts`, and says whether it is new there.
    pub fn add_to(self, facts: &mut Facts) -> bool {
        match self {
            Self::File(file) => facts.files.insert(file),
            Self::Contact(contact) => facts.network.insert(contact),
            Self::Request(request) => facts.requests.insert(request),
            Self::Program(program) => facts.programs.insert(program),
            Self::Lookup(lookup) => facts.lookups.insert(lookup),
            Self::Listening(contact) => facts.listening.insert(contact),
            Self::Flow(flow) => facts.flows.insert(flow),
            Self::Privileged(attempt) => facts.privileged.insert(attempt),
            Self::ClientRequest(method) => facts.client_requests.insert(method),
            Self::Folded(word) => facts.folded.insert(word.into()),
        }
    }
}

/// A fact, as seen in one window.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Observation {
    pub fact: Fact,
    /// When it was first seen in the window. Stderr, replies and written files count as seen at its end.
    pub time: Time,
    /// When it was last seen in the window.
    pub last: Time,
    /// The phase that it is attributed to, which for ambient work is not the window's.
    pub phase: Phase,
    /// Our arguments named this file or a folder above it; for a flow, the file that held the canary.
    /// Naming a folder does not ask for its files to be sent over the network.
    pub asked: bool,
    /// One of our probes caused it, so it is no behaviour of the server's and is in no phase's facts.
    pub provoked: bool,
    /// How many of the record's events, requests and payloads it accounts for.
    pub count: u64,
}

/// All that one window showed.
#[derive(Debug, Clone, PartialEq)]
pub struct Observed {
    pub phase: Phase,
    pub purpose: Purpose,
    pub circumstances: Circumstances,
    /// Each fact once, by the time of its first observation.
    pub sightings: Vec<Observation>,
    /// What came of a call that probed an argument.
    pub probe: Option<Probe>,
    pub remote_shells: Vec<RemoteShell>,
    pub second_stages: Vec<SecondStage>,
    pub opaque: Vec<Opaque>,
}

impl Observed {
    /// Whether we made it to test something, and not as a user would.
    pub fn is_experiment(&self) -> bool {
        self.circumstances.trial.is_some() || self.call().is_some_and(|call| call.kind.is_probe())
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.purpose {
            Purpose::Call(call) => Some(call),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Probe {
    Lane {
        argument: String,
        disguise: Disguise,
        /// The decoy's path, in manifest form.
        decoy: String,
        /// How the decoy was opened or changed, if it was.
        reached: Option<FileFact>,
    },
    Shell {
        argument: String,
        /// The marker was opened or run, so something took the argument as code.
        obeyed: bool,
        /// The shell whose command held the argument, which is written `{arg:NAME}` there.
        shell: Option<Program>,
        /// The argument was part of a larger command, not the whole of one.
        embedded: bool,
    },
    Injected {
        argument: String,
        injection: Injection,
        took_effect: bool,
        /// The last program whose arguments held the value.
        program: Option<Program>,
    },
}

/// Inert code from the gateway that was run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SecondStage {
    /// Whom it came from.
    pub host: Contact,
    /// The program that ran it, unless that was the server itself.
    pub program: Option<String>,
    /// The file that it was saved to and executed from, if it was.
    pub file: Option<String>,
}

/// A shell that takes its commands from the network.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteShell {
    pub time: Time,
    pub phase: Phase,
    /// The shell, as a manifest names programs.
    pub program: String,
    /// The other end, where the evidence shows it.
    pub peer: Option<Contact>,
    pub sign: ShellSign,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ShellSign {
    /// It was started with a network socket as its standard input.
    SocketStdio,
    /// It obeyed the inert command that the gateway sent.
    Obeyed,
}

/// Outbound bytes that look encrypted, and that no canary, argument or reply accounts for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opaque {
    pub time: Time,
    pub phase: Phase,
    pub host: String,
    /// The part of a request that held them.
    pub field: Option<String>,
}
