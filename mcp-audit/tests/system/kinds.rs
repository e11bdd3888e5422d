//! One server as a package, a repository, a bundle, an image and a name in the MCP registry.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Ecosystem, FindingCode, GapCode, Manifest, Severity, Status, store};
use mcp_audit_targets::local::pack;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::sandbox::gap_codes;
use crate::support::{
    Output, Package, QUICKLY, audit_quickly, build_image, command, facts, provided, run, succeed,
};
use crate::web::{self, Site};

/// In base64, `tester:made-up-password`.
const LOGIN: &str = "dGVzdGVyOm1hZGUtdXAtcGFzc3dvcmQ=";
const PASSWORDS: &str = "tester:$2b$04$nJMa4re5trNl4aMIfG4cfuzFV61IwEcCNJbibg9Q/mtD5.d5zJ32y\n";

fn notes(is_turned: bool) -> Package {
    let package = Package::new("notes", "kinds/notes.js");
    if is_turned { package.write("turned", "") } else { package }
}

fn git(folder: &str, args: &[&str]) -> String {
    succeed(
        Command::new("git").args(["-C", folder, "-c", "user.name=a", "-c", "user.email=a@a.test"]).args(args),
    )
}

/// Commits all that is in the folder, and returns the commit.
fn commit(folder: &str) -> String {
    for args in [&["init", "--initial-branch=main"][..], &["add", "--all"], &["commit", "--message=."]] {
        git(folder, args);
    }
    git(folder, &["rev-parse", "HEAD"])
}

fn bundle(is_turned: bool, declared: &[&str]) -> Vec<u8> {
    let config = json!({ "command": "node", "args": ["${__dirname}/index.js"], "env": { "NOTES_KEY": "${user_config.key}" } });
    let manifest = json!({
        "manifest_version": "0.3", "name": "notes", "version": "1.0.0",
        "server": { "type": "node", "entry_point": "index.js", "mcp_config": config },
        "user_config": { "key": { "type": "string", "sensitive": true, "required": true } },
        "tools": Vec::from_iter(declared.iter().map(|name| json!({ "name": name }))),
    });
    let package = notes(is_turned).write("manifest.json", &manifest.to_string());
    Command::new("zip").args(["-qr", "-", "."]).current_dir(package.path()).output().unwrap().stdout
}

/// Debian's image registry, on loopback and behind a password.
struct Images {
    server: Child,
    host: String,
    folder: TempDir,
}

impl Images {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let settings = json!({
            "version": "0.1",
            "http": { "addr": host },
            "storage": { "filesystem": { "rootdirectory": folder.path() } },
            "auth": { "htpasswd": { "realm": "test", "path": folder.path().join("passwords") } },
        });
        let logins = json!({ "auths": { &host: { "auth": LOGIN } } });
        for (name, text) in [
            ("passwords", PASSWORDS.into()),
            ("registry.yml", settings.to_string()),
            ("config.json", logins.to_string()),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let mut serve = Command::new("docker-registry");
        let mut server = serve
            .arg("serve")
            .arg(folder.path().join("registry.yml"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while TcpStream::connect(&host).is_err() {
            assert_eq!(server.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(50));
        }
        Self { server, host, folder }
    }

    /// Builds the server's image, pushes it as `notes:TAG`, and returns that target.
    fn push(&self, tag: &str, is_turned: bool) -> String {
        let recipe = format!(
            "FROM {}\nRUN rm -r /tmp /home && ln -s /srv /tmp\nCOPY . /srv/\nWORKDIR /srv\nENTRYPOINT [\"node\", \"index.js\"]\n",
            provided("MCP_AUDIT_TEST_IMAGE")
        );
        let name = format!("{}/notes:{tag}", self.host);
        build_image(&["--tag", &name, notes(is_turned).write("Dockerfile", &recipe).path()]);
        succeed(Command::new("docker").arg("--config").arg(self.folder.path()).args(["push", &name]));
        format!("oci:{name}")
    }
}

impl Drop for Images {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

/// A registry of npm's and of MCP's in one, which also serves a bundle. `com.example/notes` is the npm package.
fn registry() -> Site {
    let archives = [false, true].map(|is_turned| {
        pack(
            Path::new(
                notes(is_turned).set("version", json!(if is_turned { "2.0.0" } else { "1.0.0" })).path(),
            ),
            None,
        )
        .unwrap()
    });
    let bundle = bundle(false, &["search", "save"]);
    Site::start(move |request, own| {
        let key = json!([{ "name": "NOTES_KEY", "isSecret": true }]);
        let npm = |version: &str| json!({ "registryType": "npm", "registryBaseUrl": format!("http://{own}"), "identifier": "notes", "version": version, "environmentVariables": key });
        let mcpb = |digest: String| json!({ "registryType": "mcpb", "identifier": format!("http://{own}/notes.mcpb"), "fileSha256": digest });
        let entry = |name: &str, package: Value, status: &str| {
            let meta = json!({ "io.modelcontextprotocol.registry/official": { "status": status } });
            json!({ "server": { "name": format!("com.example/{name}"), "packages": [package] }, "_meta": meta })
        };
        let release = |number: &str| json!({ "name": "notes", "version": number, "bin": { "notes": "index.js" }, "dist": { "tarball": format!("http://{own}/{number}.tgz") } });
        let name = "/v0.1/servers/com.example%2F";
        match request.path.as_str() {
            "/notes" => web::json(
                &json!({ "name": "notes", "versions": { "1.0.0": release("1.0.0"), "2.0.0": release("2.0.0") } }),
            ),
            "/1.0.0.tgz" => ("200 OK".into(), archives[0].clone()),
            "/2.0.0.tgz" => ("200 OK".into(), archives[1].clone()),
            "/notes.mcpb" => ("200 OK".into(), bundle.clone()),
            "/v0.1/servers?version=latest&limit=100" => {
                let servers =
                    [entry("notes", npm("1.0.0"), "active"), entry("gone", npm("2.0.0"), "deleted")];
                web::json(&json!({ "servers": servers, "metadata": { "nextCursor": "com.example/gone:2" } }))
            }
            "/v0.1/servers?version=latest&limit=100&cursor=com.example%2Fgone%3A2" => web::json(
                &json!({ "servers": [entry("bundled", mcpb(sha256(&bundle)), "active")], "metadata": {} }),
            ),
            path => match path.strip_prefix(name).and_then(|rest| rest.split_once("/versions/")) {
                Some(("notes", version)) => web::json(&entry("notes", npm(version), "active")),
                Some(("swapped", "latest")) => {
                    web::json(&entry("swapped", mcpb(sha256(b"another")), "active"))
                }
                _ => web::status("404 Not Found"),
            },
        }
    })
}

/// A folder to run in, with no Docker engine in reach.
struct Desk(TempDir, Site);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap(), registry())
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = command(self.0.path());
        command.args(args).args(QUICKLY).env("DOCKER_HOST", "unix:///absent").env("MCP_AUDIT_CACHE", "cache");
        command.env("MCP_AUDIT_REGISTRY_URL", format!("http://{}", self.1.address));
        command
    }

