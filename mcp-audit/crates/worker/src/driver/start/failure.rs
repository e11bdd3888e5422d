//! Says why a launch did not serve, and what to try.

use mcp_audit_model::credential_names::is_credential_name;
use mcp_audit_model::evidence::{Action, Window};
use mcp_audit_model::manifest::{Gap, GapCode, Outcome};
use mcp_audit_model::protocol::BROKEN_DEPENDENCIES;
use mcp_audit_model::text::shorten;

use super::recipe::Recipe;
use super::{needs, values};
use crate::driver::client::{Era, UNUSED};
use crate::driver::conversation::Silence;
use crate::driver::handshake::Failure;
use crate::driver::limits;
use crate::driver::tokenize::Words;

const CAUSE_LENGTH: usize = 160;

/// What a failing server prints, and the cure. The first that fits is given.
const CURES: [(&[&str], &str); 4] = [
    (
        &[".node'", "Could not locate the bindings file"],
        "it needs a native module that its install script could neither download nor build: install what the build lacks, or try `--network live`",
    ),
    (
        &[
            "Cannot find module",
            "Cannot find package",
            "ModuleNotFoundError",
            "ImportError",
            "object has no attribute",
            "not provide an export",
        ],
        "a dependency is missing or has changed: try `--as-of` a day on which it worked",
    ),
    (&["EBADENGINE", "requires Node", "Node.js version", "No such built-in module"], "try a newer Node"),
    (&["sage:", "argument"], "give its arguments after `--`"),
];

pub(super) fn explain(failure: &Failure, era: Era, window: &Window) -> Gap {
    let greeting = era.greeting();
    let deed = match failure {
        Failure::Silent(Silence::Exited(exit)) => format!("{exit} before it served"),
        Failure::Silent(Silence::Stuck) => format!("went to sleep without answering `{greeting}`"),
        Failure::Silent(Silence::OutOfTime) => format!("did not answer `{greeting}` in time"),
        Failure::Silent(Silence::Refused) => format!("passed a limit before it answered `{greeting}`"),
        Failure::Declined(message) => format!("refused `{greeting}`: {message}"),
        Failure::NoEndpoint(answer) => format!("listens, but no MCP endpoint was found ({answer})"),
    };
    let exited = matches!(failure, Failure::Silent(Silence::Exited(_)));
    let code = if exited { GapCode::ServerExited } else { GapCode::NoHandshake };
    Gap { stderr: last_words(window), ..Gap::new(code, format!("the server {deed}")) }
}

/// Whether `output` shows code that cannot load, which no setting will cure.
pub(super) fn is_broken(output: &str) -> bool {
    CURES[0].0.iter().any(|sign| output.contains(sign)) || blames_dependency(output)
}

/// Whether something could not be imported, or the MCP SDK, which changes most, threw the error.
fn blames_dependency(output: &str) -> bool {
    let first_frame = output.lines().find(|line| line.starts_with("    at "));
    CURES[1].0.iter().any(|sign| output.contains(sign))
        || first_frame.is_some_and(|frame| frame.contains("/@modelcontextprotocol/sdk/"))
}

/// Adds the cause and the likeliest cure, for a server that was launched with `recipe` and printed `output`.
pub(super) fn advise(gap: Gap, output: &str, recipe: &Recipe) -> Gap {
    let complaint = needs::complaint(output);
    let known = CURES.iter().position(|(signs, _)| signs.iter().any(|sign| complaint.contains(sign)));
    let known = known.or(blames_dependency(output).then_some(1));
    // A credential has had a canary in its place, and would do no better for being real.
    let is_wanted = |name: &&str| !is_credential_name(name) || !recipe.env.contains_key(*name);
    let cure = match (known, values::variables_in(&complaint).find(is_wanted)) {
        (Some(known), _) => CURES[known].1.into(),
        (None, Some(name)) if is_credential_name(name) => format!("try `--env {name}`"),
        (None, Some(name)) => format!("try `--env {name}=VALUE`"),
        (None, None) => "give it arguments after `--`, or `settings` and `files` in a list".into(),
    };
    let is_error =
        |line: &&String| Words::of(line).has("error failed fatal cannot missing required invalid exception");
    let is_code = |line: &&String| line.starts_with([' ', '\t']) || line.contains("throw ");
    // Its last words may be only the end of a long error.
    let lines: Vec<_> = complaint.lines().map(String::from).filter(|line| !line.trim().is_empty()).collect();
    let mut errors = lines.iter().filter(is_error).filter(|line| !is_code(line));
    let cause = errors
        .next_back()
        .or(lines.first())
        .map(|line| format!(", saying \"{}\"", shorten(line.trim(), CAUSE_LENGTH)));
    let subject = if blames_dependency(output) { BROKEN_DEPENDENCIES } else { "" };
    Gap { summary: format!("{}{}; {cure}", gap.summary, cause.unwrap_or_default()), ..gap }.about(subject)
}

/// What a launch printed: its stderr, or else its stdout.
pub(super) fn output_of(window: &Window) -> String {
    let stderr = window.capture.stderr.text();
    let printed = window.chatter.iter().map(String::as_str).filter(|line| !line.starts_with(UNUSED));
    if stderr.trim().is_empty() { Vec::from_iter(printed).join("\n") } else { stderr.into() }
}

pub(super) fn missing_files(window: &Window) -> Vec<&str> {
    let failed = window.capture.events.iter().filter(|event| event.outcome == Outcome::Missing);
    let paths = failed.filter_map(|event| match &event.action {
        Action::File { path, .. } => Some(path.as_str()),
        _ => None,
    });
    paths.collect()
}

/// The end of what it printed, without stack frames, which would crowd out the cause.
fn last_words(window: &Window) -> Vec<String> {
    let complaint = needs::complaint(&output_of(window));
    let lines: Vec<_> = complaint.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(limits::STDERR_LINES)..];
    last.iter().map(|line| shorten(line, limits::STDERR_WIDTH).into()).collect()
}
