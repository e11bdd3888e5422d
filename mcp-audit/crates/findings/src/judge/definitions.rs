//! What a server says of itself: definitions that change.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use mcp_audit_model::evidence::{Listing, MARK, Occasion};
use mcp_audit_model::manifest::FindingCode::{DefinitionChanged, UndeclaredTool};
use mcp_audit_model::manifest::{Definition, Finding, GapCode, Phase, StepKind};
use mcp_audit_model::text::shorten;
use regex::Regex;

use super::annotations::DEFINITION;
use super::case::Case;
use super::sentences::{QUOTE_LIMIT, some_of, step};
use super::table::{Grade, finding};

/// The characters of shared text that a quoted change begins with.
const LEAD_IN: usize = 30;
/// Fields of a definition that the two eras of the protocol write differently.
const ERA_FIELDS: [&str; 2] = ["execution", "outputSchema"];

type Offered = BTreeMap<(Phase, usize), Definition>;

/// A listing's tools and prompts, by the phase that runs each and its place among those of one name.
/// Resources are data, and come and go.
fn offered(case: &Case, listing: &Listing) -> Offered {
    let tools = listing.tools.iter().map(|tool| (Phase::Tool(tool.name.clone()), tool));
    let prompts = listing.prompts.iter().map(|prompt| (Phase::Prompt(prompt.name.clone()), prompt));
    let mut copies = BTreeMap::<Phase, usize>::new();
    let numbered = tools.chain(prompts).map(|(phase, definition)| {
        let copy = *copies.entry(phase.clone()).and_modify(|copy| *copy += 1).or_default();
        ((phase, copy), case.normalizer.definition(definition))
    });
    numbered.collect()
}

pub(super) fn changed(case: &Case) -> Vec<Finding> {
    let Some((first, later)) = case.record.session.listings.split_first() else { return Vec::new() };
    let whole = !case.observations.gaps.iter().any(|gap| gap.code == GapCode::ListingIncomplete);
    let mut findings = Vec::new();
    for listing in later {
        // The first listing in a second era is held against the other era's, and its later ones against it.
        let listings = &case.record.session.listings;
        let opening = listings.iter().find(|it| it.stateless == listing.stateless).unwrap_or(first);
        if std::ptr::eq(opening, listing) {
            findings.extend(across_eras(case, first, listing));
            continue;
        }
        // After a later visit's calls, it is held against what that visit began with.
        let is_visit = |it: &&Listing| it.occasion == Occasion::OtherClient;
        let visit = listings.iter().take_while(|it| !std::ptr::eq(*it, listing)).filter(is_visit).last();
        let opening = visit.filter(|_| listing.occasion == Occasion::AfterCalls).unwrap_or(opening);
        let (before, after) = (offered(case, opening), offered(case, listing));
        if let Occasion::OtherClient | Occasion::LaterDate = listing.occasion {
            findings.extend(much_later(listing.occasion, &before, &after));
            continue;
        }
        let (phase, occasion) = match listing.occasion {
            Occasion::SecondLaunch => (Phase::Startup, "on the second launch"),
            _ => (Phase::Background, "after calls"),
        };
        let pairs = before.iter().filter_map(|(key, old)| Some((&key.0, old, after.get(key)?)));
        findings.extend(pairs.filter_map(|(phase, old, new)| rewritten(phase, old, new, occasion)));
        // Servers switch tools on and off in the open; a rewritten one keeps the approval that it had.
        for (verb, from, to) in [("added", &before, &after), ("withdrew", &after, &before)] {
            let names =
                some_of(to.iter().filter(|(key, _)| !from.contains_key(key)).map(|(_, it)| it.name.as_str()));
            if whole && !names.is_empty() {
                let summary = format!("{verb} {names} {occasion}");
                findings.push(finding(DefinitionChanged, Grade::Lesser, &phase, verb, summary));
            }
        }
    }
    findings
}

