//! What `run` costs, beside the bare server, `npx` and sandbox-runtime.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::manifest::store;
use nix::sched::{CloneFlags, unshare};
use serde_json::{Value, json};

use crate::engine::{apart, output};
use crate::report::{duration, interval, median, sorted};
use crate::server::{check_reply, greeting, request};

const PROGRAM: &str = env!("CARGO_BIN_EXE_mcp-audit");
const CONTENDERS: [&str; 4] = ["bare", "mcp-audit run", "npx", "sandbox-runtime"];
const CALLS: u32 = 200;
/// An address that looks public. It is on the loopback of the benchmark's own network.
const UPSTREAM: &str = "198.20.0.1";
/// It does as little as an API can, so that it hides nobody's cost.
const API: &str = r#"
const [key, cert] = ["key.pem", "cert.pem"].map((file) => require("fs").readFileSync(file));
const answer = (request, response) => request.resume().on("end", () => response.end('{"ok":true}'));
require("https").createServer({ key, cert }, answer).listen(443, () => console.log("ready"));
process.stdin.resume().on("end", process.exit);
"#;

struct Subject {
    title: &'static str,
    /// Each contender's command.
    commands: [Vec<String>; 4],
    call: Value,
}

pub(crate) fn run(rounds: u32) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (home, work) = (folder.path(), folder.path().join("work"));
    fs::create_dir(&work)?;
    fs::write(work.join("notes.txt"), "Some notes.\n")?;
    let files = json!({ "denyRead": [], "allowWrite": [work], "denyWrite": [] });
    // It lets a name lead to one of this machine's addresses only if that is listed too.
    let network = json!({ "allowedDomains": ["slack.com", UPSTREAM], "deniedDomains": [] });
    fs::write(home.join("srt.json"), json!({ "filesystem": files, "network": network }).to_string())?;
    let reading = json!({ "name": "read_text_file", "arguments": { "path": work.join("notes.txt") } });
    let posting = json!({ "name": "slack_post_message", "arguments": { "channel_id": "C1", "text": "hi" } });
    let settings = ["--env", "SLACK_BOT_TOKEN", "--env", "SLACK_TEAM_ID"];
    let subjects = [
        Subject {
            title: "server-filesystem, reading a file",
            commands: install(home, "server-filesystem", &[], &[&work.to_string_lossy()])?,
            call: reading,
        },
        Subject {
            title: "server-slack, posting over HTTPS",
            commands: install(home, "server-slack", &settings, &[])?,
            call: posting,
        },
    ];
    apart(|| {
        let _api = upstream(home)?;
        subjects.iter().try_for_each(|subject| measure(subject, home, rounds))
    })
}

/// Fills `run`'s cache and npx's with the surveyed version.
fn install(home: &Path, name: &str, flags: &[&str], args: &[&str]) -> Result<[Vec<String>; 4]> {
    let surveyed =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../manifests/npm/@modelcontextprotocol").join(name);
    let path = fs::read_dir(surveyed)?.flatten().map(|it| it.path()).max().context("it is not surveyed")?;
    let server = store::load(&path)?.server;
    let (package, manifest) = (format!("{}@{}", server.name, server.version), path.to_string_lossy());
    let (npx, approval) = (["npx", "-y", &package], ["--manifest", &manifest, "--"]);
    output(user(home, PROGRAM).args(["run", "--prepare"]).args(approval).args(npx));
    let find = ["-y", "--package", &package, "-c", &format!("readlink -f $(which mcp-{name})")];
    let script = output(user(home, "npx").args(find));
    let modules = env::var("MCP_AUDIT_TEST_NODE_MODULES").context("run this through `cargo xtask bench`")?;
    let srt = [&format!("{modules}/.bin/srt"), "--settings", "srt.json", "env", "NODE_USE_ENV_PROXY=1"];
    let (bare, held) = (["node", &script], [&[PROGRAM, "run"], flags, &approval, &npx].concat());
    let commands = [&bare[..], &held, &["npx", "--offline", "-y", &package], &[&srt[..], &bare].concat()];
    Ok(commands.map(|command| command.iter().chain(args).map(ToString::to_string).collect()))
}

fn user(home: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(home).env("npm_config_cache", home.join("npm"));
    command.env("XDG_CACHE_HOME", home.join("cache")).env("XDG_STATE_HOME", home.join("state"));
    command.env("SLACK_BOT_TOKEN", "the-benchmarks-token-0123456789").env("SLACK_TEAM_ID", "T1");
    command
}

