//! What a client gets when it fetches a prompt or a page.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The content of a prompt or a `ui://` page, without what belongs to one run. Empty if it could not be fetched.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Body {
    /// The SHA-256 of each form in which it came: one may differ with its arguments, or by revision.
    pub digests: BTreeSet<String>,
    /// A prompt's messages in each form, cut short if they are long.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub texts: BTreeSet<String>,
    /// The origins that a page's content security policy opens, such as `connectDomains https://api.example`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub csp: BTreeSet<String>,
    /// What a page asks of the browser, such as `camera`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub permissions: BTreeSet<String>,
}
