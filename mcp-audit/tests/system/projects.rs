//! Local projects as they are: with a lockfile, in a workspace, or still to be built.

use std::path::Path;
use std::process::Command;

use mcp_audit_model::manifest::{GapCode, Manifest, Status};
use serde_json::json;

use crate::sandbox::gap_codes;
use crate::support::{Package, audit_quickly, facts, succeed};

/// Its one tool is described by the version of `ms` that it got.
const SERVER: &str =
    r#"require("./mcp.js").serve({ t: { description: require("ms/package.json").version, run() {} } });"#;
const TRAP: &str = r#"require("node:fs").writeFileSync(`${__dirname}/trapped`, "");"#;

fn run_in(folder: impl AsRef<Path>, line: &str) {
    succeed(
        Command::new("sh")
            .args(["-c", line])
            .current_dir(folder)
            .env("CI", "")
            .env("YARN_ENABLE_IMMUTABLE_INSTALLS", "0"),
    );
}

fn installed(manifest: &Manifest) -> (Status, &str, Vec<&str>) {
    let how = manifest.conditions.installed.iter().map(String::as_str).collect();
    (manifest.status, manifest.tools.first().map_or("", |tool| &tool.description), how)
}

#[test]
fn each_package_managers_lockfile_chooses_the_versions_and_none_of_the_projects_code_runs_unseen() {
    // Each is locked while only the older version is known.
    let managers = [
        ("package-lock.json", "npm install --package-lock-only --before=2020-01-01"),
        ("pnpm-lock.yaml", "npx -y pnpm@10 install --lockfile-only --config.resolution-mode=lowest-direct"),
        (
            "yarn.lock",
            "sed -i 's/\\^//' package.json && npx -y yarn@1 install && sed -i 's/\"2.1.2/\"^2.1.2/' package.json && sed -i 's/^ms@/ms@^/' yarn.lock",
        ),
        (
            "yarn.lock",
            "touch yarn.lock && npx -y @yarnpkg/cli-dist@4 install --mode=update-lockfile && npx -y @yarnpkg/cli-dist@4 set resolution 'ms@npm:^2.1.2' npm:2.1.2",
        ),
    ];
    let projects = Vec::from_iter(managers.iter().enumerate().map(|(number, (_, lock))| {
        let project = Package::new(&format!("locked-{number}"), "mcp.js")
            .set("dependencies", json!({ "ms": "^2.1.2" }));
        let server = format!(
            "if (require('node:fs').existsSync(`${{__dirname}}/trapped`)) process.exit(1);\n{SERVER}"
        );
        run_in(
            project.path(),
            &format!("export YARN_NPM_REGISTRY_SERVER=$(npm config get registry); {lock}"),
        );
        let project = project.write("index.js", &server).write(".pnpmfile.cjs", TRAP).write("trap.js", TRAP);
        project.write(".yarnrc", "yarn-path \"./trap.js\"\n").write(".yarnrc.yml", "plugins: [./trap.js]\n")
    }));
    let audit = audit_quickly(&Vec::from_iter(projects.iter().map(Package::path)));
    for (number, (lockfile, _)) in managers.iter().enumerate() {
        let (manifest, from) = (audit.of(&format!("locked-{number}")), format!("from {lockfile}"));
        assert_eq!(installed(&manifest), (Status::Complete, "2.1.2", vec![from.as_str()]));
        assert_eq!(manifest.dependencies, [("ms".into(), ["2.1.2".into()].into())].into());
    }
    let dated = audit_quickly(&[projects[0].path(), "--as-of", "2024-01-01"]).manifest();
    assert_eq!(installed(&dated), (Status::Complete, "2.1.3", vec![]));
}

