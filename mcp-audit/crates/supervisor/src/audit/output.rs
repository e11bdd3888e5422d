//! The output folder: manifests for everyone, and evidence for the user alone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcp_audit_model::digest::sha256;
use mcp_audit_model::disk;
use mcp_audit_model::manifest::{CodeRun, GapCode, Manifest, RULES, Server, Status, store};

pub struct OutputFolder {
    folder: PathBuf,
    /// Whether a stored manifest made from the same inputs is kept, in place of a new audit.
    resume: bool,
    withholds_flaws: bool,
}

pub struct Stored {
    pub manifest: Manifest,
    pub path: Result<PathBuf>,
    pub code: Option<CodeRun>,
}

impl OutputFolder {
    /// Fails now, rather than after the audits, if the folder cannot be written.
    pub fn open(folder: &Path, resume: bool) -> Result<Self> {
        let output = Self { folder: folder.into(), resume, withholds_flaws: false };
        disk::write_atomically(&output.private().join(".gitignore"), b"*\n", 0o644)
            .context("the output folder cannot be written; choose another with --out")?;
        fs::set_permissions(output.private(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        // The folder may be one with much else in it, such as a home.
        for part in store::ECOSYSTEM_FOLDERS.into_iter().chain([store::EVIDENCE_FOLDER]) {
            disk::remove_partial_files(&folder.join(part));
        }
        Ok(output)
    }

    /// Whether manifests are stored without the details of flaws. The evidence keeps them.
    pub fn withholding(self, withholds_flaws: bool) -> Self {
        Self { withholds_flaws, ..self }
    }

    fn private(&self) -> PathBuf {
        self.folder.join(store::EVIDENCE_FOLDER)
    }

    /// `inputs` is all that the audit depended on, by which `--resume` knows it again.
    pub(super) fn store(
        &self,
        mut manifest: Manifest,
        evidence: Option<&[u8]>,
        inputs: Option<&str>,
    ) -> Stored {
        if self.withholds_flaws {
            manifest.withhold_flaws();
        }
        Stored { path: self.write(&manifest, evidence, inputs), manifest, code: None }
    }

    fn write(&self, manifest: &Manifest, evidence: Option<&[u8]>, inputs: Option<&str>) -> Result<PathBuf> {
        let path = store::save(&self.folder, manifest)?;
        let beside = self.private().join(path.strip_prefix(&self.folder)?);
        // Evidence of an earlier audit must not pass for this one's.
        let _ = fs::remove_file(beside.with_extension("jsonl"));
        // Another try may go better than these did.
        let is_final = manifest.status != Status::Failed
            && manifest.gaps.iter().all(|gap| gap.code != GapCode::EventsLost);
        let stamp = inputs.filter(|_| is_final).map(|inputs| self.stamp(inputs, manifest));
        for (extension, bytes) in [("jsonl", evidence), ("stamp", stamp.as_deref().map(str::as_bytes))] {
            if let Some(Err(error)) =
                bytes.map(|bytes| disk::write_atomically(&beside.with_extension(extension), bytes, 0o600))
            {
                log::warn!("the manifest is stored without its evidence: {error}");
            }
        }
        Ok(path)
    }

    pub(super) fn unchanged(&self, server: &Server, inputs: &str) -> Option<Stored> {
        let path = Some(self.folder.join(store::relative_path(server, "json"))).filter(|_| self.resume)?;
        let manifest = store::load(&path).ok()?;
        let stamped = fs::read_to_string(self.private().join(store::relative_path(server, "stamp"))).ok()?;
        (stamped == self.stamp(inputs, &manifest)).then_some(Stored { manifest, path: Ok(path), code: None })
    }

    fn stamp(&self, inputs: &str, manifest: &Manifest) -> String {
        sha256(format!("{RULES} {} {inputs} {}", self.withholds_flaws, store::to_json(manifest)).as_bytes())
    }
}
