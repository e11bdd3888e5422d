//! Where manifests live on disk, and how they are read and written.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Manifest, SCHEMA, Server, Status, contradiction};
use crate::digest::sha256;
use crate::disk::{DiskError, write_atomically};

/// The largest manifest that is read.
const SIZE_LIMIT: u64 = 256 << 20;
/// The longest part of a path that a name or version may take, well under `NAME_MAX`.
const COMPONENT_LIMIT: usize = 100;
/// The id of a learnt manifest whose place an audit's has taken.
pub const BESIDE_AN_AUDIT: &str = "watched";
/// Inside a folder of manifests, it holds their evidence under the same paths.
pub const EVIDENCE_FOLDER: &str = ".evidence";
/// The folders that [`folder`] begins with.
pub const ECOSYSTEM_FOLDERS: [&str; 8] = ["npm", "pypi", "oci", "local", "git", "mcpb", "remote", "registry"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'@').remove(b'+');

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("{} is not a manifest: {cause}; `mcp-audit audit` writes manifests", path.display())]
    Malformed { path: PathBuf, cause: String },
    #[error("{} has schema {found}, and this mcp-audit reads up to {SCHEMA}; upgrade mcp-audit", path.display())]
    Newer { path: PathBuf, found: u64 },
    #[error("{} contradicts itself: {cause}; restore it, or audit the server again", path.display())]
    Contradictory { path: PathBuf, cause: String },
}

/// One path component that cannot climb, hide or collide, whatever a package calls itself.
pub fn component(text: &str) -> String {
    let escaped = utf8_percent_encode(text, ESCAPED).to_string();
    let escaped = match escaped.strip_prefix('.') {
        Some(rest) => format!("%2E{rest}"),
        None if escaped.is_empty() => "%00".into(),
        None => escaped,
    };
    if escaped.len() <= COMPONENT_LIMIT {
        return escaped;
    }
    format!("{}={}", &escaped[..COMPONENT_LIMIT - 17], &sha256(text.as_bytes())[..16])
}

/// `ECOSYSTEM/NAME`: the folder of all a server's versions.
pub fn folder(server: &Server) -> PathBuf {
    let mut path = PathBuf::from(server.ecosystem.to_string());
    path.extend(server.name.splitn(8, '/').map(component));
    path
}

/// `ECOSYSTEM/NAME/VERSION[~ID].SUFFIX`.
pub fn relative_path(server: &Server, suffix: &str) -> PathBuf {
    let id = server.id.as_deref().map(|id| format!("~{}", component(id))).unwrap_or_default();
    folder(server).join(format!("{}{id}.{suffix}", component(&server.version)))
}

pub fn to_json(manifest: &Manifest) -> String {
    serde_json::to_string_pretty(manifest).expect("a manifest has only string keys") + "\n"
}

pub fn load(path: &Path) -> Result<Manifest, StoreError> {
    parse(&read(path)?, path)
}

/// A manifest's bytes.
pub fn read(path: &Path) -> Result<Vec<u8>, StoreError> {
    if fs::metadata(path).map_err(DiskError::on("read", path))?.len() > SIZE_LIMIT {
        return Err(StoreError::Malformed { path: path.into(), cause: "it is larger than 256 MiB".into() });
    }
    Ok(fs::read(path).map_err(DiskError::on("read", path))?)
}

/// Reads a manifest from bytes; `path` names it in errors.
pub fn parse(bytes: &[u8], path: &Path) -> Result<Manifest, StoreError> {
    #[derive(serde::Deserialize)]
    struct Header {
        schema: u64,
    }
    // Shell redirection on Windows adds a byte-order mark, or writes UTF-16.
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let parsed = serde_json::from_str::<Manifest>(&text);
    let schema = match &parsed {
        Ok(manifest) => Some(manifest.schema.into()),
        // A newer format may be the cause.
        Err(_) => serde_json::from_str(&text).ok().map(|Header { schema }| schema),
    };
    if let Some(found) = schema.filter(|&schema| schema > u64::from(SCHEMA)) {
        return Err(StoreError::Newer { path: path.into(), found });
    }
    let manifest =
        parsed.map_err(|cause| StoreError::Malformed { path: path.into(), cause: cause.to_string() })?;
    match contradiction::find(&manifest) {
        Some(cause) => Err(StoreError::Contradictory { path: path.into(), cause }),
        None => Ok(manifest),
    }
}