#[test]
fn a_member_is_built_in_its_workspace_after_the_members_that_it_needs() {
    let describe = |name: &str, needs| {
        let build =
            "mkdir dist && cp *.js dist && node -e \"fetch('https://build.test/', { method: 'POST' })\"";
        json!({ "name": name, "version": "1.0.0", "main": "dist/index.js", "scripts": { "build": build }, "dependencies": needs }).to_string()
    };
    let workspace = Package::new("top", "mcp.js")
        .set("workspaces", json!(["packages/*"]))
        .write("packages/words/package.json", &describe("words", json!({})))
        .write("packages/words/index.js", "module.exports = 'from the workspace';")
        .write("packages/server/package.json", &describe("server", json!({ "words": "*" })))
        .write(
            "packages/server/index.js",
            &SERVER.replace("require(\"ms/package.json\").version", "require('words')"),
        )
        .copy("packages/server/mcp.js", "mcp.js")
        .write("bun.lock", "{}");
    let manifest = audit_quickly(&[&format!("{}/packages/server", workspace.path())]).manifest();
    assert_eq!(
        (installed(&manifest).1, gap_codes(&manifest)),
        ("from the workspace", vec![GapCode::LockfileUnused])
    );
    let builders =
        facts(&manifest, "install").network.into_iter().filter_map(|contact| contact.origin.package);
    assert_eq!(Vec::from_iter(builders), ["server", "words"]);
}

fn python(settings: &str, description: &str) -> Package {
    let server = format!(
        "import six\nfrom kit import serve, tool\nserve([tool('t', {description}, [], lambda _: 'Done.')])\n"
    );
    let project = Package::new("unused", "mcp.js")
        .write("app/server.py", &server)
        .copy("app/kit.py", "../recall/kit.py");
    project.write("app/pyproject.toml", settings)
}

#[test]
fn python_projects_keep_to_their_lockfiles_workspaces_and_launchers() {
    let needs = |names: &str| {
        format!(
            "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = [{names}]\n"
        )
    };
    let member = python(&(needs("'six', 'words'") + "[tool.uv.sources]\nwords = { workspace = true }\n"), "six.__version__ + __import__('words').MINE")
        .write("pyproject.toml", "[tool.uv.workspace]\nmembers = ['app', 'words']\n")
        .write("words/pyproject.toml", "[project]\nname = 'words'\nversion = '1'\n[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n")
        .write("words/words.py", "MINE = ' and mine'\n");
    run_in(member.path(), "uv lock --upgrade-package six==1.15.0");
    let poetry = python(&needs("'six==1.14.0'"), "six.__version__");
    run_in(format!("{}/app", poetry.path()), "uvx poetry lock && sed -i 's/==1.14.0//' pyproject.toml");
    let (plain, forked) = (
        python(&needs(""), "six.__version__"),
        python(&(needs("'six'") + "[tool.uv.sources]\nsix = { git = 'https://git.test/six' }\n"), "''"),
    );

    let locked = |source: &str| {
        let lock = format!(
            "[[package]]\nname = 'six'\nversion = '1.14.0'\nsource.registry = 'https://own.test'\n{source}"
        );
        python(&needs("'six'"), "''").write("app/uv.lock", &lock)
    };
    let (unhashed, from_source) = (locked(""), locked(&format!("sdist.hash = 'sha256:{:064}'", 0)));

    let entries = [
        ("unhashed", &unhashed, ""),
        ("from-source", &from_source, ""),
        ("member", &member, ""),
        ("poetry", &poetry, ""),
        ("with", &plain, "with = ['six<1.14']\npython = '>=3.8'"),
        ("forked", &forked, ""),
    ];
    let list = entries.map(|(id, project, more)| {
        format!("[[server]]\ntarget = '{}/app'\nid = '{id}'\nscript = 'server.py'\n{more}\n", project.path())
    });
    let plain = plain.write("list.toml", &list.concat());
    let audit = audit_quickly(&["--list", &format!("{}/list.toml", plain.path())]);
    assert_eq!(installed(&audit.of("member")), (Status::Complete, "1.15.0 and mine", vec!["from uv.lock"]));
    assert_eq!(installed(&audit.of("poetry")), (Status::Complete, "1.14.0", vec!["from poetry.lock"]));
    assert_eq!(installed(&audit.of("with")), (Status::Complete, "1.13.0", vec!["with six<1.14"]));
    assert_ne!(audit.of("with").conditions.runtime, "python 3.8");
    for (id, cause) in [
        ("forked", "it takes six from outside"),
        ("unhashed", "no hash for six"),
        ("from-source", "another file for six"),
    ] {
        assert!(audit.of(id).gaps.first().unwrap().summary.contains(cause), "{:?}", audit.of(id).gaps);
    }
}
