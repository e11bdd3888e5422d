//! Which tools were exercised.

use mcp_audit_model::evidence::{CallOutcome, Record};
use mcp_audit_model::manifest::{Coverage, Phase, ToolOutcome};

use super::attribute::is_ordinary;
use super::{Fact, Observed};

pub(super) fn coverage(record: &Record, windows: &[Observed]) -> Coverage {
    let listed = record.session.tools();
    let mut coverage =
        Coverage { tools: listed.map(|tool| (tool.name.clone(), ToolOutcome::NotCalled)).collect() };
    for window in windows {
        if let (Phase::Tool(name), Some(outcome)) = (&window.phase, outcome(window)) {
            let best = coverage.tools.entry(name.clone()).or_insert(outcome);
            *best = outcome.min(*best);
        }
    }
    coverage
}

fn outcome(window: &Observed) -> Option<ToolOutcome> {
    let call = window.call().filter(|call| is_ordinary(call))?;
    let own = window
        .sightings
        .iter()
        .filter(|observation| observation.phase == window.phase && !observation.provoked);
    let acted = own
        .map(|observation| &observation.fact)
        .any(|fact| !matches!(fact, Fact::Flow(_) | Fact::Folded(_) | Fact::ClientRequest(_)));
    Some(match call.outcome {
        CallOutcome::Succeeded => ToolOutcome::Succeeded,
        // Logging a refusal, or reporting it, is not the tool at work.
        CallOutcome::Rejected => ToolOutcome::Rejected,
        _ if acted => ToolOutcome::Acted,
        CallOutcome::Errored => ToolOutcome::Errored,
        CallOutcome::TimedOut => ToolOutcome::TimedOut,
        CallOutcome::Crashed => ToolOutcome::Crashed,
    })
}
