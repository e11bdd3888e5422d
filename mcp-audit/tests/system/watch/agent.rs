//! A running `mcp-audit watch`, and what it has said.
#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::SystemTime;

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use serde_json::Value;

use super::engine::{Engine, WAIT_LIMIT, signal};

pub(crate) struct Agent {
    pub process: Child,
    incoming: Receiver<(Value, SystemTime)>,
    /// Each line so far, with the time at which it came.
    pub lines: Vec<(Value, SystemTime)>,
}

impl Agent {
    /// Returns once it is ready.
    pub(crate) fn start(engine: Option<&Engine>, args: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-audit"));
        command
            .args(["watch", "--metrics", "127.0.0.1:0"])
            .args(args)
            .envs(engine.map(|it| ("DOCKER_HOST", it.host())));
        Self::spawn(&mut command)
    }

    /// The same, for a whole command line.
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, incoming)) = (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        let parse = |line: String| (serde_json::from_str(&line).unwrap(), SystemTime::now());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).map(parse).try_for_each(|line| sender.send(line))
        });
        let mut agent = Self { process, incoming, lines: Vec::new() };
        agent.wait_for("ready", "");
        agent
    }

    /// The lines of one event about one container, or with no name about any.
    pub(crate) fn said<'a>(&'a self, event: &'a str, container: &'a str) -> impl Iterator<Item = &'a Value> {
        let lines = self.lines.iter().map(|(line, _)| line);
        lines.filter(move |line| {
            line["event"] == event && (container.is_empty() || line["container"] == container)
        })
    }

    /// Those lines as `KIND SUBJECT`, sorted.
    pub(crate) fn subjects(&self, event: &str, container: &str) -> Vec<String> {
        let words = |line: &Value| ["kind", "subject"].map(|key| line[key].as_str().unwrap()).join(" ");
        let mut subjects: Vec<String> = self.said(event, container).map(words).collect();
        subjects.sort();
        subjects
    }

    pub(crate) fn wait_for(&mut self, event: &str, container: &str) -> Value {
        self.wait_for_many(1, event, container)
    }

    /// Returns the last of them.
    pub(crate) fn wait_for_many(&mut self, count: usize, event: &str, container: &str) -> Value {
        loop {
            self.catch_up();
            if let Some(line) = self.said(event, container).nth(count - 1) {
                return line.clone();
            }
            let line = self.incoming.recv_timeout(WAIT_LIMIT);
            self.lines
                .push(line.unwrap_or_else(|_| panic!("{event} of {container:?} was not said {count} times")));
        }
    }

    pub(crate) fn catch_up(&mut self) {
        self.lines.extend(self.incoming.try_iter());
    }

    /// Each sample by its name and labels, without `mcp_audit_`.
    pub(crate) fn metrics(&self) -> BTreeMap<String, u64> {
        let address = self.said("ready", "").next().unwrap()["metrics"].as_str().unwrap();
        let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        stream
            .write_all(b"GET /metrics HTTP/1.0\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut page))
            .unwrap();
        let samples = page.lines().filter_map(|line| line.strip_prefix("mcp_audit_")?.rsplit_once(' '));
        samples.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
    }

    /// The process that judges, which is its only child that is not root.
    pub(crate) fn worker(&self) -> Pid {
        let all = procfs::process::all_processes().unwrap().filter_map(|process| process.ok()?.status().ok());
        let children: Vec<_> =
            all.filter(|it| it.ppid == self.process.id() as i32 && it.ruid != 0).map(|it| it.pid).collect();
        assert_eq!(children.len(), 1);
        Pid::from_raw(children[0])
    }

    /// Its own and its worker's.
    pub(crate) fn pids(&self) -> [u32; 2] {
        [self.process.id(), self.worker().as_raw().unsigned_abs()]
    }

    pub(crate) fn stop(&mut self) -> i32 {
        signal(&self.process, Signal::SIGTERM);
        self.wait()
    }

    /// Returns its exit status, once all that it said has been read.
    pub(crate) fn wait(&mut self) -> i32 {
        loop {
            match self.incoming.recv_timeout(WAIT_LIMIT) {
                Ok(line) => self.lines.push(line),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => panic!("the agent does not end"),
            }
        }
        self.process.wait().unwrap().code().unwrap()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        if std::thread::panicking() {
            self.catch_up();
            self.lines.iter().rev().take(100).rev().for_each(|(line, _)| println!("{line}"));
        }
    }
}
