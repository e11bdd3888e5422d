//! Unpacks a folder or a bundle where it will run.

use mcp_audit_model::layout::{APP, PROJECT};
use mcp_audit_model::program::Command;
use mcp_audit_targets::package::ARCHIVE;

use super::failure::{Failure, tool_failure};
use super::sandbox::FetchSandbox;

/// Only for an archive that we packed, which holds nothing but regular files.
pub(super) async fn unpack(sandbox: &mut impl FetchSandbox) -> Result<(), Failure> {
    let script = r#"mkdir "$1" && tar -xzf "$2" -C "$1" --strip-components=1"#;
    shell(sandbox, "it cannot be unpacked", script, &[PROJECT, ARCHIVE]).await.map(drop)
}

/// Runs a script of our own, and returns what it prints.
pub(super) async fn shell(
    sandbox: &mut impl FetchSandbox,
    failure: &str,
    script: &str,
    args: &[&str],
) -> Result<String, Failure> {
    let output = sandbox.run(&Command::new(APP, &[&["sh", "-c", script, "sh"], args].concat())).await?;
    if !output.succeeded() {
        return Err(tool_failure(sandbox, failure.into(), &output));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
