//! An ordinary user with a home, and an MCP client of theirs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::gateway::bench::Bench;
use crate::support::{Output, Package, audit_quickly, fixtures, provided, run, succeed};

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_mcp-audit");
pub(super) const USER: u32 = 54321;
const NONE: Option<&str> = None;

pub(crate) struct Laptop {
    pub home: PathBuf,
    /// Where the user works, and the client starts servers.
    pub project: PathBuf,
    pub internet: Bench,
}

/// Runs `test` on a thread from which the user can reach the tests' programs, though they are in another's home.
pub(crate) fn on_a_laptop(test: impl FnOnce(&Laptop) + Send) {
    let folder = TempDir::new().unwrap();
    let (home, empty) = (folder.path().join("home"), folder.path().join("empty"));
    let laptop = Laptop { project: home.join("project"), home, internet: Bench::answering() };
    for folder in [folder.path(), &laptop.project, &empty, laptop.internet.folder.path()] {
        fs::create_dir_all(folder).unwrap();
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
    }
    laptop.own();
    let inside = || {
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
        for program in [PROGRAM.into(), provided("MCP_AUDIT_TEST_NODE_MODULES")] {
            let is_shut = |it: &&Path| it.metadata().unwrap().permissions().mode() & 1 == 0;
            // An overlay's root has the mode of its first layer.
            if let Some(shut) = Path::new(&program).ancestors().filter(is_shut).last() {
                let layers = format!("lowerdir={}:{}", empty.display(), shut.display());
                mount(Some("overlay"), shut, Some("overlay"), MsFlags::MS_RDONLY, Some(&*layers)).unwrap();
            }
        }
        test(&laptop);
    };
    std::thread::scope(|scope| drop(scope.spawn(inside)));
}

impl Laptop {
    /// Gives the user all that is in their home.
    pub(crate) fn own(&self) {
        for entry in walkdir::WalkDir::new(&self.home) {
            lchown(entry.unwrap().path(), Some(USER), Some(USER)).unwrap();
        }
    }

    /// A file of the user's, by its path from their home.
    pub(crate) fn write(&self, path: &str, text: &str) -> String {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        self.own();
        path.to_str().unwrap().into()
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.home.join(path)).unwrap_or_default()
    }

    /// A program run by the user, who trusts only the test's internet once they are on it.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.uid(USER).gid(USER).current_dir(&self.project).env("HOME", &self.home).env("NO_COLOR", "1");
        let is_roots = |name: &String| name.starts_with("SUDO_") || name.starts_with("XDG_");
        for name in env::vars().map(|(name, _)| name).filter(is_roots) {
            command.env_remove(name);
        }
        let netns = |path: &str| fs::read_link(format!("/proc/{path}/ns/net")).unwrap();
        if netns("thread-self") != netns("self") {
            command.env("SSL_CERT_FILE", self.internet.folder.path().join("authority.pem"));
            for name in ["http_proxy", "https_proxy", "all_proxy"] {
                command.env_remove(name).env_remove(name.to_uppercase());
            }
        }
        command
    }

    pub(crate) fn mcp_audit(&self, args: &[&str]) -> Output {
        run(self.command(PROGRAM).args(args))
    }

    /// Audits a package, and gives the user it and its manifest.
    pub(crate) fn approve(&self, package: &Package, settings: &str) -> Approved {
        let list = self.write("list.toml", &format!("[[server]]\ntarget = {:?}\n{settings}", package.path()));
        let audited = audit_quickly(&["--list", &list]);
        let name = audited.manifest().server.name;
        let manifest = self.write(&format!("{name}.json"), &fs::read_to_string(&audited.paths()[0]).unwrap());
        let folder = self.home.join(name).to_str().unwrap().to_owned();
        succeed(Command::new("cp").args(["-r", package.path(), &folder]));
        self.own();
        Approved { folder, manifest }
    }

    /// Installs a server while the registries can be reached.
    pub(crate) fn prepare(&self, args: &[&str]) {
        succeed(self.command(PROGRAM).args(["run", "--prepare"]).args(args));
    }

    /// Starts `mcp-audit run`, and greets the server.
    pub(crate) fn start(&self, args: &[&str], env: &[(&str, &str)]) -> Client {
        let mut command = self.command(PROGRAM);
        command.arg("run").args(args).envs(env.iter().copied()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut process = command.stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut client =
            Client { lines: BufReader::new(process.stdout.take().unwrap()), process, log, id: 0 };
        let who = json!({ "name": "test", "version": "1" });
        client.ask(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": who }),
        );
        client
    }

    /// Has an official SDK's client start this entry of a configuration and make these calls.
    pub(crate) fn drive(&self, language: &str, entry: &Value, calls: &Value) -> (Value, String) {
        let program = if language == "py" { provided("MCP_AUDIT_TEST_DSSE_PYTHON") } else { "node".into() };
        let mut client = self.command(&program);
        client
            .arg(fixtures(&format!("confine/client.{language}")))
            .args([entry.to_string(), calls.to_string()]);
        let output = run(client.env("NODE_PATH", provided("MCP_AUDIT_TEST_NODE_MODULES")));
        assert_eq!(output.code, 0, "{entry}: {}", output.stderr);
        (serde_json::from_str(&output.stdout).unwrap(), output.stderr)
    }
}

pub(crate) struct Approved {
    pub folder: String,
    pub manifest: String,
}

impl Approved {
    /// The words after `run`. Those of `more` that follow `--` are the server's.
    pub(crate) fn with<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        [&["--manifest", &self.manifest, &self.folder], more].concat()
    }
}

pub(crate) struct Client {
    pub process: Child,
    lines: BufReader<ChildStdout>,
    log: tempfile::NamedTempFile,
    id: u32,
}

impl Client {
    pub(crate) fn send(&mut self, line: &str) {
        let sent = writeln!(self.process.stdin.as_mut().unwrap(), "{line}");
        assert!(sent.is_ok(), "the server has ended: {}", self.log());
    }

    pub(crate) fn receive(&mut self) -> String {
        let mut line = String::new();
        assert!(self.lines.read_line(&mut line).unwrap() > 0, "the server has ended: {}", self.log());
        line
    }

    pub(crate) fn begin(&mut self, method: &str, params: Value) {
        self.id += 1;
        self.send(
            &json!({ "jsonrpc": "2.0", "id": self.id, "method": method, "params": params }).to_string(),
        );
    }

    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        serde_json::from_str::<Value>(&self.receive()).unwrap()["result"].take()
    }

    pub(crate) fn tools(&mut self) -> Vec<String> {
        let listed = self.ask("tools/list", json!({}));
        listed["tools"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
    }

    /// The reply's texts, a line each.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        let blocks = result["content"].as_array().unwrap().iter();
        Vec::from_iter(blocks.map(|it| it["text"].as_str().unwrap())).join("\n")
    }

    /// What `run` has written to stderr.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