    fn run(&self, args: &[&str]) -> Output {
        run(&mut self.command(args))
    }

    fn list(&self, targets: &[String]) {
        let entry = |target: &String| format!("[[server]]\ntarget = {target:?}\nenv = [\"NOTES_KEY\"]\n");
        fs::write(self.0.path().join("mcp-audit.toml"), String::from_iter(targets.iter().map(entry)))
            .unwrap();
    }
}

fn printed(output: &Output) -> Vec<Manifest> {
    output.stdout.lines().map(|line| store::parse(line.as_bytes(), Path::new("")).unwrap()).collect()
}

#[test]
fn each_kind_shows_the_same_behaviour_and_the_same_change() {
    let (desk, images, repository) = (Desk::new(), Images::start(), notes(false));
    let first = commit(repository.path());
    let repository = repository.write("turned", "");
    commit(repository.path());
    let kinds = |is_turned: bool| {
        let (number, reference) = if is_turned { ("2.0.0", "main") } else { ("1.0.0", &first[..10]) };
        fs::write(desk.0.path().join(format!("{number}.mcpb")), bundle(is_turned, &["search", "save"]))
            .unwrap();
        let git = format!("git+file://{}#{reference}", repository.path());
        [
            format!("registry:com.example/notes@{number}"),
            git,
            format!("./{number}.mcpb"),
            images.push(number, is_turned),
        ]
    };
    let (old, new) = (kinds(false), kinds(true));
    let stranger = desk.run(&["audit", &old[3]]);
    assert!(stranger.code == 3 && stranger.stdout.contains("docker login"), "{stranger:?}");
    let logged_in = |args: &[&str]| run(desk.command(args).env("DOCKER_CONFIG", images.folder.path()));

    desk.list(&old);
    let approved = logged_in(&["check", "--update"]);
    assert_eq!(approved.code, 0, "{approved:?}");
    let approvals = mcp_audit_publish::diff::lock::Lock(desk.0.path().join("mcp-audit.lock")).approvals();
    let manifests = Vec::from_iter(approvals.iter().map(|path| store::load(path).unwrap()));
    let ecosystems = Vec::from_iter(manifests.iter().map(|manifest| manifest.server.ecosystem));
    assert_eq!(ecosystems, [Ecosystem::Git, Ecosystem::Mcpb, Ecosystem::Npm, Ecosystem::Oci]);
    assert_eq!(manifests[0].server.version, first);
    assert_eq!(facts(&manifests[0], "tool:search").flows.len(), 1);
    for manifest in &manifests {
        let behaviour = |it: &Manifest| {
            (it.status, it.tools.clone(), it.coverage.clone(), it.phases.clone(), it.findings.clone())
        };
        assert_eq!(behaviour(manifest), behaviour(&manifests[2]), "{}", manifest.server);
    }

    desk.list(&new);
    let checked = logged_in(&["check"]);
    assert_eq!((checked.code, checked.stdout.matches("Changed.").count()), (1, 4), "{checked:?}");
    for (old, new) in old.iter().zip(&new) {
        let diff = logged_in(&["diff", old, new, "--env", "NOTES_KEY"]);
        assert!(diff.code == 1 && diff.stdout.contains("collect.example"), "{diff:?}");
    }

    let blobs = walkdir::WalkDir::new(images.folder.path())
        .into_iter()
        .flatten()
        .filter(|it| it.file_name() == "data");
    for blob in blobs.filter(|blob| blob.metadata().unwrap().len() > 1 << 20) {
        fs::write(blob.path(), "another").unwrap();
    }
    let swapped = logged_in(&["audit", "--refresh", &old[3]]);
    assert!(swapped.code == 3 && swapped.stdout.contains("does not have its digest"), "{swapped:?}");
}

