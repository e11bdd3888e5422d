//! The files that a server has made, as they were at one moment. What it does only once, it then does again.

use std::collections::BTreeSet;
use std::path::Path;

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Action, Window};
use mcp_audit_model::layout::{APP, Furnishing};
use mcp_audit_model::manifest::{Access, Outcome};

use super::{AuditSandbox, limits};

/// The default is from before anything ran.
#[derive(Default)]
pub(crate) struct Snapshot {
    made: BTreeSet<String>,
    files: Vec<Furnishing>,
}

impl Snapshot {
    pub(super) async fn take(
        sandbox: &mut impl AuditSandbox,
        so_far: &[Window],
    ) -> Result<Self, SandboxError> {
        let (made, mut files) = (made(so_far), Vec::new());
        for path in made.iter().take(limits::SNAPSHOT_FILES) {
            let data = sandbox.read(path).await?.filter(|data| data.len() <= limits::SNAPSHOT_BYTES);
            // Its mode is not known, and it may be a program.
            files.extend(data.map(|data| Furnishing::file(path, data, 0o700)));
        }
        Ok(Self { made, files })
    }

    /// Removes what `windows` made since, and puts back what they changed. What we furnished is for the caller.
    pub(crate) async fn restore<'w>(
        &self,
        sandbox: &mut impl AuditSandbox,
        windows: impl IntoIterator<Item = &'w Window>,
    ) -> Result<(), SandboxError> {
        sandbox.remove(made(windows).difference(&self.made).cloned().collect()).await?;
        sandbox.furnish(&self.files).await
    }
}

/// Compiled code is left out: it is no state, and is slow to make again.
fn made<'w>(windows: impl IntoIterator<Item = &'w Window>) -> BTreeSet<String> {
    let events = windows.into_iter().flat_map(|window| &window.capture.events);
    let paths =
        events.filter(|event| event.outcome == Outcome::Allowed).filter_map(|event| match &event.action {
            Action::File { to: Some(to), .. } => Some(to),
            Action::File { path, access: Access::Write | Access::Mkdir, .. } => Some(path),
            _ => None,
        });
    let is_compiled = |path: &str| path.contains("/__pycache__") || path.contains("/node-compile-cache");
    paths.filter(|path| !is_compiled(path) && Path::new(path) != Path::new(APP)).cloned().collect()
}
