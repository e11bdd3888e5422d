//! A container's cgroup: who is in it, whether they are busy, and how to end them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Context, Result, bail};
use mcp_audit_model::protocol::CgroupSample;
use mcp_audit_model::sync::lock;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::{MountInfo, Process};

use super::threads::{self, Thread};

/// How long killed processes may take to be gone.
const KILL_LIMIT: Duration = Duration::from_secs(20);
const KILL_POLL: Duration = Duration::from_millis(2);

/// What spares a sample most of its reading. A sandbox is sampled hundreds of times a second.
#[derive(Default)]
struct LastPulse {
    busy_thread: i32,
    quiet: Option<CgroupSample>,
}

fn mounts() -> Result<impl Iterator<Item = MountInfo>> {
    let mounts = Process::myself().and_then(|me| me.mountinfo()).context("cannot read the mount table")?;
    Ok(mounts.into_iter().filter(|mount| matches!(mount.fs_type.as_str(), "cgroup" | "cgroup2")))
}

/// Where cgroup v2 is mounted, which on a hybrid host is not `/sys/fs/cgroup`.
pub fn unified() -> Result<PathBuf> {
    mounts()?.find(|mount| mount.fs_type == "cgroup2").map(|mount| mount.mount_point).context(
        "cgroup v2 is not mounted, and the probes tell containers apart by it; boot with \
         systemd.unified_cgroup_hierarchy=1, or run `mount -t cgroup2 none /sys/fs/cgroup/unified`",
    )
}

/// Kills everything in one of our own top-level cgroups, and removes it from every hierarchy.
pub fn remove(name: &str) -> Result<()> {
    let deadline = Instant::now() + KILL_LIMIT;
    for folder in mounts()?.map(|mount| mount.mount_point.join(name)) {
        while let Err(error) = fs::remove_dir(&folder) {
            if !folder.exists() {
                break;
            }
            if Instant::now() > deadline {
                return Err(error).with_context(|| format!("cannot remove {}", folder.display()));
            }
            if fs::write(unified()?.join(name).join("cgroup.kill"), "1").is_err() {
                // The container had not reached its v2 cgroup yet.
                numbers(&folder.join("cgroup.procs")).for_each(|pid| signal(pid, Signal::SIGKILL));
            }
            thread::sleep(KILL_POLL);
        }
    }
    Ok(())
}

/// The ids in a file such as `cgroup.procs`.
pub fn numbers(file: &Path) -> impl Iterator<Item = i32> + use<> {
    ids(&fs::read_to_string(file).unwrap_or_default()).collect::<Vec<_>>().into_iter()
}

fn ids(text: &str) -> impl Iterator<Item = i32> {
    // A process outside our pid namespace is listed as 0, which `kill` takes to mean our own group.
    text.lines().filter_map(|line| line.parse().ok()).filter(|&id| id > 0)
}

fn signal(pid: i32, signal: Signal) {
    // It may have ended by itself.
    let _ = kill(Pid::from_raw(pid), signal);
}

