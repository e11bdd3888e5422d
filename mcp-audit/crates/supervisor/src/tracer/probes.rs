//! Loads the probes for the running kernel, and attaches them while there is something to watch.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io, iter};

use aya::maps::{HashMap, Map, MapData, MapError, RingBuf};
use aya::programs::RawTracePoint;
use aya::programs::raw_trace_point::RawTracePointLink;
use aya::{Ebpf, EbpfLoader, Pod, VerifierLogLevel};
use aya_log::EbpfLogger;
use mcp_audit_common::{ABSENT, Config, FIELDS, Registers, Rule};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::accounts::Accounts;
use super::btf::KernelTypes;
use super::direct_reads::DirectReads;
use super::error::Cause;
use super::{TracerError, architecture, preflight};

static OBJECT: &[u8] = aya::include_bytes_aligned!("../../objects/probes.o");

/// A program in the object, and its tracepoint.
type Hook = (&'static str, &'static str);

const HOOKS: [Hook; 4] = [
    ("sys_exit", "sys_exit"),
    ("process_fork", "sched_process_fork"),
    ("process_exec", "sched_process_exec"),
    ("process_exit", "sched_process_exit"),
];
const HOLDING: Hook = ("cgroup_made", "cgroup_mkdir");
/// A kernel has one of these, or no io_uring.
const URING_TRACEPOINTS: [&str; 2] = ["io_uring_submit_req", "io_uring_submit_sqe"];

/// The most of a verifier's log that goes into an error. The reason is at its end.
const CAUSE_LINES: usize = 8;

