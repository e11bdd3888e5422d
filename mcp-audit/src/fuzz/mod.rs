//! What the fuzzers in `fuzz/` run. A test replays their seeds, which include every input that found a fault.

mod record;

use std::io::{Seek, Write};
use std::path::Path;
use std::sync::LazyLock;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::manifest::{Manifest, store};
use mcp_audit_model::text::is_hidden;
use mcp_audit_publish::diff::terminal::{self, Length};
use mcp_audit_publish::diff::{compare, markdown};
use mcp_audit_publish::policy::{self, Choices, Format};
use mcp_audit_publish::render;
use mcp_audit_targets::target;
use mcp_audit_worker::install;

pub use self::record::record;
pub use mcp_audit_confine::fuzz::confine;
pub use mcp_audit_worker::driver::fuzz::driver;
pub use mcp_audit_worker::fuzz_calls as calls;
pub use mcp_audit_worker::gateway::fuzz::gateway;

const SECRET: &str = "kq7Xz2mW9vRt4LpB8nYc3HdJ";

static CANARIES: LazyLock<Canaries> = LazyLock::new(|| {
    let mut canaries = Canaries::from_seed(1);
    canaries.keep_secret("REAL", SECRET);
    canaries
});

/// Whatever surrounds a secret, it is found and redacted.
pub fn canaries(data: &[u8]) {
    let (before, after) = data.split_at(data.len() / 2);
    let (scanner, with_secret) = (CANARIES.scanner(), [before, SECRET.as_bytes(), after].concat());
    scanner.scan(data);
    scanner.redact_pieces(&data.split(|&byte| byte == b'|').collect::<Vec<_>>());
    assert!(scanner.scan(&with_secret).hits.iter().any(|hit| hit.canary.is_real()));
    assert!(!String::from_utf8_lossy(&scanner.redact(&with_secret)).contains(SECRET));
    assert!(!scanner.mask(&String::from_utf8_lossy(&with_secret)).contains(SECRET));
}

/// Targets, lists and clients' configurations. A list that `init` writes can be read again.
pub fn inputs(data: &[u8]) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let file = |name: &str, data: &[u8]| {
        let path = folder.path().join(name);
        std::fs::write(&path, data).map(|()| path).expect("room for a small file")
    };
    let _ = target::from_words(&String::from_utf8_lossy(data));
    let _ = target::read_list(&file("list", data));
    let _ = target::read_registry_page(&mut Default::default(), "https://registry.test", data);
    for name in ["a.json", "a.toml", "a.yaml"] {
        if let Some(config) = target::read_config(&file(name, data)).ok().filter(|it| !it.servers.is_empty())
        {
            let written = target::write_list(&config, folder.path(), None);
            let read = target::read_list(&file("written.toml", written.as_bytes()));
            assert!(read.is_ok(), "{written}\n{:?}", read.err());
        }
    }
}

/// A stranger's manifest.
pub fn manifest(data: &[u8]) {
    store::parse(data, Path::new("")).iter().for_each(present);
}

/// A manifest equals itself, stays inside its folder, and puts nothing on a terminal but text.
fn present(manifest: &Manifest) {
    assert!(compare(manifest, manifest).changes.is_empty());
    let path = store::relative_path(&manifest.server, "json");
    assert!(path.components().all(|part| matches!(part, std::path::Component::Normal(_))), "{path:?}");
    let diff = compare(&Manifest::default(), manifest);
    for text in [
        render::summary(manifest, &[]),
        render::detail(manifest, &[], &|_| Vec::new()),
        terminal::render(&diff, Length::Full),
        markdown::render(&diff),
    ] {
        static COLOUR: LazyLock<regex::Regex> =
            LazyLock::new(|| regex::Regex::new("\x1b\\[[0-9;]*m|\n").expect("a valid pattern"));
        assert!(!COLOUR.replace_all(&text, "").contains(is_hidden), "{text:?}");
    }
    for &format in <Format as clap::ValueEnum>::value_variants() {
        policy::write(manifest, format, &Choices::default());
    }
}

/// A stranger's package, bundle or image layer.
pub fn archive(data: &[u8]) {
    let mut tar = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(data.len() as u64);
    let name = if data.starts_with(b"{") { "a/package.json" } else { "a/pyproject.toml" };
    let wrapped = tar.append_data(&mut header, name, data).and_then(|()| tar.into_inner());
    for archive in [data, &wrapped.expect("memory for a small archive")] {
        let mut file = tempfile::tempfile().expect("a temporary file");
        file.write_all(archive).and_then(|()| file.rewind()).expect("room for a small file");
        let outer = tempfile::tempdir().expect("a temporary folder");
        let root = outer.path().join("root");
        let folder =
            std::fs::create_dir(&root).and_then(|()| std::fs::File::open(root)).expect("room for a folder");
        let mut layers = install::oci::layers::Layers::new(folder.into());
        let _ = layers.apply(&file, "tar").and_then(|()| layers.apply(&file, "tar"));
        assert_eq!(outer.path().read_dir().map(Iterator::count).ok(), Some(1));
        let _ = file.rewind().map(|()| install::archive::identify(file, "server", None));
    }
    let _ = install::bundle::open(data, &Default::default());
    install::bundle::fuzz(data);
}

/// The probes' records, which root decodes.
pub fn tracer(data: &[u8]) {
    use mcp_audit_common::Header;
    const HEADER: usize = size_of::<Header>();
    let mut record = data.to_vec();
    record.resize(data.len().max(HEADER), 0);
    let (at, length) = (std::mem::offset_of!(Header, length), (record.len() - HEADER) as u32);
    record[at..at + size_of::<u32>()].copy_from_slice(&length.to_ne_bytes());
    mcp_audit_supervisor::tracer::decode_records(&record, Default::default());
}

#[test]
fn every_seed_passes() {
    type Target = (&'static str, fn(&[u8]));
    let targets: [Target; 10] = [
        ("archive", archive),
        ("calls", calls),
        ("canaries", canaries),
        ("confine", confine),
        ("driver", driver),
        ("gateway", gateway),
        ("inputs", inputs),
        ("manifest", manifest),
        ("record", record),
        ("tracer", tracer),
    ];
    for (name, target) in targets {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/seeds").join(name);
        for seed in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            println!("{}", seed.display());
            target(&std::fs::read(seed).unwrap());
        }
    }
}