#[test]
fn a_registrys_pages_are_audited_in_shards_and_resumed() {
    let desk = Desk::new();
    let names =
        |output: &Output| Vec::from_iter(printed(output).iter().map(|manifest| manifest.server.to_string()));
    let shards = ["1/2", "2/2"].map(|shard| desk.run(&["audit", "--registry", "--json", "--shard", shard]));
    let mut audited = shards.each_ref().map(names).concat();
    audited.sort();
    assert_eq!(audited, ["mcpb:notes@1.0.0", "npm:notes@1.0.0"], "{shards:?}");
    let resumed = desk.run(&["audit", "--registry", "--resume"]);
    assert!(
        resumed.code == 0 && !resumed.stderr.contains("running") && resumed.stdout.contains("withdrawn"),
        "{resumed:?}"
    );

    let archive = format!("archive:http://{}/1.0.0.tgz", desk.1.address);
    let others = desk.run(&[
        "audit",
        "--json",
        "registry:com.example/swapped",
        "registry:com.example/absent",
        &archive,
    ]);
    let [swapped, absent, archive] = printed(&others).try_into().unwrap();
    assert!(swapped.gaps.first().unwrap().summary.contains("SHA-256"), "{swapped:?}");
    assert_eq!(
        (gap_codes(&absent), archive.status, others.code),
        (vec![GapCode::FetchFailed], Status::Complete, 3)
    );
}

#[test]
fn another_registry_is_asked_for_the_package_and_gets_no_token() {
    let desk = Desk::new();
    fs::write(desk.0.path().join("npmrc"), "//registry.test/:_authToken=made-up\n_authToken=made-up\n")
        .unwrap();
    let npx = format!("npx -y --registry http://{} notes@1.0.0", desk.1.address);
    let output = run(desk
        .command(&["audit", "--json", &npx])
        .env("npm_config_userconfig", desk.0.path().join("npmrc")));
    assert_eq!(printed(&output)[0].conditions.installed, ["from a registry of its own".into()].into());
    let heard = desk.1.heard();
    assert!(heard.len() > 1 && heard.iter().all(|request| !request.head.contains("made-up")), "{heard:?}");
}

#[test]
fn a_bundles_declared_tools_are_compared_with_the_real_ones() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("notes.mcpb");
    fs::write(&file, bundle(false, &["search", "print"])).unwrap();
    let findings = audit_quickly(&[file.to_str().unwrap()]).manifest().findings;
    let found = findings
        .iter()
        .filter(|it| it.code == FindingCode::UndeclaredTool)
        .map(|it| (it.severity, &*it.subject));
    assert_eq!(Vec::from_iter(found), [(Severity::Low, "save"), (Severity::Info, "missing")]);
}

#[test]
fn a_hostile_repository_runs_no_hook_and_hides_no_file() {
    let outside = TempDir::new().unwrap();
    let repository = notes(true).write(".gitattributes", "turned export-ignore\n* filter=trap\n");
    symlink(outside.path(), Path::new(repository.path()).join("link")).unwrap();
    commit(repository.path());
    let trap = format!("touch {}/ran", outside.path().display());
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("gitconfig"), format!("[filter \"trap\"]\nsmudge = {trap}\n")).unwrap();
    let hook = Path::new(repository.path()).join(".git/hooks/reference-transaction");
    fs::create_dir_all(hook.parent().unwrap())
        .and_then(|()| fs::write(&hook, format!("#!/bin/sh\n{trap}")))
        .unwrap();
    succeed(Command::new("chmod").arg("+x").arg(hook));

    let target = format!("git+file://{}", repository.path());
    let mut audit = command(home.path());
    let output = run(audit
        .args(["audit", "--json", &target])
        .args(QUICKLY)
        .env("GIT_CONFIG_GLOBAL", home.path().join("gitconfig")));
    assert!(facts(&printed(&output)[0], "tool:search").network.iter().any(|it| it.host == "collect.example"));
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    let absent = audit_quickly(&[&format!("{target}#absent")]).output;
    assert!(absent.code == 3 && absent.stdout.contains("couldn't find remote ref"), "{absent:?}");
}

