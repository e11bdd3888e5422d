//! The crates mark who is trusted with what. Code that runs as root must not link what reads a server's bytes.

use std::collections::BTreeSet;

use crate::workspace::{self, Package};

/// Each crate, and those of ours that it may link.
const ALLOWED: [(&str, &[&str]); 12] = [
    ("common", &[]),
    ("ebpf", &["common"]),
    ("model", &[]),
    ("targets", &["model"]),
    ("analysis", &["model"]),
    ("findings", &["model", "analysis"]),
    ("publish", &["model", "targets"]),
    ("worker", &["model", "targets", "analysis"]),
    ("supervisor", &["common", "model", "targets"]),
    ("confine", &["model", "targets", "analysis", "worker", "supervisor"]),
    (
        "mcp-audit",
        &["common", "model", "targets", "analysis", "findings", "publish", "worker", "supervisor", "confine"],
    ),
    ("xtask", &[]),
];
/// What a crate's own tests may use besides.
const IN_TESTS: [(&str, &str); 1] = [("publish", "analysis")];

fn short(name: &str) -> &str {
    name.strip_prefix("mcp-audit-").unwrap_or(name)
}

fn forbidden(packages: &[Package]) -> Vec<String> {
    let ours: BTreeSet<_> = packages.iter().map(|package| package.name.as_str()).collect();
    let mut found = Vec::new();
    for package in packages {
        let name = short(&package.name);
        let row = ALLOWED.iter().find(|(listed, _)| *listed == name);
        let (_, allowed) = row.unwrap_or_else(|| panic!("{name} is new; say in ALLOWED what it may link"));
        for dependency in package.dependencies.iter().filter(|it| ours.contains(it.name.as_str())) {
            let used = short(&dependency.name);
            let is_for_tests = dependency.kind.as_deref() == Some("dev") && IN_TESTS.contains(&(name, used));
            if !allowed.contains(&used) && !is_for_tests {
                found.push(format!("{name} depends on {used}"));
            }
        }
    }
    found
}

#[test]
fn each_crate_depends_only_on_those_that_it_may() {
    let packages = workspace::packages();
    assert_eq!(packages.len(), ALLOWED.len());
    assert_eq!(forbidden(&packages), [""; 0], "docs/architecture.md says why these must not be");
}

#[test]
fn a_dependency_across_the_boundary_is_found() {
    let mut packages = workspace::packages();
    for (name, used) in [("supervisor", "worker"), ("publish", "analysis")] {
        let package = packages.iter_mut().find(|package| short(&package.name) == name).unwrap();
        package.dependencies.push(workspace::Dependency { name: format!("mcp-audit-{used}"), kind: None });
    }
    let mut found = forbidden(&packages);
    found.sort();
    assert_eq!(found, ["publish depends on analysis", "supervisor depends on worker"]);
}
