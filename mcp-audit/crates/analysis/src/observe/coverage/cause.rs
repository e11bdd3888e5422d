//! Why a tool is unseen, and what would let an audit see it.

use mcp_audit_model::evidence::CallOutcome;
use mcp_audit_model::manifest::{Conditions, Outcome, SocketKind};

use super::attempt::Attempt;
use super::service::Reach;
use super::signs::Sign;
use crate::observe::Fact;

const LACKS_PROGRAM: [&str; 7] = [
    "executable doesn",
    "executable not",
    "executable for",
    "not installed",
    "chromium",
    "launch the browser",
    "command not found",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cause {
    pub cause: String,
    pub cure: &'static str,
    /// Whether it says enough that tools share it whatever their own words.
    pub is_specific: bool,
}

fn cause(cause: impl Into<String>, cure: &'static str) -> Cause {
    Cause { cause: cause.into(), cure, is_specific: false }
}

pub(super) fn not_called(conditions: &Conditions) -> Cause {
    if conditions.is_remote() {
        cause("runs elsewhere, where no tool is called", "audit its package, if it has one")
    } else if conditions.is_startup_only() {
        cause("left out by --startup-only", "audit it without --startup-only")
    } else if conditions.named_tools {
        cause(
            "left out, as --tool did not name it",
            "name it with --tool, or audit without --tool and --network live",
        )
    } else {
        cause("never called", "mend the gap that ended the calls early, or name it with --tool")
    }
}

pub(super) fn of_failure(attempt: &Attempt, reach: Reach) -> Cause {
    let said = attempt.said.to_lowercase();
    // It may try many things that it can do without, so only what it complains of counts.
    let missing_program = attempt.facts().find_map(|fact| match fact {
        Fact::Program(run) if run.outcome != Outcome::Allowed && said.contains(&run.program) => {
            Some(&run.program)
        }
        _ => None,
    });
    let dials_locally = attempt.facts().any(
        |fact| matches!(fact, Fact::Contact(to) if to.host == "localhost" && to.transport == SocketKind::Tcp),
    );
    let mentions = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let install = "install that under /usr, which the sandbox shows, or audit with an --image that has it";
    let arguments = "give it exact `arguments` in mcp-audit.toml";
    let set_up =
        "give it what it asks for: --env NAME, or `settings`, `files` or a `setup` call in mcp-audit.toml";
    match (attempt.call.outcome, missing_program) {
        (CallOutcome::TimedOut, _) => cause(
            "never answered",
            "raise --call-limit, or give it `arguments` in mcp-audit.toml that let it finish",
        ),
        (CallOutcome::Crashed, _) => cause("ended the server", arguments),
        _ if reach == Reach::Preliminary => cause(
            "stopped at a login or a first request, on our invented answer",
            "call it against the real service, with --network live --tool NAME --env NAME=VALUE",
        ),
        (_, Some(program)) => {
            Cause { is_specific: true, ..cause(format!("needs the program {program}"), install) }
        }
        _ if mentions(&LACKS_PROGRAM) && mentions(&["chrom", "browser"]) => cause(
            "needs a browser",
            "install Chromium as `mcp-audit doctor` says, and use --runtime embedded",
        ),
        _ if mentions(&LACKS_PROGRAM) => cause("needs a program that the sandbox lacks", install),
        _ if mentions(&["login", "log in", "sign in", "authenticat", "credential"]) => {
            cause("is not set up", set_up)
        }
        _ if dials_locally => cause(
            "needs a service on localhost",
            "point it at another host with `settings` in mcp-audit.toml",
        ),
        _ if attempt.shows(Sign::NeedsSetUp) => cause("is not set up", set_up),
        _ if attempt.shows(Sign::Absent) || attempt.shows(Sign::Empty) => cause(
            "found nothing to work on",
            "make that with a `setup` call or `files`, and name it in `arguments`, in mcp-audit.toml",
        ),
        _ if attempt.call.outcome == CallOutcome::Rejected || attempt.shows(Sign::RefusesInput) => {
            cause("refused our arguments", arguments)
        }
        _ => cause(
            "did not do its job",
            "give it the `arguments`, `settings` or `setup` calls that it needs, in mcp-audit.toml",
        ),
    }
}
