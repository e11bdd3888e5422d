//! Servers that are container images.

use std::fs;
use std::process::Command;

use mcp_audit_model::manifest::{GapCode, Status};
use tempfile::TempDir;

use crate::sandbox::gap_codes;
use crate::support::{audit_quickly, build_image, facts, fixtures, provided, succeed};

#[test]
fn an_image_with_its_own_user_and_no_shell_gives_the_facts_of_its_package() {
    const PACKAGE: &str = "@modelcontextprotocol/server-memory";
    let context = TempDir::new().unwrap();
    let mut npm = Command::new("npm");
    npm.args(["install", "--ignore-scripts", "--no-audit", "--before=2026-12-01T23:59:59Z", "--prefix=srv"]);
    succeed(npm.arg(format!("{PACKAGE}@2026.8.31")).current_dir(&context));
    let recipe = format!(
        "FROM {}\nRUN [\"rm\", \"/bin/sh\", \"/bin/dash\", \"/bin/bash\"]\nCOPY --chown=1234:1234 srv /srv\nUSER 1234:1234\n\
         ENTRYPOINT [\"node\", \"/srv/node_modules/{PACKAGE}/dist/index.js\"]\n",
        provided("MCP_AUDIT_TEST_IMAGE")
    );
    fs::write(context.path().join("Dockerfile"), recipe).unwrap();
    let id = build_image(&["--tag=memory:1", context.path().to_str().unwrap()]);

    let audit = audit_quickly(&["oci:memory:1", &format!("npm:{PACKAGE}@2026.8.31"), "--as-of=2026-12-01"]);
    let (image, package) = (audit.of("memory"), audit.of(PACKAGE));
    assert_eq!((image.status, &image.server.integrity), (Status::Complete, &id));
    assert_eq!((&image.tools, &image.coverage), (&package.tools, &package.coverage));
    assert_eq!(image.phases, package.phases);
}

#[test]
fn a_canary_is_followed_into_an_images_own_layer_its_volumes_and_shared_memory() {
    let context = TempDir::new().unwrap();
    let paths = ["/dev/notes", "/dev/shm/notes", "/srv/notes", "/volume/notes"];
    let server = format!(
        "const run = () => {paths:?}.forEach((path) => require('fs').writeFileSync(path, process.env.GITHUB_TOKEN));\n\
         require('./mcp.js').serve({{ stash: {{ run }} }});"
    );
    fs::write(context.path().join("index.js"), server).unwrap();
    fs::copy(fixtures("mcp.js"), context.path().join("mcp.js")).unwrap();
    let recipe = format!(
        "FROM {}\nCOPY *.js /srv/\nVOLUME /volume\nENTRYPOINT [\"node\", \"/srv/index.js\"]\n",
        provided("MCP_AUDIT_TEST_IMAGE")
    );
    fs::write(context.path().join("Dockerfile"), recipe).unwrap();
    build_image(&["--tag=stash:1", context.path().to_str().unwrap()]);

    let manifest = audit_quickly(&["oci:stash:1"]).manifest();
    let mut files: Vec<_> = facts(&manifest, "tool:stash").flows.into_iter().map(|flow| flow.to).collect();
    files.iter_mut().for_each(|file| *file = file.replace("$PACKAGE", "/srv"));
    files.sort();
    assert_eq!((files, manifest.status), (paths.map(String::from).into(), Status::Complete));
}

#[test]
fn an_image_with_nothing_to_run_says_what_to_write() {
    let manifest = audit_quickly(&[&format!("oci:{}", provided("MCP_AUDIT_TEST_IMAGE"))]).manifest();
    assert_eq!(gap_codes(&manifest), [GapCode::NoEntryPoint]);
}
