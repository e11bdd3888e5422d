//! The ways to watch a piece of work, and one sample of it under each.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aya::Ebpf;
use aya::programs::RawTracePoint;
use mcp_audit_model::evidence::Losses;
use mcp_audit_supervisor::tracer::Tracer;
use nix::time::ClockId;
use nix::unistd::Pid;
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

use crate::agent::Agent;
use crate::cgroup::Cgroup;
use crate::worker::{Order, Work, Worker};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Contender {
    Untraced,
    EmptyProgram,
    McpAudit,
    Watch,
    WatchCalls,
    Bpftrace,
    StraceSeccomp,
    Strace,
}

impl Contender {
    /// In an order that keeps the closest comparisons next to each other.
    pub(crate) fn for_work(work: Work) -> &'static [Self] {
        if work.is_a_neighbours() {
            return &[Self::Untraced, Self::EmptyProgram, Self::McpAudit];
        }
        if work == Work::NamedCall {
            return &[Self::Untraced, Self::Watch, Self::WatchCalls];
        }
        &[Self::Strace, Self::StraceSeccomp, Self::McpAudit, Self::Untraced, Self::Bpftrace]
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Untraced => "untraced",
            Self::EmptyProgram => "an empty program",
            Self::McpAudit => "mcp-audit",
            Self::Watch => "`watch`",
            Self::WatchCalls => "`watch --calls`",
            Self::Bpftrace => "bpftrace",
            Self::StraceSeccomp => "`strace --seccomp-bpf`",
            Self::Strace => "strace",
        }
    }

    pub(crate) fn is_slow(self) -> bool {
        self >= Self::Bpftrace
    }

    /// strace can install its filter only in a process that it starts.
    pub(crate) fn launcher(self) -> Vec<&'static str> {
        let strace =
            ["strace", "-f", "-qq", "-o", "/dev/null", "-e", "trace=open,openat,openat2,execve,connect"];
        match self {
            Self::Strace => strace.to_vec(),
            Self::StraceSeccomp => [&strace[..], &["--seccomp-bpf"]].concat(),
            _ => Vec::new(),
        }
    }
}

/// Seconds for doing the work once. The CPU time is the work's and its observer's together.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub wall: f64,
    pub cpu: f64,
}

pub(crate) struct Field {
    /// By launcher.
    workers: BTreeMap<Vec<&'static str>, Worker>,
    /// What mcp-audit follows while a neighbour works.
    elsewhere: Cgroup,
    empty: Ebpf,
    pub tracer: Tracer,
    pub tokio: Runtime,
}

impl Field {
    pub(crate) fn new() -> Result<Self> {
        let tokio = Runtime::new()?;
        let tracer = tokio.block_on(async { Tracer::start() })?;
        let empty = Ebpf::load(aya::include_bytes_aligned!("../../crates/supervisor/objects/empty.o"))?;
        let mut field = Self { workers: BTreeMap::new(), elsewhere: Cgroup::new(), empty, tracer, tokio };
        field.empty_program()?.load()?;
        Ok(field)
    }

    fn empty_program(&mut self) -> Result<&mut RawTracePoint> {
        Ok(self.empty.program_mut("empty").context("the object has no such program")?.try_into()?)
    }

    pub(crate) fn worker(&mut self, contender: Contender) -> Result<&mut Worker> {
        Ok(match self.workers.entry(contender.launcher()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Worker::start(&contender.launcher())?),
        })
    }

    pub(crate) fn sample(&mut self, contender: Contender, work: Work) -> Result<Sample> {
        let cgroup: PathBuf = self.worker(contender)?.ask(&Order::Prepare(work))?;
        let (mut trace, mut _link, mut _bpftrace, mut _agent) = (None, None, None, None);
        let mut observers = vec![std::process::id()];
        match contender {
            Contender::Untraced => {}
            Contender::EmptyProgram => {
                let program = self.empty_program()?;
                _link = Some(program.attach("sys_exit").and_then(|link| program.take_link(link))?);
            }
            Contender::McpAudit => {
                trace = Some(self.tracer.follow(if work.is_a_neighbours() {
                    self.elsewhere.path()
                } else {
                    &cgroup
                })?);
            }
            Contender::Watch | Contender::WatchCalls => {
                let mut args = vec!["--cgroup", cgroup.to_str().context("the cgroup's name is not text")?];
                args.extend((contender == Contender::WatchCalls).then_some("--calls"));
                observers = _agent.insert(Agent::start(None, &args)).pids().into();
            }
            Contender::Bpftrace => observers = vec![_bpftrace.insert(Bpftrace::attach(&cgroup)?).0.id()],
            Contender::StraceSeccomp | Contender::Strace => observers = vec![self.worker(contender)?.pid()],
        }
        // The kernel finishes taking the last contender's probes away in the background.
        std::thread::sleep(Duration::from_millis(30));

        let before = cpu_time(&cgroup, &observers)?;
        let wall: Duration = self.worker(contender)?.ask(&Order::Do(work))?;
        if let Some(trace) = trace {
            let (events, losses) = self.tokio.block_on(trace.drain());
            let is_right = events.is_empty() == work.is_a_neighbours() && losses == Losses::default();
            ensure!(is_right, "the tracer saw {} events, with {losses:?}", events.len());
        }
        let each = |time: Duration| time.as_secs_f64() / f64::from(work.repeats());
        Ok(Sample { wall: each(wall), cpu: each(cpu_time(&cgroup, &observers)? - before) })
    }
}

fn cpu_time(cgroup: &Path, observers: &[u32]) -> Result<Duration> {
    observers.iter().map(|pid| process_time(*pid)).chain([cgroup_time(cgroup)]).sum()
}

pub(crate) fn cgroup_time(cgroup: &Path) -> Result<Duration> {
    let usage = fs::read_to_string(cgroup.join("cpu.stat"))?;
    let micros = usage.lines().find_map(|line| line.strip_prefix("usage_usec ")).context("no CPU usage")?;
    Ok(Duration::from_micros(micros.parse()?))
}

pub(crate) fn process_time(pid: u32) -> Result<Duration> {
    Ok(ClockId::pid_cpu_clock_id(Pid::from_raw(pid as i32))?.now()?.into())
}

/// Prints the name in each open and exec of one cgroup, and the length of each connect's address.
struct Bpftrace(Child);

impl Bpftrace {
    fn attach(cgroup: &Path) -> Result<Self> {
        let id = cgroup.metadata()?.ino();
        let script = format!(
            r#"interval:ms:100 {{ printf("ready\n") }}
            tracepoint:syscalls:sys_enter_openat, tracepoint:syscalls:sys_enter_execve
                /cgroup == {id}/ {{ printf("%d %s\n", pid, str(args->filename)) }}
            tracepoint:syscalls:sys_enter_connect /cgroup == {id}/ {{ printf("%d %d\n", pid, args->addrlen) }}"#
        );
        // It needs debugfs, which is mounted for it alone.
        let launch = r#"mount -t debugfs none /sys/kernel/debug 2>/dev/null; exec bpftrace -e "$0""#;
        let output = NamedTempFile::new()?;
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", launch, &script]).stdin(Stdio::null());
        let mut bpftrace = Self(command.stdout(output.reopen()?).stderr(output.reopen()?).spawn()?);
        while fs::read_to_string(&output)?.matches("ready\n").count() < 2 {
            ensure!(bpftrace.0.try_wait()?.is_none(), "bpftrace failed: {}", fs::read_to_string(&output)?);
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(bpftrace)
    }
}

impl Drop for Bpftrace {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
