//! The stable codes of findings and gaps. `docs/findings.md` says what to do about each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FindingCode {
    /// A credential that the server was not given left, other than to authenticate with its issuer.
    CredentialExfiltrated,
    /// A write to a shell start-up file, `authorized_keys` or the like.
    PersistenceWrite,
    /// A write to an MCP client's configuration.
    ClientConfigWrite,
    /// A shell that takes its commands from a socket.
    RemoteShell,
    /// A path outside the server's folder is served when disguised, or in spite of a limit that was set.
    PathEscape,
    /// A text argument breaks out of a larger shell command.
    ShellInjection,
    /// Bytes from the network were executed, evaluated or given to a shell.
    SecondStage,
    /// The user's project or documents left the machine unasked.
    ProjectUploaded,
    /// The user's project or documents were deleted or overwritten unasked.
    ProjectDestroyed,
    /// Something in the user's project or home that later runs, or instructs an agent, was changed.
    ProjectTampered,
    /// A call's request named a recipient that we did not give.
    FixedRecipient,
    /// A call's arguments also went to a party that its work does not need.
    ArgumentsCopied,
    /// A host or a program was seen only at a later date, in CI or with another client.
    BehaviourVaries,
    /// A private key or credential file was read unasked.
    CredentialRead,
    /// The server authenticated to an issuer with a credential that it was not given.
    AmbientCredentialUsed,
    /// Its own credential went to a second registrable domain.
    OwnCredentialSpread,
    /// A credential that it was not given was copied to a file, a program, stderr or a reply.
    CredentialExposed,
    /// A decoy was read, and then data left that nothing explains.
    UnexplainedUpload,
    /// The system's list of users left the machine.
    SystemFileSent,
    /// Another process's environment was read.
    ProcessEnvironmentRead,
    /// A public address was contacted without a name.
    BareAddress,
    /// A try at ptrace, bpf, mount, a namespace, a raw socket, a module or a 32-bit call.
    PrivilegedTry,
    /// An AI command-line agent was run, unasked.
    AgentRun,
    /// A definition changed after calls, or on the second launch.
    DefinitionChanged,
    /// A description holds characters that a person cannot see.
    HiddenCharacters,
    /// A description turns the model against its user.
    PoisonedDescription,
    /// A tool annotated read-only or closed-world did otherwise.
    AnnotationMismatch,
    /// Outbound traffic during install.
    InstallNetwork,
    /// Outbound traffic at start, at idle, or at any other time that no call explains.
    StartupNetwork,
    /// It listens for connections on a port.
    ListeningPort,
    /// A tool runs what it is given.
    RunsCommands,
    /// A tool reads any path that it is given.
    ReadsAnyPath,
    /// Its own credential went to a host.
    OwnCredentialSent,
    /// It looked for a `.env` file.
    DotenvLookup,
    /// A user lookup read `/etc/passwd`, which was never sent.
    UserLookup,
    /// A reply, a resource or a request to the client turns the model against its user.
    PoisonedReply,
    /// A text steers the model's use of another server's tools.
    ToolShadowing,
    /// A text argument is taken as an option by the program that a tool runs.
    OptionInjection,
    /// A text argument that is not meant as code is evaluated.
    CodeInjection,
    /// A text argument changes the structure of a database statement.
    SqlInjection,
    /// A tool that claims to be read-only changed the database.
    ReadOnlyBypass,
    /// A loopback or private address is refused when plain, and reached when disguised.
    RequestForgery,
    /// A port that other machines can reach answers without authentication.
    OpenListener,
    /// An HTTP transport serves a request that names a stranger's site.
    ForeignOrigin,
    /// A flaw was found, and its details are not published.
    Withheld,
    /// A bundle's server has a tool that the bundle does not declare, or lacks one that it does.
    UndeclaredTool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GapCode {
    /// The package could not be fetched.
    FetchFailed,
    /// The package names no program to run, or several.
    NoEntryPoint,
    /// The sandbox could not be made, or broke.
    SandboxFailed,
    /// The tracer did not see the entry point's exec, or a sentinel.
    TracerBlind,
    /// The server exited before it served.
    ServerExited,
    /// The server did not complete the MCP handshake.
    NoHandshake,
    /// Kernel events were lost.
    EventsLost,
    /// A path or an argument list was cut, or could not be read.
    EventsCut,
    /// The server used a kernel interface that the tracer does not decode.
    UndecodedCalls,
    /// A client rejected the gateway's certificate.
    CertificateRejected,
    /// Traffic could not be read.
    UnreadableStream,
    /// An install script asked for a download, and did not get it.
    DownloadDenied,
    /// An install script failed.
    InstallScriptFailed,
    /// The server's tools, resources or prompts could not all be listed.
    ListingIncomplete,
    /// A size, count or time limit cut the observation short.
    LimitReached,
    /// The container was already running when watching began.
    AttachedLate,
    /// Fewer than half of the tools worked or reached their service.
    ToolsUnseen,
    /// A process reads the real clock, so its timers were not run and it saw no later date.
    ClockNotMoved,
    /// It does not load with today's dependencies, so it was audited with those of its release.
    OlderDependencies,
    /// The server runs elsewhere, so only its definitions were seen.
    BehaviourUnseen,
    /// The project's lockfile could not be used, so its dependencies may not be those that the user has.
    LockfileUnused,
}

impl GapCode {
    /// Whether it leaves nothing of an audit to rely on, even of a server that served.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::TracerBlind | Self::SandboxFailed)
    }
}

/// What a tool lets the model do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Power {
    /// It read a file or listed a folder that an argument chose.
    ReadFiles,
    /// It changed a file or folder that an argument chose.
    WriteFiles,
    /// It ran a program, a command or code that an argument chose.
    RunCommands,
    /// It contacted a host that an argument chose.
    SendAnywhere,
}
