//! The flags and the machinery of every command that runs servers.

#[cfg(target_os = "linux")]
mod progress;
#[cfg(target_os = "linux")]
mod run;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mcp_audit_model::manifest::{Manifest, NetworkMode};
use mcp_audit_targets::target::{self, AsOf, ServerSpec};

use super::ExitStatus;

pub(super) use mcp_audit_model::choices::{Freshness, Release, RuntimeChoice};

const HEADING: &str = "How servers are run";
/// The longest wait that a flag may ask for, well inside an audit's own limit.
const WAIT_LIMIT: f64 = 1200.0;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct Auditing {
    /// How many servers to audit at once [default: twice the cores, at most 16]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// What runs the containers
    #[arg(long, value_enum, default_value_t, env = "MCP_AUDIT_RUNTIME")]
    runtime: RuntimeChoice,
    /// The Docker image that supplies Node and npm, or Python and uv [default: node:22, or one of uv's]
    #[arg(long, env = "MCP_AUDIT_IMAGE")]
    image: Option<String>,
    /// How long a server is left alone after it starts [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    idle: Option<Duration>,
    /// How long it is left alone after the last call [default: 3]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    linger: Option<Duration>,
    /// How much of its own time a server may take to start [default: 25]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    start_limit: Option<Duration>,
    /// How much of its own time it may take to answer a call [default: 8]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    call_limit: Option<Duration>,
    /// Install, start and idle, and call nothing
    #[arg(long, conflicts_with_all = ["repeat", "tool"])]
    startup_only: bool,
    /// Make one launch, with no repeated calls, later dates, other clients or trials. The verdict says so
    #[arg(long)]
    quick: bool,
    /// Call each tool this many more times than usual, to wake sleepers
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=1000))]
    repeat: u32,
    /// Call this tool, and only tools named so
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Who answers a server's traffic. With `live`, only tools named by --tool are called
    #[arg(long, value_enum, default_value_t)]
    network: NetworkMode,
    /// With `--network live`, also relay to this private host, address or CIDR range
    #[arg(long, value_name = "HOST")]
    allow_private: Vec<String>,
    /// Fetch packages again, even those that were resolved today
    #[arg(long)]
    pub refresh: bool,
    /// Store manifests that say that there is a flaw, and not which. The evidence keeps the details
    #[arg(long)]
    withhold: bool,
    /// The MCP registry that `registry:` targets and --registry mean [default: the official one]
    #[arg(long, value_name = "URL", env = "MCP_AUDIT_REGISTRY_URL")]
    registry_url: Option<url::Url>,
    #[arg(skip)]
    replayed: Option<Vec<String>>,
}

/// Settings on the command line, for every server that it names.
#[derive(Debug, Clone, clap::Args)]
pub(super) struct Adjustments {
    /// Give the server a canary under NAME as its own credential, or a real VALUE that is redacted everywhere
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Resolve dependencies as of a date, or of the package's own release
    #[arg(long, value_name = "release|DATE")]
    as_of: Option<AsOf>,
    /// Send this header to a `remote:` target. ${NAME} in it is a variable, from --env or your environment
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Let a list's `headers` use this variable of your environment
    #[arg(long, value_name = "NAME")]
    header_env: Vec<String>,
    /// Arguments for the server. $WORK is the sandbox's working folder
    #[arg(last = true, value_name = "SERVER_ARG")]
    args: Vec<String>,
}

impl Adjustments {
    /// `specs` are all the servers of the run.
    pub(super) fn apply(&self, specs: &mut [ServerSpec]) -> Result<()> {
        let remotes: BTreeSet<_> =
            specs.iter().filter(|spec| is_remote(spec)).map(|spec| spec.target.to_string()).collect();
        ensure!(
            self.header.is_empty() || remotes.len() == 1,
            "--header is for one remote: target, and there are {}; give each its `headers` in a list, or audit it alone",
            remotes.len()
        );
        specs.iter_mut().try_for_each(|spec| self.adjust(spec))
    }