/// The name of what `watch` learnt of a server that also has an audit's manifest.
pub fn beside_an_audit(server: &Server) -> Server {
    let id = server.id.as_ref().map_or(BESIDE_AN_AUDIT.into(), |id| format!("{id}-{BESIDE_AN_AUDIT}"));
    Server { id: Some(id), ..server.clone() }
}

/// Stores a manifest under `out` and returns its path. A failure never replaces a good manifest, nor an
/// audit what `watch` learnt.
pub fn save(out: &Path, manifest: &Manifest) -> Result<PathBuf, StoreError> {
    let usual = out.join(relative_path(&manifest.server, "json"));
    if !manifest.is_watched()
        && manifest.status != Status::Failed
        && let Some(learnt) = load(&usual).ok().filter(Manifest::is_watched)
    {
        save(out, &Manifest { server: beside_an_audit(&manifest.server), ..learnt })?;
    }
    let beside = out.join(relative_path(&manifest.server, "failed.json"));
    // One that cannot be read may be a newer release's good one.
    let keep_usual = manifest.status == Status::Failed
        && usual.exists()
        && !load(&usual).is_ok_and(|stored| stored.status == Status::Failed);
    let path = if keep_usual { &beside } else { &usual };
    write_atomically(path, to_json(manifest).as_bytes(), 0o644)?;
    if !keep_usual {
        // Usually there is none.
        let _ = fs::remove_file(&beside);
    }
    Ok(path.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Phase;

    fn manifest(name: &str, version: &str, status: Status) -> Manifest {
        let server = Server { name: name.into(), version: version.into(), ..Server::default() };
        Manifest { schema: SCHEMA, server, status, ..Manifest::default() }
    }

    #[test]
    fn a_scoped_name_is_two_folders() {
        let server = manifest("@scope/name", "1.0.0-rc.1", Status::Complete).server;
        assert_eq!(relative_path(&server, "json"), Path::new("npm/@scope/name/1.0.0-rc.1.json"));
    }

    #[test]
    fn hostile_names_stay_inside_the_folder() {
        let server = manifest("../../\x1b", &format!("../{}", "9".repeat(400)), Status::Complete).server;
        let path = relative_path(&server, "json");
        assert!(path.starts_with("npm/%2E./%2E./%1B"), "{path:?}");
        assert_eq!(path.components().count(), 5);
        assert_eq!(path.file_name().unwrap().len(), COMPONENT_LIMIT + ".json".len());
    }

    #[test]
    fn a_failure_goes_beside_a_good_manifest_until_the_next_success() {
        let out = tempfile::tempdir().unwrap();
        let good = save(out.path(), &manifest("a", "1", Status::Complete)).unwrap();
        let failed = save(out.path(), &manifest("a", "1", Status::Failed)).unwrap();
        assert!(failed.ends_with("1.failed.json"));
        assert_eq!(load(&good).unwrap().status, Status::Complete);
        save(out.path(), &manifest("a", "1", Status::Incomplete)).unwrap();
        assert!(!failed.exists());
    }

    #[test]
    fn an_audit_moves_a_learnt_manifest_aside() {
        let (out, audited) = (tempfile::tempdir().unwrap(), manifest("a", "1", Status::Complete));
        let learnt = Manifest { phases: [(Phase::Running, Default::default())].into(), ..audited.clone() };
        save(out.path(), &learnt).unwrap();
        let path = save(out.path(), &audited).unwrap();
        assert_eq!(load(&path).unwrap(), audited);
        assert_eq!(load(&path.with_file_name("1~watched.json")).unwrap().phases, learnt.phases);
    }

    #[test]
    fn a_newer_schema_is_refused_by_number() {
        let error = parse(br#"{"schema": 2, "server": 7}"#, Path::new("m.json")).unwrap_err();
        assert_eq!(
            error.to_string(),
            "m.json has schema 2, and this mcp-audit reads up to 1; upgrade mcp-audit"
        );
    }
}
