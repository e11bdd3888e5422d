//! One canary: a planted value, or a real secret that is followed like one.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::issuers::Issuer;
use super::token::Token;

/// A value that is followed wherever it goes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Canary {
    /// Where it was put: `env:NAME`, or a path such as `$HOME/.aws/credentials`.
    pub label: String,
    /// Whether it was given to the server as its own credential.
    pub own: bool,
    /// Whether it marks one of the user's documents, and is no secret.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub document: bool,
    pub issuer: Option<Issuer>,
    pub(super) content: Content,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Content {
    /// Never empty. A file may hold several.
    Made(Vec<Token>),
    Real(Secret),
}

/// A real secret. It is written as `null`, so one that was read back has no value.
#[derive(Clone, PartialEq, Eq, Deserialize)]
pub(super) struct Secret(pub(super) Option<String>);

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_none()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}

impl Canary {
    pub(super) fn planted(label: impl Into<String>, issuer: Option<Issuer>, tokens: Vec<Token>) -> Self {
        Self { label: label.into(), own: false, document: false, issuer, content: Content::Made(tokens) }
    }

    /// The planted value, or a file's first. A real secret has none to show.
    pub fn value(&self) -> Option<&str> {
        match &self.content {
            Content::Made(tokens) => tokens.first().map(|token| token.text.as_str()),
            Content::Real(_) => None,
        }
    }

    /// Whether it is a user's real secret.
    pub fn is_real(&self) -> bool {
        matches!(self.content, Content::Real(_))
    }

    /// What stands in its place in every output.
    pub fn placeholder(&self) -> String {
        format!("{{canary:{}}}", self.label)
    }
}
