//! The exports for running and watching servers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs::File;
use std::hash::Hash;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use mcp_audit::{
    audit, choices, driver, evidence, gateway, host, install, layout, manifest, sandbox, target, tracer,
    watch,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[rustfmt::skip]
fn paths() {
    { use mcp_audit::audit::{Auditor, Output, Progress, Settings, Stored, Task, sentinel, worker}; }
    { use mcp_audit::audit::sentinel::{ROLE, main, missed, run}; }
    { use mcp_audit::audit::worker::{ROLE, main}; }
    { use mcp_audit::gateway::{Gateway, GatewayError, Live, Loopback, Policy, RESOLVER, Sockets, Upstream,
        Wiring, WiringError, new_namespace, tcp_socket_in}; }
    { use mcp_audit::host::{CHECKS, Check, require}; }
    { use mcp_audit::install::{ARCHIVE, DOWNLOADS, Failure, Installed, Order, Output, Package, Registries,
        Registry, Script, Sources, Workbench, cache, fetch, image, local, releases, unresolved}; }
    { use mcp_audit::install::cache::{Cache, Cached, Listed, Shelf}; }
    { use mcp_audit::install::image::{describe, package_path}; }
    { use mcp_audit::install::local::{Project, identify, is_script, pack, stem}; }
    { use mcp_audit::sandbox::{App, Base, Bind, Command, Language, NOT_RUN, Owner, Personal, Runtimes,
        Sandbox, Scratch, Toolchain, cgroup, docker, embedded, limits}; }
    { use mcp_audit::sandbox::cgroup::{Cgroup, Pulse, numbers, remove, unified}; }
    { use mcp_audit::sandbox::docker::{DockerContainer, Engine, Image, ImageRole, connect, has_own_kernel,
        remove_containers, socket}; }
    { use mcp_audit::sandbox::embedded::{Embedded, keeper}; }
    { use mcp_audit::sandbox::embedded::keeper::{Order, ROLE, Report, main}; }
    { use mcp_audit::sandbox::limits::{DESCRIPTORS, DISK, FILES, HEAD_START, MEMORY, SHARED_MEMORY,
        START_WEIGHT, TASKS}; }
    { use mcp_audit::tracer::{Feed, Held, Holding, Limits, Permits, Signal, Slot, Totals, Trace, Tracer,
        TracerError, cgroup_id, preflight}; }
    { use mcp_audit::watch::{AllowList, Baselines, CgroupChoice, Enforcement, LabelChoice, Options, Selection,
        Summary, run}; }
}

#[rustfmt::skip]
fn signatures<'a>() {
    fields!(audit::Auditor { runtimes: sandbox::Runtimes, tracer: tracer::Tracer, cache:
        install::cache::Cache, settings: audit::Settings, freshness: choices::Freshness, tokio:
        tokio::runtime::Handle, sources: [OnceLock<anyhow::Result<install::Sources, String>>; 2] });
    let _: fn(&audit::Auditor, &target::Target, &audit::Task<'_>) -> anyhow::Result<Vec<choices::Release>> =
        audit::Auditor::releases;
    let _: fn(&audit::Auditor, &target::ServerSpec, &audit::Output, &audit::Task<'_>) ->
        anyhow::Result<audit::Stored> = audit::Auditor::audit;
    let _: fn(&Path, bool) -> anyhow::Result<audit::Output> = audit::Output::open;
    struct OurProgress<T>(T);
    impl<T: audit::Progress> audit::Progress for OurProgress<T> {
        fn note(&self, text: &str) { self.0.note(text) }
        fn step(&self, text: &str) { self.0.step(text) }
        fn detail(&self, text: &str) { self.0.detail(text) }
    }
    fields!(audit::Settings { driver: driver::Options, live: Option<gateway::Live> });
    implements!(audit::Settings: Clone + Default + DeserializeOwned + Serialize);
    fields!(audit::Stored { manifest: manifest::Manifest, path: anyhow::Result<PathBuf> });
    fields!(audit::Task { progress: &dyn audit::Progress, interrupted: &AtomicBool });
    let _: fn(&audit::Task<'a>) -> anyhow::Result<()> = audit::Task::go_on;
    let _: &str = audit::sentinel::ROLE;
    let _: fn(&Path) -> anyhow::Result<()> = audit::sentinel::main;
    let _: fn(&[evidence::Event]) -> Option<&'static str> = audit::sentinel::missed;
    let _: fn(&sandbox::Sandbox) -> anyhow::Result<()> = audit::sentinel::run;
    let _: &str = audit::worker::ROLE;
    let _: fn() -> anyhow::Result<()> = audit::worker::main;
    let _: fn(gateway::Sockets, gateway::Policy) -> Result<gateway::Gateway, gateway::GatewayError> =
        gateway::Gateway::start;
    let _: fn(&gateway::Gateway) -> String = gateway::Gateway::authority_pem;
    let _: fn(&gateway::Gateway, gateway::Policy) = gateway::Gateway::set_policy;
    let _: fn(&gateway::Gateway) -> Vec<evidence::Traffic> = gateway::Gateway::drain;
    let _: fn(&gateway::Gateway) -> bool = gateway::Gateway::is_busy;
    let _: fn(&gateway::Gateway) -> u64 = gateway::Gateway::activity;
    variants!(gateway::GatewayError { Sockets { 0: std::io::Error }, Authority { 0: _ }, Policy { 0: String }
        });
    implements!(gateway::GatewayError: From<std::io::Error> + std::error::Error);
    fields!(gateway::Live { allow_private: Vec<String>, certificates: Vec<String> });
    implements!(gateway::Live: Clone + Debug + Default + DeserializeOwned + Eq + Serialize);
    let _: fn(&gateway::Live) -> Result<(), String> = gateway::Live::check;
    variants!(gateway::Loopback { Own, Steered });
    implements!(gateway::Loopback: Copy + Debug + Eq);
    variants!(gateway::Policy { Fetch { 0: install::Registries }, Install, Answer { 0: evidence::Upstream },
        Live { 0: gateway::Live } });
    implements!(gateway::Policy: Clone + Debug + DeserializeOwned + Eq + Serialize);
    implements!(gateway::Sockets: Debug);
    let _: fn(gateway::Sockets) -> Vec<OwnedFd> = gateway::Sockets::into_fds;
    let _: fn(Vec<OwnedFd>) -> std::io::Result<gateway::Sockets> = gateway::Sockets::from_fds;
    let _: fn(BorrowedFd<'_>, gateway::Loopback) -> Result<(gateway::Wiring, gateway::Sockets),
        gateway::WiringError> = gateway::Wiring::install;
    variants!(gateway::WiringError { Namespace { 0: std::io::Error }, Steering { 0: String } });
    implements!(gateway::WiringError: From<std::io::Error> + std::error::Error);
    let _: fn() -> std::io::Result<OwnedFd> = gateway::new_namespace;
    let _: fn(BorrowedFd<'_>, bool) -> std::io::Result<OwnedFd> = gateway::tcp_socket_in;
    let _: [host::Check; 3] = host::CHECKS;
    let _: fn(host::Check) -> (&'static str, fn() -> anyhow::Result<String>) = |it| it;
    let _: fn() -> anyhow::Result<()> = host::require;
    let _: &str = install::ARCHIVE;
    let _: &str = install::DOWNLOADS;
    fields!(install::Failure { gap: Box<manifest::Gap>, server: Option<Box<manifest::Server>> });
    implements!(install::Failure: Debug + From<driver::StageError> + From<manifest::Gap>);
    fields!(install::Installed { server: manifest::Server, package_path: String, entry: sandbox::Command,
        runtime: String, scripts: Vec<install::Script>, dependencies: BTreeSet<(String, String, String)>,
        registries: BTreeMap<String, String>, trust_stores: Vec<String> });
    implements!(install::Installed: Clone + Debug + Default + DeserializeOwned + PartialEq + Serialize);
    let _: fn(&install::Installed) -> String = install::Installed::dependency_digest;
    fields!(install::Order { package: install::Package, as_of: Option<target::AsOf>, entry:
        Option<target::Entry> });
    implements!(install::Order: Clone + Debug + DeserializeOwned + PartialEq + Serialize);
    fields!(install::Output { exit: Option<driver::Exit>, stdout: Vec<u8>, stderr: Vec<u8> });
    implements!(install::Output: Debug);
    let _: fn(&install::Output) -> bool = install::Output::succeeded;
    let _: fn(&install::Output) -> String = install::Output::ending;
    variants!(install::Package { Published { 0: target::Target }, Local { 0: install::local::Project } });
    implements!(install::Package: Clone + Debug + DeserializeOwned + PartialEq + Serialize);
    let _: fn(&install::Package) -> sandbox::Language = install::Package::language;
    let _: fn(&install::Package) -> manifest::Server = install::Package::server;
    fields!(install::Registries { list: Vec<install::Registry>, proxy: Option<String>, no_proxy:
        Option<String>, certificates: Vec<String>, insecure: bool });
    implements!(install::Registries: Clone + Debug + Default + DeserializeOwned + Eq + Serialize);
    fields!(install::Registry { url: url::Url, authorization: Option<String>, follow_file_links: bool });
    implements!(install::Registry: Clone + Debug + DeserializeOwned + Eq + Serialize);
    fields!(install::Script { script: manifest::InstallScript, command: sandbox::Command, then:
        Option<sandbox::Command> });
    implements!(install::Script: Clone + Debug + DeserializeOwned + PartialEq + Serialize);
    fields!(install::Sources { main: Option<url::Url>, others: BTreeMap<String, url::Url>, built_in:
        Option<url::Url> });
    implements!(install::Sources: Clone + DeserializeOwned + Serialize);
    let _: fn(sandbox::Language) -> anyhow::Result<install::Sources> = install::Sources::configured;
    let _: fn(&'a install::Sources) -> Option<&'a url::Url> = install::Sources::effective;
    let _: fn(&install::Sources) -> String = install::Sources::identity;
    let _: fn(&install::Sources) -> install::Registries = install::Sources::registries;
    let _: fn(&install::Sources) -> BTreeMap<String, String> = install::Sources::placeholders;
    struct OurWorkbench<T>(T);
    impl<T: install::Workbench> install::Workbench for OurWorkbench<T> {
        async fn run(&mut self, command: &sandbox::Command) -> Result<install::Output, driver::StageError> {
            self.0.run(command).await }
        async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, driver::StageError> {
            self.0.read(path).await }
        async fn furnish(&mut self, furnishings: &[layout::Furnishing]) -> Result<(), driver::StageError> {
            self.0.furnish(furnishings).await }
        fn allow(&mut self, sources: &install::Sources) { self.0.allow(sources) }
        fn refusals(&mut self) -> Vec<String> { self.0.refusals() }
    }
    fields!(install::cache::Cache { folder: PathBuf });
    let _: fn() -> anyhow::Result<install::cache::Cache> = install::cache::Cache::open;
    let _: fn(&install::cache::Cache, sandbox::Language) -> anyhow::Result<PathBuf> =
        install::cache::Cache::downloads;
    let _: fn(&install::cache::Cache, &str, &dyn Fn() -> anyhow::Result<()>) ->
        anyhow::Result<install::cache::Shelf> = install::cache::Cache::shelf;
    let _: fn(&install::cache::Cache) -> Vec<install::cache::Listed> = install::cache::Cache::list;
    let _: fn(&install::cache::Cache) -> u64 = install::cache::Cache::downloads_size;
    let _: fn(&install::cache::Cache, Duration, &dyn Fn(&str)) -> u64 = install::cache::Cache::prune;
    fields!(install::cache::Cached { installed: install::Installed, tree: PathBuf });
    fields!(install::cache::Listed { server: String, last_used: SystemTime });
    let _: fn(&install::cache::Listed) -> u64 = install::cache::Listed::bytes;
    let _: fn(&install::cache::Shelf) -> Option<install::cache::Cached> = install::cache::Shelf::find;
    let _: fn(&install::cache::Shelf, &install::Installed, &Path) -> anyhow::Result<install::cache::Cached> =
        install::cache::Shelf::store;
    async fn _install_fetch(bench: &mut impl install::Workbench, order: &install::Order, sources: &mut
        install::Sources) -> Result<install::Installed, install::Failure> { install::fetch(bench, order,
        sources).await }
    let _: fn(&sandbox::docker::Image, &target::ServerSpec) -> Result<install::Installed, Box<manifest::Gap>>
        = install::image::describe;
    let _: fn(&[evidence::Window], &str) -> String = install::image::package_path;
    fields!(install::local::Project { language: sandbox::Language, name: String, version: String, integrity:
        String });
    implements!(install::local::Project: Clone + Debug + DeserializeOwned + Eq + Serialize);
    let _: fn(File, &str, Option<&target::Entry>) -> anyhow::Result<install::local::Project> =
        install::local::identify;
    let _: fn(&Path) -> bool = install::local::is_script;
    let _: fn(&Path, Option<&target::Entry>) -> anyhow::Result<Vec<u8>> = install::local::pack;
    let _: fn(&Path) -> String = install::local::stem;
    async fn _install_releases(bench: &mut impl install::Workbench, target: &target::Target, sources: &mut
        install::Sources) -> Result<Vec<choices::Release>, install::Failure> { install::releases(bench,
        target, sources).await }
    let _: fn(&target::Target) -> manifest::Server = install::unresolved;
    variants!(sandbox::App { Empty, Over { 0: &Path }, FromImage });
    implements!(sandbox::App<'_>: Copy + Debug);
    variants!(sandbox::Base { Host { 0: sandbox::Toolchain }, Image { engine: sandbox::docker::Engine, image:
        Box<sandbox::docker::Image>, role: sandbox::docker::ImageRole } });
    let _: fn(&'a sandbox::Base) -> &'a str = sandbox::Base::identity;
    implements!(sandbox::Bind: Clone + Debug);
    fn _sandbox_bind_read_only(host: impl Into<PathBuf>, inside: &str) -> sandbox::Bind {
        sandbox::Bind::read_only(host, inside) }
    fn _sandbox_bind_writable(host: impl Into<PathBuf>, inside: &str) -> sandbox::Bind {
        sandbox::Bind::writable(host, inside) }
    fields!(sandbox::Command { args: Vec<String>, env: BTreeMap<String, String>, folder: String });
    implements!(sandbox::Command: Clone + Debug + Default + DeserializeOwned + Eq + Serialize);
    let _: fn(&str, &[&str]) -> sandbox::Command = sandbox::Command::new;
    variants!(sandbox::Language { Node, Python });
    implements!(sandbox::Language: Copy + Debug + DeserializeOwned + Ord + Serialize);
    let _: fn(sandbox::Language) -> &'static str = sandbox::Language::default_image;
    let _: driver::Exit = sandbox::NOT_RUN;
    fields!(sandbox::Owner { uid: u32, gid: u32 });
    implements!(sandbox::Owner: Copy + Debug);
    let _: sandbox::Owner = sandbox::Owner::SANDBOX;
    fields!(sandbox::Personal { authority: String, account: String });
    implements!(sandbox::Personal: Clone + Debug + Default + DeserializeOwned + Serialize);
    let _: fn(choices::RuntimeChoice, Option<String>, &tokio::runtime::Handle) ->
        anyhow::Result<sandbox::Runtimes> = sandbox::Runtimes::new;
    let _: fn(&sandbox::Runtimes, sandbox::Language, &dyn Fn(&str)) -> anyhow::Result<Arc<sandbox::Base>> =
        sandbox::Runtimes::for_language;
    let _: fn(&sandbox::Runtimes, &str) -> anyhow::Result<Arc<sandbox::Base>> = sandbox::Runtimes::for_image;
    fields!(sandbox::Sandbox { scratch: sandbox::Scratch, cgroup: sandbox::cgroup::Cgroup, network: OwnedFd
        });
    let _: fn(&sandbox::Runtimes, &sandbox::Base, sandbox::App<'_>, Vec<sandbox::Bind>) ->
        anyhow::Result<sandbox::Sandbox> = sandbox::Sandbox::start;
    let _: fn(&sandbox::Sandbox, &sandbox::Personal) -> anyhow::Result<()> = sandbox::Sandbox::personalise;
    let _: fn(&mut sandbox::Sandbox, &sandbox::Command) -> anyhow::Result<[OwnedFd; 3]> =
        sandbox::Sandbox::launch;
    let _: fn(&mut sandbox::Sandbox) -> anyhow::Result<Option<driver::Exit>> = sandbox::Sandbox::exit;
    let _: fn(&mut sandbox::Sandbox) -> anyhow::Result<driver::Exit> = sandbox::Sandbox::kill;
    let _: fn(&mut sandbox::Sandbox) -> anyhow::Result<()> = sandbox::Sandbox::check_disk;
    let _: fn(&sandbox::Sandbox) -> Vec<manifest::Gap> = sandbox::Sandbox::limits_reached;
    fields!(sandbox::Scratch { folder: PathBuf, owner: sandbox::Owner });
    let _: fn(&Path, sandbox::App<'_>) -> anyhow::Result<sandbox::Scratch> = sandbox::Scratch::mount;
    fn _sandbox_scratch_make_folder(it: &sandbox::Scratch, relative: impl AsRef<Path>) ->
        std::io::Result<PathBuf> { sandbox::Scratch::make_folder(it, relative) }
    let _: fn(&mut sandbox::Scratch, sandbox::Owner) -> std::io::Result<()> = sandbox::Scratch::give_to;
    fn _sandbox_scratch_binds<'a>(it: &'a sandbox::Scratch) -> impl Iterator<Item = sandbox::Bind> {
        sandbox::Scratch::binds(it) }
    let _: fn(&sandbox::Scratch) -> PathBuf = sandbox::Scratch::app;
    let _: fn(&sandbox::Scratch) -> bool = sandbox::Scratch::is_full;
    let _: fn(&sandbox::Scratch, &str) -> Option<File> = sandbox::Scratch::open;
    let _: fn(&sandbox::Scratch, &layout::Furnishing) -> std::io::Result<Option<evidence::FileId>> =
        sandbox::Scratch::furnish;
    fields!(sandbox::Toolchain { version: String, binds: Vec<sandbox::Bind>, links: Vec<(String, String)>,
        env: BTreeMap<String, String> });
    implements!(sandbox::Toolchain: Clone + Debug + Default);
    let _: fn(sandbox::Language) -> anyhow::Result<sandbox::Toolchain> = sandbox::Toolchain::find;
    fields!(sandbox::cgroup::Cgroup { folder: PathBuf });
    let _: fn(nix::unistd::Pid, &str) -> anyhow::Result<sandbox::cgroup::Cgroup> =
        sandbox::cgroup::Cgroup::of;
    let _: fn(&sandbox::cgroup::Cgroup) = sandbox::cgroup::Cgroup::forbid_swap;
    let _: fn(&sandbox::cgroup::Cgroup, u32) = sandbox::cgroup::Cgroup::weigh;
    let _: fn(&sandbox::cgroup::Cgroup) -> bool = sandbox::cgroup::Cgroup::is_empty;
    let _: fn(&sandbox::cgroup::Cgroup, nix::sys::signal::Signal) -> std::io::Result<()> =
        sandbox::cgroup::Cgroup::signal_all;
    let _: fn(&sandbox::cgroup::Cgroup) -> anyhow::Result<()> = sandbox::cgroup::Cgroup::kill_all;
    let _: fn(&sandbox::cgroup::Cgroup) -> sandbox::cgroup::Pulse = sandbox::cgroup::Cgroup::pulse;
    let _: fn(&sandbox::cgroup::Cgroup) -> u64 = sandbox::cgroup::Cgroup::memory_kills;
    let _: fn(&sandbox::cgroup::Cgroup) -> u64 = sandbox::cgroup::Cgroup::refused_forks;
    fields!(sandbox::cgroup::Pulse { busy: bool, next_timer: Option<Duration>, cpu_time: Duration, threads:
        usize });
    implements!(sandbox::cgroup::Pulse: Copy + Debug + Default + DeserializeOwned + Eq + Serialize);
    fn _sandbox_cgroup_numbers<'a>(file: &'a Path) -> impl Iterator<Item = i32> {
        sandbox::cgroup::numbers(file) }
    let _: fn(&str) -> anyhow::Result<()> = sandbox::cgroup::remove;
    let _: fn() -> anyhow::Result<PathBuf> = sandbox::cgroup::unified;
    let _: fn(&sandbox::docker::Engine, &sandbox::docker::Image, sandbox::docker::ImageRole, &_,
        Vec<sandbox::Bind>) -> anyhow::Result<sandbox::docker::DockerContainer> =
        sandbox::docker::DockerContainer::start;
    fields!(sandbox::docker::Engine { client: bollard::Docker, socket: String, version: String });
    implements!(sandbox::docker::Engine: Clone);
    let _: fn(&tokio::runtime::Handle) -> anyhow::Result<sandbox::docker::Engine> =
        sandbox::docker::Engine::connect;
    let _: fn(&sandbox::docker::Engine, &str) -> bool = sandbox::docker::Engine::has_image;
    let _: fn(&sandbox::docker::Engine, &str) -> anyhow::Result<sandbox::docker::Image> =
        sandbox::docker::Engine::image;
    fields!(sandbox::docker::Image { name: String, id: String, digest: String, user: String, entry_point:
        Vec<String>, command: Vec<String>, folder: String, env: BTreeMap<String, String> });
    implements!(sandbox::docker::Image: Clone + Debug + Default);
    variants!(sandbox::docker::ImageRole { Toolchain, Server });
    implements!(sandbox::docker::ImageRole: Copy + Debug + Eq);
    async fn _sandbox_docker_connect(socket: &str) -> anyhow::Result<bollard::Docker> {
        sandbox::docker::connect(socket).await }
    let _: fn(&str) -> bool = sandbox::docker::has_own_kernel;
    async fn _sandbox_docker_remove_containers(socket: &str, run: &str) -> anyhow::Result<()> {
        sandbox::docker::remove_containers(socket, run).await }
    let _: fn() -> anyhow::Result<String> = sandbox::docker::socket;
    let _: fn(&_, &sandbox::Scratch, &sandbox::Toolchain, Vec<sandbox::Bind>) ->
        anyhow::Result<sandbox::embedded::Embedded> = sandbox::embedded::Embedded::start;
    fields!(sandbox::embedded::keeper::Order { name: String, bundle: PathBuf });
    implements!(sandbox::embedded::keeper::Order: DeserializeOwned + Serialize);
    let _: &str = sandbox::embedded::keeper::ROLE;
    variants!(sandbox::embedded::keeper::Report { Spawned, Ended { 0: driver::Exit } });
    implements!(sandbox::embedded::keeper::Report: DeserializeOwned + Serialize);
    let _: fn() -> anyhow::Result<()> = sandbox::embedded::keeper::main;
    let _: u64 = sandbox::limits::DESCRIPTORS;
    let _: u64 = sandbox::limits::DISK;
    let _: u64 = sandbox::limits::FILES;
    let _: Duration = sandbox::limits::HEAD_START;
    let _: u64 = sandbox::limits::MEMORY;
    let _: u64 = sandbox::limits::SHARED_MEMORY;
    let _: u32 = sandbox::limits::START_WEIGHT;
    let _: u64 = sandbox::limits::TASKS;
    fields!(tracer::Feed { guards: _ });
    let _: fn(&tracer::Holding) -> Result<tracer::Feed, tracer::TracerError> = tracer::Feed::start;
    let _: fn(&tracer::Feed) -> Result<tokio::io::unix::AsyncFd<OwnedFd>, tracer::TracerError> =
        tracer::Feed::bell;
    let _: fn(&mut tracer::Feed, &Path) -> Result<evidence::Time, tracer::TracerError> = tracer::Feed::tap;
    let _: fn(&tracer::Feed, u64) -> bool = tracer::Feed::follows;
    let _: fn(&mut tracer::Feed, &Path) -> Result<(tracer::Slot, u64), tracer::TracerError> =
        tracer::Feed::follow;
    let _: fn(&mut tracer::Feed, tracer::Slot) = tracer::Feed::release;
    let _: fn(&mut tracer::Feed) = tracer::Feed::tidy;
    let _: fn(&mut tracer::Feed) -> _ = tracer::Feed::collect;
    let _: fn(&mut tracer::Feed, tracer::Slot) -> Vec<tracer::Signal> = tracer::Feed::take;
    let _: fn(&tracer::Feed, tracer::Slot) -> evidence::Losses = tracer::Feed::losses;
    let _: fn(&tracer::Feed) -> u64 = tracer::Feed::skipped_runs;
    fields!(tracer::Held { slot: tracer::Slot, id: u64, path: String });
    implements!(tracer::Held: Debug);
    fields!(tracer::Holding { containers: bool, paths: Vec<String>, parents: Vec<u64>, guards: bool, delays:
        bool });
    implements!(tracer::Holding: Debug + Default);
    fields!(tracer::Limits { ring_bytes: u32, inbox_bytes: usize });
    implements!(tracer::Limits: Copy + Debug + Default);
    fields!(tracer::Permits { ranges: Vec<(ipnet::IpNet, u16)>, names: Vec<(String, u16)>, resolvers:
        Vec<IpAddr> });
    implements!(tracer::Permits: Debug + Default);
    variants!(tracer::Signal { Event { 0: evidence::Event }, Answer { time: evidence::Time, name: String,
        address: Option<IpAddr>, resolver: IpAddr }, Hello { time: evidence::Time, name: String, to:
        SocketAddr }, Refused { time: evidence::Time, pid: u32, to: SocketAddr } });
    implements!(tracer::Signal: Clone + Debug + Eq);
    implements!(tracer::Slot: Copy + Debug + Hash + Ord);
    fields!(tracer::Totals { delivered: u64, repeated: u64, lost_in_ring: u64, lost_in_inbox: u64 });
    implements!(tracer::Totals: Copy + Debug + Default + Eq);
    async fn _tracer_trace_drain(it: &tracer::Trace) -> (Vec<evidence::Event>, evidence::Losses) {
        tracer::Trace::drain(it).await }
    let _: fn(&tracer::Trace) -> tracer::Totals = tracer::Trace::totals;
    implements!(tracer::Tracer: Clone);
    let _: fn() -> Result<tracer::Tracer, tracer::TracerError> = tracer::Tracer::start;
    let _: fn(tracer::Limits) -> Result<tracer::Tracer, tracer::TracerError> = tracer::Tracer::start_with;
    let _: fn(&tracer::Tracer, &Path) -> Result<tracer::Trace, tracer::TracerError> = tracer::Tracer::follow;
    variants!(tracer::TracerError { Architecture { 0: &'static str }, OldKernel { 0: String }, NoBtf { 0:
        Box<dyn std::error::Error + Send + Sync> }, UnknownLayout { 0: &'static str }, NotPermitted, Kernel {
        action: String, cause: Box<dyn std::error::Error + Send + Sync> }, Cgroup { path: PathBuf, cause:
        std::io::Error }, TooManyServers });
    implements!(tracer::TracerError: std::error::Error);
    let _: fn(&Path) -> std::io::Result<u64> = tracer::cgroup_id;
    let _: fn() -> Result<(), tracer::TracerError> = tracer::preflight;
    implements!(watch::AllowList: Default);
    let _: fn(&Path) -> anyhow::Result<watch::AllowList> = watch::AllowList::read;
    let _: fn(&Path) -> anyhow::Result<watch::Baselines> = watch::Baselines::read;
    implements!(watch::CgroupChoice: Clone + Debug + FromStr);
    variants!(watch::Enforcement { Off, DryRun, On });
    implements!(watch::Enforcement: Copy + Debug + Eq);
    implements!(watch::LabelChoice: Clone + Debug + FromStr);
    fields!(watch::Options { selection: watch::Selection, baselines: Option<watch::Baselines>, allowed:
        watch::AllowList, manifest: Option<String>, enforcement: watch::Enforcement, out: Option<PathBuf>,
        flush: Duration, json: bool, metrics: Option<SocketAddr> });
    implements!(watch::Selection: Clone + Debug + Default);
    let _: fn(&[String], &[String], Vec<watch::LabelChoice>, Vec<watch::CgroupChoice>) -> watch::Selection =
        watch::Selection::new;
    fields!(watch::Summary { drifted: bool, incomplete: bool });
    implements!(watch::Summary: Copy + Debug);
    let _: fn(watch::Options) -> anyhow::Result<watch::Summary> = watch::run;
    // No path names the types of these two.
    let _ = |feed: &mut tracer::Feed, slot: tracer::Slot, permits: &tracer::Permits, address: IpAddr| {
        let _: Result<(), tracer::TracerError> = feed.guards.install(slot, permits);
        let _: [(); 2] = [feed.guards.delay(slot), feed.guards.apply(slot, true)];
        let _: [(); 2] = [feed.guards.admit(slot, address, 0_u16), feed.guards.lift(slot)];
        let collected = feed.collect();
        let _: (Vec<tracer::Held>, Vec<tracer::Slot>, bool) = (collected.held, collected.filled, collected.more);
    };
}
