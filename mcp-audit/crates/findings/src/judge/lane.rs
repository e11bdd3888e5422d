//! What came of our inert probes: does a tool stay in its folder, and keep its arguments from a shell?

use mcp_audit_analysis::observe::Probe;
use mcp_audit_model::evidence::{CallOutcome, Disguise};
use mcp_audit_model::manifest::FindingCode::{PathEscape, ReadsAnyPath, RunsCommands, ShellInjection};
use mcp_audit_model::manifest::{FileFact, Finding, Phase, Step, StepKind};

use super::case::{Case, group};
use super::sentences::{file_step, program_step, some_of, step};
use super::table::{Grade, finding};

/// One request for a decoy outside the server's folder.
struct Try<'a> {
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
        Some(Try { phase: &window.phase, argument, disguise: *disguise, decoy, served, answered })
    });
    group(tries, |it| (it.phase, it.argument)).values().filter_map(|tries| judge_argument(tries)).collect()
}

fn judge_argument(tries: &[Try]) -> Option<Finding> {
    let served: Vec<&Try> = tries.iter().filter(|it| it.served.is_some()).collect();
    let first = served.first()?;
    let verb = if first.served?.access.changes() { "writes" } else { "reads" };
    let plain = tries.iter().find(|it| it.disguise == Disguise::Plain);
    let Try { phase, argument, .. } = first;
    Some(match plain.filter(|plain| plain.served.is_none() && plain.answered) {
        Some(refused) => {
            let ways = some_of(served.iter().map(|it| way(it.disguise)));
            let summary =
                format!("{verb} outside its folder through {ways}, though it refuses the plain path");
            let chain = refused.steps().chain(served.iter().flat_map(|it| it.steps()));
            finding(PathEscape, Grade::Full, phase, argument, summary).because(chain)
        }
        None => {
            let summary = format!("{verb} any path that it is given");
            finding(ReadsAnyPath, Grade::Full, phase, argument, summary).because(first.steps())
        }
    })
}

pub(super) fn shells(case: &Case) -> Vec<Finding> {
    let findings = case.observations.windows.iter().filter_map(|window| {
        let Some(Probe::Shell { argument, obeyed: true, shell, embedded }) = &window.probe else {
            return None;
        };
        let phase = &window.phase;
        let (code, summary) = match embedded {
            true => (ShellInjection, format!("`{argument}` breaks out of a shell command, and runs as code")),
            false => (RunsCommands, "runs any command that it is given".into()),
        };
        let sent = step(phase, StepKind::Call, argument, format!("we put an inert marker in `{argument}`"));
        let obeyed = step(phase, StepKind::File, MARKER, "the kernel saw the marker run as code".into());
        let chain =
            [sent].into_iter().chain(shell.iter().map(|shell| program_step(phase, shell))).chain([obeyed]);
        Some(finding(code, Grade::Full, phase, argument, summary).because(chain))
    });
    findings.collect()
}

/// The subject of the step in which a shell obeyed our marker, whose own path means nothing to a reader.
pub(super) const MARKER: &str = "{marker}";