/// Makes `slack.com` a server of this thread's own network.
fn upstream(home: &Path) -> Result<Client> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    let script = format!(
        "mount --make-rprivate / && echo '127.0.0.1 localhost\n{UPSTREAM} slack.com' > hosts
         mount --bind hosts /etc/hosts && ip address add {UPSTREAM} dev lo
         openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
           -subj /CN=slack.com -addext subjectAltName=DNS:slack.com -addext basicConstraints=CA:FALSE"
    );
    output(user(home, "sh").args(["-ec", &script]));
    let mut api = Client::start(user(home, "node").args(["-e", API]))?;
    ensure!(api.lines.read_line(&mut String::new())? > 0, "the upstream did not start");
    Ok(api)
}

fn measure(subject: &Subject, home: &Path, count: u32) -> Result<()> {
    let round = |number: u32| {
        let mut samples = [[0.0; 3]; 4];
        for index in (0..4).map(|index| (index + number as usize) % 4) {
            samples[index] =
                sample(&subject.commands[index], &subject.call, home).context(CONTENDERS[index])?;
        }
        anyhow::Ok(samples)
    };
    // This one fills the caches.
    round(0)?;
    let rounds = (0..count).map(round).collect::<Result<Vec<_>>>()?;
    println!("\n### {}\n", subject.title);
    println!("| | Start | ÷ bare | A call | ÷ bare | Memory beside the server |\n|---|---|---|---|---|---|");
    for (index, name) in CONTENDERS.iter().enumerate() {
        let typical = |figure: usize| median(&sorted(rounds.iter().map(|round| round[index][figure])));
        let ratio = |figure: usize| interval(rounds.iter().map(|it| it[index][figure] / it[0][figure]));
        let [start, call] = [0, 1].map(|figure| format!("{} | {}", duration(typical(figure)), ratio(figure)));
        println!("| {name} | {start} | {call} | {:.1} MB |", typical(2) / 1e6);
    }
    Ok(())
}

/// Seconds to the list of tools, seconds for a call, and the bytes of all processes but the server.
fn sample(words: &[String], call: &Value, home: &Path) -> Result<[f64; 3]> {
    let mut command = user(home, &words[0]);
    command.args(&words[1..]).env("NODE_EXTRA_CA_CERTS", home.join("cert.pem"));
    if call["name"] == "read_text_file" {
        // With it, Node reads its whole trust store before it starts.
        command.env_remove("NODE_EXTRA_CA_CERTS");
    }
    let began = Instant::now();
    let mut client = Client::start(command.stderr(Stdio::null()))?;
    client.ask("initialize", greeting())?;
    client.ask("tools/list", json!({}))?;
    let start = began.elapsed().as_secs_f64();
    let mut calls = |count| (0..count).try_for_each(|_| client.ask("tools/call", call.clone()));
    calls(CALLS / 10)?;
    let began = Instant::now();
    calls(CALLS)?;
    let call = (began.elapsed() / CALLS).as_secs_f64();
    Ok([start, call, beside_the_server(client.process.id())?])
}

/// Resident memory, with the pages that processes share counted once.
fn beside_the_server(pid: u32) -> Result<f64> {
    let process = procfs::process::Process::new(pid as i32)?;
    let children = Vec::from_iter(process.tasks()?.flatten().flat_map(|task| task.children()).flatten());
    if children.is_empty() && process.stat()?.comm.starts_with(['n', 'M']) {
        return Ok(0.0);
    }
    let own = process.smaps_rollup()?.memory_map_rollup.0[0].extension.map["Pss"];
    children.into_iter().map(beside_the_server).sum::<Result<f64>>().map(|sum| sum + own as f64)
}

struct Client {
    process: Child,
    lines: BufReader<ChildStdout>,
}

impl Client {
    fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Self { lines: BufReader::new(process.stdout.take().context("it has a pipe")?), process })
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<()> {
        self.process
            .stdin
            .as_mut()
            .context("it has a pipe")?
            .write_all(request(method, params).as_bytes())?;
        let mut line = String::new();
        self.lines.read_line(&mut line)?;
        ensure!(!line.contains(r#"\"error\""#), "a call failed: {line}");
        check_reply(&line)
    }
}

impl Drop for Client {
    /// Waiting closes its stdin.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
