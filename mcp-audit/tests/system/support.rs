//! Builds fixture packages, and runs the real binary on them.
#![allow(dead_code, reason = "each test module uses a part")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use mcp_audit_model::manifest::{Facts, Manifest, store};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Fixtures have nothing to wait for, so their tests shorten the idle and lingering time.
pub(crate) const BRIEFLY: [&str; 4] = ["--idle", "0.2", "--linger", "0.2"];
/// The same, for a test that later launches would add nothing to.
pub(crate) const QUICKLY: [&str; 5] = ["--idle", "0.2", "--linger", "0.2", "--quick"];

/// A file or folder under `tests/fixtures`.
pub(crate) fn fixtures(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

/// An npm package in a temporary folder.
pub(crate) struct Package {
    folder: TempDir,
    description: Value,
}

impl Package {
    /// Version 1.0.0 of `name`, whose program is the fixture `script`, with `./mcp.js` beside it.
    pub(crate) fn new(name: &str, script: &str) -> Self {
        let description = json!({ "name": name, "version": "1.0.0" });
        Self { folder: TempDir::new().unwrap(), description }
            .set("bin", json!("index.js"))
            .copy("index.js", script)
            .copy("mcp.js", "mcp.js")
    }

    /// Sets a field of its `package.json`.
    pub(crate) fn set(mut self, field: &str, value: Value) -> Self {
        self.description[field] = value;
        let description = self.description.to_string();
        self.write("package.json", &description)
    }

    pub(crate) fn copy(self, name: &str, fixture: &str) -> Self {
        self.write(name, &fs::read_to_string(fixtures(fixture)).unwrap())
    }

    pub(crate) fn write(self, name: &str, contents: &str) -> Self {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub(crate) fn path(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }
}

/// The binary, on the embedded runtime unless `--runtime` says otherwise.
pub(crate) fn command(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-audit"));
    command.current_dir(folder).env("MCP_AUDIT_RUNTIME", "embedded").env("NO_COLOR", "1");
    command
}

#[derive(Debug)]
pub(crate) struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub(crate) fn run(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// The trimmed stdout of a command that must succeed.
pub(crate) fn succeed(command: &mut Command) -> String {
    let output = run(command);
    assert_eq!(output.code, 0, "{command:?}: {output:?}");
    output.stdout.trim().into()
}

/// Runs `docker build`, and returns the image's id.
pub(crate) fn build_image(args: &[&str]) -> String {
    let mut build = Command::new("docker");
    succeed(build.args(["build", "--quiet", "--network=none"]).args(args).env("DOCKER_BUILDKIT", "0"))
}

/// A finished `mcp-audit audit`, and the folder that it ran in.
pub(crate) struct Audit {
    pub output: Output,
    pub folder: TempDir,
}

/// Runs `mcp-audit audit` in an empty folder, with the default waits.
pub(crate) fn audit(args: &[&str]) -> Audit {
    audit_with(args, |_| {})
}

pub(crate) fn audit_briefly(args: &[&str]) -> Audit {
    audit(&[&BRIEFLY, args].concat())
}

pub(crate) fn audit_quickly(args: &[&str]) -> Audit {
    audit(&[&QUICKLY, args].concat())
}

pub(crate) fn audit_with(args: &[&str], adjust: impl FnOnce(&mut Command)) -> Audit {
    let folder = TempDir::new().unwrap();
    let mut command = command(folder.path());
    adjust(command.arg("audit").args(args));
    let output = run(&mut command);
    // Shown only when the test fails.
    println!("exit status {}\n{}{}", output.code, output.stdout, output.stderr);
    Audit { output, folder }
}

impl Audit {
    /// The manifests written, sorted by path.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let files = walkdir::WalkDir::new(self.folder.path().join("manifests")).sort_by_file_name();
        let files = files.into_iter().flatten().map(walkdir::DirEntry::into_path);
        files.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
    }

    pub(crate) fn manifests(&self) -> Vec<Manifest> {
        self.paths().iter().map(|path| store::load(path).unwrap()).collect()
    }

    /// The only manifest.
    pub(crate) fn manifest(&self) -> Manifest {
        let [manifest] = self.manifests().try_into().expect("exactly one manifest");
        manifest
    }

    /// The manifest of the server with this name or list `id`.
    pub(crate) fn of(&self, name: &str) -> Manifest {
        let named =
            |manifest: &Manifest| manifest.server.id.as_ref().unwrap_or(&manifest.server.name) == name;
        self.manifests().into_iter().find(named).unwrap_or_else(|| panic!("no manifest of {name}"))
    }
}

/// The facts of a phase, which are none if the manifest leaves it out.
pub(crate) fn facts(manifest: &Manifest, phase: &str) -> Facts {
    manifest.phases.get(&phase.parse().unwrap()).cloned().unwrap_or_default()
}

/// Something that `cargo xtask test` provides, such as `MCP_AUDIT_TEST_IMAGE`.
pub(crate) fn provided(variable: &str) -> String {
    env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run this through `cargo xtask test`"))
}
