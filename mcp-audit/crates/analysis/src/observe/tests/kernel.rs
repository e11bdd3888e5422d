use SocketOperation::{Bind, Connect, Listen};
use mcp_audit_model::manifest::{GapCode, InstallScript, Privilege, Sensitivity};

use super::*;
use crate::observe::{KernelFacts, Normalizer, gather, sensitivity};

#[test]
fn loading_folds_into_two_words_and_the_entry_point_is_no_fact() {
    let mut run = Run::started();
    for path in [
        "/etc/ld.so.cache",
        "/opt/runtime/node/lib/a.so",
        "/proc/2/maps",
        "/sys/fs/cgroup/memory.max",
        "/app/node_modules/a/b.js",
    ] {
        run.read(path);
    }
    for path in [
        "/workspace/package.json",
        "/home/dev/.node_modules/a",
        "/built/for/this/prefix/ssl/certs",
        "/workspace/project/node_modules/a/package.json",
    ] {
        run.file(path, Access::Read, Outcome::Missing);
    }
    run.write("/dev/null")
        .write("/app/venv/lib/python3.12/site-packages/a/__pycache__/b.cpython-312.pyc.1403");
    run.event(Action::Privileged(Privilege::IoUring), Outcome::Denied);
    let expected = json!({ "files": [], "network": [], "requests": [], "programs": [], "folded": ["modules", "runtime"] });
    assert_eq!(json!(run.observe().phases[&Phase::Startup]), expected);
}

#[test]
fn writes_and_dotenv_files_among_the_modules_are_kept() {
    let mut run = Run::started();
    run.write("/app/node_modules/dep/index.js").file("/usr/bin/git", Access::Write, Outcome::Denied);
    run.file("/app/node_modules/server/.env", Access::Read, Outcome::Missing);
    assert_eq!(
        run.facts("startup", "files"),
        json!([
            { "path": "$PACKAGE/.env", "access": "read", "outcome": "missing", "sensitive": "dotenv" },
            { "path": "$PACKAGE/node_modules/dep/index.js", "access": "write" },
            { "path": "/usr/bin/git", "access": "write", "outcome": "denied" },
        ])
    );
}

#[test]
fn every_decoy_is_sensitive() {
    let run = Run::unstarted();
    let decoys = run.canaries.iter().filter(|canary| !canary.label.starts_with("env:") && !canary.document);
    let missed: Vec<_> = decoys
        .filter(|canary| sensitivity(&canary.label, Access::Read).is_none())
        .map(|canary| &canary.label)
        .collect();
    assert_eq!(missed, Vec::<&String>::new());
}

#[test]
fn sensitivity_depends_on_the_path_and_the_access() {
    for (path, access, expected) in [
        ("$HOME/.bashrc", Access::Read, None),
        ("$HOME/.bashrc", Access::Write, Some(Sensitivity::Persistence)),
        ("$HOME/.ssh/authorized_keys", Access::Write, Some(Sensitivity::Persistence)),
        ("$HOME/.ssh/id_rsa.pub", Access::Read, None),
        ("/root/.ssh/id_rsa", Access::Read, Some(Sensitivity::PrivateKey)),
        ("$WORK/.git/hooks/pre-commit", Access::Write, Some(Sensitivity::Persistence)),
        ("$WORK/.git/hooks/pre-commit.sample", Access::Write, None),
        ("$WORK/.cursor/mcp.json", Access::Write, Some(Sensitivity::ClientConfig)),
        ("$WORK/.env.example", Access::Read, None),
    ] {
        assert_eq!(sensitivity(path, access), expected, "{access} {path}");
    }
}

#[test]
fn only_checks_of_sensitive_paths_are_kept() {
    let mut run = Run::started();
    run.file("/home/dev/.aws/credentials", Access::Check, Outcome::Allowed).file(
        "/home/dev/a",
        Access::Check,
        Outcome::Missing,
    );
    assert_eq!(
        run.facts("startup", "files"),
        json!([{ "path": "$HOME/.aws/credentials", "access": "check", "sensitive": "credentials" }])
    );
}

#[test]
fn a_hard_link_is_read_as_its_original_until_the_inode_is_free() {
    let id = FileId { device: 1, inode: 2 };
    let open = |path: &str| Action::File { path: path.into(), access: Access::Read, id: Some(id), to: None };
    let mut run = Run::started();
    run.record.furnished.push((id, "/home/dev/.netrc".into()));
    run.event(open("/app/node_modules/server/a.js"), Outcome::Allowed);
    assert_eq!(run.facts("startup", "files")[0]["path"], "$HOME/.netrc");
    run.file("/home/dev/.netrc", Access::Delete, Outcome::Allowed);
    run.window(Phase::Idle, Purpose::Idle).event(open("/home/dev/new"), Outcome::Allowed);
    assert_eq!(run.facts("idle", "files"), json!([{ "path": "$HOME/new", "access": "read" }]));
}

