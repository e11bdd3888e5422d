//! Many containers of a real server under steady tool calls: unwatched, under `watch`, and under a strace each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::layout::APP;
use mcp_audit_supervisor::sandbox::cgroup;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::Mode;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::contenders::{Contender, Sample, cgroup_time, process_time};
use crate::engine::{self, Engine, IMAGE, output, wait_until};
use crate::footprint::Footprint;
use crate::report::{self, Round};
use crate::server;

/// How long one sample lasts.
const WINDOW: Duration = Duration::from_secs(2);
const WARM_UP: Duration = Duration::from_secs(20);
/// A server reads these in turn, so that the kernel has few repeats to drop.
const FILES: u64 = 2000;
/// Every so many calls, a server reads a `.env` whose path names its container, and that is drift.
const DRIFT_EVERY: u64 = 10;
/// Fewer than the alerts that one container may raise.
const SECRETS: u64 = 50;
/// strace takes part in one round of this many.
const SLOW_EVERY: usize = 4;

/// Each is a container and a path.
type Alerts = BTreeSet<(String, String)>;

struct Member {
    name: String,
    pid: String,
    cgroup: PathBuf,
    requests: File,
    replies: BufReader<File>,
    calls: u64,
}

impl Member {
    /// Its input and output are pipes of ours, so that the engine's copying of them does not hide the cost.
    fn start(engine: &Engine, number: usize) -> Result<Self> {
        let (name, own) = (format!("mcp-{number}"), engine.file(&format!("members/{number}")));
        for secret in 0..SECRETS {
            fs::create_dir_all(own.join(secret.to_string()))?;
            fs::write(own.join(format!("{secret}/.env")), "A=b\n")?;
        }
        let pipe = |name| {
            nix::unistd::mkfifo(&own.join(name), Mode::S_IRWXU)?;
            anyhow::Ok(File::options().read(true).write(true).open(own.join(name))?)
        };
        let (requests, replies, (tree, command)) =
            (pipe("in")?, BufReader::new(pipe("out")?), server::installed()?);
        let mounts =
            [(&tree, APP), (&engine.file("files"), "/data/files"), (&own, &format!("/data/{number}"))];
        let mut run = engine.run(&name);
        run.args(["--detach", "--network=host"])
            .args(mounts.map(|(from, to)| format!("--volume={}:{to}", from.display())));
        let launch = format!(r#"exec "$@" /data </data/{number}/in >/data/{number}/out"#);
        let id = output(run.args([IMAGE, "sh", "-c", &launch, "sh"]).args(command.args));
        let cgroup = cgroup::unified()?.join("docker").join(&id);
        let cgroup = if cgroup.exists() {
            cgroup
        } else {
            cgroup::unified()?.join(format!("system.slice/docker-{id}.scope"))
        };
        let pid = fs::read_to_string(cgroup.join("cgroup.procs"))?.trim().into();
        let mut member = Self { name, pid, cgroup, requests, replies, calls: 0 };
        member.send("initialize", server::greeting())?;
        member.receive()?;
        Ok(member)
    }

    fn send(&mut self, method: &str, params: Value) -> Result<()> {
        Ok(self.requests.write_all(server::request(method, params).as_bytes())?)
    }

    fn receive(&mut self) -> Result<()> {
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        server::check_reply(&line)
    }

    /// Notes the alert that the call must cause, if any.
    fn call(&mut self, number: usize, due: &mut Alerts) -> Result<()> {
        self.calls += 1;
        let mut path = format!("/data/files/{}.txt", self.calls % FILES);
        if self.calls.is_multiple_of(DRIFT_EVERY) {
            path = format!("/data/{number}/{}/.env", self.calls / DRIFT_EVERY % SECRETS);
            due.insert((self.name.clone(), path.clone()));
        }
        self.send("tools/call", json!({ "name": "read_text_file", "arguments": { "path": path } }))
    }
}

/// What the agent did in all the rounds at one size.
#[derive(Default)]
struct Tally {
    seconds: f64,
    cpu: f64,
    events: u64,
    lost: u64,
    due: usize,
    missed: usize,
    misattributed: usize,
    delays: Vec<f64>,
    footprint: Footprint,
}

struct Fleet<'a> {
    engine: &'a Engine,
    members: Vec<Member>,
}

