//! The exports for targets and the MCP client.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use mcp_audit::{canary, driver, evidence, layout, manifest, target};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[rustfmt::skip]
fn paths() {
    { use mcp_audit::driver::{Dialer, Exit, Glance, Options, Pipes, Stage, StageError, drive}; }
    { use mcp_audit::target::{Acceptance, AsOf, Config, Entry, EnvValue, InputError, LIST_FILE, Listens,
        Origin, Published, ServerSpec, SkipKind, Skipped, Target, ToolCall, acceptance_of, acceptance_of_gap,
        discover, from_words, invoking_user_home, is_configuration, list_lines, parse_env, read_config,
        read_configs, read_list, split_image, without_secrets, write_list}; }
}

#[rustfmt::skip]
fn signatures<'a>() {
    let _: fn(driver::Dialer) -> Arc<dyn Fn(SocketAddr) -> futures_util::future::BoxFuture<'static,
        std::io::Result<_>> + Send + Sync> = |it| it;
    variants!(driver::Exit { Code { 0: i32 }, Signal { 0: i32 }, OutOfMemory });
    implements!(driver::Exit: Copy + Debug + DeserializeOwned + Display + Eq + Serialize);
    fields!(driver::Glance { busy: bool, timer: Option<Duration>, cpu_time: Duration });
    implements!(driver::Glance: Copy + Debug + Default + Eq);
    fields!(driver::Options { idle: Duration, linger: Duration, startup_only: bool, repeat: u32, only_tools:
        Option<Vec<String>>, start_limit: Duration, call_limit: Duration });
    implements!(driver::Options: Clone + Debug + Default + DeserializeOwned + Eq + Serialize);
    let _: fn(&driver::Options) -> bool = driver::Options::has_short_waits;
    fields!(driver::Pipes { input: Box<dyn tokio::io::AsyncWrite + Send + Unpin>, output: Box<dyn
        tokio::io::AsyncRead + Send + Unpin> });
    struct OurStage<T>(T);
    impl<T: driver::Stage> driver::Stage for OurStage<T> {
        async fn launch(&mut self, args: &[String], env: &BTreeMap<String, String>) -> Result<driver::Pipes,
            driver::StageError> { self.0.launch(args, env).await }
        async fn exit(&mut self) -> Result<Option<driver::Exit>, driver::StageError> { self.0.exit().await }
        async fn stop(&mut self) -> Result<driver::Exit, driver::StageError> { self.0.stop().await }
        async fn settle(&mut self, horizon: Duration, limit: Duration) -> Result<bool, driver::StageError> {
            self.0.settle(horizon, limit).await }
        async fn glance(&mut self) -> Result<driver::Glance, driver::StageError> { self.0.glance().await }
        async fn capture(&mut self) -> Result<evidence::Capture, driver::StageError> { self.0.capture().await
            }
        async fn furnish(&mut self, furnishings: &[layout::Furnishing]) -> Result<(), driver::StageError> {
            self.0.furnish(furnishings).await }
        async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, driver::StageError> {
            self.0.read(path).await }
        fn dialer(&self) -> driver::Dialer { self.0.dialer() }
        fn set_upstream(&mut self, upstream: evidence::Upstream) { self.0.set_upstream(upstream) }
        fn progress(&mut self, activity: &str) { self.0.progress(activity) }
    }
    fields!(driver::StageError { 0: String });
    implements!(driver::StageError: Clone + DeserializeOwned + Serialize + std::error::Error);
    async fn _driver_drive(stage: &mut impl driver::Stage, spec: &target::ServerSpec, subject:
        &evidence::Subject, options: &driver::Options, canaries: &mut canary::Canaries) -> evidence::Session {
        driver::drive(stage, spec, subject, options, canaries).await }
    fields!(target::Acceptance { code: String, phase: Option<manifest::Phase>, subject: String, reason: String
        });
    implements!(target::Acceptance: Clone + Debug + DeserializeOwned + Eq + Serialize);
    variants!(target::AsOf { Release, Date { 0: jiff::civil::Date } });
    implements!(target::AsOf: Copy + Debug + DeserializeOwned + Display + Eq + FromStr + Serialize);
    fields!(target::Config { servers: Vec<target::ServerSpec>, origins: Vec<target::Origin>, skipped:
        Vec<target::Skipped> });
    implements!(target::Config: Clone + Debug + Default + PartialEq);
    let _: fn(&target::Config) -> String = target::Config::overview;
    variants!(target::Entry { Bin { 0: String }, Script { 0: String }, Module { 0: String } });
    implements!(target::Entry: Clone + Debug + DeserializeOwned + Eq + Serialize);
    variants!(target::EnvValue { Canary, Plain { 0: String }, Secret { 0: String } });
    implements!(target::EnvValue: Clone + Debug + DeserializeOwned + Eq + Serialize);
    fields!(target::InputError { path: Option<PathBuf>, line: Option<usize>, cause: String });
    implements!(target::InputError: Clone + Eq + std::error::Error);
    let _: &str = target::LIST_FILE;
    fields!(target::Listens { transport: manifest::Transport, port: Option<u16>, path: Option<String> });
    implements!(target::Listens: Clone + Debug + DeserializeOwned + Eq + Serialize);
    fields!(target::Origin { name: String, path: PathBuf, line: Option<usize>, notes: Vec<String>, repeats:
        Vec<(String, PathBuf)> });
    implements!(target::Origin: Clone + Debug + Display + Eq);
    fields!(target::Published { ecosystem: manifest::Ecosystem, name: String, version: Option<String> });
    let _: fn(&target::Target) -> Option<target::Published> = target::Published::of;
    let _: fn(&target::Published, &manifest::Server) -> bool = target::Published::may_be;
    fields!(target::ServerSpec { target: target::Target, id: Option<String>, as_of: Option<target::AsOf>,
        entry: Option<target::Entry>, args: Vec<String>, env: BTreeMap<String, target::EnvValue>, files:
        BTreeMap<String, String>, listens: Option<target::Listens>, setup: Vec<target::ToolCall>, arguments:
        BTreeMap<String, serde_json::Value>, accept: Vec<target::Acceptance> });
    implements!(target::ServerSpec: Clone + Debug + DeserializeOwned + From<target::Target> + PartialEq +
        Serialize);
    variants!(target::SkipKind { Remote, Disabled, Unsupported, Malformed, Partly });
    implements!(target::SkipKind: Copy + Debug + Eq);
    fields!(target::Skipped { name: String, path: PathBuf, line: Option<usize>, kind: target::SkipKind,
        reason: String });
    implements!(target::Skipped: Clone + Debug + Display + Eq);
    let _: fn(&target::Skipped) -> bool = target::Skipped::is_unseen;
    let _: fn(&target::Skipped) -> String = target::Skipped::why;
    variants!(target::Target { Npm { name: String, version: Option<String> }, Pypi { name: String, extras:
        Vec<String>, version: Option<String> }, Oci { image: String }, Local { path: PathBuf } });
    implements!(target::Target: Clone + Debug + DeserializeOwned + Display + Eq + FromStr + Serialize);
    fields!(target::ToolCall { tool: String, arguments: serde_json::Value });
    implements!(target::ToolCall: Clone + Debug + DeserializeOwned + PartialEq + Serialize);
    let _: fn(&'a manifest::Finding, &'a [target::Acceptance]) -> Option<&'a target::Acceptance> =
        target::acceptance_of;
    let _: fn(&'a manifest::Gap, &'a [target::Acceptance]) -> Option<&'a target::Acceptance> =
        target::acceptance_of_gap;
    let _: fn(&Path, &Path) -> Vec<PathBuf> = target::discover;
    let _: fn(&str) -> Result<target::ServerSpec, target::InputError> = target::from_words;
    let _: fn() -> Option<PathBuf> = target::invoking_user_home;
    let _: fn(&Path) -> bool = target::is_configuration;
    let _: fn(&Path) -> Result<Vec<usize>, target::InputError> = target::list_lines;
    let _: fn(&str) -> Result<(String, target::EnvValue), target::InputError> = target::parse_env;
    let _: fn(&Path) -> Result<target::Config, target::InputError> = target::read_config;
    fn _target_read_configs(paths: &[impl AsRef<Path>]) -> target::Config { target::read_configs(paths) }
    let _: fn(&Path) -> Result<Vec<target::ServerSpec>, target::InputError> = target::read_list;
    let _: fn(&'a str) -> (&'a str, &'a str) = target::split_image;
    let _: fn(&[String]) -> Vec<String> = target::without_secrets;
    let _: fn(&target::Config, &Path, Option<&Path>) -> String = target::write_list;
}
