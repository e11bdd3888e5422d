//! An ordinary use of the library, by the paths and names that the release had.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use mcp_audit::canary::Canaries;
use mcp_audit::conclude::conclude;
use mcp_audit::diff::lock::Lock;
use mcp_audit::driver::{Dialer, Exit, Glance, Options, Pipes, Stage, StageError, drive};
use mcp_audit::evidence::{Capture, Record, Upstream, lines};
use mcp_audit::layout::Furnishing;
use mcp_audit::manifest::{Finding, GapCode, Manifest, Status, store};
use mcp_audit::target::{self, EnvValue, Target};

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/data").join(path)
}

fn manifest(name: &str) -> Manifest {
    store::load(&data(&format!("manifests/{name}.json"))).unwrap()
}

fn evidence(name: &str) -> (Record, Canaries) {
    lines::read(&fs::read(data(&format!("evidence/{name}.jsonl"))).unwrap()).unwrap()
}

#[test]
fn evidence_is_read_whole() {
    for (name, expected) in [
        ("local/broken/1.0.0", [1, 71, 0, 0]),
        ("local/keyed/1.0.0", [9, 197, 16, 0]),
        ("npm/mailer/1.0.0", [10, 162, 5, 1]),
        ("npm/mailer/1.1.0", [10, 163, 6, 1]),
    ] {
        let (record, _) = evidence(name);
        let windows = &record.session.windows;
        let total = |count: fn(&Capture) -> usize| windows.iter().map(|window| count(&window.capture)).sum();
        let (events, traffic) = (total(|it| it.events.len()), total(|it| it.traffic.len()));
        assert_eq!([windows.len(), events, traffic, total(|it| it.written.len())], expected, "{name}");
        assert_eq!(record.subject.server, manifest(name).server);
    }
}

#[test]
fn evidence_leads_to_the_findings_that_the_release_made_of_it() {
    let outline = |manifest: &Manifest| {
        let finding = |it: &Finding| (it.code, it.severity, it.phase.clone(), it.subject.clone());
        (manifest.findings.iter().map(finding).collect::<Vec<_>>(), manifest.status, manifest.tools.clone())
    };
    for name in ["local/broken/1.0.0", "npm/mailer/1.0.0", "npm/mailer/1.1.0"] {
        let (record, canaries) = evidence(name);
        assert_eq!(outline(&conclude(&record, &canaries)), outline(&manifest(name)), "{name}");
    }
}

#[test]
fn a_real_secret_is_known_only_by_its_name() {
    let (record, canaries) = evidence("local/keyed/1.0.0");
    assert_eq!(record.session.env["SERVICE_TOKEN"], "{canary:SERVICE_TOKEN}");
    let secret = canaries.get("env:SERVICE_TOKEN");
    assert_eq!(secret.and_then(|secret| secret.value()), None);
    assert!(canaries.get("env:GITHUB_TOKEN").and_then(|planted| planted.value()).is_some());
}

#[test]
fn a_list_finds_its_approvals() {
    let [mailer, keyed] = target::read_list(&data("mcp-audit.toml")).unwrap().try_into().unwrap();
    assert_eq!(mailer.target, Target::Npm { name: "mailer".into(), version: Some("1.0.0".into()) });
    assert_eq!(keyed.env["SERVICE_TOKEN"], EnvValue::Canary);
    assert_eq!(keyed.env["LOG_LEVEL"], EnvValue::Plain("debug".into()));

    let lock = Lock(data("mcp-audit.lock"));
    assert_eq!(lock.approvals().len(), 2);
    let approval = |name| lock.approval(&manifest(name).server).unwrap();
    assert_eq!(approval("npm/mailer/1.1.0").unwrap().server.version, "1.0.0");
    assert!(approval("local/broken/1.0.0").is_none());
    let findings = approval("local/keyed/1.0.0").unwrap().findings;
    let accepted = findings.iter().filter(|finding| target::acceptance_of(finding, &keyed.accept).is_some());
    assert_eq!(accepted.map(|finding| finding.subject.as_str()).collect::<Vec<_>>(), ["drop.test"]);
}

/// A sandbox that takes files, and cannot start anything.
#[derive(Default)]
struct Full {
    files: Vec<String>,
    args: Vec<String>,
}

impl Stage for Full {
    async fn launch(&mut self, args: &[String], _: &BTreeMap<String, String>) -> Result<Pipes, StageError> {
        self.args = args.into();
        Err(StageError("no room for another process".into()))
    }

    async fn exit(&mut self) -> Result<Option<Exit>, StageError> {
        Ok(Some(Exit::Code(127)))
    }

    async fn stop(&mut self) -> Result<Exit, StageError> {
        Ok(Exit::Code(127))
    }

    async fn settle(&mut self, _: Duration, _: Duration) -> Result<bool, StageError> {
        Ok(true)
    }

    async fn glance(&mut self) -> Result<Glance, StageError> {
        Ok(Glance::default())
    }

    async fn capture(&mut self) -> Result<Capture, StageError> {
        Ok(Capture::default())
    }

    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), StageError> {
        self.files.extend(furnishings.iter().map(|furnishing| furnishing.path.clone()));
        Ok(())
    }

    async fn read(&mut self, _: &str) -> Result<Option<Vec<u8>>, StageError> {
        Ok(None)
    }

    fn dialer(&self) -> Dialer {
        Arc::new(|_| Box::pin(async { Err(io::ErrorKind::ConnectionRefused.into()) }))
    }

    fn set_upstream(&mut self, _: Upstream) {}

    fn progress(&mut self, _: &str) {}
}

#[tokio::test]
async fn the_driver_runs_on_a_stage_of_ones_own() {
    let (mut record, mut canaries) = evidence("npm/mailer/1.0.0");
    let (mut stage, spec) = (Full::default(), target::from_words("npx mailer --stdio").unwrap());
    record.session = drive(&mut stage, &spec, &record.subject, &Options::default(), &mut canaries).await;
    assert_eq!(stage.args, ["--stdio"]);
    assert!(stage.files.iter().any(|path| path.ends_with("/README.md")), "{:?}", stage.files);

    let manifest = conclude(&record, &canaries);
    assert_eq!(manifest.status, Status::Failed);
    assert!(manifest.gaps.iter().any(|gap| gap.code == GapCode::SandboxFailed), "{:?}", manifest.gaps);
}
