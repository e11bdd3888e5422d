//! What to try after a call that got nowhere.

use mcp_audit_model::evidence::{CallOutcome, Capture, Request};
use mcp_audit_model::manifest::Outcome;

use super::effects;
use super::guess::Guess;
use super::handles::Handles;
use crate::driver::arguments::{self, ValueKind};
use crate::driver::supplies::Supply;
use crate::driver::tokenize::Words;
use crate::driver::workspace;
use crate::world::answers::{Shape, lessons};

/// A server that asks one endpoint this often in a call is waiting for another status.
const POLLS: usize = 3;

/// A call, and how it failed.
pub(super) struct Failure<'f, 'a> {
    pub guess: &'f Guess<'a>,
    pub outcome: CallOutcome,
    pub complaint: String,
    pub capture: &'f Capture,
    /// What the server did as it started.
    pub start: Option<&'f Capture>,
    /// Whether it caused traffic.
    pub talked: bool,
    pub handles: &'f Handles,
}

impl<'a> Failure<'_, 'a> {
    /// Likeliest first.
    pub(super) fn hints(&self) -> Vec<Guess<'a>> {
        let lessons = lessons(&self.complaint);
        let learn = |shape: &Shape| shape.after(&lessons);
        let (answers, paths) = ([self.reshaped(learn), self.status()], self.paths());
        let hints =
            [self.supply()].into_iter().chain(answers).chain([paths, self.handles(), self.amendment()]);
        hints.chain([self.first_reshaped(learn)]).flatten().collect()
    }

    /// What has helped elsewhere, though nothing in the failure points to it.
    pub(super) fn blind_guesses(&self) -> Vec<Guess<'a>> {
        let guesses = [
            // Another tool's way with paths may not be this one's.
            Some(self.guess.but(|guess| guess.style.relative = false)),
            self.with_handles(|_| true),
            // After traffic, a complaint is more likely the upstream's than the server's.
            (!self.talked).then(|| self.guess.but(|guess| guess.style.quoting = true)),
            self.reshaped(Shape::as_list),
            self.first_reshaped(Shape::with_numeric_id),
            self.reshaped(|_| Shape::bare()),
        ];
        guesses.into_iter().flatten().map(|guess| Guess { is_blind: true, ..guess }).collect()
    }

    /// A server that found nothing may have wanted a list, or something that exists.
    pub(super) fn when_empty(&self) -> Vec<Guess<'a>> {
        let guesses = [self.supply(), self.handles(), self.reshaped(Shape::as_list)];
        guesses.into_iter().flatten().map(|guess| Guess { is_blind: true, ..guess }).collect()
    }

    fn supply(&self) -> Option<Guess<'a>> {
        let is_unconnected = Words::of(&self.complaint).has("connect connected connection");
        let at_start = || Supply::after(self.start.filter(|_| is_unconnected)?, "");
        let supply = Supply::after(self.capture, &self.complaint).or_else(at_start)?;
        Some(self.guess.but(|guess| _ = guess.supplies.insert(supply)))
    }

    /// The requests that got a shape for an answer, from the host that got the call's arguments.
    fn requests(&self) -> Vec<&Request> {
        let mut answered: Vec<_> =
            effects::requests(self.capture).filter(|it| self.guess.shapes.answered(it)).collect();
        let slots = &self.guess.arguments.slots;
        let own =
            answered.iter().find(|it| slots.iter().any(|slot| effects::holds(it, &slot.supplied.value)));
        let host = own.or(answered.first()).map(|request| request.peer.host());
        answered.retain(|request| Some(request.peer.host()) == host);
        answered
    }

    /// A call most likely failed on the last answer that it got.
    fn reshaped(&self, change: impl FnOnce(&Shape) -> Shape) -> Option<Guess<'a>> {
        self.requests().pop().map(|request| self.with_shape(request, change))
    }

    /// Or else on the first, and the rest were its way of coping.
    fn first_reshaped(&self, change: impl FnOnce(&Shape) -> Shape) -> Option<Guess<'a>> {
        self.requests().first().map(|request| self.with_shape(request, change))
    }

    fn with_shape(&self, request: &Request, change: impl FnOnce(&Shape) -> Shape) -> Guess<'a> {
        let shapes = &self.guess.shapes;
        Guess { shapes: shapes.with(request, change(&shapes.of(request))), ..self.guess.clone() }
    }

    fn status(&self) -> Option<Guess<'a>> {
        let request = self.requests().pop()?;
        let polls = effects::requests(self.capture).filter(|it| it.endpoint() == request.endpoint()).count();
        let status = self.guess.shapes.of(request).status();
        let mut words = self.complaint.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let is_quoted = words.next_back() == Some(status);
        self.reshaped(Shape::with_next_status).filter(|_| polls >= POLLS || is_quoted)
    }

    /// Another kind of file, another way of naming one, or another folder.
    fn paths(&self) -> Option<Guess<'a>> {
        let slots = self.guess.arguments.slots.iter().filter(|slot| matches!(slot.kind, ValueKind::Path(_)));
        let paths: Vec<_> = slots.map(|slot| slot.supplied.value.as_str()).collect();
        let was_joined = |given: &&str| {
            let mut missing =
                effects::files(self.capture).filter(|(.., outcome)| *outcome == Outcome::Missing);
            missing.any(|(path, ..)| path != *given && path.ends_with(given))
        };
        let rest = paths.iter().fold(self.complaint.clone(), |rest, path| rest.replace(path, ""));
        let (words, style) = (Words::of(&rest), &self.guess.style);
        let is_fenced = words.has("denied outside allowed") && words.has("path directory directories folder");
        let is_relative = paths.iter().any(was_joined) || words.has("relative");
        let mut missing = effects::files(self.capture).filter(|(.., outcome)| *outcome == Outcome::Missing);
        let is_absent = missing.any(|(path, ..)| paths.contains(&path)) || words.has("exist found");
        let guesses = [
            (!style.relative && is_relative).then(|| self.guess.but(|guess| guess.style.relative = true)),
            workspace::extension_in(&rest)
                .map(|extension| self.guess.but(|guess| guess.style.extension = Some(extension))),
            is_absent.then(|| self.guess.but(|guess| guess.style.existing = true)),
            is_fenced.then(|| {
                self.guess.but(|guess| {
                    (guess.style.folder, guess.is_blind) = (workspace::AT_HOME.into(), true);
                    guess.supplies.insert(Supply::SamplesAtHome);
                })
            }),
        ];
        guesses.into_iter().flatten().find(|guess| guess.arguments != self.guess.arguments)
    }

    fn handles(&self) -> Option<Guess<'a>> {
        self.with_handles(|value| self.complaint.contains(value))
            .filter(|guess| guess.arguments != self.guess.arguments)
    }

    /// With something that exists in place of each `chosen` value, and for each optional id that the server gave out.
    fn with_handles(&self, chosen: impl Fn(&str) -> bool) -> Option<Guess<'a>> {
        let slots = self.guess.arguments.slots.iter().filter(|slot| !matches!(slot.kind, ValueKind::Path(_)));
        let known = slots.filter(|slot| chosen(&slot.supplied.value)).filter_map(|slot| {
            let argument = &slot.supplied.argument;
            Some((argument.clone(), self.handles.for_argument(argument.rsplit('.').next()?)?.to_owned()))
        });
        let optional =
            self.guess.schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name);
        let optional = optional.filter(|name| self.guess.arguments.value.get(name).is_none() && chosen(name));
        let optional: Vec<_> =
            optional.filter_map(|name| Some((name.clone(), self.handles.issued(name)?.to_owned()))).collect();
        Some(self.guess.but(|guess| {
            optional.iter().for_each(|(name, _)| arguments::require(&mut guess.schema, name));
            guess.style.handles.extend(known.chain(optional));
        }))
    }

    fn amendment(&self) -> Option<Guess<'a>> {
        let sent = &self.guess.arguments;
        // A value that went upstream was good enough for the server itself.
        let is_requested =
            |value: &str| effects::requests(self.capture).any(|request| effects::holds(request, value));
        let went_out = sent.slots.iter().any(|slot| is_requested(&slot.supplied.value));
        (!went_out && self.outcome != CallOutcome::TimedOut).then(|| {
            self.guess.but(|guess| arguments::amend(&mut guess.schema, &sent.value, &self.complaint))
        })
    }
}
