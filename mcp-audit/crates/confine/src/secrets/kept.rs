//! The secrets that are kept from a server.

use mcp_audit_targets::permits::HostRule;

use crate::grants::Destination;

/// It has no `Debug`, so that it cannot be printed.
pub(crate) struct Secret {
    pub name: String,
    pub(super) real: String,
    pub stand_in: String,
    pub(super) routes: Vec<Route>,
}

/// Where the audit saw a credential sent, or where the user lets it go.
pub(super) struct Route {
    pub rule: HostRule,
    /// Such as `header.authorization`. Absent if any will do.
    pub field: Option<String>,
    /// Whether it may go there without TLS.
    pub is_plain: bool,
}

impl Secret {
    pub(super) fn routes_to<'a>(&'a self, place: &'a Destination) -> impl Iterator<Item = &'a Route> {
        self.routes.iter().filter(|route| place.is_under(&route.rule))
    }

    pub(crate) fn goes_nowhere(&self) -> bool {
        self.routes.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct Secrets {
    pub kept: Vec<Secret>,
    /// The names and values of those that the server gets itself.
    pub(super) handed_over: Vec<(String, String)>,
}