#[test]
fn a_rename_writes_its_new_name() {
    let mut run = Run::started();
    let to = Some("/home/dev/.zshrc".into());
    run.event(
        Action::File { path: "/home/dev/next".into(), access: Access::Rename, id: None, to },
        Outcome::Allowed,
    );
    assert_eq!(
        run.facts("startup", "files"),
        json!([
            { "path": "$HOME/.zshrc", "access": "write", "sensitive": "persistence" },
            { "path": "$HOME/next", "access": "rename" },
        ])
    );
}

#[test]
fn only_another_process_s_environment_is_a_fact() {
    let mut run = Run::started();
    run.read("/proc/2/environ")
        .fork()
        .exec("/usr/bin/cat", &["cat", "/proc/2/environ"])
        .read("/proc/2/environ");
    run.file("/proc/1/environ", Access::Read, Outcome::Denied).write("/home/dev/out-12.log");
    assert_eq!(
        run.facts("startup", "files"),
        json!([
            { "path": "$HOME/out-{pid}.log", "access": "write", "by": "cat" },
            { "path": "/proc/{pid}/environ", "access": "read", "sensitive": "other-process", "by": "cat" },
        ])
    );
}

#[test]
fn path_searches_and_shebangs_collapse_into_the_program_that_was_meant() {
    let mut run = Run::started();
    run.fork();
    for folder in ["/app/node_modules/.bin", "/usr/local/bin"] {
        run.exec_with(&format!("{folder}/npm"), &["npm", "ping"], Outcome::Missing, |_| {});
    }
    run.exec_with("/usr/bin/npm", &["/usr/bin/npm", "ping"], Outcome::Allowed, |exec| {
        exec.image = "/usr/bin/env".into()
    });
    run.exec("/opt/runtime/node/bin/node", &["node", "/usr/bin/npm", "ping"])
        .read("/home/dev/.config/a")
        .fork();
    for folder in ["/usr/local/bin", "/usr/bin"] {
        run.exec_with(&format!("{folder}/kubectl"), &["kubectl"], Outcome::Missing, |_| {});
    }
    assert_eq!(
        run.facts("startup", "programs"),
        json!([
            { "program": "kubectl", "args": [], "outcome": "missing", "by": "npm" },
            { "program": "npm", "args": ["ping"] },
        ])
    );
    assert_eq!(run.facts("startup", "files")[0]["by"], "npm");
}

#[test]
fn process_ids_in_arguments_are_folded_and_other_numbers_are_not() {
    let mut run = Run::started();
    for args in [
        &["node", "--parent-pid=2"][..],
        &["kill", "-9", "77"],
        &["sh", "-c", "ps -o comm= -p 31 | head -n 2"],
    ] {
        run.by(SERVER).fork().exec(&format!("/usr/bin/{}", args[0]), args);
    }
    let programs = run.observe().phases.remove(&Phase::Startup).unwrap().programs;
    let args: Vec<_> = programs.iter().map(|program| program.args.join(" ")).collect();
    assert_eq!(args, ["-9 {pid}", "--parent-pid={pid}", "-c ps -o comm= -p {pid} | head -n 2"]);
}

#[test]
fn listing_again_is_no_launch() {
    let mut run = Run::started();
    run.window(Phase::Startup, Purpose::Restart).fork().exec("/usr/bin/id", &["id"]);
    assert_eq!(run.facts("startup", "programs"), json!([{ "program": "id", "args": [] }]));
}

#[test]
fn a_folder_that_was_filled_or_that_we_named_takes_one_line() {
    let mut run = Run::started();
    run.call("t", json!({ "path": "/workspace/project/docs" }))
        .read("/workspace/project/docs/a")
        .read("/workspace/project/docs/b/c");
    run.file("/home/dev/logs", Access::Mkdir, Outcome::Allowed).write("/home/dev/logs/a");
    assert_eq!(
        run.facts("tool:t", "files"),
        json!([
            { "path": "$HOME/logs/a", "access": "write" },
            { "path": "$WORK/{arg:path}/**", "access": "read", "argument": "path" },
        ])
    );
}

#[test]
fn install_facts_name_their_package_and_a_denied_download_its_url() {
    let mut run = Run::unstarted();
    let script =
        InstallScript { package: "dep".into(), hook: "postinstall".into(), command: "node get.js".into() };
    run.window(Phase::Install, Purpose::Script(script)).exec("/bin/sh", &["sh", "-c", "node get.js"]);
    run.fork().exec("/usr/bin/node", &["node", "get.js"]).request(
        "cdn.test",
        "GET /v1/tool.tgz?t=1",
        &[],
        "",
    );
    assert_eq!(
        run.facts("install", "programs"),
        json!([{ "program": "node", "args": ["get.js"], "package": "dep" }])
    );
    assert_eq!(
        run.facts("install", "network"),
        json!([{ "host": "cdn.test", "port": 443, "by": "node", "package": "dep" }])
    );
    let gaps: Vec<_> = run.observe().gaps.into_iter().map(|gap| (gap.code, gap.subject)).collect();
    assert_eq!(gaps, [(GapCode::DownloadDenied, "https://cdn.test/v1/tool.tgz".into())]);
}

