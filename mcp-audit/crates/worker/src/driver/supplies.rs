//! What a server turns out to need in its sandbox, and is then given for the rest of the audit.

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Action, Address, Capture, Session, SocketOperation};
use mcp_audit_model::service::Service;

use super::{AuditSandbox, workspace};
use crate::world::programs::Missing;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Supply {
    Program(Missing),
    /// A database, at its usual port on localhost.
    Local(Service),
    /// For a server that keeps to the home.
    SamplesAtHome,
}

impl Supply {
    /// What a call or a launch that failed with this `complaint` lacked.
    pub(super) fn after(capture: &Capture, complaint: &str) -> Option<Self> {
        let dialled = capture.events.iter().find_map(|event| match &event.action {
            Action::Socket { operation: SocketOperation::Connect, address: Address::Inet(to), .. }
                if to.ip().to_canonical().is_loopback() =>
            {
                Service::ALL.into_iter().find(|service| service.port() == Some(to.port()))
            }
            _ => None,
        });
        Missing::after(capture, complaint).map(Self::Program).or(dialled.map(Self::Local))
    }

    pub(super) async fn provide(&self, sandbox: &mut impl AuditSandbox, session: &mut Session) -> Result<(), SandboxError> {
        match self {
            Self::Local(service) => sandbox.serve_locally(*service).await,
            Self::SamplesAtHome => sandbox.furnish(&workspace::samples(workspace::AT_HOME)).await,
            Self::Program(missing) => {
                let furnishings = missing.furnishings(sandbox.browser());
                match missing {
                    Missing::Program(name) => _ = session.stand_ins.insert(name.clone()),
                    Missing::Browser(_) => session.services.extend(furnishings.first().map(|_| Service::Chromium)),
                }
                sandbox.furnish(&furnishings).await
            }
        }
    }
}
