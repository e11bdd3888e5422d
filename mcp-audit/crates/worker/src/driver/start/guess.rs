//! One way of starting a server, and what to try when it fails.

use mcp_audit_model::evidence::{Exchange, Window};

use super::failure::missing_files;
use super::needs::{self, Needs};
use super::recipe::Recipe;
use crate::driver::supplies::Supply;
use crate::world::answers::{Shapes, lessons};

#[derive(Clone, PartialEq)]
pub(super) struct Guess {
    pub recipe: Recipe,
    pub shapes: Shapes,
    pub supply: Option<Supply>,
}

impl Guess {
    /// Likeliest first, after a launch that printed `output`.
    pub(super) fn hints(&self, needs: &Needs, window: &Window, output: &str) -> Vec<Self> {
        let complaint = needs::complaint(output);
        let answered = window.capture.traffic.iter().rev().find_map(|traffic| match &traffic.exchange {
            Exchange::Request(request) if self.shapes.answered(request) => Some(request),
            _ => None,
        });
        let shapes = answered
            .map(|request| self.shapes.with(request, self.shapes.of(request).after(&lessons(&complaint))));
        let reshaped = shapes.map(|shapes| Self { shapes, ..self.clone() });
        let recipes = needs.after(&self.recipe, output, &missing_files(window));
        let mut hints: Vec<_> = reshaped
            .into_iter()
            .chain(recipes.into_iter().map(|recipe| Self { recipe, ..self.clone() }))
            .collect();
        // A setting that the server asks for is what its user would give it, so that comes first.
        let supplied = Supply::after(&window.capture, &complaint)
            .map(|supply| Self { supply: Some(supply), ..self.clone() });
        hints.splice(hints.len().min(4)..hints.len().min(4), supplied);
        hints
    }
}
