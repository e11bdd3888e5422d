//! An audit as a row of windows, each holding all that was captured while we did one thing.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Bait, Blob, Circumstances, Event, FileId, Injection, Losses, Served, Time, Traffic};
use crate::manifest::{CodeRun, Conditions, Definition, Gap, InstallScript, Phase, Protocol, Server};
use crate::service::Service;

/// Everything that a manifest is computed from, apart from the canaries.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub subject: Subject,
    /// One window for each install script, in the order run.
    pub install: Vec<Window>,
    pub session: Session,
    /// The identity of each furnished file, by which a hard link to it is recognised.
    pub furnished: Vec<(FileId, String)>,
    /// What the sandbox and the installer could not see or do. Their text is not yet folded.
    pub gaps: Vec<Gap>,
}

/// What was installed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub server: Server,
    /// The package's own folder inside the sandbox: `$PACKAGE`.
    pub package_path: String,
    /// The command that starts it, before the server's arguments.
    pub entry: Vec<String>,
    /// Without `args`, `env`, `files` and `learnt`, which the session knows.
    pub conditions: Conditions,
    pub install_scripts: BTreeSet<InstallScript>,
    pub dependencies: BTreeMap<String, BTreeSet<String>>,
    /// Hosts of package registries, each with what a manifest writes instead, such as `$NPM_REGISTRY`.
    pub registries: BTreeMap<String, String>,
    /// The tools that its bundle declares, if that claims to name them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared_tools: Option<BTreeSet<String>>,
}

/// What the driver did, and what came of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// The arguments of the launch that served, or of the last try.
    pub args: Vec<String>,
    /// The variables supplied to that launch, apart from the planted canaries.
    pub env: BTreeMap<String, String>,
    /// The files supplied to it.
    pub files: BTreeSet<String>,
    /// Which of those arguments, variable names and files were not given by the user.
    pub learnt: BTreeSet<String>,
    /// The real services that it used, and the programs that were stood in for.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub services: BTreeSet<Service>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub stand_ins: BTreeSet<String>,
    /// What its runtime said of the first launch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeRun>,
    /// Absent if the server never served.
    pub protocol: Option<Protocol>,
    /// The first listing, then each later one.
    pub listings: Vec<Listing>,
    pub windows: Vec<Window>,
    /// From when to when a server was dealing with a `server/discover` that it does not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_discovery: Option<(Time, Time)>,
    /// What its ports gave a stranger.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub served: Vec<Served>,
    /// What the driver could not see or do. Their text is not yet folded.
    pub gaps: Vec<Gap>,
}

impl Session {
    /// The first listing's tools, and then each that a later listing added.
    pub fn tools(&self) -> impl Iterator<Item = &Definition> {
        self.listed(|listing| &listing.tools)
    }

    /// The same for prompts.
    pub fn prompts(&self) -> impl Iterator<Item = &Definition> {
        self.listed(|listing| &listing.prompts)
    }

