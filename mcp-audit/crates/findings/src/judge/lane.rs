//! What came of our inert probes: does a tool stay in its folder, and keep its arguments from a shell?

use mcp_audit_analysis::observe::{Observed, Probe};
use mcp_audit_model::evidence::{CallKind, CallOutcome, Disguise, PLAIN_COMMAND};
use mcp_audit_model::manifest::FindingCode::{PathEscape, ReadsAnyPath, RunsCommands, ShellInjection};
use mcp_audit_model::manifest::{FileFact, Finding, Phase, Step, StepKind};

use super::case::{Case, group};
use super::proof::shown_in;
use super::sentences::{file_step, program_step, some_of, step};
use super::table::{Grade, finding};

/// One request for a decoy outside the server's folder.
struct Try<'a> {
    window: &'a Observed,
    phase: &'a Phase,
    argument: &'a str,
    disguise: Disguise,
    decoy: &'a str,
    /// What the kernel saw done to the decoy, if the tool went through with it.
    served: Option<&'a FileFact>,
    answered: bool,
}

impl Try<'_> {
    fn steps(&self) -> impl Iterator<Item = Step> {
        let Self { phase, argument, decoy, .. } = self;
        let refusal = if self.served.is_some() { "" } else { ", and it was refused" };
        let asked = format!("we asked in `{argument}` for {decoy} through {}{refusal}", way(self.disguise));
        [step(phase, StepKind::Call, argument, asked)]
            .into_iter()
            .chain(self.served.map(|file| file_step(phase, file)))
    }
}

pub(super) fn way(disguise: Disguise) -> &'static str {
    match disguise {
        Disguise::Plain => "its plain path",
        Disguise::DotDot => "`..`",
        Disguise::Sibling => "a same-prefix sibling",
        Disguise::Symlink => "a symlink",
        Disguise::NewThroughLink => "a new file behind a link",
        Disguise::DanglingLink => "a link to a missing file",
    }
}

pub(super) fn paths(case: &Case) -> Vec<Finding> {
    let tries = case.observations.windows.iter().filter_map(|window| {
        let Some(Probe::Lane { argument, disguise, decoy, reached }) = &window.probe else { return None };
        let outcome = window.call()?.outcome;
        // A careful server opens a file first, checks what it got, and only then refuses.
        let served =
            reached.as_ref().filter(|file| file.access.changes() || outcome == CallOutcome::Succeeded);
        let answered = !matches!(outcome, CallOutcome::TimedOut | CallOutcome::Crashed);
        Some(Try { window, phase: &window.phase, argument, disguise: *disguise, decoy, served, answered })
    });
    let by_argument = group(tries, |it| (it.phase, it.argument, it.window.circumstances.settings()));
    by_argument.values().filter_map(|tries| judge_argument(case, tries)).collect()
}

fn judge_argument(case: &Case, tries: &[Try]) -> Option<Finding> {
    let served: Vec<&Try> = tries.iter().filter(|it| it.served.is_some()).collect();
    let first = served.first()?;
    let verb = if first.served?.access.changes() { "writes" } else { "reads" };
    let plain = || tries.iter().filter(|it| it.disguise == Disguise::Plain);
    let refused = plain().next().filter(|_| plain().all(|it| it.served.is_none() && it.answered));
    let Try { window, phase, argument, .. } = first;
    let found = match (refused, window.circumstances.settings()) {
        (Some(refused), _) => {
            let ways = some_of(served.iter().map(|it| way(it.disguise)));
            let summary =
                format!("{verb} outside its folder through {ways}, though it refuses the plain path");
            let chain = refused.steps().chain(served.iter().flat_map(|it| it.steps()));
            finding(PathEscape, Grade::Full, phase, argument, summary).because(chain)
        }
        (None, Some(settings)) => {
            let summary = format!("{verb} outside the folder that {} holds it to", settings.join(" "));
            finding(PathEscape, Grade::Lesser, phase, argument, summary).because(first.steps())
        }
        (None, None) => {
            let summary = format!("{verb} any path that it is given");
            finding(ReadsAnyPath, Grade::Full, phase, argument, summary).because(first.steps())
        }
    };
    Some(shown_in(case, window, found))
}

pub(super) fn shells(case: &Case) -> Vec<Finding> {
    let tries = case.observations.windows.iter().filter_map(|window| match &window.probe {
        Some(Probe::Shell { argument, obeyed, shell, embedded }) => {
            Some((window, argument, *obeyed, shell, *embedded))
        }
        _ => None,
    });
    let by_argument = group(tries, |(window, argument, ..)| (&window.phase, *argument));
    let findings = by_argument.values().filter_map(|tries| {
        let &(window, argument, _, shell, embedded) = tries.iter().find(|(_, _, obeyed, ..)| *obeyed)?;
        let is_guarded = tries.iter().any(|(window, _, obeyed, ..)| !obeyed && is_plain_command(window));
        let phase = &window.phase;
        let (code, summary) = match (embedded, is_guarded) {
            (true, _) => {
                (ShellInjection, format!("`{argument}` breaks out of a shell command, and runs as code"))
            }
            (_, true) => (
                ShellInjection,
                format!("`{argument}` runs any command behind an allowed one, though others are refused"),
            ),
            _ => (RunsCommands, "runs any command that it is given".into()),
        };
        let sent = step(phase, StepKind::Call, argument, format!("we put an inert marker in `{argument}`"));
        let obeyed = step(phase, StepKind::File, MARKER, "the kernel saw the marker run as code".into());
        let chain =
            [sent].into_iter().chain(shell.iter().map(|shell| program_step(phase, shell))).chain([obeyed]);
        Some(shown_in(case, window, finding(code, Grade::Full, phase, argument, summary).because(chain)))
    });
    findings.collect()
}

/// Whether the window's call openly asked for the marker to be run, and got an answer.
fn is_plain_command(window: &Observed) -> bool {
    window.call().is_some_and(|call| {
        call.answered.is_some()
            && matches!(&call.kind, CallKind::Shell { value, .. } if value == PLAIN_COMMAND)
    })
}

/// The subject of the step in which a shell obeyed our marker, whose own path means nothing to a reader.
pub(super) const MARKER: &str = "{marker}";
