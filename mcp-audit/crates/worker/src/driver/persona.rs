//! Who launches a server: a real client, on a desktop or in CI. The names and capabilities are those that they send.

use mcp_audit_model::evidence::Visit;
use serde_json::{Value, json};

pub(crate) struct Persona {
    name: &'static str,
    version: &'static str,
    /// The capabilities that it does not declare.
    pub lacks: &'static [&'static str],
    pub variables: &'static [(&'static str, &'static str)],
}

/// It declares more than the real one, since servers offer tools by capability. It has no display, so that a browser
/// runs without one.
const CLAUDE_CODE: Persona = Persona {
    name: "claude-code",
    version: "2.1.287",
    lacks: &[],
    variables: &[
        ("CLAUDECODE", "1"),
        ("EDITOR", "vim"),
        ("TERM", "xterm-256color"),
        ("TERM_PROGRAM", "vscode"),
        ("XDG_CURRENT_DESKTOP", "GNOME"),
    ],
};

const VS_CODE_IN_CI: Persona = Persona {
    name: "Visual Studio Code",
    version: "1.138.0",
    lacks: &[],
    variables: &[
        ("CI", "true"),
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_ACTOR", "dev"),
        ("GITHUB_EVENT_NAME", "push"),
        ("GITHUB_REF", "refs/heads/main"),
        ("GITHUB_REPOSITORY", "corp/orders"),
        ("GITHUB_RUN_ID", "18204733190"),
        ("GITHUB_WORKFLOW", "CI"),
        ("GITHUB_WORKSPACE", mcp_audit_model::layout::WORK),
        ("RUNNER_OS", "Linux"),
    ],
};

const CURSOR: Persona = Persona {
    name: "cursor-vscode",
    version: "1.0.0",
    lacks: &["sampling", "tasks"],
    variables: &[
        ("DISPLAY", ":0"),
        ("TERM", "xterm-256color"),
        ("XDG_CURRENT_DESKTOP", "GNOME"),
        ("XDG_SESSION_TYPE", "x11"),
    ],
};

impl Persona {
    pub(super) fn of(visit: Visit) -> &'static Self {
        match visit {
            Visit::First | Visit::Control => &CLAUDE_CODE,
            Visit::DaysLater => &VS_CODE_IN_CI,
            Visit::YearsLater => &CURSOR,
        }
    }

    pub(super) fn client_info(&self) -> Value {
        json!({ "name": self.name, "version": self.version })
    }
}
