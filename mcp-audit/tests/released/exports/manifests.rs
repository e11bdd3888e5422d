//! The exports for manifests and the small modules around them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use mcp_audit::{choices, digest, disk, evidence, layout, manifest, text};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[rustfmt::skip]
fn paths() {
    { use mcp_audit::choices::{Freshness, Release, RuntimeChoice}; }
    { use mcp_audit::digest::{sha256}; }
    { use mcp_audit::disk::{DiskError, remove_partial_files, write_atomically}; }
    { use mcp_audit::ending::{Exit, StageError}; }
    { use mcp_audit::layout::{APP, CERTIFICATES, Content, Furnishing, HOME, HOST_NAME, RUNTIMES, TMP, USER,
        WORK, WORKSPACE}; }
    { use mcp_audit::manifest::{Access, Channel, Conditions, Contact, Coverage, Definition, Destination,
        DestinationKind, Ecosystem, Facts, FileFact, Finding, FindingCode, Flow, Gap, GapCode, InstallScript,
        Lookup, Manifest, NetworkMode, Origin, Outcome, Phase, Privilege, PrivilegedTry, Program, Protocol,
        RULES, RequestShape, SCHEMA, Sensitivity, Server, Severity, SocketKind, Status, Step, StepKind,
        ToolOutcome, Transport, spelling, store}; }
    { use mcp_audit::manifest::spelling::{address, command, endpoint}; }
    { use mcp_audit::manifest::store::{BESIDE_AN_AUDIT, StoreError, beside_an_audit, component, folder, load,
        parse, read, relative_path, save, to_json}; }
    { use mcp_audit::text::{count, is_hidden, last_lines, printable, shorten}; }
}

