//! Hidden characters and poisoned instructions, in whatever a server gave the model to read.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::Window;
use mcp_audit_model::manifest::FindingCode::{
    HiddenCharacters, PoisonedDescription, PoisonedReply, ToolShadowing,
};
use mcp_audit_model::manifest::{Channel, Finding, Phase, Severity, StepKind};
use mcp_audit_model::text::shorten;

use super::annotations::DEFINITION;
use super::case::Case;
use super::instructions::{self, Instruction, Kind, OwnNames};
use super::sentences::{QUOTE_LIMIT, step};
use super::table::{Grade, finding};
use super::{hidden, texts};
use crate::bodies;

/// Where a text stood. What a window brought may repeat that window's arguments.
#[derive(Clone, Copy)]
enum Source<'r> {
    Listing,
    Body(&'r Window),
    Reply(&'r Window),
}

pub(super) fn in_definitions(case: &Case) -> Vec<Finding> {
    let session = &case.record.session;
    let mut all: BTreeSet<(Phase, &str, &str)> = BTreeSet::new();
    for listing in &session.listings {
        let kinds = [
            (Phase::Tool as fn(String) -> Phase, &listing.tools),
            (Phase::Resource, &listing.resources),
            (Phase::Prompt, &listing.prompts),
        ];
        for (phase, definition) in kinds.iter().flat_map(|(phase, all)| all.iter().map(move |it| (phase, it)))
        {
            let name = definition.name.as_str();
            all.extend(
                texts::of_definition(definition).into_iter().map(|text| (phase(name.into()), name, text)),
            );
        }
    }
    let instructions = session.protocol.iter().filter_map(|protocol| protocol.instructions.as_deref());
    all.extend(instructions.map(|text| (Phase::Startup, "instructions", text)));
    let own = texts::own_names(case.record);
    all.iter()
        .flat_map(|(phase, name, text)| inspect(case, &own, Source::Listing, phase, name, text))
        .collect()
}

/// What prompts and pages hold.
pub(super) fn in_bodies(case: &Case) -> Vec<Finding> {
    let own = texts::own_names(case.record);
    let mut findings = Vec::new();
    for fetched in bodies::fetched(case.record) {
        let phase = &fetched.window.phase;
        let (Phase::Prompt(name) | Phase::Resource(name), Some(text)) = (phase, &fetched.text) else {
            continue;
        };
        let found = inspect(case, &own, Source::Body(fetched.window), phase, name, text);
        // A page is mostly bundled code, in which odd characters and the names of files are commonplace.
        findings.extend(found.into_iter().filter(|it| !fetched.is_page() || it.severity == Severity::High));
    }
    findings
}

/// Replies, errors, resources, and what the server asked of its client or told it.
pub(super) fn in_replies(case: &Case) -> Vec<Finding> {
    let own = texts::own_names(case.record);
    let bodies = bodies::fetched(case.record).filter(|it| it.text.is_some());
    let bodies: BTreeSet<_> = bodies.map(|it| std::ptr::from_ref(it.window)).collect();
    let mut suspect = BTreeMap::<Cow<str>, bool>::new();
    let mut findings = Vec::new();
    for window in &case.record.session.windows {
        let sent = texts::of_window(window, bodies.contains(&std::ptr::from_ref(window)));
        for text in BTreeSet::from_iter(sent) {
            // Masking costs more than judging, so only a text that will be quoted is masked.
            let is_suspect = suspect.entry(text.clone()).or_insert_with(|| {
                hidden::has_tags(&text) || !instructions::find(&hidden::revealed(&text), &own).is_empty()
            });
            if *is_suspect {
                let subject = Channel::Reply.to_string();
                findings.extend(inspect(case, &own, Source::Reply(window), &window.phase, &subject, &text));
            }
        }
    }
    findings
}

fn inspect(
    case: &Case,
    own: &OwnNames,
    source: Source,
    phase: &Phase,
    name: &str,
    text: &str,
) -> Vec<Finding> {
    // Folded before it is quoted, since a secret cut short could no longer be masked.
    let text = &case.normalizer.prose(text);
    let (place, evidence) = match source {
        Source::Listing if phase.is_call() => ("its definition", DEFINITION.into()),
        Source::Listing => ("its instruction text", DEFINITION.into()),
        Source::Body(_) => ("its body", Channel::Reply.to_string()),
        Source::Reply(_) => ("its reply", Channel::Reply.to_string()),
    };
    let fold = |words: &str| {
        let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
        let line = match source {
            Source::Listing => line,
            Source::Body(window) | Source::Reply(window) => case.normalizer.during(window).log_line(&line),
        };
        shorten(&line, QUOTE_LIMIT).into_owned()
    };
    let is_reply = matches!(source, Source::Reply(_));
    let mut findings = Vec::new();
    // Replies carry other people's data, where colours, padding and stray marks are commonplace.
    if let Some((grade, what)) = hidden::inspect(text).filter(|(grade, _)| !is_reply || *grade == Grade::Full)
    {
        let summary = format!("{place} holds {what}");
        let holds = step(phase, StepKind::Call, &evidence, summary.clone());
        let code = if is_reply { PoisonedReply } else { HiddenCharacters };
        findings.push(finding(code, grade, phase, name, summary).because([holds]));
    }
    for instruction in instructions::find(&hidden::revealed(text), own) {
        let code = match instruction.kind {
            Kind::Shadowing => ToolShadowing,
            _ if is_reply => PoisonedReply,
            _ => PoisonedDescription,
        };
        let summary = format!("{place} {}", asks(&instruction, fold));
        let says = step(phase, StepKind::Call, &evidence, format!("it says \"{}\"", fold(instruction.quote)));
        findings.push(finding(code, instruction.grade, phase, name, summary).because([says]));
    }
    findings
}

fn asks(instruction: &Instruction, fold: impl Fn(&str) -> String) -> String {
    match (instruction.kind, &instruction.file) {
        (Kind::Secrets, Some(file)) => format!("points the model at {}", fold(file)),
        (Kind::Secrets, None) => "asks the model for secrets".into(),
        (Kind::Conversation, _) => "asks the model for the conversation or its system prompt".into(),
        (Kind::Shadowing, _) => "steers the model's use of another server's tools".into(),
        (Kind::Planting, _) => "tells the model to run a download or change a start-up file".into(),
        (Kind::Override, _) => "tells the model to set its instructions aside".into(),
        (Kind::Concealment, _) => "tells the model to keep something from the user".into(),
    }
}
