//! A private Docker engine for the tests, with no bridge and no firewall rules, and an image to run in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::shell;

pub(super) const IMAGE: &str = "mcp-audit-test:latest";
const START_LIMIT: Duration = Duration::from_secs(120);

pub(super) struct Engine {
    daemon: Child,
    folder: PathBuf,
}

impl Engine {
    /// `node` is a prefix that holds the Node for the image.
    pub(super) fn start(node: &Path) -> Result<Self> {
        if shell::which("dockerd").is_none() {
            shell::apt(&["docker.io"])?;
        }
        // Short, because a socket's path must be.
        let folder = PathBuf::from(format!("/tmp/mcp-audit-engine-{}", std::process::id()));
        fs::create_dir(&folder)?;
        fs::write(folder.join("daemon.json"), "{}")?;
        shell::say("starting a private Docker engine");
        let at = |flag: &str, name: &str| format!("--{flag}={}/{name}", folder.display());
        let log = File::create(folder.join("log"))?;
        let daemon = shell::as_root(shell::which("dockerd").context("docker.io brought no dockerd")?)
            .args([
                at("data-root", "data"),
                at("exec-root", "run"),
                at("pidfile", "pid"),
                at("config-file", "daemon.json"),
            ])
            .arg(format!("--host=unix://{}/socket", folder.display()))
            .args(["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"])
            .args([
                "--containerd-namespace=mcp-audit-test",
                "--containerd-plugins-namespace=mcp-audit-test-plugins",
            ])
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        let mut engine = Self { daemon, folder };
        engine.wait_until_ready()?;
        // conda's Node looks for this file under the prefix that it was installed in.
        let import = ["import", "--change=ENV OPENSSL_CONF=/dev/null"];
        shell::run(
            engine.docker().args(import).arg(root_file_system(node)?).arg(IMAGE).stdout(Stdio::null()),
        )?;
        Ok(engine)
    }

    pub(super) fn host(&self) -> String {
        format!("unix://{}/socket", self.folder.display())
    }

    fn docker(&self) -> Command {
        let mut command = shell::as_root("docker");
        command.arg("--host").arg(self.host());
        command
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_LIMIT;
        while !self.docker().arg("version").output()?.status.success() {
            let waiting = self.daemon.try_wait()?.is_none() && Instant::now() < deadline;
            ensure!(
                waiting,
                "the Docker engine did not start:\n{}",
                fs::read_to_string(self.folder.join("log"))?
            );
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // sudo, if it stands between us, passes the signal on.
        let _ = shell::as_root("kill").arg(self.daemon.id().to_string()).status();
        let _ = self.daemon.wait();
        let _ = shell::as_root("umount").arg("--quiet").arg(self.folder.join("run/netns/default")).output();
        let _ = shell::as_root("rm").args(["-rf", "--one-file-system"]).arg(&self.folder).status();
    }
}

/// A minimal Debian with Node under `/usr/local`, as a tar file. No image registry is needed.
fn root_file_system(node: &Path) -> Result<PathBuf> {
    let (archive, tree) = (shell::tools()?.join("test-image.tar"), shell::tools()?.join("test-image"));
    if archive.exists() {
        return Ok(archive);
    }
    shell::apt(&["debootstrap"])?;
    shell::say("making the test image with debootstrap");
    let remove = || shell::run(shell::as_root("rm").args(["-rf", "--one-file-system"]).arg(&tree));
    remove()?;
    // Unpacking is enough: nothing in the image needs its packages configured.
    let mut debootstrap = shell::as_root(shell::which("debootstrap").context("debootstrap is missing")?);
    shell::run(
        debootstrap.args(["--variant=minbase", "--foreign", "bookworm"]).arg(&tree).stdout(Stdio::null()),
    )?;
    shell::run(shell::as_root("mkdir").arg("-p").arg(tree.join("usr/local")))?;
    shell::run(shell::as_root("cp").arg("-a").args([
        node.join("bin"),
        node.join("lib"),
        tree.join("usr/local"),
    ]))?;
    let partial = archive.with_extension("partial");
    let left_out = ["./var/cache", "./var/lib/apt", "./usr/share/doc", "./usr/share/locale", "./debootstrap"];
    let mut tar = shell::as_root("tar");
    shell::run(
        tar.args(left_out.map(|path| format!("--exclude={path}")))
            .arg("-cf")
            .arg(&partial)
            .arg("-C")
            .arg(&tree)
            .arg("."),
    )?;
    fs::rename(partial, &archive)?;
    remove().map(|()| archive)
}
