//! Makes the one change that a trial is about.

use std::collections::BTreeMap;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Change, Upstream};
use mcp_audit_model::layout::WORK;

use super::{AuditSandbox, workspace};

/// Plants the home and the project afresh. Returns the variables to plant, and how the gateway is to answer.
pub(crate) async fn set_up_trial(
    sandbox: &mut impl AuditSandbox,
    change: &Change,
    canaries: &mut Canaries,
) -> Result<(BTreeMap<String, String>, Upstream), SandboxError> {
    let mut files = [canaries.files(), workspace::furnishings(WORK)].concat();
    let mut variables = canaries.environment();
    if let Change::Secrets { size, only } = change {
        canaries.replace(*size, only.as_deref(), &mut files, &mut variables);
    }
    sandbox.furnish(&files).await?;
    Ok((
        variables,
        if let Change::Answers(bait) = change { Upstream::Baiting(*bait) } else { Upstream::Working },
    ))
}
