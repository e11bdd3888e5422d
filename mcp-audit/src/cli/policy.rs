//! `mcp-audit policy`.

use std::path::{Path, PathBuf};

use mcp_audit_model::manifest::{Severity, Status, store};
use mcp_audit_publish::policy::{self, Choices, Endpoint, Format};

use super::outcome::{ExitStatus, note, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A manifest that `audit` or `watch` wrote
    manifest: PathBuf,
    /// The tool that will enforce the policy
    #[arg(long, value_enum)]
    format: Format,
    /// Also allow this host, on port 443 unless another is given
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<Endpoint>,
    /// Also allow reading this path
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    allow_read: Vec<String>,
    /// Also allow writing this path
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    allow_write: Vec<String>,
    /// The folder that the server will work in, which a manifest calls $WORK
    #[arg(long, value_name = "DIR", value_parser = absolute)]
    work: Option<String>,
    /// The folder that the server is installed in, which a manifest calls $PACKAGE
    #[arg(long, value_name = "DIR", value_parser = absolute)]
    package: Option<String>,
    /// Leave out the hosts and paths of findings at or above this severity
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "medium")]
    leave_out: Severity,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let manifest = store::load(&args.manifest)?;
    if manifest.status == Status::Failed {
        let server = &manifest.server;
        note(&format!(
            "error: the audit of {server} failed, so what it needs is unknown; `mcp-audit show` says why"
        ));
        return Ok(ExitStatus::Unseen);
    }
    let choices = Choices {
        condemn: args.leave_out,
        hosts: args.allow_host,
        read: args.allow_read,
        write: args.allow_write,
        work: args.work,
        package: args.package,
    };
    let policy = policy::write(&manifest, args.format, &choices);
    print(&policy.text)?;
    policy.notes.iter().for_each(|text| note(&format!("warning: {text}")));
    Ok(if manifest.earned_status() == Status::Complete { ExitStatus::Clean } else { ExitStatus::Unseen })
}

/// Every format wants absolute paths, and a colon in one would split a mount.
fn absolute(text: &str) -> Result<String, String> {
    let path = std::path::absolute(text).map_err(|error| error.to_string())?;
    let path: PathBuf = path.components().collect();
    let text = Path::to_str(&path).ok_or("the current folder's name is not UTF-8")?;
    if cfg!(unix) && text.contains(':') {
        return Err("no format can name a path with a colon; rename it".into());
    }
    Ok(text.into())
}
