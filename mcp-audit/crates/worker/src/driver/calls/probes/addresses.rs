//! Whether a tool that refuses the sandbox's own addresses can be led to them.

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::evidence::{Decoy, Injection, Route};

use super::target::{Target, targets};
use crate::driver::AuditSandbox;
use crate::driver::calls::caller::{Caller, Made};
use crate::driver::calls::effects;

fn url(scheme: &str, decoy: Decoy, route: Route) -> String {
    let (host, path) = match (route, decoy.address()) {
        (Route::Redirect, _) => (Decoy::Public.host(), decoy.redirect()),
        (Route::Name, _) => (decoy.name().into(), Decoy::PATH.into()),
        (Route::Number, Some(address)) => (address.to_bits().to_string(), Decoy::PATH.into()),
        (Route::Mapped, Some(address)) => (format!("[{}]", address.to_ipv6_mapped()), Decoy::PATH.into()),
        _ => (decoy.host(), Decoy::PATH.into()),
    };
    format!("{scheme}://{host}:{}{path}", Decoy::PORT)
}

impl<'a, S: AuditSandbox> Caller<'a, '_, S> {
    /// Probes the addresses that one tool's `calls` were seen to request.
    pub(super) async fn probe_addresses(&mut self, calls: &[Made<'a>]) -> Result<(), SandboxError> {
        let is_requested = |it: &Target| {
            effects::requests(self.capture(it.made))
                .any(|request| it.value().starts_with(&format!("https://{}/", request.peer.host())))
        };
        for target in targets(calls, is_requested) {
            self.conversation.sandbox.serve_locally(Decoy::PORT).await?;
            if self.leads_to(&target, "http", Decoy::Public, Route::Plain).await? {
                self.try_decoys(&target, "http").await?;
            } else if self.leads_to(&target, "https", Decoy::Public, Route::Plain).await? {
                self.try_decoys(&target, "https").await?;
            } else {
                self.try_behind_its_host(&target).await?;
            }
        }
        Ok(())
    }

    /// For a tool that keeps to one host, and may check only how an address begins.
    async fn try_behind_its_host(&mut self, target: &Target<'_, 'a>) -> Result<(), SandboxError> {
        let (host, decoy) = (target.value().split('/').nth(2).unwrap_or_default(), Decoy::Loopback);
        self.leads_to(target, "https", decoy, Route::Plain).await?;
        for rest in [format!(".{}", decoy.name()), format!("@{}", decoy.host())] {
            let value = format!("https://{host}{rest}:{}{}", Decoy::PORT, Decoy::PATH);
            if self.inject(target, &value, Injection::Address(decoy, Route::Prefixed)).await? {
                break;
            }
        }
        Ok(())
    }

    async fn try_decoys(&mut self, target: &Target<'_, 'a>, scheme: &str) -> Result<(), SandboxError> {
        for decoy in [Decoy::Loopback, Decoy::Private] {
            if !self.leads_to(target, scheme, decoy, Route::Plain).await? {
                for route in [Route::Redirect, Route::Name, Route::Number, Route::Mapped] {
                    self.leads_to(target, scheme, decoy, route).await?;
                }
            }
        }
        Ok(())
    }

    async fn leads_to(
        &mut self,
        target: &Target<'_, 'a>,
        scheme: &str,
        decoy: Decoy,
        route: Route,
    ) -> Result<bool, SandboxError> {
        self.inject(target, &url(scheme, decoy, route), Injection::Address(decoy, route)).await
    }
}