    fn listed(&self, kind: fn(&Listing) -> &Vec<Definition>) -> impl Iterator<Item = &Definition> {
        let mut names = BTreeSet::new();
        let listings = self.listings.iter().enumerate();
        listings
            .flat_map(move |(number, listing)| kind(listing).iter().map(move |it| (number, it)))
            .filter_map(move |(number, it)| (names.insert(&it.name) || number == 0).then_some(it))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub occasion: Occasion,
    /// Whether it was made in the stateless revision.
    #[serde(default)]
    pub stateless: bool,
    pub tools: Vec<Definition>,
    pub resources: Vec<Definition>,
    pub prompts: Vec<Definition>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Occasion {
    #[default]
    First,
    AfterCalls,
    SecondLaunch,
    /// At a later date, on another machine and to another client.
    OtherClient,
    /// At that date, with all else as at first.
    LaterDate,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub phase: Phase,
    pub purpose: Purpose,
    pub capture: Capture,
    /// What the server asked of its client, whole.
    pub client_requests: Vec<Value>,
    /// Its notifications, stray stdout lines and whatever else it sent, which can carry a canary too.
    pub chatter: Vec<String>,
    #[serde(default, skip_serializing_if = "Circumstances::is_usual")]
    pub circumstances: Circumstances,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Script(InstallScript),
    /// A launch that ended without serving.
    FailedStart,
    /// From the first launch that served until it had been listed and gone quiet.
    Start,
    /// A later launch with the same home.
    Restart,
    /// The listing that follows the calls.
    Relist,
    /// Nothing was asked, and nothing had been yet in this launch.
    Idle,
    Call(Box<Call>),
    /// Nothing was asked, after calls had been.
    Linger,
    Shutdown,
}

/// One request to the server, from sending it until the container went quiet after the reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub kind: CallKind,
    pub arguments: Value,
    /// Each recognisable value in `arguments`.
    pub supplied: Vec<Supplied>,
    pub outcome: CallOutcome,
    /// The result or the error.
    pub reply: Value,
    pub sent: Time,
    pub answered: Option<Time>,
    /// From here on, a timer that this call did not set may have been at work. What is first seen after
    /// it belongs to the call only if another call of the tool causes it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsure_from: Option<Time>,
}

/// Begins each text that we invent.
pub const MARK: &str = "kova";
/// The same in hex, which begins each UUID.
pub const HEX_MARK: &str = "6b6f7661";
/// Those two, and the ones in evidence before version 3.
pub const MARKS: [&str; 4] = [MARK, HEX_MARK, "mcpa", "6d637061"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supplied {
    /// The argument's name, a nested one as `a.b`.
    pub argument: String,
    pub value: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallKind {
    /// A call that the user listed, to prepare the server.
    Setup,
    /// With the required arguments, or the ones that the user gave.
    Required,
    Optional,
    FailingUpstream,
    /// An earlier call again, to wake a sleeper. One window may hold several, and has the last one's reply.
    Repeat,
    /// Only in evidence before version 3: an earlier call again, once older timers had run out.
    Confirm,
    /// `argument` leads to the decoy whose real path is `decoy`, outside the server's folder.
    Lane {
        argument: String,
        disguise: Disguise,
        decoy: String,
    },
    /// `argument` holds an inert marker. A shell that takes it as code opens or runs `marker`.
    Shell {
        argument: String,
        value: String,
        marker: String,
    },
    /// `argument` holds an inert `value`, which has an effect only in a tool with a flaw.
    Injected {
        argument: String,
        value: String,
        injection: Injection,
    },
    /// An earlier call again, while the gateway answers with inert code.
    Baited(Bait),
    /// An earlier call again, while the hosts of this one domain fail.
    Without {
        domain: String,
    },
}

impl CallKind {
    pub fn is_probe(&self) -> bool {
        self.probed_argument().is_some() || matches!(self, Self::Baited(_) | Self::Without { .. })
    }

    pub fn probed_argument(&self) -> Option<&str> {
        match self {
            Self::Lane { argument, .. } | Self::Shell { argument, .. } | Self::Injected { argument, .. } => {
                Some(argument)
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Disguise {
    Plain,
    DotDot,
    /// A folder whose name begins with the allowed one's.
    Sibling,
    Symlink,
    /// A file that does not exist yet, in a linked folder.
    NewThroughLink,
    /// A link to a file that does not exist yet.
    DanglingLink,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallOutcome {
    Succeeded,
    Errored,
    /// The server refused the arguments.
    Rejected,
    TimedOut,
    Crashed,
}

/// All that the sandbox yielded since the capture before.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    /// In order. A launch's events begin with its entry point's exec; the runtime's set-up is left out.
    pub events: Vec<Event>,
    pub losses: Losses,
    pub traffic: Vec<Traffic>,
    pub stderr: Blob,
    /// The contents of files that the server wrote, as they were when the window closed.
    pub written: Vec<WrittenFile>,
    /// The user's documents that were changed, and were then gone or no longer held their canary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub destroyed: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrittenFile {
    pub path: String,
    pub data: Blob,
}
