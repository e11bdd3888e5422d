//! A containerd of our own, driven through its CRI socket as a kubelet would.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use mcp_audit_model::digest::sha256;
use serde_json::json;
use tempfile::TempDir;

use super::engine::{IMAGE, output, wait_until};
use super::world::RESOLVER;
use crate::support::fixtures;

/// A protobuf field that holds a string or a message.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let (body, mut bytes) = (parts.concat(), vec![number << 3 | 2]);
    let mut length = body.len();
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    [bytes, vec![length as u8], body].concat()
}

fn text(number: u8, text: &str) -> Vec<u8> {
    field(number, &[text.as_bytes()])
}

fn pair(number: u8, (first, second): (&str, &str)) -> Vec<u8> {
    field(number, &[&text(1, first), &text(2, second)])
}

/// What a container of the test image needs from the host, and where.
pub(super) fn mounts() -> [(String, &'static str); 4] {
    let node = output(Command::new("node").args(["-p", "path.resolve(process.execPath, '../..')"]));
    let fixture = |name| fixtures(name).display().to_string();
    [
        ("/usr".into(), "/usr"),
        (node, "/opt/runtime"),
        (fixture("watch/two_tools.js"), "/srv/index.js"),
        (fixture("mcp.js"), "/srv/mcp.js"),
    ]
}

/// Writes the test image as `docker save` would. Its own program only waits, as a pod's first container does.
pub(super) fn image_archive(folder: &Path) -> PathBuf {
    let root = folder.join("layer");
    fs::create_dir_all(root.join("etc")).unwrap();
    fs::write(root.join("etc/passwd"), "root:x:0:0::/root:/bin/sh\n").unwrap();
    ["bin", "lib", "lib64"].iter().for_each(|name| symlink(format!("usr/{name}"), root.join(name)).unwrap());
    fs::write(folder.join("pause.c"), "int pause(void); int main(void) { return pause(); }").unwrap();
    let run = |words: &str| output(Command::new("sh").args(["-c", words]).current_dir(folder));
    run("cc -static -o layer/pause pause.c && tar -cf layer.tar -C layer .");
    let layer = format!("sha256:{}", sha256(&fs::read(folder.join("layer.tar")).unwrap()));
    let config = json!({
        "os": "linux", "architecture": "amd64", "rootfs": { "type": "layers", "diff_ids": [layer] },
        "config": { "Cmd": ["/pause"], "Env": ["PATH=/opt/runtime/bin:/usr/bin"] },
    });
    let manifest = json!([{ "Config": "config.json", "RepoTags": [format!("docker.io/library/{IMAGE}")], "Layers": ["layer.tar"] }]);
    for (name, content) in [("config.json", config), ("manifest.json", manifest)] {
        fs::write(folder.join(name), content.to_string()).unwrap();
    }
    run("tar -cf image.tar manifest.json config.json layer.tar");
    folder.join("image.tar")
}

pub(super) struct Containerd {
    daemon: Child,
    folder: TempDir,
    pods: Vec<String>,
}

impl Containerd {
    /// Call it inside `apart`.
    pub(super) fn start() -> Self {
        let folder = TempDir::with_prefix_in("containerd", "/tmp").unwrap();
        let at = folder.path().display();
        let config = format!(
            r#"version = 2
            root = "{at}/root"
            state = "{at}/state"
            grpc.address = "{at}/socket"
            [plugins."io.containerd.internal.v1.opt"]
            path = "{at}/opt"
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{IMAGE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni.conf_dir = "{at}/cni"
            "#
        );
        fs::write(folder.path().join("config.toml"), config).unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let daemon =
            Command::new("containerd").arg(format!("--config={at}/config.toml")).stderr(log).spawn().unwrap();
        let containerd = Self { daemon, folder, pods: Vec::new() };
        wait_until("containerd answers", || containerd.call("RuntimeService/ListContainers", &[]).is_ok());
        let import = ["--address", &containerd.socket(), "--namespace=k8s.io", "images", "import"];
        output(Command::new("ctr").args(import).arg(image_archive(containerd.folder.path())));
        wait_until("it has the image", || {
            containerd.call("ImageService/ListImages", &[]).is_ok_and(|it| !it.is_empty())
        });
        containerd
    }

    pub(super) fn socket(&self) -> String {
        self.folder.path().join("socket").display().to_string()
    }

    /// Runs a pod on our own network, whose one container, `server`, listens on a port.
    pub(super) fn run_pod(&mut self, (namespace, name): (&str, &str), label: (&str, &str), port: u16) {
        const ON_THE_NODES_NETWORK: [u8; 2] = [1 << 3, 2];
        let parent = format!("/{}/pod{name}", self.folder.path().file_name().unwrap().display());
        let pod = [
            field(1, &[&text(1, name), &text(2, name), &text(3, namespace)]),
            field(4, &[&text(1, RESOLVER)]),
            pair(6, label),
            pair(7, ("mcp-audit.manifest", "oci:watched:1")),
            field(8, &[&text(1, &parent), &field(2, &[&field(1, &[&ON_THE_NODES_NETWORK])])]),
        ]
        .concat();
        let id = self.make("RunPodSandbox", &field(1, &[&pod]));
        self.pods.push(id.clone());
        let mut container = [
            field(1, &[&text(1, "server")]),
            field(2, &[&text(1, IMAGE)]),
            text(3, "node"),
            text(4, "/srv/index.js"),
        ]
        .concat();
        container.extend(pair(6, ("PORT", &port.to_string())));
        for (host, inside) in mounts() {
            const READ_ONLY: [u8; 2] = [3 << 3, 1];
            container.extend(field(7, &[&text(1, inside), &text(2, &host), &READ_ONLY]));
        }
        container.extend(field(15, &[&field(2, &[&field(3, &[&ON_THE_NODES_NETWORK])])]));
        let id = self
            .make("CreateContainer", &[text(1, &id), field(2, &[&container]), field(3, &[&pod])].concat());
        self.call("RuntimeService/StartContainer", &text(1, &id)).unwrap();
    }

    pub(super) fn remove_pods(&mut self) {
        for id in std::mem::take(&mut self.pods) {
            for method in ["RuntimeService/StopPodSandbox", "RuntimeService/RemovePodSandbox"] {
                let _ = self.call(method, &text(1, &id));
            }
        }
    }

    /// The answer is one field, with an id.
    fn make(&self, method: &str, request: &[u8]) -> String {
        String::from_utf8(self.call(&format!("RuntimeService/{method}"), request).unwrap().split_off(2))
            .unwrap()
    }

    fn call(&self, method: &str, request: &[u8]) -> Result<Vec<u8>, String> {
        let file = self.folder.path().join("request");
        fs::write(&file, [&[0], &(request.len() as u32).to_be_bytes()[..], request].concat()).unwrap();
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--http2-prior-knowledge", "--noproxy", "*", "--unix-socket", &self.socket()]);
        curl.args(["--header", "content-type: application/grpc", "--dump-header", "/dev/stderr"]);
        curl.args([
            "--data-binary",
            &format!("@{}", file.display()),
            &format!("http://localhost/runtime.v1.{method}"),
        ]);
        let answer = curl.output().unwrap();
        answer.stdout.get(5..).map(Vec::from).ok_or_else(|| String::from_utf8_lossy(&answer.stderr).into())
    }
}

impl Drop for Containerd {
    fn drop(&mut self) {
        self.remove_pods();
        let _ = self.daemon.kill().and_then(|()| self.daemon.wait());
        remove_cgroups(self.folder.path().file_name().unwrap().as_ref());
    }
}

/// Removes a tree of empty cgroups from every hierarchy.
pub(super) fn remove_cgroups(name: &Path) {
    for mount in procfs::mounts().unwrap().iter().filter(|mount| mount.fs_vfstype.starts_with("cgroup")) {
        let entries = walkdir::WalkDir::new(Path::new(&mount.fs_file).join(name)).contents_first(true);
        entries.into_iter().flatten().for_each(|entry| drop(fs::remove_dir(entry.path())));
    }
}
