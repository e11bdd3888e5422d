//! The files in `deploy/`: the image runs the Job's own script, the unit's capabilities suffice, and a real API
//! server takes the objects.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use mcp_audit_model::manifest::{Status, store};
use serde_json::Value;
use tempfile::TempDir;

use crate::runs::manifests;
use crate::sandbox::eventually;
use crate::support::{Package, build_image, command, provided, run, succeed};
use crate::tracing::cgroup::Cgroup;
use crate::watch::agent::Agent;

/// The part of `--privileged` that audits need. A host that lacks any capability refuses that flag itself.
const PRIVILEGES: [&str; 8] = [
    "--cap-add=SYS_ADMIN",
    "--cap-add=NET_ADMIN",
    "--cap-add=SYS_PTRACE",
    "--security-opt=seccomp=unconfined",
    "--security-opt=apparmor=unconfined",
    "--security-opt=systempaths=unconfined",
    "--cgroupns=host",
    "--volume=/sys/fs/cgroup:/sys/fs/cgroup",
];

fn deploy(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(file)
}

/// No image registry is needed: the test image is the base, and an empty file stands in for uv.
fn image() -> String {
    let context = TempDir::new().unwrap();
    let (folder, base) = (context.path().to_str().unwrap(), provided("MCP_AUDIT_TEST_IMAGE"));
    fs::write(context.path().join("Dockerfile"), "FROM scratch\nCOPY uv /uv\n").unwrap();
    fs::write(context.path().join("uv"), "").unwrap();
    let uv = build_image(&[folder]);
    fs::copy(env!("CARGO_BIN_EXE_mcp-audit"), context.path().join("mcp-audit")).unwrap();
    fs::copy(deploy("Dockerfile"), context.path().join("Dockerfile")).unwrap();
    build_image(&[&format!("--build-arg=BASE={base}"), &format!("--build-arg=UV={uv}"), folder])
}

#[test]
fn the_jobs_script_in_a_privileged_container_gives_the_hosts_manifest() {
    let job: Value = yaml_serde::from_slice(&fs::read(deploy("survey-job.yaml")).unwrap()).unwrap();
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["env"][0]["value"], job["spec"]["completions"].to_string());
    let packages = [Package::new("contained", "sandbox/named.js")];
    let [list, results, on_host] = [(); 3].map(|()| TempDir::new().unwrap());
    fs::write(list.path().join("servers.toml"), "[[server]]\ntarget = \"/server\"\n").unwrap();
    let image = image();
    let pod = |flags: &[&str]| {
        let mut docker = Command::new("docker");
        docker.args([
            "run",
            "--rm",
            "--network=none",
            "--entrypoint=",
            "-eSHARDS=1",
            "-eJOB_COMPLETION_INDEX=0",
        ]);
        for (host, inside) in
            [(Path::new(packages[0].path()), "/server"), (list.path(), "/list"), (results.path(), "/results")]
        {
            docker.arg(format!("--volume={}:{inside}", host.display()));
        }
        let script = container["command"].as_array().unwrap().iter().filter_map(Value::as_str);
        run(docker.args(flags).arg(&image).args(script))
    };

    let refused = pod(&[]);
    assert!(refused.code == 2 && refused.stderr.contains("--privileged"), "{refused:?}");
    let audited = pod(&PRIVILEGES);
    assert_eq!(audited.code, 0, "{audited:?}");
    let manifest = store::load(&results.path().join("manifests/local/contained/1.0.0.json")).unwrap();
    assert_eq!(manifest.status, Status::Complete, "{audited:?}");
    succeed(command(on_host.path()).args(["audit", packages[0].path()]));
    assert_eq!(manifests(results.path()), manifests(on_host.path()));
}

#[test]
fn the_units_capabilities_are_enough_to_start_and_to_end_the_worker() {
    let unit = fs::read_to_string(deploy("mcp-audit-watch.service")).unwrap();
    let setting = |name: &str| unit.lines().find_map(|line| line.strip_prefix(name)).unwrap().to_lowercase();
    assert_eq!(setting("RestrictNamespaces="), "net", "the worker's network is a namespace of its own");
    let kept = setting("CapabilityBoundingSet=").replace("cap_", "+").replace(' ', ",");
    let cgroup = Cgroup::new();
    let mut confined = Command::new("setpriv");
    confined.args(["--no-new-privs", "--inh-caps=-all", &format!("--bounding-set=-all,{kept}")]);
    confined.args([env!("CARGO_BIN_EXE_mcp-audit"), "watch", "--cgroup"]).arg(cgroup.path());
    let mut agent = Agent::spawn(&mut confined);
    agent.wait_for("attached-late", "");
    let worker = Path::new("/proc").join(agent.worker().to_string());
    assert_eq!(agent.stop(), 3);
    assert!(agent.said("gap", "").count() == 0 && !worker.exists());
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_real_api_server_accepts_the_job_and_the_daemon_set() {
    let folder = TempDir::new().unwrap();
    let program = |name: &str| {
        let mut command = Command::new(Path::new(&provided("MCP_AUDIT_TEST_KUBERNETES")).join(name));
        command.current_dir(&folder).env_clear().env("HOME", folder.path());
        command
    };
    let start = |name: &str, flags: String| {
        Daemon(program(name).args(flags.split_whitespace()).stderr(Stdio::null()).spawn().unwrap())
    };
    let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [etcd, peers, port] = listeners.map(|listener| listener.local_addr().unwrap().port());
    let token = format!("{:x}", rand::random::<u128>());
    fs::write(folder.path().join("tokens"), format!("{token},test,test,system:masters\n")).unwrap();
    succeed(Command::new("openssl").args(["genrsa", "-out", "key"]).current_dir(&folder));
    let _etcd = start(
        "etcd",
        format!(
            "--listen-client-urls=http://127.0.0.1:{etcd} --advertise-client-urls=http://127.0.0.1:{etcd} \
             --listen-peer-urls=http://127.0.0.1:{peers}"
        ),
    );
    let mut server = start(
        "kube-apiserver",
        format!(
            "--etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --secure-port={port} --cert-dir=. \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=192.0.2.0/24 \
             --service-account-issuer=https://cluster.test --service-account-key-file=key \
             --service-account-signing-key-file=key --token-auth-file=tokens --authorization-mode=RBAC \
             --allow-privileged"
        ),
    );
    let kubectl = |args: &[&str]| {
        let mut command = program("kubectl");
        command.args([format!("--server=https://127.0.0.1:{port}"), format!("--token={token}")]);
        run(command.args(["--certificate-authority=apiserver.crt", "--warnings-as-errors"]).args(args))
    };
    eventually("the API server", || {
        assert_eq!(server.0.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(500));
        (kubectl(&["get", "namespace", "default"]).code == 0).then_some(())
    });

    let create =
        |file: &Path| kubectl(&["create", "--validate=strict", "--filename", file.to_str().unwrap()]);
    for (file, object) in [
        ("survey-job.yaml", "job.batch/mcp-audit-survey"),
        ("watch-daemonset.yaml", "daemonset.apps/mcp-audit-watch"),
    ] {
        let (misspelt, text) = (folder.path().join(file), fs::read_to_string(deploy(file)).unwrap());
        fs::write(&misspelt, text.replace("privileged:", "priviliged:")).unwrap();
        assert!(create(&misspelt).stderr.contains("unknown field"));
        let created = create(&deploy(file));
        assert_eq!((created.code, created.stdout.trim()), (0, &*format!("{object} created")), "{created:?}");
    }
}