/// What holding new cgroups needs.
pub(super) struct Extras {
    /// Maps that otherwise have one entry.
    pub sizes: Vec<(&'static str, u32)>,
    pub holds_containers: bool,
    pub pending_seconds: u32,
    pub reads_streams: bool,
    /// Maps to pin, and where.
    pub pinned: Vec<(&'static str, PathBuf)>,
}

pub(super) struct Probes {
    pub object: Ebpf,
    pub seeds: [u64; 2],
    pub reads_directly: bool,
    hooks: Vec<Hook>,
    links: Vec<RawTracePointLink>,
    cgroups: HashMap<MapData, u64, u32>,
    logger: Option<EbpfLogger<&'static dyn log::Log>>,
    pub ring: RingBuf<MapData>,
    pub accounts: Accounts,
    /// Kept open, since a program that is loaded later needs it.
    _accounts_map: MapData,
}

impl Probes {
    pub(super) fn load(ring_bytes: u32, extras: Option<Extras>) -> Result<Self, TracerError> {
        preflight()?;
        let ring_bytes = ring_bytes.clamp(4096, 1 << 30).next_power_of_two();
        // aya parses the kernel's types again for itself, which takes as long as our own reading.
        let (mut loader, configured) = std::thread::scope(|scope| {
            let loader = scope.spawn(EbpfLoader::new);
            let configured = configure(ring_bytes);
            (loader.join().unwrap_or_default(), configured)
        });
        let (mut config, mut hooks, direct) = configured?;
        if let Some(Extras { sizes, holds_containers, pending_seconds, reads_streams, pinned }) = extras {
            config.0.reads_streams = reads_streams.into();
            for &(call, how) in preflight::architecture()?.streams.iter().filter(|_| reads_streams) {
                config.0.rules[call as usize].stream = how;
            }
            (config.0.holds_containers, config.0.pending_seconds) =
                (holds_containers.into(), pending_seconds);
            // Attached last, so that nothing is held before it can be seen.
            hooks.push(HOLDING);
            for (map, entries) in sizes {
                loader.map_max_entries(map, entries);
            }
            for (map, path) in pinned {
                loader.map_pin_path(map, path);
            }
        }
        let verbose = log::log_enabled!(log::Level::Debug);
        let log_level = if verbose { log::Level::Debug as u8 } else { 0 };
        let portable = config;
        config.0.cast_type = direct.map_or(0, |direct| direct.cast_type.into());
        loader
            .override_global(aya_log::LEVEL, &log_level, true)
            .map_max_entries("RING", ring_bytes)
            .verifier_log_level(VerifierLogLevel::DEBUG);
        let mut load = |bytes: &[u8], config| {
            let loaded = loader.override_global("CONFIG", config, true).load(bytes);
            let mut object = loaded.map_err(failure("make the probes' maps"))?;
            for (name, _) in &hooks {
                program(&mut object, name).load().map_err(failure(format!("load the probe {name}")))?;
            }
            Ok::<_, TracerError>(object)
        };
        // A kernel may have the function and still refuse it, as one does whose JIT is off.
        let fast = direct.and_then(|direct| load(as_bytes(&direct.link(OBJECT)), &config).ok());
        let reads_directly = fast.is_some();
        log::debug!(
            "the probes read the kernel's memory {}",
            if reads_directly { "directly" } else { "through a helper" }
        );
        let mut object = fast.map_or_else(|| load(OBJECT, &portable), Ok)?;
        let logger = verbose.then(|| EbpfLogger::init(&mut object));
        let mut map = |name| object.take_map(name).expect("the object has this map");
        let Map::Array(accounts) = map("ACCOUNTS") else { unreachable!("ACCOUNTS is an array") };
        Ok(Self {
            accounts: Accounts::map(accounts.fd()).map_err(failure("map the probes' counters"))?,
            ring: map("RING").try_into().map_err(failure("map the ring"))?,
            cgroups: map("CGROUPS").try_into().map_err(failure("open the map of cgroups"))?,
            logger: logger.transpose().map_err(failure("read the probes' log"))?,
            _accounts_map: accounts,
            links: Vec::new(),
            seeds: config.0.seeds,
            reads_directly,
            hooks,
            object,
        })
    }

    pub(super) fn take_map<M: TryFrom<Map, Error = MapError>>(
        &mut self,
        name: &str,
    ) -> Result<M, TracerError> {
        let map = self.object.take_map(name).expect("the object has this map");
        map.try_into().map_err(failure(format!("open the map {name}")))
    }

    /// Readable when the probes wake their collector.
    pub(super) fn bell(&self) -> Result<AsyncFd<OwnedFd>, TracerError> {
        let ring = self.ring.as_fd().try_clone_to_owned().and_then(|ring| {
            // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is held.
            Ok(unsafe { AsyncFd::register_with_interest(ring, Interest::READABLE) }?)
        });
        ring.map_err(failure("wait on the ring"))
    }

    pub(super) fn attach(&mut self) -> Result<(), TracerError> {
        if self.links.is_empty() {
            let attach = |&(name, tracepoint): &Hook| {
                let program = program(&mut self.object, name);
                let link = program.attach(tracepoint).and_then(|link| program.take_link(link));
                link.map_err(failure(format!("attach to the tracepoint {tracepoint}")))
            };
            self.links = self.hooks.iter().map(attach).collect::<Result<_, _>>()?;
        }
        Ok(())
    }

    /// Sends a cgroup's events to a server's account.
    pub(super) fn follow(&mut self, cgroup: u64, server: u32) -> Result<(), TracerError> {
        self.attach()?;
        self.cgroups.insert(cgroup, server, 0).map_err(failure("add a cgroup to the probes' map"))
    }

    pub(super) fn server_of(&self, cgroup: u64) -> Option<u32> {
        self.cgroups.get(&cgroup, 0).ok()
    }

    pub(super) fn unfollow(&mut self, cgroup: u64) {
        if let Err(error) = self.cgroups.remove(&cgroup) {
            log::debug!("cannot remove cgroup {cgroup} from the probes' map: {error}");
        }
    }

    /// While any system call tracepoint is attached, every process on the host pays for it.
    pub(super) fn detach(&mut self) {
        self.links.clear();
    }

    pub(super) fn flush_log(&mut self) {
        if let Some(logger) = &mut self.logger {
            logger.flush();
        }
    }

    /// How often the kernel has skipped a probe because it had preempted another run of it on that CPU.
    /// Whose event that was is unknown.
    pub(super) fn skipped_runs(&self) -> u64 {
        let skipped = |(name, _): &Hook| {
            let descriptor = self.object.program(name)?.fd().ok()?.as_fd().as_raw_fd();
            let about = fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")).ok()?;
            about.split_once("recursion_misses:")?.1.split_whitespace().next()?.parse::<u64>().ok()
        };
        self.hooks.iter().filter_map(skipped).sum()
    }
}

fn as_bytes(words: &[u64]) -> &[u8] {
    // SAFETY: any integer is so many bytes, and a byte needs no alignment.
    unsafe { words.align_to().1 }
}

fn program<'a>(object: &'a mut Ebpf, name: &str) -> &'a mut RawTracePoint {
    let program = object.program_mut(name).and_then(|program| program.try_into().ok());
    program.expect("the object has this raw tracepoint program")
}