impl Fleet<'_> {
    /// Keeps one call under way in every container. Returns the sample, the time taken and the alerts due.
    fn drive(&mut self, window: Duration, observers: &[u32]) -> Result<(Sample, f64, Alerts)> {
        let cpu = |members: &[Member]| {
            let times = members.iter().map(|member| cgroup_time(&member.cgroup));
            times.chain(observers.iter().map(|pid| process_time(*pid))).sum::<Result<Duration>>()
        };
        let (before, start, mut due) = (cpu(&self.members)?, Instant::now(), BTreeSet::new());
        let (mut calls, mut busy) = (0, self.members.len());
        self.members.iter_mut().enumerate().try_for_each(|(number, member)| member.call(number, &mut due))?;
        while busy > 0 {
            let pipes = self
                .members
                .iter()
                .map(|member| PollFd::new(member.replies.get_ref().as_fd(), PollFlags::POLLIN));
            let mut pipes: Vec<_> = pipes.collect();
            ensure!(poll(&mut pipes, 60_000_u16)? > 0, "the servers have stopped answering");
            let ready: Vec<_> = (0..pipes.len()).filter(|index| pipes[*index].any() == Some(true)).collect();
            for number in ready {
                self.members[number].receive()?;
                calls += 1;
                if start.elapsed() < window {
                    self.members[number].call(number, &mut due)?
                } else {
                    busy -= 1
                }
            }
        }
        let seconds = start.elapsed().as_secs_f64();
        let cpu = (cpu(&self.members)? - before).as_secs_f64();
        Ok((Sample { wall: seconds / f64::from(calls), cpu: cpu / f64::from(calls) }, seconds, due))
    }

    fn watched(&mut self, tally: &mut Tally) -> Result<Sample> {
        let baseline = server::manifests().display().to_string();
        let args = ["--container=mcp-*", "--enforce", "--baseline", &baseline, "--manifest", server::TARGET];
        let mut agent = Agent::start(Some(self.engine), &args);
        agent.wait_for_many(self.members.len(), "attached-late", "");
        let pids = agent.pids();
        let cpu = || pids.into_iter().map(process_time).sum::<Result<Duration>>();
        let before = cpu()?;
        let (sample, seconds, due) = self.drive(WINDOW, &pids)?;
        // Its last round falls after the last reply.
        std::thread::sleep(Duration::from_millis(100));
        tally.cpu += (cpu()? - before).as_secs_f64();
        tally.footprint = tally.footprint.max(Footprint::of(&pids)?);
        agent.stop();

        let counts = &agent.wait_for("stopped", "")["counts"];
        let count = |name: &str| counts[name].as_u64().context("a count is missing");
        tally.lost += count("lost")? + count("cut")? + count("unreadable")? + count("undecoded")?;
        (tally.events, tally.seconds) = (tally.events + count("events")?, tally.seconds + seconds);
        let mut alerted = BTreeSet::new();
        for (line, came) in agent.lines.iter().filter(|(line, _)| line["event"] == "drift") {
            let [container, subject, time] =
                ["container", "subject", "time"].map(|key| line[key].as_str().unwrap_or_default());
            let delay = came.duration_since(SystemTime::from(time.parse::<jiff::Timestamp>()?))?;
            tally.delays.push(delay.as_secs_f64());
            if line["access"] == "read" || !due.contains(&(container.into(), subject.into())) {
                alerted.insert((container.to_owned(), subject.to_owned()));
            }
        }
        tally.due += due.len();
        tally.missed += due.difference(&alerted).count();
        tally.misattributed += alerted.difference(&due).count();
        Ok(sample)
    }

    /// strace can install its seccomp filter only in a process that it starts, and these are running.
    fn straced(&mut self) -> Result<Sample> {
        let attach = |member: &Member| {
            let mut strace = Command::new("strace");
            strace
                .args(&Contender::Strace.launcher()[1..])
                .args(["-p", &member.pid])
                .stdin(Stdio::null())
                .spawn()
        };
        let mut straces = self.members.iter().map(attach).collect::<Result<Vec<Child>, _>>()?;
        for member in &self.members {
            let is_traced = |task: fs::DirEntry| {
                fs::read_to_string(task.path().join("status")).is_ok_and(|it| !it.contains("TracerPid:\t0"))
            };
            let tasks = || fs::read_dir(format!("/proc/{}/task", member.pid)).into_iter().flatten().flatten();
            wait_until("strace has attached", || tasks().all(is_traced));
        }
        let sample = self.drive(WINDOW, &straces.iter().map(Child::id).collect::<Vec<_>>());
        straces.iter().for_each(|strace| engine::signal(strace, nix::sys::signal::Signal::SIGTERM));
        straces.iter_mut().try_for_each(|strace| strace.wait().map(drop))?;
        Ok(sample?.0)
    }

    fn round(&mut self, number: usize, tally: &mut Tally) -> Result<Round> {
        let mut order = vec![Contender::Untraced, Contender::McpAudit];
        order.extend(number.is_multiple_of(SLOW_EVERY).then_some(Contender::Strace));
        if (number + number / SLOW_EVERY) % 2 == 1 {
            order.reverse();
        }
        let mut round = BTreeMap::new();
        for contender in order {
            let sample = match contender {
                Contender::McpAudit => self.watched(tally)?,
                Contender::Strace => self.straced()?,
                _ => self.drive(WINDOW, &[])?.0,
            };
            round.insert(contender, sample);
        }
        Ok(round)
    }
}

