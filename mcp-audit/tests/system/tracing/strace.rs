//! Runs strace around a command, and reads its log as a second opinion on what a server did.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deed {
    pub pid: u32,
    pub act: Act,
    pub succeeded: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Act {
    Open { path: String, writes: bool },
    Exec { path: String, args: Vec<String> },
    Connect(String),
}

/// Logs each thread to `logs/log.TID`, with strings in hex, and descriptors and pids spelled out.
pub(crate) fn around(command: &Command, logs: &Path) -> Command {
    let calls = "trace=open,openat,openat2,creat,execve,execveat,connect,clone,clone3,fork,vfork";
    let mut strace = Command::new("strace");
    strace.args(["-ff", "-qq", "-xx", "-y", "-s", "65536", "--seccomp-bpf", "--decode-pids=pidns"]);
    strace.args(["-e", calls, "-e", "signal=none", "-o"]).arg(logs.join("log"));
    strace
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap());
    strace.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    strace
}

/// A call that returned.
struct Call {
    name: String,
    arguments: String,
    result: String,
}

/// Each thread's calls.
pub(crate) struct Log(BTreeMap<u32, Vec<Call>>);

impl Log {
    pub(crate) fn read(logs: &Path) -> Self {
        let call = |line: &str| {
            let ((name, _), (arguments, result)) = (line.split_once('(')?, line.rsplit_once(" = ")?);
            (!result.starts_with('?')).then(|| Call {
                name: name.into(),
                arguments: arguments.into(),
                result: result.into(),
            })
        };
        let thread = |file: fs::DirEntry| {
            let tid = file.path().extension().unwrap().to_str().unwrap().parse().unwrap();
            (tid, fs::read_to_string(file.path()).unwrap().lines().filter_map(call).collect())
        };
        Self(fs::read_dir(logs).unwrap().flatten().map(thread).collect())
    }

    /// What every run of this command, and all that it started, did from its exec on.
    pub(crate) fn deeds_of(&self, command: &[String]) -> BTreeSet<Deed> {
        let is_entry = |call: &Call| {
            call.name == "execve"
                && call.result == "0"
                && strings(&call.arguments, '"')[1..].starts_with(command)
        };
        let entries =
            self.0.iter().filter_map(|(&pid, calls)| Some((pid, &calls[calls.iter().position(is_entry)?..])));
        let (mut threads, mut deeds): (Vec<_>, _) = (entries.collect(), BTreeSet::new());
        while let Some((pid, calls)) = threads.pop() {
            for call in calls {
                if let Some((tid, calls)) = call.child().and_then(|tid| self.0.get_key_value(&tid)) {
                    threads.push((if call.arguments.contains("CLONE_THREAD") { pid } else { *tid }, calls));
                }
                let succeeded = !call.result.starts_with('-') || call.result.contains("EINPROGRESS");
                deeds.extend(call.act().map(|act| Deed { pid, act, succeeded }));
            }
        }
        deeds
    }
}

impl Call {
    /// `7 /* 4321 in strace's PID NS */`
    fn child(&self) -> Option<u32> {
        self.result.split_once("/* ")?.1.split(' ').next()?.parse().ok()
    }

    fn act(&self) -> Option<Act> {
        let (given, folders) = (strings(&self.arguments, '"'), strings(&self.arguments, '<'));
        let named = || tidy(&Path::new(folders.first().map_or("", String::as_str)).join(&given[0]));
        match self.name.as_str() {
            "open" | "openat" | "openat2" | "creat" => {
                let opened = strings(&self.result, '<').pop().filter(|path| path.starts_with('/'));
                let writes =
                    ["O_WRONLY", "O_RDWR", "creat("].iter().any(|flag| self.arguments.contains(flag));
                Some(Act::Open { path: opened.unwrap_or_else(named), writes })
            }
            "execve" | "execveat" => {
                Some(Act::Exec { path: named(), args: given.iter().skip(2).cloned().collect() })
            }
            "connect" if self.arguments.contains("AF_UNIX") => Some(Act::Connect(given[0].clone())),
            "connect" if self.arguments.contains("AF_INET") => {
                let port = self.arguments.split_once("port=htons(")?.1.split(')').next()?.parse().unwrap();
                let host: IpAddr = given[0].parse().unwrap();
                Some(Act::Connect(SocketAddr::new(host.to_canonical(), port).to_string()))
            }
            _ => None,
        }
    }
}

/// The strings in quotes, or the descriptors' paths in angle brackets.
fn strings(text: &str, opening: char) -> Vec<String> {
    static HEX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"["<]((?:\\x[0-9a-f]{2})*)[">]"#).unwrap());
    let decode = |hex: &str| {
        hex.split("\\x").skip(1).map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect::<Vec<_>>()
    };
    let found = HEX.captures_iter(text).filter(|found| found[0].starts_with(opening));
    found.map(|found| String::from_utf8_lossy(&decode(&found[1])).into_owned()).collect()
}

/// Without `.` and `..`.
fn tidy(path: &Path) -> String {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = tidied.pop(),
            component => tidied.push(component),
        }
    }
    tidied.to_str().unwrap().to_owned()
}
