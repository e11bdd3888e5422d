//! `check` under a lock folder as release 0.1.0 wrote it.

use std::fs;

use tempfile::TempDir;

use crate::support::{BRIEFLY, Output, command, fixtures, run};

const APPROVAL: &str = "mcp-audit.lock/local/orders/approved.json";

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir_all(folder.path().join(APPROVAL).parent().unwrap()).unwrap();
        fs::copy(fixtures("released").join(APPROVAL), folder.path().join(APPROVAL)).unwrap();
        Self(folder)
    }

    /// `more` follows the target in the list.
    fn check(&self, more: &str, flags: &[&str]) -> Output {
        let list = format!("[[server]]\ntarget = {:?}\n{more}", fixtures("released/orders"));
        fs::write(self.0.path().join("mcp-audit.toml"), list).unwrap();
        run(command(self.0.path()).arg("check").args(BRIEFLY).args(flags))
    }
}

#[test]
fn an_unchanged_server_passes_with_advice_and_once_updated_must_have_its_gap_accepted() {
    let project = Project::new();
    let output = project.check("", &[]);
    assert!(output.code == 0 && output.stdout.contains("`mcp-audit check --update`"), "{output:?}");
    assert!(
        output.stdout.contains("3 of 3 tools unseen") && output.stdout.contains("Not configured"),
        "{output:?}"
    );
    assert_eq!(project.check("", &["--update"]).code, 3);
    assert_eq!(project.check("", &[]).code, 3);
    let accept =
        "[[server.accept]]\ncode = \"tools-unseen\"\nsubject = \"\"\nreason = \"It needs a login.\"\n";
    assert_eq!(project.check(accept, &[]).code, 0);
}

#[test]
fn a_leak_that_is_newly_seen_in_the_same_code_fails() {
    let output =
        Project::new().check("[server.arguments]\nexport_orders = { code = \"open-sesame\" }\n", &[]);
    assert!(output.code == 1 && !output.stdout.contains("different hash"), "{output:?}");
    assert!(
        output.stdout.contains("high    gained   tool:export_orders  credential-exfiltrated"),
        "{output:?}"
    );
}
