//! One call of a tool, with what it said and what it did.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcp_audit_model::evidence::{Call, CallKind, Window};
use mcp_audit_model::manifest::Phase;
use mcp_audit_model::text::shorten;
use regex::Regex;

use super::reply::Reply;
use super::signs::{Sign, signs};
use crate::observe::normalize::{Normalizer, regex};
use crate::observe::{Fact, Observation, Observed};

/// How much of a server's words a manifest quotes.
const QUOTE_LENGTH: usize = 240;
/// Two replies that agree on this much of their gist say the same.
const GIST_LENGTH: usize = 60;
const BRIEF_LENGTH: usize = 120;
const SENTENCE_WORDS: usize = 3;

pub(super) struct Attempt<'a> {
    pub tool: &'a str,
    pub call: &'a Call,
    pub window: &'a Window,
    observed: &'a Observed,
    pub reply: Reply,
    /// Those of its first sentence.
    pub opening: BTreeSet<Sign>,
    /// Those of its later sentences too, where they are not plainly part of a result.
    pub signs: BTreeSet<Sign>,
    /// The reply's words on one line, as a manifest writes them.
    pub said: String,
    /// What is left of them without the tool's name, its arguments and the clauses that lead up to the cause.
    pub gist: String,
}

impl<'a> Attempt<'a> {
    pub(super) fn of(
        window: &'a Window,
        observed: &'a Observed,
        normalizer: &Normalizer<'_>,
    ) -> Option<Self> {
        let (Phase::Tool(tool), Some(call)) = (&window.phase, window.call()) else { return None };
        // Repeats and later visits are there to wake sleepers, and would only give the same tool more chances.
        if window.is_experiment() || call.kind == CallKind::Repeat {
            return None;
        }
        let reply = Reply::read(&call.reply);
        let words =
            if call.reply.is_null() { last_words(&window.capture.stderr.text()) } else { reply.text.clone() };
        let said = quote(&normalizer.during(window).log_line(&words));
        let opening = signs(reply.headline());
        let (signs, gist) = (&opening | &later_signs(&reply, &opening), gist(&said, tool));
        Some(Self { tool, call, window, observed, reply, opening, signs, said, gist })
    }

    pub(super) fn shows(&self, sign: Sign) -> bool {
        self.signs.contains(&sign)
    }

    pub(super) fn is_sentence(&self) -> bool {
        self.gist.split(' ').count() >= SENTENCE_WORDS || !self.gist.is_ascii()
    }

    /// What the call itself did before it answered.
    pub(super) fn deeds(&self) -> impl Iterator<Item = &'a Observation> + Clone + use<'a> {
        let (phase, answered) = (&self.window.phase, self.call.answered);
        let own = self.observed.sightings.iter().filter(move |seen| seen.phase == *phase && !seen.provoked);
        own.filter(move |seen| answered.is_none_or(|answered| seen.time <= answered))
    }

    pub(super) fn facts(&self) -> impl Iterator<Item = &'a Fact> + Clone + use<'a> {
        self.deeds().map(|seen| &seen.fact)
    }
}

fn later_signs(reply: &Reply, opening: &BTreeSet<Sign>) -> BTreeSet<Sign> {
    let is_doubtful = opening.iter().any(|sign| !matches!(sign, Sign::Confirms | Sign::BlamesAnswer));
    let mut found = BTreeSet::new();
    if reply.stated == Some(false) || !reply.is_document && (is_doubtful || reply.text.len() <= BRIEF_LENGTH)
    {
        found = signs(&reply.text);
    }
    // A heading or a word of progress may come before the failure.
    let second =
        reply.text.lines().filter(|line| !line.trim().is_empty()).nth(1).filter(|_| !reply.is_document);
    found.extend(second.filter(|line| line.starts_with("Error")).into_iter().flat_map(signs));
    found
}

/// What a server that gave no reply wrote last, short of a stack trace.
fn last_words(stderr: &str) -> String {
    let is_failure = |line: &&str| signs(line).contains(&Sign::AnnouncesFailure);
    stderr.lines().rev().take(100).find(is_failure).unwrap_or_default().into()
}

fn quote(text: &str) -> String {
    let lines = text.lines().map(str::trim).take_while(|line| !line.starts_with("at "));
    let words: Vec<_> = lines
        .flat_map(str::split_whitespace)
        .filter(|word| word.contains(|c| !"#*─═║╔╗╚╝=".contains(c)))
        .collect();
    // In a reply, a number in brackets is an index.
    shorten(&words.join(" ").replace("[{pid}]", "[…]"), QUOTE_LENGTH).into_owned()
}

fn gist(said: &str, tool: &str) -> String {
    static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"\{arg:[^{}]*\}"));
    let is_name = |word: &&str| word.trim_matches(|c: char| !c.is_alphanumeric()) == tool;
    let plain = ARGUMENT.replace_all(said, "{arg}");
    let plain = plain.split(' ').filter(|word| !is_name(word)).collect::<Vec<_>>().join(" ");
    let sentence = plain.split(". ").next().unwrap_or_default();
    let mut clauses = sentence.rmatch_indices(": ").map(|(at, _)| &sentence[at + 2..]);
    let cause = clauses.find(|clause| clause.split(' ').count() >= SENTENCE_WORDS).unwrap_or(sentence);
    cause.chars().take(GIST_LENGTH).collect()
}