    fn adjust(&self, spec: &mut ServerSpec) -> Result<()> {
        // Not a value parser: clap would quote a refused value, which may be a secret.
        for text in &self.env {
            let (name, value) = target::parse_env(text)?;
            spec.env.insert(name, value);
        }
        spec.as_of = self.as_of.or(spec.as_of);
        spec.args.extend_from_slice(&self.args);
        if is_remote(spec) { self.add_headers(spec) } else { Ok(()) }
    }

    /// Whoever can edit a list must not choose which of the user's variables leave, so only the command line does.
    fn add_headers(&self, spec: &mut ServerSpec) -> Result<()> {
        for text in &self.header {
            let (name, value) = text.split_once(':').context("write a header as 'NAME: VALUE'")?;
            spec.headers.insert(name.trim().into(), value.trim().into());
        }
        let typed = self.header.iter().flat_map(|text| variables_in(text));
        let allowed: BTreeSet<_> = typed.chain(self.header_env.iter().map(String::as_str)).collect();
        for name in
            spec.headers.values().flat_map(|value| variables_in(value)).filter(|name| allowed.contains(name))
        {
            if let Ok(value) = std::env::var(name) {
                spec.env.entry(name.into()).or_insert(target::EnvValue::Secret(value));
            }
        }
        Ok(())
    }
}

fn is_remote(spec: &ServerSpec) -> bool {
    matches!(spec.target, target::Target::Remote { .. })
}

/// The name in each `${NAME}`.
fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// Where manifests go, and which earlier work may stand.
pub(super) struct Plan<'a> {
    pub out: &'a Path,
    pub freshness: Freshness,
    pub resume: bool,
}

/// A finished audit. Without a path, its manifest could not be stored, and the user has been told why.
pub(super) struct Finished {
    pub manifest: Manifest,
    pub path: Option<PathBuf>,
    pub code: Option<mcp_audit_model::manifest::CodeRun>,
}

/// The user pressed Ctrl-C, and everything has been cleared up.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

impl Auditing {
    /// The same, with `--tool` naming the tools to probe.
    pub(super) fn replaying(self) -> Result<Self> {
        ensure!(
            self.network == NetworkMode::Answer && !self.quick && !self.startup_only && !self.withhold,
            "a replay makes probes and shows them, so it cannot take --network live, --quick, --startup-only or --withhold"
        );
        Ok(Self { replayed: Some(self.tool), tool: Vec::new(), ..self })
    }

    pub(super) fn replayed(&self) -> &[String] {
        self.replayed.as_deref().unwrap_or_default()
    }

    /// Audits the servers and stores their manifests, which are returned in the same order. The status says
    /// whether all could be stored.
    pub(super) fn run(&self, specs: &[ServerSpec], plan: &Plan) -> Result<(Vec<Manifest>, ExitStatus)> {
        let (mut manifests, mut storing) = (Vec::new(), ExitStatus::Clean);
        self.run_each(specs, plan, &mut |_, finished| {
            if finished.path.is_none() {
                storing = ExitStatus::Unseen;
            }
            manifests.push(finished.manifest);
            Ok(())
        })?;
        Ok((manifests, storing))
    }
}

#[cfg(not(target_os = "linux"))]
impl Auditing {
    const NEEDS_LINUX: &str = "running a server needs Linux; `show`, `diff`, `policy`, `report` and `verify` \
                               read stored manifests anywhere";

    pub fn run_each(
        &self,
        _: &[ServerSpec],
        _: &Plan,
        _: &mut dyn FnMut(&ServerSpec, Finished) -> Result<()>,
    ) -> Result<()> {
        anyhow::bail!(Self::NEEDS_LINUX)
    }

    pub fn releases(&self, _: &target::Target) -> Result<Vec<Release>> {
        anyhow::bail!(Self::NEEDS_LINUX)
    }

    pub fn registry_servers(&self) -> Result<target::Config> {
        anyhow::bail!(Self::NEEDS_LINUX)
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds =
        text.trim_end_matches('s').parse().ok().filter(|seconds| (0.0..=WAIT_LIMIT).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or(format!("give a number of seconds from 0 to {WAIT_LIMIT}, such as 2.5"))
}
