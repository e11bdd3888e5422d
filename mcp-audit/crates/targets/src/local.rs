//! A local folder, archive or script, as one archive that is the same whenever its contents are.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};
use walkdir::{DirEntry, WalkDir};

use crate::target::{Entry, workspace};

pub const SIZE_LIMIT: u64 = 256 << 20;
const FILE_LIMIT: usize = 50_000;
const ARCHIVE_ENDINGS: [&str; 3] = [".tgz", ".tar.gz", ".tar"];

/// What is installed afresh, is not the project, or can hold the user's secrets.
#[rustfmt::skip]
const LEFT_OUT: &[&str] = &[
    "node_modules", ".venv", "venv", "__pycache__", ".git", ".hg", ".pnpm-store", ".evidence", "mcp-audit.toml", "mcp-audit.lock",
    ".envrc", ".dev.vars", ".npmrc", ".yarnrc.yml", ".netrc", ".pypirc", ".git-credentials", ".ssh", ".aws", ".kube",
    ".gnupg", ".docker", "credentials.json", "token.json", "secrets.json", "secrets.toml", "secrets.yaml",
    ".claude", ".cursor", ".vscode", ".codex", ".gemini", ".continue",
];
const KEY_ENDINGS: [&str; 7] = [".env", ".key", ".p12", ".pfx", ".ppk", ".jks", ".keystore"];

/// The last part of a path, without an archive's or script's ending.
pub fn stem(path: &Path) -> String {
    let whole = path.canonicalize().unwrap_or(path.into());
    let name = if whole.is_dir() { whole.file_name() } else { whole.file_stem() };
    let name = name.unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".tar").replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    Some(name.trim_matches(['-', '.'])).filter(|name| !name.is_empty()).unwrap_or("server").into()
}

/// Whether the target is one script with no project around it.
pub fn is_script(path: &Path) -> bool {
    !path.is_dir()
        && !is_bundle(path)
        && !ARCHIVE_ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

pub fn is_project(folder: &Path) -> bool {
    ["package.json", "pyproject.toml", "setup.py"].iter().any(|name| folder.join(name).exists())
}

/// `.dxt` is what bundles were first called.
pub fn is_bundle(path: &Path) -> bool {
    !path.is_dir() && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("mcpb") || it == "dxt")
}

/// An archive of a folder's workspace if it has one under `top`, or else of the folder, and the folder's path in it.
pub fn pack_member(folder: &Path, top: &Path, entry: Option<&Entry>) -> Result<(Vec<u8>, String)> {
    let whole = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    let Some(root) = workspace::root_of(&whole).filter(|root| root.starts_with(top)) else {
        return Ok((pack(folder, entry)?, String::new()));
    };
    let mut archive = Packer::default();
    archive.add_folder(root)?;
    Ok((archive.finish()?, whole.strip_prefix(root)?.to_string_lossy().into()))
}

/// An archive of the target. `entry` is the script to run, if the user named one.
pub fn pack(path: &Path, entry: Option<&Entry>) -> Result<Vec<u8>> {
    let mut archive = Packer::default();
    let script = match entry {
        Some(Entry::Script(script)) => Some(Path::new(script)),
        _ => None,
    };
    if path.is_dir() {
        match script {
            _ if is_project(path) => {}
            Some(script) => archive.describe(&stem(path), script)?,
            None => bail!(
                "{} has no package.json or pyproject.toml; name the server's own folder",
                path.display()
            ),
        }
        archive.add_folder(path)?;
    } else if is_script(path) {
        let name = Path::new(path.file_name().unwrap_or_default());
        archive.describe(&stem(path), name)?;
        archive.add(name, &read(path)?, 0o755)?;
    } else {
        return read(path);
    }
    archive.finish()
}

/// A regular file of at most 256 MiB.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(metadata.is_file(), "{} is not a regular file", path.display());
    ensure!(
        metadata.len() <= SIZE_LIMIT,
        "{} is larger than 256 MiB; audit a package without it",
        path.display()
    );
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Makes an archive that holds only regular files, under `package/`.
pub struct Packer {
    tar: Builder<GzEncoder<Vec<u8>>>,
    size: u64,
    files: usize,
}

impl Default for Packer {
    fn default() -> Self {
        Self { tar: Builder::new(GzEncoder::new(Vec::new(), Compression::none())), size: 0, files: 0 }
    }
}

impl Packer {
    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.tar.into_inner()?.finish()?)
    }

    /// Links are left out: they can lead anywhere on the host, and npm drops them from a package too.
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_left_out(entry)) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let data = read(entry.path())?;
                let mode = if entry.metadata()?.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
                if !is_private_key(&data) {
                    self.add(entry.path().strip_prefix(folder)?, &data, mode)?;
                }
            }
        }
        Ok(())
    }

    pub fn add(&mut self, name: &Path, data: &[u8], mode: u32) -> Result<()> {
        self.size += data.len() as u64;
        self.files += 1;
        ensure!(
            self.size <= SIZE_LIMIT && self.files <= FILE_LIMIT,
            "it holds more than 256 MiB or {FILE_LIMIT} files; audit what `npm pack` or `uv build --sdist` makes of it"
        );
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(data.len() as u64);
        header.set_mode(mode);
        // A wheel is a zip file, which has no dates before 1980.
        header.set_mtime(1_000_000_000);
        Ok(self.tar.append_data(&mut header, Path::new("package").join(name), data)?)
    }

    /// Gives a script without a project the description that it lacks.
    fn describe(&mut self, name: &str, script: &Path) -> Result<()> {
        let (file, text) = match script.extension().and_then(|extension| extension.to_str()) {
            Some("py") => ("pyproject.toml", format!("[project]\nname = \"{name}\"\nversion = \"0.0.0\"\n")),
            Some("js" | "mjs" | "cjs" | "ts" | "mts") => (
                "package.json",
                serde_json::json!({ "name": name, "version": "0.0.0", "main": script }).to_string(),
            ),
            _ => bail!(
                "{} is not a folder, a .tgz, .tar.gz or .tar archive, or a Node or Python script; unpack it first",
                script.display()
            ),
        };
        self.add(Path::new(file), text.as_bytes(), 0o644)
    }
}

fn is_left_out(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let is_sample = [".example", ".sample", ".template"].iter().any(|ending| name.ends_with(ending));
    // Our own output would change the project's hash at every audit.
    let is_output =
        entry.path().join(".evidence").is_dir() || name == "manifests" && entry.path().join("local").is_dir();
    LEFT_OUT.contains(&name.as_str())
        || (name.starts_with(".env.") || name.starts_with("client_secret")) && !is_sample
        || KEY_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || is_output
        || entry.file_type().is_file() && crate::target::is_configuration(entry.path())
}

/// A PEM key, or a cloud service account's file. Source code that only mentions one is kept.
fn is_private_key(data: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&data[..data.len().min(16 << 10)]);
    let start = text.trim_start();
    text.contains("PRIVATE KEY-----") && (start.starts_with("-----BEGIN") || start.starts_with('{'))
}