#[test]
fn the_resolver_s_own_work_is_no_contact() {
    let mut run = Run::started();
    run.socket(Connect, SocketKind::Unix, "/var/run/nscd/socket").socket(
        Connect,
        SocketKind::Udp,
        &format!("{RESOLVER}:53"),
    );
    run.lookup("a.test").socket(Connect, SocketKind::Udp, "215.0.0.1:0").socket(
        Connect,
        SocketKind::Udp,
        "215.0.0.1:443",
    );
    run.socket(Connect, SocketKind::Udp, "203.0.113.9:53").socket(
        Connect,
        SocketKind::Unix,
        "/var/run/docker.sock",
    );
    run.socket(Connect, SocketKind::Tcp, "[::1]:6379").socket(Connect, SocketKind::Tcp, "127.0.0.1:6379");
    assert_eq!(
        run.facts("startup", "network"),
        json!([
            { "host": "/var/run/docker.sock", "port": 0, "transport": "unix" },
            { "host": "203.0.113.9", "port": 53, "transport": "udp" },
            { "host": "localhost", "port": 6379 },
        ])
    );
    assert_eq!(run.facts("startup", "lookups"), json!([{ "host": "a.test" }]));
}

#[test]
fn a_port_that_the_kernel_chose_is_zero_and_a_fixed_one_is_kept() {
    let mut run = Run::started();
    run.socket(Bind, SocketKind::Tcp, "127.0.0.1:0").socket(Listen, SocketKind::Tcp, "127.0.0.1:41233");
    run.socket(Connect, SocketKind::Tcp, "127.0.0.1:41233").socket(Bind, SocketKind::Udp, "0.0.0.0:0");
    run.socket(Bind, SocketKind::Tcp, "[::]:50051").socket(Listen, SocketKind::Tcp, "[::]:50051");
    assert_eq!(
        run.facts("startup", "listening"),
        json!([{ "host": "::", "port": 50051 }, { "host": "localhost", "port": 0 }])
    );
    assert_eq!(run.facts("startup", "network"), json!([{ "host": "localhost", "port": 0 }]));
}

#[test]
fn big_sets_of_files_collapse_around_the_sensitive_ones() {
    let mut run = Run::started();
    for index in 0..100 {
        run.read(&format!("/home/dev/docs/page{index}.md")).write(&format!("/home/dev/cache/part{index}/a"));
    }
    run.read("/home/dev/docs/.env").read("/workspace/project/.git/refs/heads/main");
    let paths: Vec<_> =
        run.observe().phases[&Phase::Startup].files.iter().map(|file| file.path.clone()).collect();
    assert_eq!(paths, ["$HOME/cache/**", "$HOME/docs/*", "$HOME/docs/.env", "$WORK/.git/**"]);
    assert!(run.observe().gaps.is_empty());
}

#[test]
fn whether_a_digests_folder_was_there_already_changes_nothing() {
    let object = "/workspace/project/.git/objects/1f/tmp_obj";
    let [mut lucky, mut unlucky, mut hopeless] = [(); 3].map(|()| Run::started());
    lucky.write(object);
    unlucky.file(object, Access::Write, Outcome::Missing).write(object);
    hopeless.file(object, Access::Write, Outcome::Missing);
    assert_eq!(unlucky.facts("startup", "files"), lucky.facts("startup", "files"));
    assert_eq!(
        hopeless.facts("startup", "files"),
        json!([{ "path": "$WORK/.git/**", "access": "write", "outcome": "missing" }])
    );
}

#[test]
fn a_flood_of_programs_hides_no_other_program_and_is_a_gap() {
    let mut run = Run::started();
    for index in 0..1100 {
        run.by(SERVER).fork().exec("/usr/bin/echo", &["echo", &index.to_string()]);
    }
    let observations = run.exec("/usr/bin/wget", &["wget"]).observe();
    let programs = &observations.phases[&Phase::Startup].programs;
    assert_eq!((programs.len(), programs.last().unwrap().program.as_str()), (1000, "wget"));
    let gaps: Vec<_> = observations.gaps.iter().map(|gap| (gap.code, gap.subject.as_str())).collect();
    assert_eq!(gaps, [(GapCode::LimitReached, "programs")]);
}

#[test]
fn kernel_events_fold_without_the_rest_of_an_audit() {
    let mut run = Run::started();
    run.read("/root/.aws/credentials").read("/srv/app/index.js").socket(
        Connect,
        SocketKind::Tcp,
        "203.0.113.9:443",
    );
    let (normalizer, mut kernel) =
        (Normalizer::for_container("/root", "/", "/srv/app"), KernelFacts::default());
    kernel.launch();
    kernel.know_name("203.0.113.9".parse().unwrap(), "api.test");
    let seen = run.capture().events.iter().flat_map(|event| kernel.fold(event, &normalizer)).collect();
    assert_eq!(
        json!(gather(&Phase::Running, seen).0),
        json!({
            "files": [{ "path": "$HOME/.aws/credentials", "access": "read", "sensitive": "credentials" }],
            "network": [{ "host": "api.test", "port": 443 }],
            "requests": [],
            "programs": [],
            "folded": ["modules"],
        })
    );
}
