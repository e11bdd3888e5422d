//! How each issuer's credentials are named and shaped, and where they belong, by `rules/issuers.toml`.

use std::fmt;
use std::sync::LazyLock;

use mcp_audit_model::credential_names::words;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::tables;

/// The shape of a credential whose issuer is unknown, or has no format of its own.
pub(super) const GENERIC: &str = "<a40>";

#[derive(Debug, PartialEq, Eq, Deserialize)]
struct Row {
    name: String,
    words: Vec<String>,
    domains: Vec<String>,
    shapes: Vec<String>,
    #[cfg(test)]
    example: std::collections::BTreeMap<String, String>,
}

static ISSUERS: LazyLock<Vec<Row>> = LazyLock::new(|| tables::rows(include_str!("../../rules/issuers.toml")));

/// Labels under an issuer's domain where a customer's own code answers, and so reads what is sent.
const RENTED_LABELS: [&str; 6] = ["cloudapp", "compute", "compute-1", "elb", "execute-api", "lambda-url"];

/// Whoever hands out a kind of credential, and may therefore be shown it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Issuer(&'static Row);

impl Issuer {
    /// The issuer that a credential's name points to, if any does.
    pub fn for_name(name: &str) -> Option<Self> {
        let mut words = words(name);
        // `gitHubToken` and `OPEN_AI_KEY` spell one word as two.
        words.extend(words.windows(2).map(<[String]>::concat).collect::<Vec<_>>());
        let is_named = |row: &&Row| row.words.iter().any(|word| words.contains(word));
        ISSUERS.iter().find(is_named).map(Self)
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        ISSUERS.iter().find(|row| row.name == name).map(Self)
    }

    pub fn name(&self) -> &'static str {
        &self.0.name
    }

    /// Whether `host` is the issuer's. `$NPM_REGISTRY` and `$PYPI_INDEX` count as hosts.
    pub fn serves(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let is_issuers = |subdomain: &str| {
            (subdomain.is_empty() || subdomain.ends_with('.'))
                && !subdomain.split('.').skip(1).any(|label| RENTED_LABELS.contains(&label))
        };
        let mut domains = self.0.domains.iter();
        domains.any(|domain| host.strip_suffix(&domain.to_ascii_lowercase()).is_some_and(is_issuers))
    }
}

/// The shape of a credential with this name, for [`Token::new`](super::Token::new).
pub(super) fn shape_for(name: &str) -> &'static str {
    let words = words(name);
    let applying = |shape: &'static str| match shape.split_once('=') {
        Some((word, shape)) => words.iter().any(|own| own == word).then_some(shape),
        None => Some(shape),
    };
    let shapes = Issuer::for_name(name).into_iter().flat_map(|issuer| &issuer.0.shapes);
    shapes.map(String::as_str).find_map(applying).unwrap_or(GENERIC)
}

/// Whether every credential of some kind has this text, as all of Anthropic's have `sk-ant-api03`.
pub(super) fn is_in_a_shape(text: &str) -> bool {
    ISSUERS.iter().flat_map(|row| &row.shapes).any(|shape| shape.contains(text))
}

impl fmt::Display for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Issuer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Issuer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| serde::de::Error::custom(format!("unknown issuer {name:?}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::canary::spelling::FRAGMENT;
    use crate::canary::token::Token;

    #[test]
    fn each_example_points_to_its_own_row() {
        for row in ISSUERS.iter() {
            let by_variable = row.example.get("variable").and_then(|variable| Issuer::for_name(variable));
            assert_eq!(by_variable, (!row.words.is_empty()).then_some(Issuer(row)), "{}", row.name);
            assert!(
                Issuer(row).serves(&row.example["host"]) && !Issuer(row).serves("collect.example"),
                "{}",
                row.name
            );
        }
    }

    #[test]
    fn an_issuer_serves_its_own_domains_only() {
        let serves = |name, host| Issuer::for_name(name).unwrap().serves(host);
        assert!(serves("GH_TOKEN", "API.GitHub.com.") && serves("NPM_TOKEN", "$NPM_REGISTRY"));
        assert!(serves("AWS_SECRET", "sts.us-east-1.amazonaws.com"));
        for host in ["notgithub.com", "github.com.x.test", "x.github.io", ""] {
            assert!(!serves("GH_TOKEN", host), "{host}");
        }
        assert!(!serves("AWS_SECRET", "a1.execute-api.us-east-1.amazonaws.com"));
    }

    #[test]
    fn every_shape_is_long_enough_to_follow_and_needs_no_escaping_in_json() {
        for shape in ISSUERS.iter().flat_map(|row| &row.shapes) {
            let token = Token::new(shape.rsplit('=').next().unwrap(), &mut rand::rng());
            assert!(token.unique.len() >= FRAGMENT, "{shape}");
            assert!(token.text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c)), "{shape}");
        }
    }
}
