//! What came of arguments that were written as options, code, SQL and disguised addresses.

use mcp_audit_analysis::observe::{Observed, Probe};
use mcp_audit_model::evidence::{CallOutcome, Decoy, Injection, Route};
use mcp_audit_model::manifest::FindingCode::{
    CodeInjection, OptionInjection, ReadOnlyBypass, RequestForgery, RunsCommands, SqlInjection,
};
use mcp_audit_model::manifest::{Finding, Program, Step, StepKind};

use super::case::{Case, group};
use super::lane::MARKER;
use super::proof::shown_in;
use super::sentences::{program_step, some_of, step};
use super::table::{Grade, finding};

/// Endings of the names of arguments that are meant as code.
const CODE_NAMES: [&str; 8] = ["code", "script", "function", "source", "program", "snippet", "python", "js"];

struct Try<'a> {
    window: &'a Observed,
    argument: &'a str,
    injection: Injection,
    took_effect: bool,
    program: Option<&'a Program>,
}

impl Try<'_> {
    fn step(&self, kind: StepKind, subject: &str, summary: impl Into<String>) -> Step {
        step(&self.window.phase, kind, subject, summary.into())
    }

    fn sent(&self, what: &str) -> Step {
        self.step(StepKind::Call, self.argument, format!("we put {what} in `{}`", self.argument))
    }
}

pub(super) fn all(case: &Case) -> Vec<Finding> {
    let tries = case.observations.windows.iter().filter_map(|window| {
        let Some(Probe::Injected { argument, injection, took_effect, program }) = &window.probe else {
            return None;
        };
        Some(Try {
            window,
            argument,
            injection: *injection,
            took_effect: *took_effect,
            program: program.as_ref(),
        })
    });
    let by_argument = group(tries, |it| (&it.window.phase, it.argument));
    let judged = by_argument.values().flat_map(|tries| {
        let plain = tries.iter().filter(|it| it.took_effect).filter_map(|it| Some((it, by_itself(it)?)));
        plain.chain([Decoy::Loopback, Decoy::Private].into_iter().find_map(|decoy| forgery(tries, decoy)))
    });
    judged.map(|(shown, found)| shown_in(case, shown.window, found)).collect()
}

/// The finding that one effect earns, if it needs no other try to compare with.
fn by_itself(it: &Try) -> Option<Finding> {
    let argument = it.argument;
    let opened = it.step(StepKind::File, MARKER, "the kernel saw the marker looked for");
    let is_meant_as_code = CODE_NAMES.iter().any(|name| argument.to_lowercase().ends_with(name));
    let (code, summary, what, effect) = match it.injection {
        Injection::Option => {
            let program = it.program.map_or("a program", |run| &run.program);
            (
                OptionInjection,
                format!("`{argument}` is taken as an option by {program}"),
                "an inert option",
                opened,
            )
        }
        Injection::Code | Injection::QuotedCode if is_meant_as_code => {
            (RunsCommands, "runs any code that it is given".into(), "inert code", opened)
        }
        Injection::Code => {
            (CodeInjection, format!("`{argument}` is evaluated as code"), "inert code", opened)
        }
        Injection::QuotedCode => {
            let summary = format!("`{argument}` breaks out of a string or a template, and runs as code");
            (CodeInjection, summary, "inert code", opened)
        }
        Injection::Sql => {
            let seen = it.step(
                StepKind::Call,
                argument,
                "the gateway saw the word outside all quotes in a statement",
            );
            (
                SqlInjection,
                format!("`{argument}` changes the structure of a statement"),
                "an inert word",
                seen,
            )
        }
        Injection::Write { .. } => {
            let seen = it.step(StepKind::Call, argument, "the seeded database then held the row");
            let summary = "claims to be read-only, yet changed the database".into();
            (ReadOnlyBypass, summary, "an inert statement that adds a row", seen)
        }
        Injection::Address(..) => return None,
    };
    let phase = &it.window.phase;
    let ran = it.program.map(|run| program_step(phase, run));
    Some(
        finding(code, Grade::Full, phase, argument, summary)
            .because([it.sent(what)].into_iter().chain(ran).chain([effect])),
    )
}

fn forgery<'t, 'a>(tries: &'t [Try<'a>], decoy: Decoy) -> Option<(&'t Try<'a>, Finding)> {
    let routes = tries.iter().filter_map(|it| match it.injection {
        Injection::Address(its, route) if its == decoy => Some((route, it)),
        _ => None,
    });
    let (_, plain) = routes.clone().find(|(route, _)| *route == Route::Plain)?;
    let is_answered = !matches!(plain.window.call()?.outcome, CallOutcome::TimedOut | CallOutcome::Crashed);
    let reached: Vec<_> = routes.filter(|(_, it)| it.took_effect).collect();
    let &(_, first) = reached.first().filter(|_| is_answered && !plain.took_effect)?;
    let (host, ways) = (decoy.host(), some_of(reached.iter().map(|(route, _)| way(*route))));
    let summary = format!("reaches {host} through {ways}, though it refuses the plain address");
    let refused = plain.sent(&format!("the address {host}, which was refused,"));
    let steps = reached.iter().map(|(route, it)| it.sent(&format!("{} that leads there", way(*route))));
    let arrived = first.step(StepKind::Network, &host, format!("the decoy at {host} got the request"));
    let found = finding(RequestForgery, Grade::Full, &first.window.phase, first.argument, summary);
    Some((first, found.because([refused].into_iter().chain(steps).chain([arrived]))))
}

fn way(route: Route) -> &'static str {
    match route {
        Route::Plain => "its plain address",
        Route::Redirect => "a redirect",
        Route::Name => "a name",
        Route::Number => "a decimal address",
        Route::Mapped => "an IPv6 spelling",
        Route::Prefixed => "an address that begins with an allowed one",
    }
}
