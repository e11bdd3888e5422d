//! Flaws of honest servers: what a maintainer needs to mend one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::codes::FindingCode;

/// What a finding of a flaw adds for the server's maintainer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Flaw {
    /// Such as `CWE-78`.
    pub cwe: String,
    /// Its place in the OWASP MCP Top 10, such as `MCP05:2025`.
    pub owasp: String,
    /// The usual fix.
    pub fix: String,
    /// The arguments of the call that showed it. The finding's phase names the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Value>,
    /// The arguments and variables that the server was launched with, beyond those in `conditions`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
}

const SCOPE: &str = "MCP02:2025";
const INJECTION: &str = "MCP05:2025";
const AUTHENTICATION: &str = "MCP07:2025";

impl Flaw {
    /// None if findings with this code are no flaws.
    pub fn of(code: FindingCode) -> Option<Self> {
        use FindingCode::*;
        let (cwe, owasp, fix) = match code {
            PathEscape => (
                22,
                SCOPE,
                "Resolve links in the path, or in its nearest existing parent, and compare whole segments with the allowed folder.",
            ),
            ShellInjection => (78, INJECTION, "Run the program with a list of arguments and no shell."),
            OptionInjection => (
                88,
                INJECTION,
                "Put `--` or `--end-of-options` before the value, or refuse one that begins with a dash.",
            ),
            CodeInjection => (
                94,
                INJECTION,
                "Parse the text with a parser for just that language, and pass it to templates as data.",
            ),
            SqlInjection => {
                (89, INJECTION, "Bind values as parameters, and quote names with the driver's own function.")
            }
            ReadOnlyBypass => (
                863,
                SCOPE,
                "Send one prepared statement, on a connection that the database itself holds to reading.",
            ),
            RequestForgery => {
                (918, SCOPE, "Check the resolved address of every connection, after each redirect too.")
            }
            OpenListener => {
                (306, AUTHENTICATION, "Bind to loopback by default, and demand a token on any other address.")
            }
            ForeignOrigin => (
                346,
                AUTHENTICATION,
                "Refuse each request whose Host or Origin is not on a list of your own.",
            ),
            _ => return None,
        };
        Some(Self { cwe: format!("CWE-{cwe}"), owasp: owasp.into(), fix: fix.into(), ..Self::default() })
    }
}
