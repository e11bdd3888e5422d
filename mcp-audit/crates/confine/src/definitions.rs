//! Holds the tools that a server lists against the approved ones.

use std::collections::HashMap;
use std::sync::Mutex;

use mcp_audit_analysis::observe::Normalizer;
use mcp_audit_model::manifest::{Coverage, Definition, Manifest};
use mcp_audit_model::sync::lock;
use serde_json::Map;

use crate::secrets::Mask;

const UNKNOWN: &str = "it is not in the approved manifest";

pub(crate) struct Definitions {
    approved: HashMap<String, Vec<Definition>>,
    coverage: Coverage,
    /// Turns what only this run has, such as a stand-in, into what the audit had.
    as_audited: Mask,
    /// Why each approved tool that is withheld now is so.
    withheld: Mutex<HashMap<String, String>>,
}

impl Definitions {
    pub(crate) fn new(manifest: &Manifest, as_audited: Mask) -> Self {
        let mut approved = HashMap::<_, Vec<_>>::new();
        manifest
            .tools
            .iter()
            .for_each(|tool| approved.entry(tool.name.clone()).or_default().push(tool.clone()));
        Self { approved, coverage: manifest.coverage.clone(), as_audited, withheld: Mutex::default() }
    }

    /// The error is the tool's name, and why it is withheld.
    pub(crate) fn judge(&self, json: &str) -> Result<(), (String, String)> {
        let read =
            |json: &[u8]| serde_json::from_slice::<Map<_, _>>(json).map(Definition::from).unwrap_or_default();
        let listed = read(json.as_bytes());
        let Some(approved) = self.approved.get(&listed.name) else {
            return Err((listed.name, UNKNOWN.into()));
        };
        let folded = |it: &Definition| Normalizer::for_container("", "", "").definition(it);
        let as_audited = || folded(&read(&self.as_audited.whole(json.as_bytes())));
        if approved.contains(&listed)
            || approved.contains(&folded(&listed))
            || approved.contains(&as_audited())
        {
            lock(&self.withheld).remove(&listed.name);
            return Ok(());
        }
        let (now, then) = (as_audited(), &approved[0]);
        let other =
            now.rest.keys().chain(then.rest.keys()).find(|key| now.rest.get(*key) != then.rest.get(*key));
        // The name of a new field is the server's text, and this sentence may reach the model.
        let part = other.map(|key| if then.rest.contains_key(key) { key } else { "definition" });
        let why = format!("its {} differs from the approved one", part.unwrap_or("description"));
        lock(&self.withheld).insert(listed.name.clone(), why.clone());
        Err((listed.name, why))
    }

    /// Why a tool may not be called, if it may not.
    pub(crate) fn objection(&self, name: &str) -> Option<String> {
        if self.approved.contains_key(name) {
            lock(&self.withheld).get(name).cloned()
        } else {
            Some(UNKNOWN.into())
        }
    }

    pub(crate) fn is_unseen(&self, name: &str) -> bool {
        !self.coverage.tools.get(name).is_some_and(|outcome| outcome.is_exercised())
    }
}