#[repr(transparent)]
#[derive(Clone, Copy)]
struct ConfigBytes(Config);

// SAFETY: `Config` is `repr(C)`, and holds only integers with no padding.
unsafe impl Pod for ConfigBytes {}

fn configure(ring_bytes: u32) -> Result<(ConfigBytes, Vec<Hook>, Option<DirectReads>), TracerError> {
    let (architecture, types) = (preflight::architecture()?, KernelTypes::read()?);
    let fill = |offsets: &mut [u32], paths: &[&'static str]| {
        iter::zip(offsets, paths)
            .try_for_each(|(offset, path)| types.offset(path).map(|found| *offset = found))
    };
    let uring =
        URING_TRACEPOINTS.into_iter().find_map(|name| Some((name, types.tracepoint_arguments(name)?)));
    let mut config = Config {
        seeds: rand::random::<[u64; 2]>().map(|seed| seed | 1),
        registers: Registers {
            number: types.offset(architecture.number)?,
            arguments: [0; _],
            compat_word: types.offset(architecture.compat_word)?,
            compat_mask: architecture.compat_mask,
            foreign_mask: architecture.foreign_mask,
        },
        // The older, longer form starts with the ring.
        uring_request: uring.map_or(ABSENT, |(_, arguments)| u32::from(arguments > 2)),
        ring_bytes,
        holds_containers: 0,
        pending_seconds: 0,
        pid_namespace: pid_namespace()?,
        reads_streams: 0,
        cast_type: 0,
        offsets: [0; _],
        rules: architecture::by_number().map(|call| call.map_or(Rule::IGNORE, |call| call.rule)),
    };
    fill(&mut config.registers.arguments, &architecture.arguments)?;
    fill(&mut config.offsets, FIELDS)?;
    let hooks = HOOKS.into_iter().chain(uring.map(|(tracepoint, _)| ("uring_submit", tracepoint)));
    Ok((ConfigBytes(config), hooks.collect(), DirectReads::find(&types)))
}

/// The inode of our pid namespace, or 0 if it is the first.
fn pid_namespace() -> Result<u64, TracerError> {
    const PROC_PID_INIT_INO: u64 = 0xefff_fffc;
    let inode = fs::metadata("/proc/self/ns/pid").map_err(failure("read /proc/self/ns/pid"))?.ino();
    Ok(if inode == PROC_PID_INIT_INO { 0 } else { inode })
}

/// Turns an error of aya's into ours. They nest their causes, and a verifier's log can be megabytes long.
pub(super) fn failure<E: Into<Cause>>(action: impl Into<String>) -> impl FnOnce(E) -> TracerError {
    |error| {
        let error: Cause = error.into();
        let chain = || iter::successors(Some(&*error as &dyn std::error::Error), |error| error.source());
        if chain().any(|cause| cause.downcast_ref().and_then(io::Error::raw_os_error) == Some(libc::EPERM)) {
            return TracerError::NotPermitted;
        }
        let text = chain().map(ToString::to_string).collect::<Vec<_>>().join(": ");
        log::debug!("{text}");
        let lines: Vec<&str> = text.lines().collect();
        let cause = lines[lines.len().saturating_sub(CAUSE_LINES)..].join("\n").into();
        TracerError::Kernel { action: action.into(), cause }
    }
}
