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
    /// Whether it caused traffic.
    pub talked: bool,
    pub handles: &'f Handles,
}

impl<'a> Failure<'_, 'a> {
    /// Likeliest first.
    pub(super) fn hints(&self) -> Vec<Guess<'a>> {
        let hints = [Self::supply, Self::answer, Self::status, Self::paths, Self::handles, Self::amendment];
        hints.iter().filter_map(|hint| hint(self)).collect()
    }

    /// What has helped elsewhere, though nothing in the failure points to it.
    pub(super) fn blind_guesses(&self) -> Vec<Guess<'a>> {
        let guesses = [
            self.with_handles(|_| true),
            // After traffic, a complaint is more likely the upstream's than the server's.
            (!self.talked).then(|| self.guess.but(|guess| guess.style.quoting = true)),
            self.reshaped(Shape::as_list),
            self.reshaped(|_| Shape::bare()),
        ];
        guesses.into_iter().flatten().map(|guess| Guess { is_blind: true, ..guess }).collect()
    }

    /// A server that found nothing may have wanted a list, or something that exists.
    pub(super) fn when_empty(&self) -> Vec<Guess<'a>> {
        let guesses = [self.handles(), self.reshaped(Shape::as_list)];
        guesses.into_iter().flatten().map(|guess| Guess { is_blind: true, ..guess }).collect()
    }

    fn supply(&self) -> Option<Guess<'a>> {
        let supply = Supply::after(self.capture, &self.complaint)?;
        Some(self.guess.but(|guess| _ = guess.supplies.insert(supply)))
    }

    /// The request whose answer it failed on: the last to the host that got its arguments.
    fn last_request(&self) -> Option<&Request> {
        let answered: Vec<_> = effects::requests(self.capture).filter(|it| self.guess.shapes.answered(it)).collect();
        let slots = &self.guess.arguments.slots;
        let own = answered.iter().find(|it| slots.iter().any(|slot| effects::holds(it, &slot.supplied.value)));
        let host = own.or(answered.first())?.peer.host();
        answered.into_iter().rfind(|request| request.peer.host() == host)
    }

    fn reshaped(&self, change: impl FnOnce(&Shape) -> Shape) -> Option<Guess<'a>> {
        let (request, shapes) = (self.last_request()?, &self.guess.shapes);
        Some(Guess { shapes: shapes.with(request, change(&shapes.of(request))), ..self.guess.clone() })
    }

    fn answer(&self) -> Option<Guess<'a>> {
        self.reshaped(|shape| shape.after(&lessons(&self.complaint)))
    }

    fn status(&self) -> Option<Guess<'a>> {
        let request = self.last_request()?;
        let polls = effects::requests(self.capture).filter(|it| it.endpoint() == request.endpoint()).count();
        let status = self.guess.shapes.of(request).status();
        let mut words = self.complaint.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let is_quoted = words.next_back() == Some(status) || self.complaint.contains(&format!("status: {status}"));
        self.reshaped(Shape::with_next_status).filter(|_| polls >= POLLS || is_quoted)
    }

    /// Another kind of file, another way of naming one, or another folder.
    fn paths(&self) -> Option<Guess<'a>> {
        let slots = self.guess.arguments.slots.iter().filter(|slot| matches!(slot.kind, ValueKind::Path(_)));
        let paths: Vec<_> = slots.map(|slot| slot.supplied.value.as_str()).collect();
        let was_joined = |given: &&str| {
            let mut missing = effects::files(self.capture).filter(|(.., outcome)| *outcome == Outcome::Missing);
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
            workspace::extension_in(&rest).map(|extension| self.guess.but(|guess| guess.style.extension = Some(extension))),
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
        self.with_handles(|value| self.complaint.contains(value)).filter(|guess| guess.arguments != self.guess.arguments)
    }

    /// With something that exists in place of each `chosen` value, and for each optional id that the server gave out.
    fn with_handles(&self, chosen: impl Fn(&str) -> bool) -> Option<Guess<'a>> {
        let slots = self.guess.arguments.slots.iter().filter(|slot| !matches!(slot.kind, ValueKind::Path(_)));
        let known = slots.filter(|slot| chosen(&slot.supplied.value)).filter_map(|slot| {
            let argument = &slot.supplied.argument;
            Some((argument.clone(), self.handles.for_argument(argument.rsplit('.').next()?)?.to_owned()))
        });
        let optional = self.guess.schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name);
        let optional = optional.filter(|name| self.guess.arguments.value.get(name).is_none() && chosen(name));
        let optional: Vec<_> = optional.filter_map(|name| Some((name.clone(), self.handles.issued(name)?.to_owned()))).collect();
        Some(self.guess.but(|guess| {
            optional.iter().for_each(|(name, _)| arguments::require(&mut guess.schema, name));
            guess.style.handles.extend(known.chain(optional));
        }))
    }

    fn amendment(&self) -> Option<Guess<'a>> {
        let sent = &self.guess.arguments;
        // A value that went upstream was good enough for the server itself.
        let is_requested = |value: &str| effects::requests(self.capture).any(|request| effects::holds(request, value));
        let went_out = sent.slots.iter().any(|slot| is_requested(&slot.supplied.value));
        (!went_out && self.outcome != CallOutcome::TimedOut)
            .then(|| self.guess.but(|guess| arguments::amend(&mut guess.schema, &sent.value, &self.complaint)))
    }
}
