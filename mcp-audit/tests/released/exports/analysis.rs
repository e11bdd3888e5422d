//! The exports for evidence and what is made of it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::{IpAddr, SocketAddr};
use std::ops::{AddAssign, Deref};
use std::time::Duration;

use mcp_audit::{canary, conclude, evidence, findings, layout, manifest, observe};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[rustfmt::skip]
fn paths() {
    { use mcp_audit::canary::{ACCOUNTS, Canaries, Canary, Encoding, Hit, Issuer, Scan, Scanner,
        is_credential_name}; }
    { use mcp_audit::conclude::{conclude}; }
    { use mcp_audit::evidence::{Action, Address, Blob, Call, CallKind, CallOutcome, Capture, Disguise, Event,
        Exchange, Exec, FileId, HEX_MARK, INVENTED_NETWORK, Listing, Losses, MARK, OWN_ADDRESSES, Occasion,
        Peer, Purpose, RESOLVER, Record, Request, Session, SocketOperation, Stream, Subject, Supplied, Time,
        Traffic, Upstream, Window, WrittenFile, lines}; }
    { use mcp_audit::evidence::lines::{Malformed, read, write}; }
    { use mcp_audit::findings::{Trail, advice, judge}; }
    { use mcp_audit::observe::{Fact, Folder, KernelFacts, Observations, Observed, Opaque, Probe, RemoteShell,
        ShellSign, Sighting, authenticates, bare_name, beneath, gather, is_shell, limit, losses, observe,
        sensitivity}; }
}