/// Measures a tenth of the containers, and then all.
pub(crate) fn run(containers: usize, rounds: usize) -> Result<()> {
    let engine = Engine::start();
    fs::create_dir(engine.file("files"))?;
    (0..FILES).try_for_each(|file| fs::write(engine.file(&format!("files/{file}.txt")), "Some notes.\n"))?;
    let (mut fleet, mut tallies) = (Fleet { engine: &engine, members: Vec::new() }, Vec::new());
    for (size, rounds) in [(containers.div_ceil(10), rounds.div_ceil(4)), (containers, rounds)] {
        for number in fleet.members.len()..size {
            fleet.members.push(Member::start(&engine, number)?);
        }
        fleet.drive(WARM_UP, &[])?;
        let mut tally = Tally::default();
        let rounds = (0..rounds).map(|number| fleet.round(number, &mut tally)).collect::<Result<Vec<_>>>()?;
        report::contenders(&format!("a tool call, with {size} containers busy"), &rounds);
        report::machine()?;
        tallies.push((size, tally));
    }
    println!("\n### the agent\n");
    println!(
        "| Containers | Events a second | Lost | Alerts due | Missed | Misattributed | Share of a core | CPU an event | Memory | Maps, ring included | Act to alert: median | 99th percentile | Worst |"
    );
    println!("{}|", "|---".repeat(13));
    for (size, Tally { seconds, cpu, events, lost, due, missed, misattributed, mut delays, footprint }) in
        tallies
    {
        ensure!(!delays.is_empty(), "nothing was alerted");
        delays.sort_by(f64::total_cmp);
        let [median, high, worst] = [0.5, 0.99, 1.0]
            .map(|share| report::duration(delays[((delays.len() - 1) as f64 * share).ceil() as usize]));
        let (rate, share, each) =
            (events as f64 / seconds, 100.0 * cpu / seconds, report::duration(cpu / events as f64));
        let [memory, maps] = [footprint.memory, footprint.map_bytes].map(|bytes| bytes >> 20);
        println!(
            "| {size} | {rate:.0} | {lost} | {due} | {missed} | {misattributed} | {share:.1}% | {each} | {memory} MB | {maps} MB | {median} | {high} | {worst} |"
        );
    }
    Ok(())
}
