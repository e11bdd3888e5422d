//! Python servers, published and local.

use mcp_audit_model::manifest::{Manifest, Status};

use crate::support::{audit_briefly, audit_quickly, facts, fixtures};

fn hosts(manifest: &Manifest, phase: &str) -> Vec<String> {
    facts(manifest, phase).network.into_iter().map(|contact| contact.host).collect()
}

#[test]
fn published_servers_give_complete_and_repeatable_manifests() {
    let targets = [
        "pypi:mcp-server-fetch==2026.10.24",
        "pypi:mcp-server-git==2026.10.19",
        "pypi:mcp-server-time==2026.10.19",
    ];
    let [first, second] = [(); 2].map(|()| audit_briefly(&[&targets[..], &["--as-of=2026-12-01"]].concat()));
    assert_eq!((first.output.code, first.manifests()), (0, second.manifests()));
    assert!(first.manifests().iter().all(|manifest| manifest.server.integrity.starts_with("sha256-")));

    let requests = facts(&first.of("mcp-server-fetch"), "tool:fetch").requests;
    assert!(
        requests
            .iter()
            .any(|request| request.method == "GET" && request.origin.argument.as_deref() == Some("url")),
        "{requests:?}"
    );
    let programs = facts(&first.of("mcp-server-git"), "tool:git_status").programs;
    assert!(
        programs.iter().any(|run| run.program == "git" && run.args.contains(&"status".into())),
        "{programs:?}"
    );
    let time = first.of("mcp-server-time");
    assert!(
        time.findings.is_empty() && time.phases.values().all(|facts| facts.network.is_empty()),
        "{time:?}"
    );
}

#[test]
fn builds_and_pth_files_are_traced_as_package_code() {
    let manifest = audit_briefly(&[fixtures("sandbox/python").to_str().unwrap()]).manifest();
    assert_eq!((manifest.status, manifest.tools[0].description.as_str()), (Status::Complete, "0.6.2"));
    let built: Vec<_> =
        manifest.install_scripts.iter().map(|script| (&*script.package, &*script.hook)).collect();
    assert_eq!(built, [("docopt", "build"), ("lab", "build")]);
    assert_eq!(hosts(&manifest, "install"), ["build.test"]);
    assert_eq!(facts(&manifest, "install").network.first().unwrap().origin.package.as_deref(), Some("lab"));
    assert_eq!(hosts(&manifest, "startup"), ["pth.test"]);
}

#[test]
fn a_lists_extras_are_installed_for_a_published_package() {
    let list = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    let entry = "[[server]]\ntarget = 'pypi:urllib3==2.2.3'\nmodule = 'urllib3'\nextras = ['socks']\n";
    std::fs::write(&list, entry).unwrap();
    let manifest = audit_quickly(&["--list", list.path().to_str().unwrap()]).manifest();
    assert!(manifest.dependencies.contains_key("pysocks"), "{manifest:?}");
}