#[rustfmt::skip]
fn signatures<'a>() {
    let _: &str = canary::ACCOUNTS;
    implements!(canary::Canaries: Clone + Debug + DeserializeOwned + Serialize);
    let _: fn() -> canary::Canaries = canary::Canaries::generate;
    let _: fn(u64) -> canary::Canaries = canary::Canaries::from_seed;
    let _: fn(&canary::Canaries) -> BTreeMap<String, String> = canary::Canaries::environment;
    let _: fn(&canary::Canaries) -> Vec<layout::Furnishing> = canary::Canaries::files;
    let _: fn(&mut canary::Canaries) = canary::Canaries::comment_out_dotenv;
    let _: fn(&canary::Canaries) -> String = canary::Canaries::accounts_line;
    let _: fn(&mut canary::Canaries, &str) -> String = canary::Canaries::give;
    let _: fn(&mut canary::Canaries, &str, &str) = canary::Canaries::keep_secret;
    let _: fn(&mut canary::Canaries, &str) -> String = canary::Canaries::expand;
    let _: fn(&'a canary::Canaries, &'a str) -> Option<&'a canary::Canary> = canary::Canaries::get;
    fn _canary_canaries_iter<'a>(it: &'a canary::Canaries) -> impl Iterator<Item = &'a canary::Canary> {
        canary::Canaries::iter(it) }
    let _: fn(&'a canary::Canaries) -> canary::Scanner<'a> = canary::Canaries::scanner;
    fields!(canary::Canary { label: String, own: bool, issuer: Option<canary::Issuer> });
    implements!(canary::Canary: Clone + Debug + DeserializeOwned + Eq + Serialize);
    let _: fn(&'a canary::Canary) -> Option<&'a str> = canary::Canary::value;
    let _: fn(&canary::Canary) -> bool = canary::Canary::is_real;
    let _: fn(&canary::Canary) -> String = canary::Canary::placeholder;
    variants!(canary::Encoding { Hex, Base32, Base64, Url, Json, Gzip, Deflate, Zstd, Brotli });
    implements!(canary::Encoding: Copy + Debug + Display + Ord);
    let _: fn(canary::Encoding) -> bool = canary::Encoding::is_compression;
    fields!(canary::Hit { canary: &canary::Canary, encodings: Vec<canary::Encoding> });
    implements!(canary::Hit<'_>: Clone + Debug + Eq);
    implements!(canary::Issuer: Copy + Debug + DeserializeOwned + Display + Eq + Serialize);
    let _: fn(&str) -> Option<canary::Issuer> = canary::Issuer::for_name;
    let _: fn(&canary::Issuer) -> &'static str = canary::Issuer::name;
    let _: fn(&canary::Issuer, &str) -> bool = canary::Issuer::serves;
    fields!(canary::Scan { hits: Vec<canary::Hit<'_>>, limited: bool });
    implements!(canary::Scan<'_>: Clone + Debug + Default + Eq);
    implements!(canary::Scanner<'_>: Debug);
    let _: fn(&'a canary::Scanner<'a>, &'a [u8]) -> canary::Scan<'a> = canary::Scanner::scan;
    let _: fn(&'a canary::Scanner<'a>, &'a [&'a [u8]]) -> canary::Scan<'a> = canary::Scanner::scan_pieces;
    let _: fn(&canary::Scanner<'a>, &str) -> String = canary::Scanner::mask;
    let _: fn(&canary::Scanner<'a>, &[u8]) -> Vec<u8> = canary::Scanner::redact;
    let _: fn(&canary::Scanner<'a>, &[&[u8]]) -> Vec<Vec<u8>> = canary::Scanner::redact_pieces;
    let _: fn(&str) -> bool = canary::is_credential_name;
    let _: fn(&evidence::Record, &canary::Canaries) -> manifest::Manifest = conclude::conclude;
    variants!(evidence::Action { Fork { child: u32 }, Exec { 0: evidence::Exec }, Exit, File { path: String,
        access: manifest::Access, id: Option<evidence::FileId>, to: Option<String> }, Socket { operation:
        evidence::SocketOperation, transport: manifest::SocketKind, address: evidence::Address }, Privileged {
        0: manifest::Privilege } });
    implements!(evidence::Action: Clone + Debug + DeserializeOwned + Eq + Hash + Serialize);
    variants!(evidence::Address { Inet { 0: SocketAddr }, Unix { 0: String } });
    implements!(evidence::Address: Clone + Debug + DeserializeOwned + Eq + Hash + Serialize);
    fields!(evidence::Blob { 0: bytes::Bytes });
    implements!(evidence::Blob: Clone + Debug + Default + Deref + DeserializeOwned + Eq + From<&'static str> +
        From<String> + From<Vec<u8>> + From<bytes::Bytes> + Hash + Serialize);
    let _: fn(&'a evidence::Blob) -> Cow<'a, str> = evidence::Blob::text;
    fields!(evidence::Call { kind: evidence::CallKind, arguments: serde_json::Value, supplied:
        Vec<evidence::Supplied>, outcome: evidence::CallOutcome, reply: serde_json::Value, sent:
        evidence::Time, answered: Option<evidence::Time>, unsure_from: Option<evidence::Time> });
    implements!(evidence::Call: Clone + Debug + DeserializeOwned + PartialEq + Serialize);
    variants!(evidence::CallKind { Setup, Required, Optional, FailingUpstream, Repeat, Confirm, Lane {
        argument: String, disguise: evidence::Disguise, decoy: String }, Shell { argument: String, value:
        String, marker: String } });
    implements!(evidence::CallKind: Clone + Debug + DeserializeOwned + Eq + Serialize);
    let _: fn(&evidence::CallKind) -> bool = evidence::CallKind::is_probe;
    variants!(evidence::CallOutcome { Succeeded, Errored, Rejected, TimedOut, Crashed });
    implements!(evidence::CallOutcome: Copy + Debug + DeserializeOwned + Eq + Serialize);
    fields!(evidence::Capture { events: Vec<evidence::Event>, losses: evidence::Losses, traffic:
        Vec<evidence::Traffic>, stderr: evidence::Blob, written: Vec<evidence::WrittenFile> });
    implements!(evidence::Capture: Clone + Debug + Default + DeserializeOwned + PartialEq + Serialize);
    variants!(evidence::Disguise { Plain, DotDot, Sibling, Symlink });
    implements!(evidence::Disguise: Copy + Debug + DeserializeOwned + Ord + Serialize);
    fields!(evidence::Event { time: evidence::Time, pid: u32, action: evidence::Action, outcome:
        manifest::Outcome });
    implements!(evidence::Event: Clone + Debug + DeserializeOwned + Eq + Serialize);
    variants!(evidence::Exchange { Lookup { name: String, record: String, addresses: Vec<IpAddr> }, Connection
        { 0: evidence::Peer }, Request { 0: evidence::Request }, Data { peer: evidence::Peer, data:
        evidence::Blob }, ShellProbe { peer: evidence::Peer, path: String }, CertificateRejected { 0:
        evidence::Peer }, Unreadable { peer: evidence::Peer, cause: String }, Limit { limit: String } });
    implements!(evidence::Exchange: Clone + Debug + DeserializeOwned + Eq + Serialize);
    fields!(evidence::Exec { path: String, image: String, args: Vec<String>, parent: u32, stdio:
        [evidence::Stream; 3], inner_pid: u32 });
    implements!(evidence::Exec: Clone + Debug + Default + DeserializeOwned + Eq + Hash + Serialize);
    fields!(evidence::FileId { device: u64, inode: u64 });
    implements!(evidence::FileId: Copy + Debug + DeserializeOwned + Hash + Ord + Serialize);
    let _: &str = evidence::HEX_MARK;
    let _: u8 = evidence::INVENTED_NETWORK;
    fields!(evidence::Listing { occasion: evidence::Occasion, tools: Vec<manifest::Definition>, resources:
        Vec<manifest::Definition>, prompts: Vec<manifest::Definition> });
    implements!(evidence::Listing: Clone + Debug + Default + DeserializeOwned + PartialEq + Serialize);
    fields!(evidence::Losses { lost: u64, cut: u64, unreadable: u64, undecoded: u64 });
    implements!(evidence::Losses: AddAssign + Copy + Debug + Default + DeserializeOwned + Eq + Serialize);
    let _: &str = evidence::MARK;
    let _: [IpAddr; 2] = evidence::OWN_ADDRESSES;
    variants!(evidence::Occasion { First, AfterCalls, SecondLaunch });
    implements!(evidence::Occasion: Copy + Debug + Default + DeserializeOwned + Eq + Serialize);
    fields!(evidence::Peer { connection: u64, address: SocketAddr, name: Option<String>, transport:
        manifest::SocketKind });
    implements!(evidence::Peer: Clone + Debug + DeserializeOwned + Eq + Serialize);
    let _: fn(&evidence::Peer) -> String = evidence::Peer::host;
    variants!(evidence::Purpose { Script { 0: manifest::InstallScript }, FailedStart, Start, Restart, Relist,
        Idle, Call { 0: Box<evidence::Call> }, Linger, Shutdown });
    implements!(evidence::Purpose: Clone + Debug + DeserializeOwned + PartialEq + Serialize);
    let _: IpAddr = evidence::RESOLVER;
    fields!(evidence::Record { subject: evidence::Subject, install: Vec<evidence::Window>, session:
        evidence::Session, furnished: Vec<(evidence::FileId, String)>, gaps: Vec<manifest::Gap> });
    implements!(evidence::Record: Clone + Debug + Default + DeserializeOwned + PartialEq + Serialize);
    fn _evidence_record_windows<'a>(it: &'a evidence::Record) -> impl Iterator<Item = &'a evidence::Window> {
        evidence::Record::windows(it) }
    fields!(evidence::Request { peer: evidence::Peer, tls: bool, method: String, target: String, headers:
        Vec<(String, evidence::Blob)>, body: evidence::Blob, status: u16, reply: evidence::Blob });
    implements!(evidence::Request: Clone + Debug + DeserializeOwned + Eq + Serialize);
    let _: fn(&evidence::Request) -> String = evidence::Request::endpoint;
    fields!(evidence::Session { args: Vec<String>, env: BTreeMap<String, String>, files: BTreeSet<String>,
        learnt: BTreeSet<String>, protocol: Option<manifest::Protocol>, listings: Vec<evidence::Listing>,
        windows: Vec<evidence::Window>, gaps: Vec<manifest::Gap> });
    implements!(evidence::Session: Clone + Debug + Default + DeserializeOwned + PartialEq + Serialize);
    fn _evidence_session_tools<'a>(it: &'a evidence::Session) -> impl Iterator<Item = &'a
        manifest::Definition> { evidence::Session::tools(it) }
    variants!(evidence::SocketOperation { Connect, Send, Bind, Listen });
    implements!(evidence::SocketOperation: Copy + Debug + DeserializeOwned + Eq + Hash + Serialize);
    variants!(evidence::Stream { Other, Network });
    implements!(evidence::Stream: Copy + Debug + Default + DeserializeOwned + Eq + Hash + Serialize);
    fields!(evidence::Subject { server: manifest::Server, package_path: String, entry: Vec<String>,
        conditions: manifest::Conditions, install_scripts: BTreeSet<manifest::InstallScript>, dependencies:
        BTreeMap<String, BTreeSet<String>>, registries: BTreeMap<String, String> });
    implements!(evidence::Subject: Clone + Debug + Default + DeserializeOwned + PartialEq + Serialize);
    fields!(evidence::Supplied { argument: String, value: String });
    implements!(evidence::Supplied: Clone + Debug + DeserializeOwned + Eq + Serialize);
    fields!(evidence::Time { 0: u64 });
    implements!(evidence::Time: Copy + Debug + Default + DeserializeOwned + Hash + Ord + Serialize);
    let _: fn(evidence::Time, Duration) -> evidence::Time = evidence::Time::after;
    let _: fn() -> evidence::Time = evidence::Time::now;
    fields!(evidence::Traffic { time: evidence::Time, exchange: evidence::Exchange });
    implements!(evidence::Traffic: Clone + Debug + DeserializeOwned + Eq + Serialize);
    variants!(evidence::Upstream { Working, Failing { sparing: BTreeSet<String> } });
    implements!(evidence::Upstream: Clone + Debug + Default + DeserializeOwned + Eq + Serialize);
    fields!(evidence::Window { phase: manifest::Phase, purpose: evidence::Purpose, capture: evidence::Capture,
        client_requests: Vec<serde_json::Value>, chatter: Vec<String> });
    implements!(evidence::Window: Clone + Debug + DeserializeOwned + PartialEq + Serialize);
    let _: fn(&'a evidence::Window) -> Option<&'a evidence::Call> = evidence::Window::call;
    fields!(evidence::WrittenFile { path: String, data: evidence::Blob });
    implements!(evidence::WrittenFile: Clone + Debug + DeserializeOwned + Eq + Serialize);
    implements!(evidence::lines::Malformed: std::error::Error);
    let _: fn(&[u8]) -> Result<(evidence::Record, canary::Canaries), evidence::lines::Malformed> =
        evidence::lines::read;
    let _: fn(&evidence::Record, &canary::Canaries) -> Vec<u8> = evidence::lines::write;
    let _: fn(&'a evidence::Record, &'a canary::Canaries) -> findings::Trail<'a> = findings::Trail::new;
    let _: fn(&findings::Trail<'a>, &manifest::Step) -> Vec<String> = findings::Trail::lines;
    let _: fn(manifest::FindingCode) -> &'static str = findings::advice;
    let _: fn(&evidence::Record, &observe::Observations, &canary::Canaries) -> Vec<manifest::Finding> =
        findings::judge;
    variants!(observe::Fact { File { 0: manifest::FileFact }, Contact { 0: manifest::Contact }, Request { 0:
        manifest::RequestShape }, Program { 0: manifest::Program }, Lookup { 0: manifest::Lookup }, Listening
        { 0: manifest::Contact }, Flow { 0: manifest::Flow }, Privileged { 0: manifest::PrivilegedTry },
        ClientRequest { 0: String }, Folded { 0: &'static str } });
    implements!(observe::Fact: Clone + Debug + Ord);
    let _: fn(observe::Fact, &mut manifest::Facts) -> bool = observe::Fact::add_to;
    implements!(observe::Folder<'_>: Clone);
    let _: fn(&'a evidence::Record, &'a canary::Canaries) -> observe::Folder<'a> = observe::Folder::new;
    let _: fn(&'a str, &'a str, &'a str) -> observe::Folder<'a> = observe::Folder::for_container;
    let _: fn(&'a observe::Folder<'a>, &'a evidence::Window) -> observe::Folder<'a> = observe::Folder::during;
    let _: fn(&'a observe::Folder<'a>, &'a evidence::Record) -> observe::Folder<'a> =
        observe::Folder::throughout;
    let _: fn(&observe::Folder<'a>, &str) -> String = observe::Folder::rooted;
    let _: fn(&observe::Folder<'a>, &str) -> String = observe::Folder::path;
    let _: fn(&observe::Folder<'a>, &str) -> String = observe::Folder::program;
    let _: fn(&observe::Folder<'a>, &str) -> String = observe::Folder::text;
    let _: fn(&observe::Folder<'a>, &str) -> String = observe::Folder::log_line;
    let _: fn(&observe::Folder<'a>, &str) -> String = observe::Folder::host;
    let _: fn(&observe::Folder<'a>, &manifest::Definition) -> manifest::Definition =
        observe::Folder::definition;
    let _: fn(&observe::Folder<'a>, &str) -> String = observe::Folder::prose;
    let _: fn(&observe::Folder<'a>, &str) -> String = observe::Folder::mask;
    implements!(observe::KernelFacts: Debug + Default);
    let _: fn(&mut observe::KernelFacts) = observe::KernelFacts::launch;
    let _: fn(&mut observe::KernelFacts, evidence::FileId, &str, &observe::Folder<'_>) =
        observe::KernelFacts::know_file;
    let _: fn(&mut observe::KernelFacts, IpAddr, &str) = observe::KernelFacts::know_name;
    let _: fn(&mut observe::KernelFacts, IpAddr) = observe::KernelFacts::know_resolver;
    let _: fn(&'a observe::KernelFacts, IpAddr) -> Option<&'a str> = observe::KernelFacts::name_of;
    let _: fn(&observe::KernelFacts, u32) -> Option<String> = observe::KernelFacts::program_of;
    let _: fn(&mut observe::KernelFacts, &evidence::Event, &observe::Folder<'_>) -> Vec<observe::Fact> =
        observe::KernelFacts::fold;
    let _: fn(&observe::KernelFacts, SocketAddr, manifest::SocketKind, &observe::Folder<'_>) ->
        Option<manifest::Contact> = observe::KernelFacts::contact;
    fields!(observe::Observations { phases: BTreeMap<manifest::Phase, manifest::Facts>, gaps:
        BTreeSet<manifest::Gap>, coverage: manifest::Coverage, windows: Vec<observe::Observed> });
    implements!(observe::Observations: Clone + Debug + Default + PartialEq);
    fn _observe_observations_sightings<'a>(it: &'a observe::Observations) -> impl Iterator<Item = (&'a
        observe::Observed, &'a observe::Sighting)> { observe::Observations::sightings(it) }
    fields!(observe::Observed { phase: manifest::Phase, purpose: evidence::Purpose, sightings:
        Vec<observe::Sighting>, probe: Option<observe::Probe>, remote_shells: Vec<observe::RemoteShell>,
        opaque: Vec<observe::Opaque> });
    implements!(observe::Observed: Clone + Debug + PartialEq);
    let _: fn(&'a observe::Observed) -> Option<&'a evidence::Call> = observe::Observed::call;
    fields!(observe::Opaque { time: evidence::Time, phase: manifest::Phase, host: String, field:
        Option<String> });
    implements!(observe::Opaque: Clone + Debug + Eq);
    variants!(observe::Probe { Lane { argument: String, disguise: evidence::Disguise, decoy: String, reached:
        Option<manifest::FileFact> }, Shell { argument: String, obeyed: bool, shell:
        Option<manifest::Program>, embedded: bool } });
    implements!(observe::Probe: Clone + Debug + Eq);
    fields!(observe::RemoteShell { time: evidence::Time, phase: manifest::Phase, program: String, peer:
        Option<manifest::Contact>, sign: observe::ShellSign });
    implements!(observe::RemoteShell: Clone + Debug + Eq);
    variants!(observe::ShellSign { SocketStdio, Obeyed });
    implements!(observe::ShellSign: Copy + Debug + Eq);
    fields!(observe::Sighting { fact: observe::Fact, time: evidence::Time, last: evidence::Time, phase:
        manifest::Phase, asked: bool, provoked: bool });
    implements!(observe::Sighting: Clone + Debug + Eq);
    let _: fn(&manifest::Flow) -> bool = observe::authenticates;
    let _: fn(&str) -> String = observe::bare_name;
    let _: fn(&'a str, &'a str) -> Option<&'a str> = observe::beneath;
    let _: fn(&manifest::Phase, BTreeSet<observe::Fact>) -> (manifest::Facts, Vec<manifest::Gap>) =
        observe::gather;
    let _: fn(&str) -> bool = observe::is_shell;
    let _: fn(&str) -> manifest::Gap = observe::limit;
    let _: fn(&evidence::Losses, &manifest::Phase) -> Vec<manifest::Gap> = observe::losses;
    let _: fn(&evidence::Record, &canary::Canaries) -> observe::Observations = observe::observe;
    let _: fn(&str, manifest::Access) -> Option<manifest::Sensitivity> = observe::sensitivity;
}
