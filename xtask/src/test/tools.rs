//! The outside programs that the tests and linters use, each pinned and installed once.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::shell;

const DEBIAN: [&str; 19] = [
    "bubblewrap",
    "chromium",
    "curl",
    "docker-registry",
    "g++",
    "gcc",
    "git",
    "make",
    "mariadb-client-core",
    "mariadb-server-core",
    "openssl",
    "podman",
    "postgresql",
    "redis-server",
    "ripgrep",
    "shellcheck",
    "socat",
    "strace",
    "zip",
];
const NPM: [&str; 10] = [
    "@anthropic-ai/sandbox-runtime@0.0.78",
    "@eslint/js@9",
    "@microsoft/jest-sarif@1.0.0-beta.0",
    "@modelcontextprotocol/sdk@1",
    "@types/node@22",
    "ajv@6.15.0",
    "axe-core@4.14.1",
    "eslint@9",
    "globals@16",
    "typescript@5",
];
const PYTHON: [&str; 4] = ["mcp>=1,<2", "mypy>=1,<2", "ruff>=0.12,<0.15", "securesystemslib[crypto]>=1,<2"];

pub(crate) struct Tools {
    /// The prefix of Node 22.
    pub node: PathBuf,
    /// The prefix of uv and actionlint.
    pub programs: PathBuf,
    /// The prefix of kube-apiserver, etcd and kubectl.
    pub kubernetes: PathBuf,
    pub node_modules: PathBuf,
    /// A virtual environment.
    pub python: PathBuf,
}

impl Tools {
    pub(crate) fn install() -> Result<Self> {
        shell::apt(&DEBIAN)?;
        let tools = Self {
            node: shell::conda("node-22", &["nodejs=22"])?,
            programs: shell::conda("programs", &["uv", "actionlint"])?,
            kubernetes: shell::conda(
                "kubernetes",
                &["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"],
            )?,
            node_modules: shell::tools()?.join("npm/node_modules"),
            python: shell::tools()?.join("python"),
        };
        once(&shell::tools()?.join("npm"), "npm", &NPM, |folder| {
            let mut npm = tools.command("npm");
            shell::run(
                npm.args(["install", "--silent", "--ignore-scripts", "--prefix"]).arg(folder).args(NPM),
            )
        })?;
        once(&tools.python, "PyPI", &PYTHON, |folder| {
            shell::run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
            shell::run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(PYTHON))
        })?;
        Ok(tools)
    }

    /// PATH with Node 22 and uv first.
    pub(super) fn path(&self) -> OsString {
        let ours = [self.node.join("bin"), self.programs.join("bin")];
        let theirs = env::var_os("PATH").unwrap_or_default();
        env::join_paths(ours.into_iter().chain(env::split_paths(&theirs))).unwrap_or(theirs)
    }

    pub(super) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(shell::root()).env("PATH", self.path());
        command
    }

    /// Where the tests find these.
    pub(crate) fn variables(&self) -> [(&'static str, OsString); 5] {
        [
            ("PATH", self.path()),
            ("MCP_AUDIT_TEST_NODE_MODULES", self.node_modules.clone().into()),
            ("MCP_AUDIT_TEST_ACTIONLINT", self.programs.join("bin/actionlint").into()),
            ("MCP_AUDIT_TEST_KUBERNETES", self.kubernetes.join("bin").into()),
            ("MCP_AUDIT_TEST_DSSE_PYTHON", self.python.join("bin/python").into()),
        ]
    }
}

/// Fills a folder, unless it was filled with these same packages before.
fn once(
    folder: &Path,
    source: &str,
    packages: &[&str],
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let (done, wanted) = (folder.join(".installed"), packages.join(" "));
    if fs::read_to_string(&done).ok().as_ref() != Some(&wanted) {
        shell::say(&format!("installing from {source}: {wanted}"));
        fs::create_dir_all(folder)?;
        install(folder)?;
        fs::write(done, wanted)?;
    }
    Ok(())
}
