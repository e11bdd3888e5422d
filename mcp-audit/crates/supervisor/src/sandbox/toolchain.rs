//! The host's Node or Python, as the embedded runtime shows it to a sandbox.
//!
//! One under `/usr` is there already. One elsewhere, often in a home, is mounted piece by piece, so that
//! nothing beside it comes along.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcp_audit_model::layout::RUNTIMES;
use mcp_audit_model::program::Language;
use mcp_audit_targets::invoker;
use mcp_audit_targets::target::invoking_user_home;

use super::Bind;

pub(super) const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Toolchain {
    /// Such as `node 22.3.0`.
    pub version: String,
    pub binds: Vec<Bind>,
    /// Symbolic links to make in the sandbox, and their targets.
    pub links: Vec<(String, String)>,
    pub env: BTreeMap<String, String>,
}

impl Toolchain {
    pub fn find(language: Language) -> Result<Self> {
        match language {
            Language::Node => Self::with(Self::add_node),
            Language::Python => Self::with_python("python3"),
        }
    }

    /// `python` is a name on `PATH`, or a path.
    pub fn with_python(python: &str) -> Result<Self> {
        Self::with(|toolchain| toolchain.add_python(python))
    }

    fn with(add: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        let mut toolchain = Self::default();
        add(&mut toolchain)?;
        toolchain.env.insert("PATH".into(), format!("{RUNTIMES}/bin:{SYSTEM_PATH}"));
        Ok(toolchain)
    }

    fn add_node(&mut self) -> Result<()> {
        let (node, version) = locate("node", &["-p", "process.execPath + '\\n' + process.versions.node"])?;
        self.version = format!("node {version}");
        let inside = self.add_program("node", &node, &["include/node"]);
        let beside = prefix(&node).join("lib/node_modules/npm");
        let on_path = || Some(invoker::which("npm")?.canonicalize().ok()?.parent()?.parent()?.to_owned());
        let npm =
            [Some(beside), on_path()].into_iter().flatten().find(|npm| npm.join("bin/npm-cli.js").exists());
        let npm =
            npm.context("npm is neither beside node nor on PATH; install npm, or use --runtime docker")?;
        let npm = self.show(&npm, format!("{RUNTIMES}/npm"));
        self.link("node", &inside);
        self.link("npm", &format!("{npm}/bin/npm-cli.js"));
        self.link("npx", &format!("{npm}/bin/npx-cli.js"));
        Ok(())
    }

    fn add_python(&mut self, name: &str) -> Result<()> {
        let question = "import platform, sys; print(sys._base_executable); print(platform.python_version())";
        let (python, version) = locate(name, &["-I", "-c", question])?;
        self.version = format!("python {version}");
        let (minor, _) = version.rsplit_once('.').unwrap_or((&version, ""));
        let shared = format!("lib/libpython{minor}.so.1.0");
        let parts = [&format!("lib/python{minor}"), &format!("include/python{minor}"), &shared];
        let inside = self.add_program("python", &python, &parts.map(String::as_str));
        if !python.starts_with("/usr") && prefix(&python).join(&shared).exists() && !is_conda(&python) {
            // pyenv links the library by the absolute path that it was built for.
            self.env.insert("LD_LIBRARY_PATH".into(), format!("{RUNTIMES}/python/lib"));
        }
        self.link("python3", &inside);
        self.link("python", &inside);

        let beside_home = || Some(invoking_user_home()?.join(".local/bin/uv")).filter(|uv| uv.exists());
        let uv = invoker::which("uv").or_else(beside_home).and_then(|uv| uv.canonicalize().ok());
        let uv =
            uv.context("uv is not on PATH, and Python servers are installed with it; run `pipx install uv`")?;
        let inside = self.add_program("uv", &uv, &[]);
        self.link("uv", &inside);
        Ok(())
    }

    /// Shows a program and these parts of its prefix, and returns the program's path in the sandbox.
    fn add_program(&mut self, name: &str, program: &Path, parts: &[&str]) -> String {
        // A conda program finds its libraries beside itself.
        let parts = if is_conda(program) { &["lib", "include"] } else { parts };
        for part in parts.iter().filter(|part| prefix(program).join(part).exists()) {
            self.show(&prefix(program).join(part), format!("{RUNTIMES}/{name}/{part}"));
        }
        let file = program.file_name().unwrap_or_default().display();
        self.show(program, format!("{RUNTIMES}/{name}/bin/{file}"))
    }

    /// Returns where the sandbox sees a host path.
    fn show(&mut self, host: &Path, inside: String) -> String {
        if host.starts_with("/usr") {
            return host.display().to_string();
        }
        self.binds.push(Bind::read_only(host, &inside));
        inside
    }

    fn link(&mut self, name: &str, target: &str) {
        self.links.push((format!("{RUNTIMES}/bin/{name}"), target.into()));
    }
}

/// Asks a program for its real path and version, which sees through the shims of version managers.
fn locate(name: &str, question: &[&str]) -> Result<(PathBuf, String)> {
    let program = invoker::which(name).with_context(|| {
        format!(
            "{name} is not on PATH; install it, or use --runtime docker. \
             If sudo hid it, run `sudo env \"PATH=$PATH\" mcp-audit …`"
        )
    })?;
    let answer = invoker::ask(&program, question)?;
    let (path, version) =
        answer.split_once('\n').with_context(|| format!("{name} did not give its version"))?;
    Ok((Path::new(path).canonicalize().with_context(|| format!("cannot find {path}"))?, version.into()))
}

fn prefix(program: &Path) -> &Path {
    program.ancestors().nth(2).unwrap_or(Path::new("/"))
}

fn is_conda(program: &Path) -> bool {
    prefix(program).join("conda-meta").is_dir()
}
