//! A Docker engine of our own, in a network of its own, from which nothing leads out.
#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

/// It holds only a few decoys. Its programs are the host's, mounted by [`Engine::run`].
pub(crate) const IMAGE: &str = "watched:1";
/// Every wait ends with a failure after this long.
pub(crate) const WAIT_LIMIT: Duration = Duration::from_secs(120);

/// Runs `body` on a thread whose network, and that of whatever it starts, is new and empty.
pub(crate) fn apart<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    let isolated = || {
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        output(Command::new("ip").args(["link", "set", "lo", "up"]));
        body()
    };
    std::thread::scope(|scope| scope.spawn(isolated).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The stdout of a command that must succeed.
pub(crate) fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub(crate) fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_LIMIT;
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub(crate) fn signal(process: &Child, signal: Signal) {
    kill(Pid::from_raw(process.id() as i32), signal).unwrap();
}

pub(crate) struct Engine {
    daemon: Option<Child>,
    folder: TempDir,
    node: PathBuf,
}

impl Engine {
    /// Call it inside [`apart`].
    pub(crate) fn start() -> Self {
        let node =
            output(Command::new("node").args(["-p", "path.resolve(process.execPath, '../..')"])).into();
        // Short, because a socket's path must be.
        let mut engine =
            Self { daemon: None, folder: TempDir::with_prefix_in("engine", "/tmp").unwrap(), node };
        // The same runtime under gVisor's name.
        fs::write(engine.file("daemon.json"), r#"{"runtimes": {"runsc": {"path": "runc"}}}"#).unwrap();
        engine.launch();
        let root = engine.file("image");
        for (path, text) in [
            ("etc/passwd", "root:x:0:0::/root:/bin/sh\n"),
            ("root/.ssh/id_rsa", "decoy\n"),
            ("tmp/.keep", ""),
        ] {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        ["bin", "lib", "lib64"]
            .iter()
            .for_each(|name| symlink(format!("usr/{name}"), root.join(name)).unwrap());
        output(Command::new("tar").arg("-cf").arg(engine.file("image.tar")).arg("-C").arg(root).arg("."));
        let path = "--change=ENV PATH=/opt/runtime/bin:/usr/bin";
        output(engine.docker().args(["import", path]).arg(engine.file("image.tar")).arg(IMAGE));
        engine
    }

    pub(crate) fn launch(&mut self) {
        let at = |flag: &str, name: &str| format!("--{flag}={}", self.file(name).display());
        let (log, name) =
            (File::create(self.file("log")).unwrap(), self.folder.path().file_name().unwrap().display());
        let mut daemon = Command::new(
            ["/usr/sbin/dockerd"].into_iter().find(|it| Path::new(it).exists()).unwrap_or("dockerd"),
        );
        daemon.args([
            at("data-root", "data"),
            at("exec-root", "run"),
            at("pidfile", "pid"),
            at("config-file", "daemon.json"),
        ]);
        daemon.args([
            format!("--containerd-namespace={name}"),
            format!("--containerd-plugins-namespace={name}-plugins"),
        ]);
        daemon.args([
            "--host",
            &self.host(),
            "--bridge=none",
            "--iptables=false",
            "--ip-forward=false",
            "--ip-masq=false",
        ]);
        self.daemon = Some(daemon.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        wait_until("the engine answers", || {
            let has_exited = self.daemon.as_mut().unwrap().try_wait().unwrap().is_some();
            assert!(!has_exited, "{}", fs::read_to_string(self.file("log")).unwrap());
            self.docker().arg("version").output().unwrap().status.success()
        });
    }

    /// Its containers stop with it.
    pub(crate) fn stop(&mut self) {
        if let Some(mut daemon) = self.daemon.take()
            && daemon.try_wait().unwrap().is_none()
        {
            signal(&daemon, Signal::SIGTERM);
            daemon.wait().unwrap();
        }
    }

    /// Its containers are left as they are.
    pub(crate) fn kill(&mut self) {
        let mut daemon = self.daemon.take().unwrap();
        let containerd = fs::read_to_string(self.file("run/containerd/containerd.pid")).unwrap();
        daemon.kill().and_then(|()| daemon.wait()).unwrap();
        // Its containerd dies with it, and until that is reaped a new engine would take it for a live one.
        wait_until("its containerd has gone", || !Path::new("/proc").join(containerd.trim()).exists());
    }

    /// A path that is removed with the engine.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn host(&self) -> String {
        format!("unix://{}", self.file("socket").display())
    }

    pub(crate) fn docker(&self) -> Command {
        let mut command = Command::new("docker");
        command.env("DOCKER_HOST", self.host()).stdin(Stdio::null());
        command
    }

    /// `docker run`, up to its options.
    pub(crate) fn run(&self, name: &str) -> Command {
        let mut command = self.docker();
        command.args([
            "run",
            "--name",
            name,
            "--stop-signal=KILL",
            "--log-driver=none",
            "--volume=/usr:/usr:ro",
        ]);
        command.arg(format!("--volume={}:/opt/runtime:ro", self.node.display()));
        command
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop();
        // It is there only if a container had the engine's own network.
        let _ = nix::mount::umount(&self.file("run/netns/default"));
    }
}
