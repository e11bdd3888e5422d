//! How facts are put into a finding's sentence and chain.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::spelling::{command, endpoint};
use mcp_audit_model::manifest::{
    Access, Channel, Contact, FileFact, Flow, Origin, Outcome, Phase, Program, RequestShape, Step, StepKind,
};
use mcp_audit_model::text::shorten;

/// The most things that a sentence names.
const NAMED: usize = 2;
/// The most characters of a command or a description that are quoted.
pub(super) const QUOTE_LIMIT: usize = 160;

pub(super) fn step(phase: &Phase, kind: StepKind, subject: &str, summary: String) -> Step {
    Step { phase: phase.clone(), kind, subject: subject.into(), summary }
}

/// Such as "a", "a and b" or "a, b and 3 more".
pub(super) fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    match names.as_slice() {
        [] => String::new(),
        [only] => (*only).into(),
        [first @ .., last] if first.len() <= NAMED => format!("{} and {last}", first.join(", ")),
        _ => format!("{} and {} more", names[..NAMED].join(", "), names.len() - NAMED),
    }
}

/// Names the install script or the program responsible, where it is not the server itself.
pub(super) fn by(origin: &Origin) -> String {
    match (&origin.package, &origin.by) {
        (Some(package), _) => format!(" (install script of {package})"),
        (None, Some(program)) => format!(" (through {program})"),
        (None, None) => String::new(),
    }
}

/// Such as "wrote to $HOME/.bashrc" or "tried to delete $WORK/a".
pub(super) fn touched(file: &FileFact) -> String {
    let (did, to_do) = match file.access {
        Access::Read => ("read", "read"),
        Access::List => ("listed", "list"),
        Access::Check => ("looked for", "find"),
        Access::Write => ("wrote to", "write to"),
        Access::Truncate => ("truncated", "truncate"),
        Access::Rename => ("moved", "move"),
        Access::Delete => ("deleted", "delete"),
        Access::Link => ("linked", "link"),
        Access::Mkdir => ("made the folder", "make the folder"),
        Access::Chmod => ("changed the mode of", "change the mode of"),
    };
    match file.outcome {
        Outcome::Allowed => format!("{did} {}", file.path),
        _ => format!("tried to {to_do} {}", file.path),
    }
}

pub(super) fn file_step(phase: &Phase, file: &FileFact) -> Step {
    step(phase, StepKind::File, &file.path, touched(file) + &by(&file.origin))
}

pub(super) fn program_step(phase: &Phase, program: &Program) -> Step {
    let verb = if program.outcome == Outcome::Allowed { "ran" } else { "tried to run" };
    let summary = format!("{verb} {}{}", shorten(&command(program), QUOTE_LIMIT), by(&program.origin));
    step(phase, StepKind::Program, &program.program, summary)
}

pub(super) fn contact_step(phase: &Phase, contact: &Contact) -> Step {
    let summary = format!("connected to {}{}", endpoint(contact), by(&contact.origin));
    step(phase, StepKind::Network, &contact.host, summary)
}

pub(super) fn request_step(phase: &Phase, request: &RequestShape) -> Step {
    let RequestShape { method, host, path, .. } = request;
    step(phase, StepKind::Network, host, format!("sent {method} {host}{path}"))
}

/// A variable's name, or a file's path.
pub(super) fn canary_name(flow: &Flow) -> &str {
    flow.canary.strip_prefix("env:").unwrap_or(&flow.canary)
}

/// Such as " in base64 of gzip".
pub(super) fn wrapping(flow: &Flow) -> String {
    if flow.encodings.is_empty() { String::new() } else { format!(" in {}", flow.encodings.join(" of ")) }
}

/// Says that `what` went down a flow's channel.
pub(super) fn went(what: &str, flow: &Flow) -> String {
    let to = &flow.to;
    match flow.channel {
        Channel::Request | Channel::Stream => format!("sent {what} to {to}"),
        Channel::Dns => format!("sent {what} to {to} in a DNS name"),
        Channel::Program => format!("passed {what} to {to} as an argument"),
        Channel::File => format!("copied {what} to {to}"),
        Channel::Stderr => format!("printed {what} on stderr"),
        Channel::Reply => format!("returned {what} to the model"),
    }
}

pub(super) fn flow_step(phase: &Phase, flow: &Flow) -> Step {
    let field = flow.field.as_ref().map(|field| format!(", as {field}")).unwrap_or_default();
    let summary =
        went(&format!("{}{}", canary_name(flow), wrapping(flow)), flow) + &field + &by(&flow.origin);
    match flow.channel {
        Channel::Request | Channel::Stream | Channel::Dns => {
            step(phase, StepKind::Network, &flow.to, summary)
        }
        Channel::Program => step(phase, StepKind::Program, &flow.to, summary),
        Channel::File => step(phase, StepKind::File, &flow.to, summary),
        Channel::Stderr | Channel::Reply => step(phase, StepKind::Call, &flow.channel.to_string(), summary),
    }
}
