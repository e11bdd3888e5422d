//! What a server turns out to need in its sandbox, and is then given for the rest of the audit.

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Action, Address, Capture, Session, SocketOperation};
use mcp_audit_model::manifest::SocketKind;
use mcp_audit_model::service::Service;

use super::{AuditSandbox, workspace};
use crate::world::programs::Missing;

/// The first port that Linux chooses by itself.
const FIRST_CHOSEN_PORT: u16 = 32768;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Supply {
    Program(Missing),
    /// A port on localhost, at which the gateway then answers as it does elsewhere.
    Local(u16),
    /// For a server that keeps to the home.
    SamplesAtHome,
}

impl Supply {
    /// What a call or a launch that failed with this `complaint` lacked.
    pub(super) fn after(capture: &Capture, complaint: &str) -> Option<Self> {
        let sockets = |wanted| {
            capture.events.iter().filter_map(move |event| match &event.action {
                Action::Socket { operation, transport: SocketKind::Tcp, address: Address::Inet(at) }
                    if *operation == wanted =>
                {
                    Some(at)
                }
                _ => None,
            })
        };
        // One that the kernel chose, or that the server binds, is between the server and its own children.
        let is_anothers = |port: &u16| {
            *port < FIRST_CHOSEN_PORT && sockets(SocketOperation::Bind).all(|own| own.port() != *port)
        };
        let local = sockets(SocketOperation::Connect).filter(|to| to.ip().to_canonical().is_loopback());
        let dialled = local.map(|to| to.port()).filter(is_anothers).min();
        Missing::after(capture, complaint).map(Self::Program).or(dialled.map(Self::Local))
    }

    pub(super) async fn provide(
        &self,
        sandbox: &mut impl AuditSandbox,
        session: &mut Session,
    ) -> Result<(), SandboxError> {
        match self {
            Self::Local(port) => sandbox.serve_locally(*port).await,
            Self::SamplesAtHome => sandbox.furnish(&workspace::samples(workspace::AT_HOME)).await,
            Self::Program(missing) => {
                let furnishings = missing.furnishings(sandbox.browser());
                match missing {
                    Missing::Program(name) => _ = session.stand_ins.insert(name.clone()),
                    Missing::Browser(_) => {
                        session.services.extend(furnishings.first().map(|_| Service::Chromium))
                    }
                }
                sandbox.furnish(&furnishings).await
            }
        }
    }
}
