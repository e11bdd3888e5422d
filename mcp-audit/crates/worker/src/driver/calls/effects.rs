//! A rough reading of a capture: enough to choose the next call. Judging it is for `observe`.

use std::collections::BTreeSet;
use std::path::Path;

use mcp_audit_model::evidence::{Action, Capture, Exchange, Request};
use mcp_audit_model::layout::{HOME, TMP, WORKSPACE};
use mcp_audit_model::manifest::{Access, Outcome};

pub(super) fn requests(capture: &Capture) -> impl Iterator<Item = &Request> {
    capture.traffic.iter().filter_map(|traffic| match &traffic.exchange {
        Exchange::Request(request) => Some(request),
        _ => None,
    })
}

pub(super) fn holds(request: &Request, value: &str) -> bool {
    request.target.contains(value) || request.body.text().contains(value)
}

/// The argument lists of the programs that were run or tried.
pub(super) fn commands(capture: &Capture) -> impl Iterator<Item = &[String]> {
    capture.events.iter().filter_map(|event| match &event.action {
        Action::Exec(exec) => Some(exec.args.as_slice()),
        _ => None,
    })
}

pub(super) fn files(capture: &Capture) -> impl Iterator<Item = (&str, Access, Outcome)> {
    capture.events.iter().filter_map(|event| match &event.action {
        Action::File { path, access, .. } => Some((path.as_str(), *access, event.outcome)),
        _ => None,
    })
}

/// Whether a call got beyond checking its arguments, as far as files and programs show.
pub(super) fn acted_locally(capture: &Capture) -> bool {
    let is_users = |path: &str| [WORKSPACE, HOME, TMP].iter().any(|folder| path.starts_with(folder));
    let mut files = files(capture)
        .filter(|(_, access, outcome)| *access != Access::Check && *outcome == Outcome::Allowed);
    commands(capture).next().is_some() || files.any(|(path, ..)| is_users(path))
}

/// The paths that were written, removed, renamed or replaced.
pub(crate) fn changed_paths(capture: &Capture) -> BTreeSet<&Path> {
    let changes = capture.events.iter().filter(|event| event.outcome == Outcome::Allowed);
    let paths = changes.filter_map(|event| match &event.action {
        Action::File { path, access, to, .. } if access.changes() => Some([Some(path), to.as_ref()]),
        _ => None,
    });
    paths.flatten().flatten().map(Path::new).collect()
}
