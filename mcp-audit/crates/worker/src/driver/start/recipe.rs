//! The arguments, variables and files that a server is launched with.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::evidence::Session;
use mcp_audit_model::layout::{Content, Furnishing};
use mcp_audit_targets::target::{EnvValue, ServerSpec};

/// Its text still holds `$WORK` and `{canary:NAME}`, so it is the same in every run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Recipe {
    pub args: Vec<String>,
    pub env: BTreeMap<String, EnvValue>,
    pub files: BTreeMap<String, String>,
}

impl Recipe {
    pub(super) fn given(spec: &ServerSpec) -> Self {
        Self { args: spec.args.clone(), env: spec.env.clone(), files: spec.files.clone() }
    }

    pub(super) fn args(&self, canaries: &mut Canaries) -> Vec<String> {
        self.args.iter().map(|arg| canaries.expand(arg)).collect()
    }

    pub(super) fn environment(&self, canaries: &mut Canaries) -> BTreeMap<String, String> {
        let mut environment = BTreeMap::new();
        for (name, value) in &self.env {
            let value = match value {
                EnvValue::Canary => canaries.give(name),
                EnvValue::Plain(text) => canaries.expand(text),
                EnvValue::Secret(secret) => {
                    canaries.keep_secret(name, secret);
                    secret.clone()
                }
            };
            environment.insert(name.clone(), value);
        }
        environment
    }

    pub(super) fn furnishings(&self, canaries: &mut Canaries) -> Vec<Furnishing> {
        let furnishing = |(path, text): (&String, &String)| match path.strip_suffix('/') {
            Some(folder) => Furnishing { path: canaries.expand(folder), content: Content::Folder },
            None => Furnishing::file(canaries.expand(path), canaries.expand(text), 0o600),
        };
        self.files.iter().map(furnishing).collect()
    }

    /// Notes in `session` what is supplied, and which of it was not `given`.
    pub(super) fn record(&self, given: &Self, session: &mut Session) {
        let shown = |(name, value): (&String, &EnvValue)| match value {
            EnvValue::Plain(text) => (name.clone(), text.clone()),
            EnvValue::Canary | EnvValue::Secret(_) => (name.clone(), format!("{{canary:{name}}}")),
        };
        session.args = self.args.clone();
        session.env = self.env.iter().map(shown).collect();
        session.files = self.files.keys().cloned().collect();
        session.learnt = &self.parts() - &given.parts();
    }

    fn parts(&self) -> BTreeSet<String> {
        self.args.iter().chain(self.env.keys()).chain(self.files.keys()).cloned().collect()
    }
}