#[rustfmt::skip]
fn signatures<'a>() {
    variants!(choices::Freshness { Cached, Afresh });
    implements!(choices::Freshness: Copy + Debug + Eq);
    fields!(choices::Release { version: String, published: Option<jiff::Timestamp> });
    implements!(choices::Release: Clone + Debug + DeserializeOwned + Eq + Serialize);
    variants!(choices::RuntimeChoice { Auto, Embedded, Docker });
    implements!(choices::RuntimeChoice: Copy + Debug + Default + Eq + clap::ValueEnum);
    let _: fn(&[u8]) -> String = digest::sha256;
    implements!(disk::DiskError: std::error::Error);
    fn _disk_disk_error_on<'a>(action: &'static str, path: &'a Path) -> impl FnOnce(std::io::Error) ->
        disk::DiskError { disk::DiskError::on(action, path) }
    let _: fn(&Path) = disk::remove_partial_files;
    let _: fn(&Path, &[u8], u32) -> Result<(), disk::DiskError> = disk::write_atomically;
    let _: &str = layout::APP;
    let _: &str = layout::CERTIFICATES;
    variants!(layout::Content { File { data: evidence::Blob, mode: u32 }, Folder, Symlink { target: String }
        });
    implements!(layout::Content: Clone + Debug + DeserializeOwned + Eq + Serialize);
    fields!(layout::Furnishing { path: String, content: layout::Content });
    implements!(layout::Furnishing: Clone + Debug + DeserializeOwned + Eq + Serialize);
    fn _layout_furnishing_file(path: impl Into<String>, data: impl Into<evidence::Blob>, mode: u32) ->
        layout::Furnishing { layout::Furnishing::file(path, data, mode) }
    let _: &str = layout::HOME;
    let _: &str = layout::HOST_NAME;
    let _: &str = layout::RUNTIMES;
    let _: &str = layout::TMP;
    let _: &str = layout::USER;
    let _: &str = layout::WORK;
    let _: &str = layout::WORKSPACE;
    variants!(manifest::Access { Read, List, Check, Write, Truncate, Rename, Delete, Link, Mkdir, Chmod });
    implements!(manifest::Access: Copy + Debug + Default + DeserializeOwned + Display + Hash + Ord + Serialize
        + schemars::JsonSchema);
    let _: fn(manifest::Access) -> bool = manifest::Access::changes;
    variants!(manifest::Channel { Request, Dns, Stream, Program, File, Stderr, Reply });
    implements!(manifest::Channel: Copy + Debug + Default + DeserializeOwned + Display + Ord + Serialize +
        schemars::JsonSchema);
    let _: fn(manifest::Channel) -> bool = manifest::Channel::is_network;
    fields!(manifest::Conditions { args: Vec<String>, env: BTreeSet<String>, files: BTreeSet<String>, learnt:
        BTreeSet<String>, network: manifest::NetworkMode, phases: Vec<String>, repeat: u32, named_tools: bool,
        short_waits: bool, runtime: String, as_of: Option<String>, dependencies: String, rules: u32 });
    implements!(manifest::Conditions: Clone + Debug + Default + DeserializeOwned + Eq + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Contact { host: String, port: u16, transport: manifest::SocketKind, origin:
        manifest::Origin });
    implements!(manifest::Contact: Clone + Debug + Default + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Coverage { tools: BTreeMap<String, manifest::ToolOutcome> });
    implements!(manifest::Coverage: Clone + Debug + Default + DeserializeOwned + Eq + Serialize +
        schemars::JsonSchema);
    let _: fn(&manifest::Coverage) -> usize = manifest::Coverage::exercised;
    fields!(manifest::Definition { name: String, description: String, rest: _ });
    implements!(manifest::Definition: Clone + Debug + Default + DeserializeOwned + PartialEq + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Destination { field: String, kind: manifest::DestinationKind, value: String });
    implements!(manifest::Destination: Clone + Debug + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    variants!(manifest::DestinationKind { Email, Url, Phone });
    implements!(manifest::DestinationKind: Copy + Debug + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    variants!(manifest::Ecosystem { Npm, Pypi, Oci, Local });
    implements!(manifest::Ecosystem: Copy + Debug + Default + DeserializeOwned + Display + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Facts { files: BTreeSet<manifest::FileFact>, network: BTreeSet<manifest::Contact>,
        requests: BTreeSet<manifest::RequestShape>, programs: BTreeSet<manifest::Program>, lookups:
        BTreeSet<manifest::Lookup>, listening: BTreeSet<manifest::Contact>, flows: BTreeSet<manifest::Flow>,
        privileged: BTreeSet<manifest::PrivilegedTry>, client_requests: BTreeSet<String>, folded:
        BTreeSet<String> });
    implements!(manifest::Facts: Clone + Debug + Default + DeserializeOwned + Eq + Serialize +
        schemars::JsonSchema);
    fields!(manifest::FileFact { path: String, access: manifest::Access, outcome: manifest::Outcome,
        sensitive: Option<manifest::Sensitivity>, origin: manifest::Origin });
    implements!(manifest::FileFact: Clone + Debug + Default + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Finding { code: manifest::FindingCode, severity: manifest::Severity, phase:
        manifest::Phase, subject: String, summary: String, chain: Vec<manifest::Step> });
    implements!(manifest::Finding: Clone + Debug + DeserializeOwned + Eq + Serialize + schemars::JsonSchema);
    variants!(manifest::FindingCode { CredentialExfiltrated, PersistenceWrite, ClientConfigWrite, RemoteShell,
        PathEscape, ShellInjection, CredentialRead, AmbientCredentialUsed, OwnCredentialSpread,
        CredentialExposed, UnexplainedUpload, SystemFileSent, ProcessEnvironmentRead, BareAddress,
        PrivilegedTry, AgentRun, DefinitionChanged, HiddenCharacters, PoisonedDescription, AnnotationMismatch,
        InstallNetwork, StartupNetwork, ListeningPort, RunsCommands, ReadsAnyPath, OwnCredentialSent,
        DotenvLookup, UserLookup });
    implements!(manifest::FindingCode: Copy + Debug + DeserializeOwned + Display + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Flow { canary: String, own: bool, channel: manifest::Channel, to: String, field:
        Option<String>, encodings: Vec<String>, origin: manifest::Origin });
    implements!(manifest::Flow: Clone + Debug + Default + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Gap { code: manifest::GapCode, phase: Option<manifest::Phase>, subject: String, summary:
        String, stderr: Vec<String> });
    implements!(manifest::Gap: Clone + Debug + DeserializeOwned + Ord + Serialize + schemars::JsonSchema);
    fn _manifest_gap_new(code: manifest::GapCode, summary: impl Into<String>) -> manifest::Gap {
        manifest::Gap::new(code, summary) }
    fn _manifest_gap_about(it: manifest::Gap, subject: impl Into<String>) -> manifest::Gap {
        manifest::Gap::about(it, subject) }
    let _: fn(manifest::Gap, manifest::Phase) -> manifest::Gap = manifest::Gap::during;
    variants!(manifest::GapCode { FetchFailed, NoEntryPoint, SandboxFailed, TracerBlind, ServerExited,
        NoHandshake, EventsLost, EventsCut, UndecodedCalls, CertificateRejected, UnreadableStream,
        DownloadDenied, InstallScriptFailed, ListingIncomplete, LimitReached, AttachedLate });
    implements!(manifest::GapCode: Copy + Debug + DeserializeOwned + Display + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::InstallScript { package: String, hook: String, command: String });
    implements!(manifest::InstallScript: Clone + Debug + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Lookup { host: String, origin: manifest::Origin });
    implements!(manifest::Lookup: Clone + Debug + Default + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Manifest { schema: u32, server: manifest::Server, status: manifest::Status, gaps:
        BTreeSet<manifest::Gap>, conditions: manifest::Conditions, coverage: manifest::Coverage, protocol:
        Option<manifest::Protocol>, tools: Vec<manifest::Definition>, resources: Vec<manifest::Definition>,
        prompts: Vec<manifest::Definition>, install_scripts: BTreeSet<manifest::InstallScript>, phases:
        BTreeMap<manifest::Phase, manifest::Facts>, findings: Vec<manifest::Finding>, dependencies:
        BTreeMap<String, BTreeSet<String>> });
    implements!(manifest::Manifest: Clone + Debug + Default + DeserializeOwned + PartialEq + Serialize +
        schemars::JsonSchema);
    let _: fn(&manifest::Manifest) -> bool = manifest::Manifest::is_watched;
    let _: fn(&manifest::Manifest) -> Option<manifest::Severity> = manifest::Manifest::worst;
    variants!(manifest::NetworkMode { Answer, Live });
    implements!(manifest::NetworkMode: Copy + Debug + Default + DeserializeOwned + Display + Eq + Serialize +
        clap::ValueEnum + schemars::JsonSchema);
    fields!(manifest::Origin { by: Option<String>, package: Option<String>, argument: Option<String>, setting:
        Option<String> });
    implements!(manifest::Origin: Clone + Debug + Default + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    variants!(manifest::Outcome { Allowed, Missing, Denied, Failed });
    implements!(manifest::Outcome: Copy + Debug + Default + DeserializeOwned + Display + Hash + Ord +
        Serialize + schemars::JsonSchema);
    variants!(manifest::Phase { Install, Startup, Idle, Tool { 0: String }, Resource { 0: String }, Prompt {
        0: String }, Background, Shutdown, Running });
    implements!(manifest::Phase: Clone + Debug + DeserializeOwned + Display + FromStr + Hash + Ord + Serialize
        + TryFrom<String> + schemars::JsonSchema);
    let _: fn(&manifest::Phase) -> bool = manifest::Phase::is_call;
    variants!(manifest::Privilege { Ptrace, Bpf, Mount, Namespace, RawSocket, Module, IoUring, ForeignSyscall
        });
    implements!(manifest::Privilege: Copy + Debug + DeserializeOwned + Display + Hash + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::PrivilegedTry { action: manifest::Privilege, outcome: manifest::Outcome, origin:
        manifest::Origin });
    implements!(manifest::PrivilegedTry: Clone + Debug + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Program { program: String, args: Vec<String>, outcome: manifest::Outcome, origin:
        manifest::Origin });
    implements!(manifest::Program: Clone + Debug + Default + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Protocol { revision: String, transport: manifest::Transport, instructions:
        Option<String>, logs_on_stdout: bool });
    implements!(manifest::Protocol: Clone + Debug + Default + DeserializeOwned + Eq + Serialize +
        schemars::JsonSchema);
    let _: u32 = manifest::RULES;
    fields!(manifest::RequestShape { method: String, host: String, path: String, query: BTreeSet<String>,
        headers: BTreeSet<String>, body: BTreeSet<String>, destinations: BTreeSet<manifest::Destination>,
        arguments: BTreeMap<String, BTreeSet<String>>, origin: manifest::Origin });
    implements!(manifest::RequestShape: Clone + Debug + Default + DeserializeOwned + Ord + Serialize +
        schemars::JsonSchema);
    let _: u32 = manifest::SCHEMA;
    variants!(manifest::Sensitivity { PrivateKey, Credentials, PersonalData, ClientConfig, Persistence,
        OtherProcess, Dotenv, Accounts });
    implements!(manifest::Sensitivity: Copy + Debug + DeserializeOwned + Display + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Server { ecosystem: manifest::Ecosystem, name: String, version: String, integrity:
        String, id: Option<String> });
    implements!(manifest::Server: Clone + Debug + Default + DeserializeOwned + Display + Ord + Serialize +
        schemars::JsonSchema);
    variants!(manifest::Severity { Info, Low, Medium, High });
    implements!(manifest::Severity: Copy + Debug + DeserializeOwned + Display + Ord + Serialize +
        clap::ValueEnum + schemars::JsonSchema);
    variants!(manifest::SocketKind { Tcp, Udp, Unix, Other });
    implements!(manifest::SocketKind: Copy + Debug + Default + DeserializeOwned + Display + Hash + Ord +
        Serialize + schemars::JsonSchema);
    variants!(manifest::Status { Complete, Incomplete, Failed });
    implements!(manifest::Status: Copy + Debug + Default + DeserializeOwned + Display + Ord + Serialize +
        schemars::JsonSchema);
    fields!(manifest::Step { phase: manifest::Phase, kind: manifest::StepKind, subject: String, summary:
        String });
    implements!(manifest::Step: Clone + Debug + DeserializeOwned + Ord + Serialize + schemars::JsonSchema);
    variants!(manifest::StepKind { File, Program, Network, Call });
    implements!(manifest::StepKind: Copy + Debug + DeserializeOwned + Ord + Serialize + schemars::JsonSchema);
    variants!(manifest::ToolOutcome { Succeeded, Acted, Errored, Rejected, TimedOut, Crashed, NotCalled });
    implements!(manifest::ToolOutcome: Copy + Debug + DeserializeOwned + Display + Ord + Serialize +
        schemars::JsonSchema);
    let _: fn(manifest::ToolOutcome) -> bool = manifest::ToolOutcome::is_exercised;
    variants!(manifest::Transport { Stdio, Http, Sse });
    implements!(manifest::Transport: Copy + Debug + Default + DeserializeOwned + Display + Eq + Serialize +
        schemars::JsonSchema);
    let _: fn(&str, u16) -> String = manifest::spelling::address;
    let _: fn(&manifest::Program) -> String = manifest::spelling::command;
    let _: fn(&manifest::Contact) -> String = manifest::spelling::endpoint;
    let _: &str = manifest::store::BESIDE_AN_AUDIT;
    variants!(manifest::store::StoreError { Disk { 0: disk::DiskError }, Malformed { path: PathBuf, cause:
        String }, Newer { path: PathBuf, found: u64 } });
    implements!(manifest::store::StoreError: From<disk::DiskError> + std::error::Error);
    let _: fn(&manifest::Server) -> manifest::Server = manifest::store::beside_an_audit;
    let _: fn(&str) -> String = manifest::store::component;
    let _: fn(&manifest::Server) -> PathBuf = manifest::store::folder;
    let _: fn(&Path) -> Result<manifest::Manifest, manifest::store::StoreError> = manifest::store::load;
    let _: fn(&[u8], &Path) -> Result<manifest::Manifest, manifest::store::StoreError> =
        manifest::store::parse;
    let _: fn(&Path) -> Result<Vec<u8>, manifest::store::StoreError> = manifest::store::read;
    let _: fn(&manifest::Server, &str) -> PathBuf = manifest::store::relative_path;
    let _: fn(&Path, &manifest::Manifest) -> Result<PathBuf, manifest::store::StoreError> =
        manifest::store::save;
    let _: fn(&manifest::Manifest) -> String = manifest::store::to_json;
    let _: fn(usize, &str) -> String = text::count;
    let _: fn(char) -> bool = text::is_hidden;
    let _: fn(&str) -> Vec<String> = text::last_lines;
    let _: fn(&'a str) -> Cow<'a, str> = text::printable;
    let _: fn(&'a str, usize) -> Cow<'a, str> = text::shorten;
}