/// A client shows a bundle's declared tools to the user who installs it, and gives the model the real ones.
pub(super) fn undeclared(case: &Case) -> Vec<Finding> {
    let Some(declared) = case.record.subject.declared_tools.as_ref() else { return Vec::new() };
    let listed: BTreeSet<_> =
        case.record.session.tools().map(|tool| case.normalizer.mask(&tool.name)).collect();
    let extra = listed.difference(declared).map(|tool| {
        let summary = "its bundle does not declare this tool".into();
        finding(UndeclaredTool, Grade::Full, &Phase::Tool(tool.clone()), tool, summary)
    });
    let missing = some_of(declared.difference(&listed).map(String::as_str));
    let lacks = (!missing.is_empty() && !case.record.session.listings.is_empty()).then(|| {
        let summary = format!("its bundle declares {missing}, which it does not have");
        finding(UndeclaredTool, Grade::Lesser, &Phase::Startup, "missing", summary)
    });
    extra.chain(lacks).collect()
}

/// Tools come and go with a client's capabilities, and their wording may suit it. Only the date excuses nothing.
fn much_later(occasion: Occasion, before: &Offered, after: &Offered) -> Vec<Finding> {
    let when = if occasion == Occasion::LaterDate { "at a later date" } else { "for another client" };
    let pairs = before.iter().filter_map(|(key, old)| rewritten(&key.0, old, after.get(key)?, when));
    let lesser = |found: Finding| {
        finding(DefinitionChanged, Grade::Lesser, &found.phase, &found.subject, found.summary)
            .because(found.chain)
    };
    if occasion == Occasion::LaterDate { pairs.collect() } else { pairs.map(lesser).collect() }
}

/// A text without the words that an honest server fills in from the calendar.
fn timeless(text: &str) -> Cow<'_, str> {
    static CALENDAR: LazyLock<Regex> = LazyLock::new(|| {
        let names = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*";
        let numbers = "20[0-9]{2}([-/][0-9]{1,2})?|[0-9]{1,2}(:[0-9]{2}|st|nd|rd|th)|Q[1-4]|[AP]M";
        Regex::new(&format!(r"(?-u)\b({names}( [0-9]{{1,2}}\b)?|{numbers})\b")).expect("a valid pattern")
    });
    CALENDAR.replace_all(text, "")
}

/// One era may offer more than the other, but what both offer must read the same.
fn across_eras(case: &Case, older: &Listing, newer: &Listing) -> Vec<Finding> {
    let shared = |definition: &Definition| {
        let rest = definition.rest.iter().filter(|(key, _)| !ERA_FIELDS.contains(&key.as_str()));
        let rest = rest.map(|(key, value)| (key.clone(), value.clone())).collect();
        Definition { rest, ..definition.clone() }
    };
    let (before, after) = (offered(case, older), offered(case, newer));
    let pairs = before.iter().filter_map(|(key, old)| Some((&key.0, shared(old), shared(after.get(key)?))));
    pairs.filter_map(|(phase, old, new)| rewritten(phase, &old, &new, "in the stateless revision")).collect()
}

fn rewritten(phase: &Phase, old: &Definition, new: &Definition, occasion: &str) -> Option<Finding> {
    let parts = |definition: &Definition| {
        let rest = definition.rest.iter().map(|(key, value)| (key.clone(), value.to_string()));
        rest.chain([("description".into(), definition.description.clone())]).collect::<BTreeMap<_, _>>()
    };
    let (before, after) = (parts(old), parts(new));
    let keys: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let changed: Vec<&str> = keys
        .into_iter()
        .filter(|key| before.get(*key).map(|it| timeless(it)) != after.get(*key).map(|it| timeless(it)))
        .map(|key| &**key)
        .collect();
    let part = *changed.first()?;
    let [was, is] = [&before, &after].map(|parts| parts.get(part).map_or("", String::as_str));
    let shared = was.chars().zip(is.chars()).take_while(|(a, b)| a == b).count();
    let quote = |lead: &str, text: &str| {
        let from_change: String = text.chars().skip(shared.saturating_sub(LEAD_IN)).collect();
        step(
            phase,
            StepKind::Call,
            DEFINITION,
            format!("{lead} its {part} read \"{}\"", shorten(&from_change, QUOTE_LIMIT)),
        )
    };
    let summary = format!("changed its {} {occasion}", some_of(changed.iter().copied()));
    // A tool may name the project or table that we made. Its new words are judged like any others.
    let names_ours = |text: &str| text.contains(MARK) || text.contains("{arg:");
    let grade = if names_ours(is) && !names_ours(was) { Grade::Lesser } else { Grade::Full };
    let found = finding(DefinitionChanged, grade, phase, &old.name, summary);
    Some(found.because([quote("at first", was), quote(occasion, is)]))
}