/// A figure from a file of `name value` lines.
fn counter(file: &Path, name: &str) -> Option<u64> {
    fs::read_to_string(file)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

/// How often a controller has enforced its limit.
struct Counter {
    file: PathBuf,
    name: &'static str,
    /// A host without the controller sets no such limit, so there is nothing to count.
    has_controller: bool,
}

impl Counter {
    fn new(file: PathBuf, name: &'static str) -> Self {
        Self { has_controller: file.try_exists().unwrap_or(true), file, name }
    }

    /// None if it cannot be read.
    fn read(&self) -> Option<u64> {
        if self.has_controller { counter(&self.file, self.name) } else { Some(0) }
    }
}

/// The cgroups of a running container, found from its first process.
pub struct Cgroup {
    /// The v2 folder.
    pub folder: PathBuf,
    init: i32,
    memory: Counter,
    pids: Counter,
    /// The file that holds its share of the processors, and the usual value there.
    weight: (PathBuf, u32),
    /// That of its own clock, once it has one.
    slowdown: Option<u32>,
    /// The processes that read that clock, by their stacks.
    on_our_clock: Mutex<HashSet<u64>>,
    last_pulse: Mutex<LastPulse>,
}

impl Cgroup {
    /// `name` must be part of the cgroup's own name: anything else is not ours to trace or signal.
    pub fn of(init: Pid, name: &str) -> Result<Self> {
        let elsewhere = "the container has no cgroup of its own on this kernel, so the probes cannot see it; \
                         use --runtime embedded";
        let groups = Process::new(init.as_raw()).and_then(|process| process.cgroups()).context(elsewhere)?;
        let Some(v2) = groups.0.iter().find(|group| group.hierarchy == 0 && group.pathname.contains(name))
        else {
            bail!(elsewhere);
        };
        let folder = unified()?.join(v2.pathname.trim_start_matches('/'));
        let controller = |name: &str| {
            let group = groups.0.iter().find(|group| group.controllers.iter().any(|each| each == name))?;
            let mount = mounts().ok()?.find(|mount| mount.super_options.contains_key(name))?;
            Some(mount.mount_point.join(group.pathname.trim_start_matches('/')))
        };
        Ok(Self {
            init: init.as_raw(),
            slowdown: None,
            on_our_clock: Mutex::default(),
            last_pulse: Mutex::default(),
            memory: Counter::new(
                controller("memory").map_or(folder.join("memory.events"), |v1| v1.join("memory.oom_control")),
                "oom_kill",
            ),
            pids: Counter::new(controller("pids").unwrap_or(folder.clone()).join("pids.events"), "max"),
            weight: controller("cpu")
                .map_or((folder.join("cpu.weight"), 100), |v1| (v1.join("cpu.shares"), 1024)),
            folder,
        })
    }

    /// Swap would stretch the memory limit. A kernel has at most one of these files.
    pub fn forbid_swap(&self) {
        let _ = fs::write(self.folder.join("memory.swap.max"), "0");
        let _ = fs::write(self.memory.file.with_file_name("memory.swappiness"), "0");
    }

    /// Gives it `times` the usual share of busy processors, if the kernel shares them by cgroup.
    pub fn weigh(&self, times: u32) {
        let (file, usual) = &self.weight;
        let _ = fs::write(file, (usual * times).to_string());
    }

    fn others(&self, file: &str) -> impl Iterator<Item = i32> {
        numbers(&self.folder.join(file)).filter(|&id| id != self.init)
    }

    pub fn is_empty(&self) -> bool {
        self.others("cgroup.procs").next().is_none()
    }

    /// A list that cannot be read is not an empty one, unless the cgroup is gone.
    fn has_others(&self) -> io::Result<bool> {
        match fs::read_to_string(self.folder.join("cgroup.procs")) {
            Ok(text) => Ok(ids(&text).any(|id| id != self.init)),
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENODEV)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Signals every process but the init process. They are frozen meanwhile, so that none forks out of reach.
    pub fn signal_all(&self, to_send: Signal) -> io::Result<()> {
        let freeze = self.folder.join("cgroup.freeze");
        fs::write(&freeze, "1")?;
        self.others("cgroup.procs").for_each(|pid| signal(pid, to_send));
        fs::write(&freeze, "0")
    }

    pub fn kill_all(&self) -> Result<()> {
        let deadline = Instant::now() + KILL_LIMIT;
        while self.has_others().context("cannot list the container's processes")? {
            anyhow::ensure!(Instant::now() < deadline, "the server's processes outlived SIGKILL");
            self.signal_all(Signal::SIGKILL).context("cannot freeze the container")?;
            thread::sleep(KILL_POLL);
        }
        Ok(())
    }

    fn threads(&self) -> impl Iterator<Item = Thread> {
        self.others("cgroup.threads").filter_map(Thread::read)
    }

    /// Whether a thread reads the real clock. Reading a process's mappings is slow, so a no is remembered.
    fn has_real_clock(&self, thread: &Thread) -> bool {
        let mut known = lock(&self.on_our_clock);
        !(known.contains(&thread.stack) || thread.reads_our_clock() && known.insert(thread.stack))
    }

    pub fn pulse(&self) -> CgroupSample {
        let cpu_time =
            Duration::from_micros(counter(&self.folder.join("cpu.stat"), "usage_usec").unwrap_or(0));
        let mut ids: Vec<i32> = self.others("cgroup.threads").collect();
        let mut pulse = CgroupSample { cpu_time, threads: ids.len(), ..CgroupSample::default() };
        let mut last = lock(&self.last_pulse);
        ids.sort_by_key(|id| *id != last.busy_thread);
        let mut sleepers = Vec::new();
        for thread in ids.into_iter().filter_map(Thread::read) {
            if thread.is_busy {
                last.busy_thread = thread.id;
                return CgroupSample { busy: true, ..pulse };
            }
            sleepers.push(thread);
        }
        // If nothing has run, every thread is in the wait that it was in.
        if let Some(quiet) = last.quiet.filter(|it| (it.cpu_time, it.threads) == (cpu_time, pulse.threads)) {
            return quiet;
        }
        for thread in sleepers {
            let slowdown = self.slowdown.filter(|_| !self.has_real_clock(&thread));
            pulse.has_real_clock |= slowdown != self.slowdown;
            let timer = thread.timeout().map(|real| real / slowdown.unwrap_or(1));
            pulse.next_timer = [pulse.next_timer, timer].into_iter().flatten().min();
        }
        *last.quiet.insert(pulse)
    }

    /// Wakes the sleepers to a clock that was set, and names the programs that do not read it.
    pub(super) fn follow_clock(&mut self, slowdown: u32) -> Vec<String> {
        self.slowdown = Some(slowdown);
        lock(&self.last_pulse).quiet = None;
        // A busy thread may be between its exec and the loading of its libraries.
        let sleepers = self.threads().filter(|thread| !thread.is_busy);
        let (real, ours): (Vec<_>, Vec<_>) = sleepers.partition(|thread| self.has_real_clock(thread));
        ours.iter().for_each(Thread::nudge);
        threads::programs(real.iter())
    }

    /// Zero also if the counter cannot be read.
    pub fn memory_kills(&self) -> u64 {
        self.memory.read().unwrap_or(0)
    }

    /// Zero also if the counter cannot be read.
    pub fn refused_forks(&self) -> u64 {
        self.pids.read().unwrap_or(0)
    }

    /// Whether the limits on memory and on processes were reached. None where that cannot be read.
    pub(super) fn limits_reached(&self) -> [Option<bool>; 2] {
        [&self.memory, &self.pids].map(|counter| Some(counter.read()? > 0))
    }
}
