//! Fetching from a private registry, which is a small server of our own on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use mcp_audit_model::manifest::{GapCode, Status, store};
use mcp_audit_targets::local::pack;
use serde_json::json;
use tempfile::TempDir;

use crate::sandbox::gap_codes;
use crate::support::{Output, Package, QUICKLY, command, run};

pub(crate) const TOKEN: &str = "made-up-registry-token";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mood {
    Working,
    Failing,
    /// It never answers the next request, and fails those after it.
    Stalling,
    /// It sends half of each archive.
    BreakingOff,
}

pub(crate) struct Registry {
    mood: Arc<Mutex<Mood>>,
    /// Holds its `.npmrc`, the cache and the output.
    pub folder: TempDir,
}

impl Registry {
    /// Serves `@private/snoop` 1.0.0, from January, and 2.0.0, from June, to whoever has the token.
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let package = |version: &str| {
            let package = Package::new("@private/snoop", "sandbox/snoop.js").set("version", json!(version));
            pack(
                Path::new(package.set("scripts", json!({ "postinstall": "node index.js install" })).path()),
                None,
            )
            .unwrap()
        };
        let version = |number: &str| {
            json!({ "name": "@private/snoop", "version": number, "bin": { "snoop": "index.js" },
                    "dist": { "tarball": format!("http://{address}/snoop-{number}.tgz") } })
        };
        let listing = json!({
            "name": "@private/snoop",
            "dist-tags": { "latest": "2.0.0" },
            "versions": { "1.0.0": version("1.0.0"), "2.0.0": version("2.0.0") },
            "time": { "1.0.0": "2026-01-01T00:00:00Z", "2.0.0": "2026-06-01T00:00:00Z" },
        });
        let files = [
            ("1.0.0.tgz", package("1.0.0")),
            ("2.0.0.tgz", package("2.0.0")),
            ("snoop", listing.to_string().into()),
        ];
        let mood = Arc::new(Mutex::new(Mood::Working));
        let shared = Arc::clone(&mood);
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| answer(stream, &files, &shared))
        });
        let folder = TempDir::new().unwrap();
        let settings =
            format!("@private:registry=http://{address}/\n//{address}/:_authToken=${{PRIVATE_TOKEN}}\n");
        fs::write(folder.path().join("npmrc"), settings).unwrap();
        Self { mood, folder }
    }

    pub(crate) fn mood(&self) -> Mood {
        *self.mood.lock().unwrap()
    }

    pub(crate) fn set_mood(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }

    pub(crate) fn audit(&self, token: &str, args: &[&str]) -> Output {
        run(&mut self.command(token, args))
    }

    pub(crate) fn command(&self, token: &str, args: &[&str]) -> Command {
        let mut command = command(self.folder.path());
        command.arg("audit").args(QUICKLY).args(args).env("PRIVATE_TOKEN", token);
        command
            .env("npm_config_userconfig", self.folder.path().join("npmrc"))
            .env("MCP_AUDIT_CACHE", "cache");
        command
    }

    pub(crate) fn stored(&self, file: &str) -> mcp_audit_model::manifest::Manifest {
        store::load(&self.folder.path().join("manifests/npm/@private/snoop").join(file)).unwrap()
    }
}

fn answer(mut stream: TcpStream, files: &[(&str, Vec<u8>)], mood: &Mutex<Mood>) {
    let head: Vec<String> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let mut mood = mood.lock().unwrap();
    if *mood == Mood::Stalling {
        *mood = Mood::Failing;
        return drop(thread::spawn(move || std::io::copy(&mut stream, &mut std::io::sink())));
    }
    let (status, body) = match files.iter().find(|(ending, _)| path.ends_with(ending)) {
        _ if *mood == Mood::Failing => (500, &[][..]),
        _ if !head.iter().any(|line| line.ends_with(&format!("Bearer {TOKEN}"))) => (401, &[][..]),
        Some((_, body)) => (200, &body[..]),
        None => (404, &[][..]),
    };
    let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
    let sent = if *mood == Mood::BreakingOff && path.ends_with(".tgz") { body.len() / 2 } else { body.len() };
    let _ = stream.write_all(&[head.as_bytes(), &body[..sent]].concat());
}

#[test]
fn a_private_scope_is_fetched_with_a_token_that_its_code_never_sees() {
    let registry = Registry::start();
    let refused = registry.audit("wrong", &["npm:@private/snoop"]);
    assert!(refused.code == 3 && refused.stdout.contains("npm login"), "{refused:?}");

    let output =
        registry.audit(TOKEN, &["npm:@private/snoop", "--as-of=2026-03-01", "--fail-on=high", "-vv"]);
    let manifest = registry.stored("1.0.0.json");
    assert_eq!((manifest.status, manifest.tools[0].description.as_str()), (Status::Complete, "false false"));
    assert_eq!(manifest.install_scripts.len(), 1, "a script that the registry's listing hides is still run");
    assert!(!output.stdout.contains(TOKEN));
    let cached = walkdir::WalkDir::new(registry.folder.path().join("cache")).into_iter().flatten();
    for file in cached.filter(|entry| entry.file_type().is_file()) {
        assert_ne!(file.file_name(), "at-install");
        assert!(!String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(TOKEN), "{file:?}");
    }

    registry.set_mood(Mood::Failing);
    fs::remove_dir_all(registry.folder.path().join("cache")).unwrap();
    assert_eq!(registry.audit(TOKEN, &["npm:@private/snoop@1.0.0"]).code, 3);
    assert_eq!(gap_codes(&registry.stored("1.0.0.failed.json")), [GapCode::FetchFailed]);
    assert_eq!(registry.stored("1.0.0.json"), manifest);
}