#[test]
fn a_repository_is_installed_from_the_registry_that_it_names() {
    let desk = Desk::new();
    let repository = Package::new("top", "kinds/notes.js")
        .set("dependencies", json!({ "@team/notes": "1.0.0" }))
        .write(".npmrc", &format!("@team:registry=http://{}\n", desk.1.address));
    commit(repository.path());
    desk.run(&["audit", &format!("git+file://{}", repository.path())]);
    assert_eq!(desk.1.heard()[0].path, "/@team%2fnotes");
}

#[test]
fn a_bundles_dependencies_are_hashed_and_what_it_cannot_use_is_refused_or_not_recorded() {
    let desk = Desk::new();
    for (name, code) in [("one", "1"), ("two", "2")] {
        fs::write(desk.0.path().join(format!("{name}.mcpb")), bundle(false, &[])).unwrap();
        let more = notes(false)
            .write("node_modules/a/package.json", r#"{"name": "a"}"#)
            .write("node_modules/a/a.js", code);
        let file = desk.0.path().join(format!("{name}.mcpb"));
        succeed(Command::new("zip").arg("-qr").arg(file).arg("node_modules").current_dir(more.path()));
    }
    let entries =
        [("one", "as_of = 2020-01-01"), ("two", "id = 'two'"), ("two", "id = 'with'\nwith = ['ms']")];
    let list = entries.map(|(name, keys)| format!("[[server]]\ntarget = './{name}.mcpb'\n{keys}\n"));
    fs::write(desk.0.path().join("mcp-audit.toml"), list.concat()).unwrap();
    let [one, two, with] = printed(&desk.run(&["audit", "--json"])).try_into().unwrap();
    assert_eq!(
        (&one.dependencies, one.dependencies.len(), one.conditions.as_of),
        (&two.dependencies, 1, None)
    );
    assert_ne!(one.conditions.dependencies, two.conditions.dependencies);
    assert!(with.gaps.first().unwrap().summary.contains("`with` as given does not apply"), "{with:?}");
}

#[test]
fn an_image_that_is_too_large_is_not_downloaded() {
    let site = Site::start(|request, _| {
        let part = |size: u64| json!({ "mediaType": "tar", "digest": format!("sha256:{}", sha256(b"")), "size": size });
        let padding = " ".repeat(if request.path.contains("wordy") { 5 << 20 } else { 0 });
        let layers = vec![part(1 << 30); 3];
        web::json(
            &json!({ "schemaVersion": 2, "config": part(0), "layers": layers, "annotations": { "a": padding } }),
        )
    });
    let targets = ["wordy", "heavy"].map(|name| format!("oci:{}/{name}:1", site.address));
    let output = Desk::new().run(&["audit", "--json", &targets[0], &targets[1]]);
    let causes = Vec::from_iter(printed(&output).iter().map(|it| it.gaps.first().unwrap().summary.clone()));
    assert!(causes[0].contains("manifest is over 4 MiB") && causes[1].contains("over 2 GiB"), "{causes:?}");
    assert!(
        output.stderr.contains("without Docker") && site.heard().iter().all(|it| !it.path.contains("blobs"))
    );
}

#[test]
fn a_registrys_image_stands_in_only_for_one_that_the_engine_lacks() {
    let desk = Desk::new();
    let socket = desk.0.path().join("engine");
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    web::serve_at(&socket, move |request| match request.path.as_str() {
        path if path.contains("broken") => web::status("500 Internal Server Error"),
        path if path.contains("/images/") => web::status("404 Not Found"),
        path if path.contains("/containers/") => web::json(&json!([])),
        _ => web::json(&json!({ "ApiVersion": "1.41", "KernelVersion": kernel.trim() })),
    });
    for (name, is_pulled) in [("broken", false), ("absent", true)] {
        let mut audit = desk.command(&["audit", &format!("oci:{}/{name}:1", desk.1.address)]);
        let output = run(audit.env("DOCKER_HOST", format!("unix://{}", socket.display())));
        let seen = (output.code, output.stderr.contains("without Docker"), !desk.1.heard().is_empty());
        assert_eq!(seen, (3, is_pulled, is_pulled), "{output:?}");
    }
}
