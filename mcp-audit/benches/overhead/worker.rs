//! The process that does the work. It reads orders from stdin, and answers each with a line.

use std::ffi::CString;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::cgroup::Cgroup;
use crate::server::Server;

const OPENS: u32 = 10_000;
const CALLS: u32 = 300;
const SYSTEM_CALLS: u32 = 200_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub(crate) enum Work {
    RepeatedOpen,
    NewOpen,
    NeighbourCall,
    NeighbourOpen,
    ServerStart,
    ServerCall,
    NamedCall,
    Flood,
    Fleet,
    Churn,
    Site,
    Changes,
}

impl Work {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::RepeatedOpen => "open and close, one file again and again",
            Self::NewOpen => "open and close, a new file each time",
            Self::NeighbourCall => "`getppid` by an untraced neighbour",
            Self::NeighbourOpen => "open and close by an untraced neighbour",
            Self::ServerStart => "a real server's start",
            Self::ServerCall => "a real server's tool call",
            Self::NamedCall => "the same under `watch`, with and without naming it",
            Self::Flood => "one core opening new files",
            Self::Fleet => "many containers under `watch`",
            Self::Churn => "containers coming and going under `watch`",
            Self::Site => "`report` and `query` on many manifests",
            Self::Changes => "`diff` and `report` on many changed tools",
        }
    }

    /// How many times a sample does it.
    pub(crate) fn repeats(self) -> u32 {
        match self {
            Self::RepeatedOpen | Self::NewOpen | Self::NeighbourOpen => OPENS,
            Self::NeighbourCall => SYSTEM_CALLS,
            Self::ServerCall | Self::NamedCall => CALLS,
            Self::ServerStart | Self::Flood | Self::Fleet | Self::Churn | Self::Site | Self::Changes => 1,
        }
    }

    pub(crate) fn needs_server(self) -> bool {
        matches!(self, Self::ServerStart | Self::ServerCall | Self::NamedCall | Self::Fleet)
    }

    pub(crate) fn is_a_neighbours(self) -> bool {
        matches!(self, Self::NeighbourCall | Self::NeighbourOpen)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Answered with the cgroup in which the work will run.
    Prepare(Work),
    /// Answered with how long it took.
    Do(Work),
    /// Answered with how many files were opened.
    Flood(Duration),
}

pub(crate) struct Worker {
    process: Child,
    answers: BufReader<ChildStdout>,
    _cgroup: Cgroup,
}

impl Worker {
    /// `launcher` is the command that runs it, if any.
    pub(crate) fn start(launcher: &[&str]) -> Result<Self> {
        let (cgroup, program) = (Cgroup::new(), std::env::current_exe()?);
        let words: Vec<&Path> = launcher.iter().map(Path::new).chain([&*program]).collect();
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .arg("--worker")
            .arg(cgroup.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command.spawn().with_context(|| format!("cannot run {}", words[0].display()))?;
        let answers = BufReader::new(process.stdout.take().context("stdout was piped")?);
        Ok(Self { process, answers, _cgroup: cgroup })
    }

    /// Its launcher's, if it has one.
    pub(crate) fn pid(&self) -> u32 {
        self.process.id()
    }

    pub(crate) fn ask<T: DeserializeOwned>(&mut self, order: &Order) -> Result<T> {
        let orders = self.process.stdin.as_mut().context("stdin was piped")?;
        orders.write_all(format!("{}\n", serde_json::to_string(order)?).as_bytes())?;
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, "a worker died");
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its stdin, at which it clears up and ends.
        let _ = self.process.wait();
    }
}

/// Files as deep as a package's modules are.
struct Files {
    paths: Vec<CString>,
    _folder: TempDir,
}

impl Files {
    fn make() -> Result<Self> {
        let folder = TempDir::new()?;
        let library = folder.path().join("node_modules/package/lib");
        fs::create_dir_all(&library)?;
        let make = |index| {
            let path = library.join(format!("module-{index}.js"));
            fs::write(&path, "")?;
            Ok(CString::new(path.into_os_string().into_vec())?)
        };
        Ok(Self { paths: (0..OPENS).map(make).collect::<Result<_>>()?, _folder: folder })
    }

    fn open(&self, index: u32) -> Result<()> {
        Ok(open(&*self.paths[index as usize], OFlag::O_RDONLY, Mode::empty()).map(drop)?)
    }
}

pub(crate) fn serve(cgroup: &Path) -> Result<()> {
    fs::write(cgroup.join("cgroup.procs"), "0")?;
    let (files, mut server) = (Files::make()?, None);
    for line in std::io::stdin().lines() {
        let answer = match serde_json::from_str(&line?)? {
            Order::Prepare(work) => {
                serde_json::to_string(&prepare(work, &mut server)?.unwrap_or(cgroup.into()))
            }
            Order::Do(work) => serde_json::to_string(&time(work, &files, server.as_mut())?),
            Order::Flood(duration) => serde_json::to_string(&flood(duration)?),
        };
        println!("{}", answer?);
    }
    Ok(())
}

fn prepare(work: Work, server: &mut Option<Server>) -> Result<Option<PathBuf>> {
    if !work.needs_server() {
        return Ok(None);
    }
    let server = match server {
        Some(server) => server,
        None => server.insert(Server::sandbox()?),
    };
    match work {
        Work::ServerStart => server.stop()?,
        _ if !server.is_running() => server.start()?,
        _ => {}
    }
    Ok(Some(server.cgroup()))
}

fn time(work: Work, files: &Files, mut server: Option<&mut Server>) -> Result<Duration> {
    let start = Instant::now();
    for index in 0..work.repeats() {
        match (work, &mut server) {
            (Work::ServerStart, Some(server)) => server.start()?,
            (Work::ServerCall | Work::NamedCall, Some(server)) => server.call()?,
            (Work::NeighbourCall, _) => _ = nix::unistd::getppid(),
            (Work::NewOpen, _) => files.open(index)?,
            _ => files.open(0)?,
        }
    }
    Ok(start.elapsed())
}

/// Each temporary file has a new name, and none needs removing.
fn flood(duration: Duration) -> Result<u64> {
    let (start, mut opened) = (Instant::now(), 0);
    while start.elapsed() < duration {
        open(c"/dev/shm", OFlag::O_TMPFILE | OFlag::O_WRONLY, Mode::S_IRUSR)?;
        opened += 1;
    }
    Ok(opened)
}
