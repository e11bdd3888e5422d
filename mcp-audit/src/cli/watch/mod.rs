//! `mcp-audit watch`.

mod printer;
mod sources;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::ArgGroup;
use clap::builder::NonEmptyStringValueParser;
use mcp_audit_model::watch::Enforcement;
use mcp_audit_supervisor::tracer;
use mcp_audit_supervisor::watch::{
    self, Approvals, CgroupChoice, EngineChoice, LabelChoice, Options, Reload, Selection, Summary,
};

use self::printer::Printer;
use self::sources::Sources;
use super::outcome::{ExitStatus, note};

pub(crate) const SELF_TEST_SECONDS: u64 = 60;
const PINS: &str = "/sys/fs/bpf/mcp-audit";

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("selection").required(true).multiple(true)))]
pub struct Args {
    /// Watch the container with this name or id; `*` stands for anything
    #[arg(long, group = "selection", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    container: Vec<String>,
    /// Watch the containers with this label, or whose pod has it
    #[arg(long, group = "selection", value_name = "KEY[=VALUE]")]
    label: Vec<LabelChoice>,
    /// Watch the containers of this image, under any tag unless one is given
    #[arg(long, group = "selection", value_parser = NonEmptyStringValueParser::new())]
    image: Vec<String>,
    /// Watch the containers of this pod; `*` stands for anything
    #[arg(long, group = "selection", requires = "engine", value_name = "[NAMESPACE/]NAME", value_parser = NonEmptyStringValueParser::new())]
    pod: Vec<String>,
    /// Watch the pods in this Kubernetes namespace; `*` stands for anything
    #[arg(long, group = "selection", requires = "cri", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    namespace: Vec<String>,
    /// Watch this cgroup, or with a final /* each of its children
    #[arg(long, group = "selection", value_name = "PATH")]
    cgroup: Vec<CgroupChoice>,
    /// Ask the kubelet's runtime about containers, and not Docker
    #[arg(long, group = "engine", value_name = "SOCKET", num_args = 0..=1, default_missing_value = "/run/containerd/containerd.sock")]
    cri: Option<PathBuf>,
    /// Ask Podman about containers, and not Docker
    #[arg(long, group = "engine", value_name = "SOCKET", num_args = 0..=1, default_missing_value = "/run/podman/podman.sock")]
    podman: Option<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    /// How often to look for changed baselines and a changed allow-list; 0 for never
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(..=86_400))]
    reload: u64,
    /// The manifest of every cgroup, and of a container without the label mcp-audit.manifest
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    manifest: Option<String>,
    /// Name the tool call behind each alert, and hold each tool to its own hosts
    #[arg(long)]
    calls: bool,
    /// Refuse connections outside the baseline
    #[arg(long, requires = "baselines")]
    enforce: bool,
    /// Show what --enforce would refuse, and refuse nothing
    #[arg(long, requires = "baselines")]
    dry_run: bool,
    /// Keep --enforce's rules in force when the agent ends, and take over those that an earlier one left
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = PINS)]
    pin: Option<PathBuf>,
    /// End the rules that an agent with --pin left, and do nothing else
    #[arg(long, group = "selection", exclusive = true, value_name = "DIR", num_args = 0..=1, default_missing_value = PINS)]
    lift: Option<PathBuf>,
    /// Learn manifests into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How often learnt manifests are written
    #[arg(long, value_name = "SECONDS", default_value_t = 30, requires = "out", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    flush: u64,
    /// How often to prove that the probes still see
    #[arg(long, value_name = "SECONDS", default_value_t = SELF_TEST_SECONDS, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    self_test: u64,
    /// Print JSON lines even on a terminal
    #[arg(long)]
    json: bool,
    /// Serve Prometheus counters at this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
}

pub(super) fn run(mut args: Args) -> anyhow::Result<ExitStatus> {
    if let Some(folder) = &args.lift {
        let said = if tracer::lift(folder)? { "lifted the rules" } else { "no rules are" };
        note(&format!("{said} pinned in {}", folder.display()));
        return Ok(ExitStatus::Clean);
    }
    let Approvals { baselines, allowed } = args.sources.read()?.unwrap_or_default();
    if let Some(out) = &args.out {
        let is_baseline =
            args.sources.baseline.iter().filter_map(|it| it.canonicalize().ok()).any(|baseline| {
                let absolute = std::path::absolute(out).unwrap_or_default();
                absolute
                    .ancestors()
                    .find_map(|folder| folder.canonicalize().ok())
                    .is_some_and(|out| out.starts_with(baseline))
            });
        anyhow::ensure!(
            !is_baseline,
            "learning into the baseline would approve all drift; give --out another folder"
        );
        let is_writable = std::fs::create_dir_all(out).and_then(|()| tempfile::tempfile_in(out));
        is_writable
            .with_context(|| format!("cannot write in {}; give --out another folder", out.display()))?;
        let out = out.canonicalize()?;
        args.sources.learnt = vec![out.join("oci"), out.join("local")];
    }
    let summary = print_and_watch(Options {
        selection: Selection::new(&args.container, &args.image, args.label, args.cgroup)
            .with_pods(&args.pod, &args.namespace),
        engine: args
            .cri
            .map(EngineChoice::Cri)
            .or(args.podman.map(EngineChoice::Podman))
            .unwrap_or(EngineChoice::Docker),
        enforcement: match (args.dry_run, args.enforce) {
            (true, _) => Enforcement::DryRun,
            (_, true) => Enforcement::On,
            _ => Enforcement::Off,
        },
        baselines,
        allowed,
        calls: args.calls,
        pin: args.pin,
        reload: (args.reload > 0).then(|| Reload {
            every: Duration::from_secs(args.reload),
            read: Box::new(move || args.sources.read()),
        }),
        manifest: args.manifest,
        out: args.out,
        flush: Duration::from_secs(args.flush),
        self_test: Duration::from_secs(args.self_test),
        json: args.json,
        metrics: args.metrics,
    })?;
    Ok(match (summary.drifted, summary.incomplete) {
        (true, _) => ExitStatus::Found,
        (_, true) => ExitStatus::Unseen,
        _ => ExitStatus::Clean,
    })
}

pub(crate) fn print_and_watch(options: Options) -> anyhow::Result<Summary> {
    let printer = Printer::start(options.json);
    watch::run(options, Box::new(printer))
}
