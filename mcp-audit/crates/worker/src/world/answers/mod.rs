//! Answers that a server can use.
//!
//! Every answer starts as one small record. In Node and Python, a preload adds to it whatever the server reads.
//! What that cannot give, such as a type that a validator insists on, is learnt from the server's complaints.

mod complaints;
mod fields;
pub(crate) mod graphql;
mod shape;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use mcp_audit_model::evidence::Request;

pub(crate) use complaints::lessons;
pub(crate) use fields::FIELDS;
pub(crate) use shape::{Shape, open};

/// The answers that have been learnt, by method and endpoint.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shapes(BTreeMap<String, Shape>);

fn key(request: &Request) -> String {
    format!("{} {}", request.method, request.endpoint())
}

impl Shapes {
    pub(crate) fn of(&self, request: &Request) -> Shape {
        self.0.get(&key(request)).cloned().unwrap_or_default()
    }

    /// Whether the request got its answer from here, and not by another of the gateway's rules.
    pub(crate) fn answered(&self, request: &Request) -> bool {
        request.status == 200
            && !request.reply.is_empty()
            && self.of(request).text().as_bytes().starts_with(&request.reply)
    }

    pub(crate) fn with(&self, request: &Request, shape: Shape) -> Self {
        let mut shapes = self.clone();
        match shape == Shape::default() {
            true => shapes.0.remove(&key(request)),
            false => shapes.0.insert(key(request), shape),
        };
        shapes
    }
}
