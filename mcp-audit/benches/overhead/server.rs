//! A published server in mcp-audit's own sandbox, with no gateway and so no network, and a minimal client.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::choices::RuntimeChoice;
use mcp_audit_model::layout::{Furnishing, WORK};
use mcp_audit_model::program::{self, Language};
use mcp_audit_supervisor::sandbox::{App, Runtimes, Sandbox};
use mcp_audit_targets::package::Installed;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub(crate) const TARGET: &str = "npm:@modelcontextprotocol/server-filesystem@2026.8.31";
const AS_OF: &str = "2026-12-01";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("overhead")
}

pub(crate) fn manifests() -> PathBuf {
    folder().join("manifests")
}

/// Has an audit put the server into a cache of the benchmark's own.
pub(crate) fn fetch() -> Result<()> {
    let mut audit = Command::new(env!("CARGO_BIN_EXE_mcp-audit"));
    audit.args(["audit", TARGET, "--as-of", AS_OF, "--runtime", "embedded", "--startup-only", "--idle", "0"]);
    audit.arg("--out").arg(manifests()).args(["--", "$WORK"]);
    let status = audit.env("MCP_AUDIT_CACHE", folder().join("cache")).stdout(Stdio::null()).status()?;
    ensure!(status.success(), "the audit of {TARGET} failed: {status}");
    Ok(())
}

pub(crate) struct Server {
    /// Its stdin, stdout and stderr, while it runs.
    pipes: Option<(File, BufReader<File>, File)>,
    command: program::Command,
    sandbox: Sandbox,
    _runtimes: Runtimes,
    _tokio: Runtime,
}

impl Server {
    pub(crate) fn sandbox() -> Result<Self> {
        let (tree, mut command) = installed()?;
        command.args.push(WORK.into());

        let tokio = Runtime::new()?;
        let runtimes = Runtimes::new(RuntimeChoice::Embedded, None, tokio.handle())?;
        let base = runtimes.for_language(Language::Node, &|_| {})?;
        let sandbox = Sandbox::start(&runtimes, &base, App::Over(&tree), Vec::new())?;
        sandbox.scratch.furnish(&Furnishing::file(
            format!("{WORK}/notes.txt"),
            b"Some notes.\n".to_vec(),
            0o644,
        ))?;
        Ok(Self { pipes: None, command, sandbox, _runtimes: runtimes, _tokio: tokio })
    }

    pub(crate) fn cgroup(&self) -> PathBuf {
        self.sandbox.cgroup.folder.clone()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.pipes.is_some()
    }

    /// From the launch to the list of tools.
    pub(crate) fn start(&mut self) -> Result<()> {
        let [stdin, stdout, stderr] = self.sandbox.launch(&self.command)?.map(File::from);
        self.pipes = Some((stdin, BufReader::new(stdout), stderr));
        self.request("initialize", greeting())?;
        self.request("tools/list", json!({}))
    }

    pub(crate) fn call(&mut self) -> Result<()> {
        self.request(
            "tools/call",
            json!({ "name": "read_text_file", "arguments": { "path": format!("{WORK}/notes.txt") } }),
        )
    }

    pub(crate) fn stop(&mut self) -> Result<()> {
        self.pipes = None;
        self.sandbox.kill().map(drop)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<()> {
        let (stdin, stdout, _) = self.pipes.as_mut().context("the server is not running")?;
        stdin.write_all(request(method, params).as_bytes())?;
        let mut line = String::new();
        stdout.read_line(&mut line)?;
        check_reply(&line)
    }
}

/// The folder that it was fetched into, and the command that runs it there.
pub(crate) fn installed() -> Result<(PathBuf, program::Command)> {
    let mut files = walkdir::WalkDir::new(folder().join("cache/trees")).max_depth(3).into_iter().flatten();
    let description =
        files.find(|file| file.file_name() == "installed.json").context("nothing was fetched")?;
    let command = serde_json::from_slice::<Installed>(&fs::read(description.path())?)?.entry;
    Ok((description.path().with_file_name("app"), command))
}

pub(crate) fn greeting() -> Value {
    let client = json!({ "name": "overhead", "version": "1" });
    json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client })
}

pub(crate) fn request(method: &str, params: Value) -> String {
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
}

pub(crate) fn check_reply(line: &str) -> Result<()> {
    ensure!(
        line.contains(r#""result":"#) && !line.contains(r#""isError":true"#),
        "a request failed: {line:?}"
    );
    Ok(())
}
